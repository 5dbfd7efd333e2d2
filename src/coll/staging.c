#include "coll/staging.h"

#include "base/memory.h"
#include "coll/scratch.h"

struct staging {
    void *memory;
    size_t bytes;
    int count;
    struct buffer whole;       /* the user's blocks as one buffer, if they are alike */
    const struct buffer *user; /* `count` of them */
    struct buffer copy[];
};

static struct buffer copy_of(const struct buffer *user, char *address, bool packed)
{
    if (packed)
        return buffer_of_bytes(address, buffer_bytes(user));
    return (struct buffer){address, user->count, user->type, MEMORY_HOST};
}

enum status staging_new(struct coll_side *side, int blocks, bool packed, struct staging **made)
{
    int count = side->blocks ? blocks : 1;
    struct staging *staging = memory_new(1, sizeof *staging + count * sizeof *staging->copy);
    staging->count = count;
    staging->whole = side->first;
    staging->whole.count *= blocks;
    staging->user = side->blocks ? side->blocks : &staging->whole;

    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total += copy_of(&staging->user[i], NULL, packed).count;
    const struct datatype *type = packed ? datatype_byte : staging->user->type;
    struct datatype_room room = datatype_room(type, total);
    staging->bytes = room.bytes;
    staging->memory = scratch_take(room.bytes);
    if (!staging->memory) {
        free(staging);
        return ERR_NO_MEM;
    }

    char *address = address_plus(staging->memory, room.origin);
    if (side->blocks)
        side->blocks = staging->copy;
    else
        side->first = copy_of(&side->first, address, packed);
    for (int i = 0; i < count; i++) {
        staging->copy[i] = copy_of(&staging->user[i], address, packed);
        address = address_plus(address, staging->copy[i].count * type->extent);
    }
    *made = staging;
    return OK;
}

void staging_bring_again(const struct staging *staging)
{
    for (int i = 0; staging && i < staging->count; i++)
        buffer_bring_again(&staging->user[i]);
}

void staging_load(const struct staging *staging)
{
    for (int i = 0; staging && i < staging->count; i++)
        buffer_copy(&staging->copy[i], &staging->user[i], buffer_bytes(&staging->copy[i]));
}

void staging_store(const struct staging *staging)
{
    for (int i = 0; staging && i < staging->count; i++)
        buffer_copy(&staging->user[i], &staging->copy[i], buffer_bytes(&staging->copy[i]));
}

void staging_free(struct staging *staging)
{
    if (staging)
        scratch_give(staging->memory, staging->bytes);
    free(staging);
}
