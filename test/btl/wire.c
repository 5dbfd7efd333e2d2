#include "btl/ofi/wire.h"

#include <string.h>

#include "btl/btl.h"
#include "support/random.h"
#include "support/unit.h"

static const struct wire_gate gate = {.secret = 0x5ec2e7, .rank = 2, .size = 4};
static const struct wire_header good = {
    .secret = 0x5ec2e7, .from = 3, .to = 2, .version = WIRE_VERSION, .kind = FRAME_ACK};

static struct {
    struct wire_header header;
    uint64_t words[1024];
} frame;

#define VERDICT_WITH(field, value) \
    (frame.header = good, frame.header.field = (value), wire_check(&gate, &frame, sizeof good))

UNIT_TEST(a_frame_needs_the_secret_and_our_rank)
{
    ck_assert_int_eq(VERDICT_WITH(sequence, 7), WIRE_GOOD);
    for (int bit = 0; bit < 64; bit++)
        ck_assert_int_eq(VERDICT_WITH(secret, gate.secret ^ UINT64_C(1) << bit), WIRE_FOREIGN);
    ck_assert_int_eq(VERDICT_WITH(to, 1), WIRE_FOREIGN);
    for (size_t bytes = 0; bytes < sizeof good; bytes++)
        ck_assert_int_eq(wire_check(&gate, &good, bytes), WIRE_FOREIGN);
}

UNIT_TEST(only_a_member_of_the_job_can_claim_another_version)
{
    ck_assert_int_eq(VERDICT_WITH(version, WIRE_VERSION + 1), WIRE_OTHER_VERSION);
    frame.header.secret++;
    ck_assert_int_eq(wire_check(&gate, &frame, sizeof good), WIRE_FOREIGN);
}

UNIT_TEST(fields_out_of_range_are_malformed)
{
    ck_assert_int_eq(VERDICT_WITH(from, -1), WIRE_MALFORMED);
    ck_assert_int_eq(VERDICT_WITH(from, gate.size), WIRE_MALFORMED);
    ck_assert_int_eq(VERDICT_WITH(rail, BTL_MAX_RAILS), WIRE_MALFORMED);
    ck_assert_int_eq(VERDICT_WITH(kind, FRAME_PONG + 1), WIRE_MALFORMED);
    ck_assert_int_eq(VERDICT_WITH(kind, FRAME_PING), WIRE_MALFORMED);
    ck_assert_int_eq(wire_check(&gate, &frame, sizeof good + MAX_ADDRESS), WIRE_GOOD);
    ck_assert_int_eq(wire_check(&gate, &frame, sizeof good + MAX_ADDRESS + 1), WIRE_MALFORMED);
}

UNIT_TEST(a_frame_may_end_only_after_a_whole_packet)
{
    uint64_t random = random_seed();
    bool is_end[sizeof frame] = {0};
    size_t words = 0;
    frame.header = good;
    frame.header.kind = FRAME_PACKETS;
    for (int i = 0; i < 50; i++) {
        frame.words[words] = random_between(&random, 0, 100);
        words += 1 + (frame.words[words] + 7) / 8;
        is_end[sizeof good + 8 * words] = true;
    }
    for (size_t bytes = sizeof good; bytes <= sizeof good + 8 * words; bytes++)
        ck_assert_int_eq(wire_check(&gate, &frame, bytes),
                         is_end[bytes] ? WIRE_GOOD : WIRE_MALFORMED);
    for (uint64_t wraps = -32; wraps != 0; wraps++) {
        frame.words[0] = wraps;
        ck_assert_int_eq(wire_check(&gate, &frame, sizeof good + 8 * words), WIRE_MALFORMED);
    }
}

UNIT_TEST(counts_wrap)
{
    ck_assert(wire_after(0, UINT32_MAX) && wire_after(1, 0));
    ck_assert(!wire_after(UINT32_MAX, 0) && !wire_after(5, 5));
}
