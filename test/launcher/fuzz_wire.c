/* libFuzzer target: what a daemon reads from its neighbours: greeting, messages and plan. */
#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "launcher/plan.h"
#include "launcher/wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* A plan that is accepted must be safe to index, and must survive another trip. */
static void check_plan(const void *body, size_t bytes)
{
    struct plan plan, again;
    if (plan_unpack(&plan, body, bytes) == OK) {
        for (int rank = 0; rank < plan.size; rank++)
            if (!plan.hosts.at[plan.host_of[rank]] ||
                !plan.programs[plan_program_of(&plan, rank)].arguments.at[0])
                abort();
        struct evbuffer *packed = evbuffer_new();
        plan_pack(&plan, packed);
        if (plan_unpack(&again, evbuffer_pullup(packed, -1), evbuffer_get_length(packed)) != OK)
            abort();
        plan_free(&again);
        evbuffer_free(packed);
    }
    plan_free(&plan);
}

/* Writing a message again must give the bytes that it was read from. */
static enum status take_messages(struct evbuffer *in)
{
    for (;;) {
        struct message message;
        size_t length;
        TRY(wire_peek(in, &message, &length));
        if (!length)
            return OK;
        struct evbuffer *out = evbuffer_new();
        wire_write(out, &message);
        if (evbuffer_get_length(out) != length ||
            memcmp(evbuffer_pullup(out, -1), evbuffer_pullup(in, (ssize_t)length), length) != 0)
            abort();
        evbuffer_free(out);
        if (message.kind == MESSAGE_PLAN)
            check_plan(message.body, message.bytes);
        evbuffer_drain(in, length);
    }
}

/* The bytes arrive in pieces, as they would from a pipe. */
static void check_stream(const uint8_t *data, size_t bytes, bool greeted)
{
    enum { PIECE = 23 };
    struct evbuffer *in = evbuffer_new();
    enum status status = OK;
    for (size_t at = 0; at < bytes && status == OK; at += PIECE) {
        evbuffer_add(in, data + at, MIN(PIECE, bytes - at));
        if (!greeted)
            status = wire_take_greeting(in, &greeted);
        if (greeted)
            status = take_messages(in);
    }
    evbuffer_free(in);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    check_stream(data, bytes, false);
    check_stream(data, bytes, true);
    check_plan(data, bytes);
    return 0;
}
