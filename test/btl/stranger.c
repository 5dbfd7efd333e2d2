/* usage: stranger PORT
 *
 * Speaks libfabric's protocol to a rank on loopback, without the job's secret: frames that are
 * right in all else, random bytes, and a message that is too long for any frame. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/param.h"
#include "boot/boot.h"
#include "btl/ofi/providers.h"
#include "support/random.h"

static struct card card;
static struct rail rails[BTL_MAX_RAILS];
static fi_addr_t target;
static union {
    struct wire_header header;
    uint64_t words[SOCKET_FRAME_BYTES / 4];
} message;

/* Returns when the other side has taken it, or has hung up. */
static bool send_message(size_t bytes)
{
    struct fi_context2 context;
    struct fi_cq_msg_entry entry;
    struct fi_cq_err_entry error[2] = {0};
    struct iovec data = {&message, bytes};
    struct fi_msg send = {.msg_iov = &data, .iov_count = 1, .addr = target, .context = &context};
    bool posted = false;
    for (int64_t end = clock_now() + 60L * SECOND; clock_now() < end;) {
        posted =
            posted || !fi_sendmsg(rails->endpoint, &send, FI_COMPLETION | FI_DELIVERY_COMPLETE);
        ssize_t count = fi_cq_read(rails->queue, &entry, 1);
        if (count == -FI_EAVAIL)
            fi_cq_readerr(rails->queue, error, 0);
        if (count != -FI_EAGAIN)
            return count == 1;
    }
    die("port took no message for a minute");
}

int main(int argc, char **argv)
{
    job = (struct job){.size = 1, .local_size = 1, .host = "this host"};
    setenv("PLAIT_BTL", "ofi:tcp", 1);
    if (argc != 2 || params_load() != OK || providers_open(&card, rails) != OK)
        die("cannot start: %s", status_message());
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(atoi(argv[1])),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (fi_av_insert(rails->addresses, &address, 1, &target, 0, NULL) != 1)
        die("cannot use port %s", argv[1]);

    uint64_t random = random_seed();
    int taken = 0;
    for (int i = 0; i < 200; i++) {
        for (size_t word = 0; word < 16; word++)
            message.words[word] = random_next(&random);
        size_t bytes = random_between(&random, 0, 128);
        if (i < 128) {
            message.header = (struct wire_header){.from = !(i & 1),
                                                  .to = i & 1,
                                                  .kind = i >> 1 & 3,
                                                  .version = WIRE_VERSION + (i >> 3 & 1),
                                                  .sequence = i >> 4};
            message.words[sizeof message.header / 8] = 8;
            bytes = sizeof message.header + (message.header.kind % 2 ? 0 : 16);
        }
        taken += send_message(bytes);
    }
    send_message(sizeof message);
    printf("%d messages were taken\n", taken);
    rail_stop(rails);
    rail_close(rails);
    return 0;
}
