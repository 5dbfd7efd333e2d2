#include "btl/shm/ring.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "support/random.h"
#include "support/unit.h"

enum { SIZE = 4 * KiB, PACKETS = 100000 };

static _Alignas(APART) char memory[sizeof(struct ring) + SIZE];
static struct ring_writer writer = {.ring = (struct ring *)memory, .size = SIZE};
static struct ring_reader reader = {.ring = (struct ring *)memory, .size = SIZE};

static size_t next_length(uint64_t *random)
{
    bool small = random_between(random, 0, 3) > 0;
    return random_between(random, 0, small ? 56 : (int64_t)ring_max_packet(SIZE));
}

/* The worst payload: at the start of each line, the stamp that the next lap expects there. */
static void forge_stamps(char *packet, size_t bytes, uint64_t position)
{
    for (size_t at = CACHE_LINE; at + sizeof(uint32_t) <= sizeof(struct cell) + bytes;
         at += CACHE_LINE) {
        uint32_t stamp = ring_stamp(position + at + SIZE);
        memcpy(packet + at - sizeof(struct cell), &stamp, sizeof stamp);
    }
}

UNIT_TEST(old_payload_is_never_taken_for_a_packet)
{
    uint64_t random = random_seed();
    int wrong = 0;
    for (int i = 0; i < PACKETS && !wrong; i++) {
        size_t bytes = next_length(&random);
        char *packet = ring_reserve(&writer, bytes);
        if (!packet)
            ck_abort_msg("an empty ring has no room for %zu bytes", bytes);
        forge_stamps(packet, bytes, writer.position);
        wrong += ring_peek(&reader) != NULL;
        ring_commit(&writer, bytes);
        struct cell *cell = ring_peek(&reader);
        wrong += !cell || cell->packet != packet || cell->bytes != bytes;
        ring_consume(&reader, bytes);
        wrong += ring_peek(&reader) != NULL;
    }
    ck_assert_int_eq(wrong, 0);
}

static void *write_packets(void *unused UNUSED)
{
    uint64_t random = random_seed();
    for (int i = 0; i < PACKETS; i++) {
        size_t bytes = next_length(&random);
        char *packet;
        while (!(packet = ring_reserve(&writer, bytes)))
            sched_yield();
        memset(packet, i, bytes);
        ring_commit(&writer, bytes);
    }
    return NULL;
}

UNIT_TEST(packets_cross_threads_whole_and_in_order)
{
    writer.position = writer.freed = reader.position = reader.freed = UINT32_MAX - 8 * SIZE + 1;
    atomic_store(&writer.ring->freed, writer.freed); /* the stamps wrap on the way */
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, write_packets, NULL), 0);
    uint64_t random = random_seed();
    int wrong = 0;
    for (int i = 0; i < PACKETS; i++) {
        struct cell *cell;
        while (!(cell = ring_peek(&reader)))
            sched_yield();
        wrong += cell->bytes != next_length(&random);
        for (size_t at = 0; at < cell->bytes; at++)
            wrong += cell->packet[at] != (char)i;
        ring_consume(&reader, cell->bytes);
    }
    pthread_join(thread, NULL);
    ck_assert_int_eq(wrong, 0);
}
