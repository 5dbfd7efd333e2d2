/* Names for objects that are safe to give to users: a handle that is garbage, stale or of the
 * wrong kind finds nothing, where a pointer would crash.
 *
 * The low half of a handle is its integer index, and the high half counts the reuses of that
 * index. Indices below HANDLE_PREDEFINED belong to the constants of the MPI ABI. */
#pragma once

#include <stdint.h>

#include "base/compiler.h"

enum { HANDLE_PREDEFINED = 4096 };

enum handle_kind {
    HANDLE_NONE,
    HANDLE_COMM,
    HANDLE_PENDING_COMM, /* until its nonblocking constructor is done */
    HANDLE_DATATYPE,
    HANDLE_ERRHANDLER,
    HANDLE_GROUP,
    HANDLE_INFO,
    HANDLE_KEYVAL,
    HANDLE_MESSAGE,
    HANDLE_OP,
    HANDLE_REQUEST,
    HANDLE_WIN, /* these three: see comm_lend */
    HANDLE_FILE,
    HANDLE_SESSION,
    HANDLE_CONTROL, /* these four are MPI_T's */
    HANDLE_GAUGE,
    HANDLE_GAUGES,
    HANDLE_LISTENER,
    HANDLE_NCCL_COMM,
    HANDLE_NCCL_OP,
    HANDLE_NCCL_MEMORY,
    HANDLE_SEND, /* these two name a transfer to the peer */
    HANDLE_RECEIVE,
};

struct handle_slot {
    union {
        void *object;
        uint32_t next_free;
    };
    uint32_t generation;
    enum handle_kind kind;
};

extern INTERNAL struct handle_table {
    struct handle_slot *slots;
    uint32_t used, capacity;
    uint32_t first_free; /* 0: none */
} handle_table;

/* Makes the constant `handle` name `object`. */
void handle_define(enum handle_kind kind, uintptr_t handle, void *object);

/* Puts one more slot on the free list. */
void handle_grow(void);

/* The handle that has this index now. */
uintptr_t handle_from_index(uint32_t index);

static inline uintptr_t handle_new(enum handle_kind kind, void *object)
{
    if (unlikely(!handle_table.first_free))
        handle_grow();
    uint32_t index = handle_table.first_free;
    struct handle_slot *slot = &handle_table.slots[index];
    handle_table.first_free = slot->next_free;
    slot->object = object;
    slot->kind = kind;
    return (uintptr_t)slot->generation << 32 | index;
}

/* NULL unless `handle` names a live object of this kind. */
static inline void *handle_find(enum handle_kind kind, uintptr_t handle)
{
    if (unlikely((uint32_t)handle >= handle_table.used))
        return NULL;
    const struct handle_slot *slot = &handle_table.slots[(uint32_t)handle];
    return likely(slot->kind == kind && slot->generation == handle >> 32) ? slot->object : NULL;
}

static inline void handle_free(uintptr_t handle)
{
    struct handle_slot *slot = &handle_table.slots[(uint32_t)handle];
    slot->kind = HANDLE_NONE;
    slot->generation++;
    slot->next_free = handle_table.first_free;
    handle_table.first_free = (uint32_t)handle;
}

/* What an API hangs on an object that users can name and annotate. Lower layers only carry it. */
struct dressing {
    uintptr_t handle; /* 0: none */
    char *name;       /* NULL: none */
    struct attribute *attributes;
};
