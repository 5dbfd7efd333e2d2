/* Strangers: peers that were met while running, and not through the launcher.
 *
 * A process numbers the strangers that it meets in a range of its own, so a job can begin before or
 * after them, and a stranger's number means nothing to another process. A rank of our own job that
 * is met this way keeps its number, if both were in the job when they began to welcome strangers.
 * Strangers are never forgotten. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "boot/dossier.h"

enum { FIRST_STRANGER = 1 << 22, MAX_PEERS = FIRST_STRANGER + (1 << 20) };

struct secret {
    uint64_t words[2];
};

/* Who a process is. Only those that it has met know this. */
struct passport {
    uint64_t key, job;    /* its boot_peer_key; and job.key, or 0 */
    struct secret secret; /* opens its door */
    uint32_t pid, user;
    char host[72], known_as[72]; /* by its kernel, and by its launcher */
    char stack[56];              /* tells containers on one host apart */
};

extern INTERNAL struct passport own_passport;
extern INTERNAL _Atomic int stranger_count;

static inline bool strangers_are_welcome(void)
{
    return own_passport.pid != 0;
}

static inline bool boot_is_stranger(int peer)
{
    return peer >= FIRST_STRANGER;
}

/* A zeroed table with an entry for every peer that there may be, which takes memory only where it
 * is used. One that was made before strangers were welcome is passed as `old`, to be moved. */
void *boot_peer_table(void *old, size_t entry_bytes);

/* A number for the peer that is the same in every process. */
uint64_t boot_peer_key(int peer);

/* Whether this process is the first of the pair. The peer gets the opposite answer. */
bool boot_comes_before(int peer);

/* "rank 3 (gpu01)" or "process 4711 (gpu02)". The text lasts for this thread's next three calls. */
const char *boot_peer_name(int peer);

/* The same for this process and the peer: "ranks 0 (gpu01) and 8 (gpu02)". */
const char *boot_pair_name(int peer);

void secret_draw(void *secret, size_t bytes);

/* Fills own_passport. */
void strangers_init(const char *stack);

/* Publishes `data` to the strangers that are met from now on; they read it with boot_get. */
void strangers_put(const char *key, const void *data, size_t bytes);
struct dossier strangers_own_dossier(void);

/* Takes in another process's dossier, or a newer one, and says which peer that is. */
enum status strangers_admit(struct dossier dossier, int *peer);

struct dossier stranger_dossier(int peer);

/* Any thread may call these, without the lock. The first yields -1 for an unknown key. */
int stranger_with_key(uint64_t key);
const struct passport *stranger_passport(int peer);

/* Whether it has our kernel and our network interfaces. */
bool stranger_is_near(int peer);
