#include "boot/strangers.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/memory.h"
#include "boot/boot.h"

enum { CHAINS = 1024, NAMES_AT_ONCE = 4, NAME_BYTES = 128 };

static const char PASSPORT_KEY[] = "passport";

/* Only `dossier` changes once the stranger is in its chain. */
struct stranger {
    struct passport passport;
    struct dossier dossier;
    int peer;
    struct stranger *next;
};

struct passport own_passport;
_Atomic int stranger_count;

static struct dossier own;
static struct stranger **by_peer;
static struct stranger *_Atomic by_key[CHAINS];

void *boot_peer_table(void *old, size_t entry_bytes)
{
    void *table = memory_new(strangers_are_welcome() ? MAX_PEERS : job.size, entry_bytes);
    if (old)
        memcpy(table, old, job.size * entry_bytes);
    free(old);
    return table;
}

uint64_t boot_peer_key(int peer)
{
    if (peer == job.rank && !job.key)
        return own_passport.key;
    return boot_is_stranger(peer) ? stranger_passport(peer)->key : job.key + peer;
}

bool boot_comes_before(int peer)
{
    return boot_is_stranger(peer) ? own_passport.key < stranger_passport(peer)->key
                                  : job.rank < peer;
}

const char *boot_peer_name(int peer)
{
    static _Thread_local char names[NAMES_AT_ONCE][NAME_BYTES];
    static _Thread_local unsigned turn;
    char *name = names[turn++ % NAMES_AT_ONCE];
    if (boot_is_stranger(peer))
        snprintf(name, NAME_BYTES, "process %u (%s)", stranger_passport(peer)->pid,
                 stranger_passport(peer)->known_as);
    else if (job.size == 0)
        snprintf(name, NAME_BYTES, "process %d (%.72s)", getpid(), job.host);
    else
        snprintf(name, NAME_BYTES, "rank %d (%.72s)", peer, boot_host_name(peer));
    return name;
}

const char *boot_pair_name(int peer)
{
    static _Thread_local char name[2 * NAME_BYTES + 8];
    if (boot_is_stranger(peer))
        snprintf(name, sizeof name, "%s and %s", boot_peer_name(job.rank), boot_peer_name(peer));
    else
        snprintf(name, sizeof name, "ranks %d (%.72s) and %d (%.72s)", job.rank, job.host, peer,
                 boot_host_name(peer));
    return name;
}

void secret_draw(void *secret, size_t bytes)
{
    if (getrandom(secret, bytes, 0) != (ssize_t)bytes)
        die("cannot draw a secret: getrandom: %m");
}

void strangers_init(const char *stack)
{
    if (by_peer)
        return;
    own_passport =
        (struct passport){job.key + job.rank, job.key, .pid = getpid(), .user = geteuid()};
    by_peer = boot_peer_table(NULL, sizeof *by_peer);
    if (!job.is_running) {
        own_passport.job = job.key = 0;
        secret_draw(&own_passport.key, sizeof own_passport.key);
    }
    secret_draw(&own_passport.secret, sizeof own_passport.secret);
    gethostname(own_passport.host, sizeof own_passport.host - 1);
    snprintf(own_passport.known_as, sizeof own_passport.known_as, "%s", job.host);
    snprintf(own_passport.stack, sizeof own_passport.stack, "%s", stack);
    strangers_put(PASSPORT_KEY, &own_passport, sizeof own_passport);
}

void strangers_put(const char *key, const void *data, size_t bytes)
{
    dossier_put(&own, key, data, bytes);
}

struct dossier strangers_own_dossier(void)
{
    return own;
}

static int add(const struct passport *passport)
{
    if (FIRST_STRANGER + stranger_count == MAX_PEERS)
        die("this process has met %d others, which is the limit", stranger_count);
    struct stranger *_Atomic *chain = &by_key[passport->key % CHAINS];
    struct stranger *stranger = memory_new(1, sizeof *stranger);
    *stranger = (struct stranger){
        .passport = *passport, .peer = FIRST_STRANGER + stranger_count, .next = *chain};
    by_peer[stranger->peer] = stranger;
    *chain = stranger;
    stranger_count++;
    return stranger->peer;
}

enum status strangers_admit(struct dossier dossier, int *peer)
{
    struct passport passport;
    size_t bytes;
    const void *found = dossier_find(dossier, PASSPORT_KEY, &bytes);
    if (!found || bytes != sizeof passport)
        return fail(ERR_OTHER, "a process sent a damaged list of addresses");
    memcpy(&passport, found, sizeof passport);
    passport.host[sizeof passport.host - 1] = passport.stack[sizeof passport.stack - 1] = '\0';
    passport.known_as[sizeof passport.known_as - 1] = '\0';
    if (passport.key == own_passport.key) {
        *peer = job.rank;
        return OK;
    }
    if (passport.job && passport.job == own_passport.job) {
        *peer = (int)MIN(passport.key - passport.job, (uint64_t)job.size - 1);
        return OK;
    }
    *peer = stranger_with_key(passport.key);
    if (*peer < 0)
        *peer = add(&passport);
    struct dossier *kept = &by_peer[*peer]->dossier;
    if (dossier.bytes >
        kept->bytes) { /* dossiers only grow, and meetings may overtake each other */
        free(kept->entries);
        *kept = (struct dossier){memory_clone(dossier.entries, dossier.bytes), dossier.bytes};
    }
    return OK;
}

struct dossier stranger_dossier(int peer)
{
    return by_peer[peer]->dossier;
}

int stranger_with_key(uint64_t key)
{
    const struct stranger *stranger = by_key[key % CHAINS];
    while (stranger && stranger->passport.key != key)
        stranger = stranger->next;
    return stranger ? stranger->peer : -1;
}

const struct passport *stranger_passport(int peer)
{
    return &by_peer[peer]->passport;
}

bool stranger_is_near(int peer)
{
    const struct passport *its = stranger_passport(peer);
    return !strcmp(its->host, own_passport.host) && !strcmp(its->stack, own_passport.stack);
}
