#include "btl/ofi/card.h"

#include <string.h>

#include "base/memory.h"
#include "config.h"

#define END_TEXT(array) ((array)[sizeof(array) - 1] = '\0')

size_t card_bytes(const struct card *card)
{
    return offsetof(struct card, rails) + card->rail_count * sizeof card->rails[0];
}

enum status card_read(const void *data, size_t bytes, struct card *card)
{
    memset(card, 0, sizeof *card);
    memcpy(card, data, MIN(bytes, sizeof *card));
    END_TEXT(card->release);
    END_TEXT(card->stack);
    END_TEXT(card->trouble);
    if (card->version != WIRE_VERSION)
        return fail(ERR_OTHER,
                    "runs Plait %s with wire version %d, and this rank Plait %s with wire version "
                    "%d. Install the same release on every host",
                    card->release, card->version, PACKAGE_VERSION, WIRE_VERSION);
    bool whole = card->rail_count <= BTL_MAX_RAILS && bytes == card_bytes(card);
    for (uint32_t i = 0; whole && i < card->rail_count; i++) {
        END_TEXT(card->rails[i].provider);
        END_TEXT(card->rails[i].device);
        whole = card->rails[i].address_bytes <= MAX_ADDRESS;
    }
    return whole ? OK : fail(ERR_OTHER, "published a damaged list of addresses");
}

const struct card_rail *card_find(const struct card *card, const char *provider)
{
    for (uint32_t i = 0; i < card->rail_count; i++)
        if (!strcmp(card->rails[i].provider, provider))
            return &card->rails[i];
    return NULL;
}

static bool compatible(const struct card_rail *a, const struct card_rail *b)
{
    return !strcmp(a->provider, b->provider) && a->protocol == b->protocol &&
           a->address_format == b->address_format && a->buffer_bytes == b->buffer_bytes;
}

/* Loopback, or an address such as docker0's that each host has for itself. */
static bool leads_back(const struct card *ours, const struct card_rail *remote)
{
    for (uint32_t i = 0; remote->has_ip && i < ours->rail_count; i++)
        if (ours->rails[i].has_ip && ip_same_host(&ours->rails[i].ip, &remote->ip))
            return true;
    return remote->loopback;
}

/* Higher is better. Each point outweighs all those after it. */
static int suitability(const struct card_rail *local, const struct card_rail *remote, bool unused)
{
    union ip_address source;
    bool near = local->has_ip && ip_same_subnet(&local->ip, &remote->ip, local->prefix_bits);
    bool routed = local->has_ip && !near && ip_source_towards(&remote->ip, &source) &&
                  ip_same_host(&source, &local->ip);
    return 4 * near + 2 * routed + unused;
}

static int best_local_rail(const struct card *ours, const struct card_rail *remote, unsigned used)
{
    int best = -1, best_score = -1;
    for (int i = 0; i < (int)ours->rail_count; i++) {
        if (!compatible(&ours->rails[i], remote))
            continue;
        int score = suitability(&ours->rails[i], remote, !(used >> i & 1));
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static int by_local_rail(const void *a, const void *b)
{
    const struct route *first = a, *second = b;
    return first->local != second->local ? first->local - second->local
                                         : first->remote - second->remote;
}

int card_routes(const struct card *ours, const struct card *theirs, bool same_host,
                struct route routes[BTL_MAX_RAILS])
{
    bool same_stack = *ours->stack ? !strcmp(ours->stack, theirs->stack) : same_host;
    const char *served = "";
    unsigned used = 0;
    int count = 0;
    for (int i = 0; i < (int)theirs->rail_count; i++) {
        const struct card_rail *remote = &theirs->rails[i];
        if (!same_host && !strcmp(remote->provider, "ofi:shm"))
            continue;
        /* Within one kernel a second rail adds nothing. */
        if (same_stack ? !strcmp(served, remote->provider) : leads_back(ours, remote))
            continue;
        int local = best_local_rail(ours, remote, used);
        if (local < 0)
            continue;
        routes[count++] = (struct route){local, i};
        served = remote->provider;
        used |= 1U << local;
    }
    qsort(routes, count, sizeof *routes, by_local_rail);
    return count;
}

char *card_describe_rail(const struct card_rail *rail)
{
    char address[MAX_ADDRESS];
    if (!rail->has_ip)
        return text_clone(rail->device);
    ip_format(&rail->ip, address, sizeof address);
    return text_format("%s %s", rail->device, address);
}

char *card_describe(const struct card *card)
{
    char *text = text_clone("");
    for (uint32_t i = 0; i < card->rail_count; i++) {
        char *rail = card_describe_rail(&card->rails[i]);
        char *longer =
            text_format("%s%s%s on %s", text, i ? ", " : "", card->rails[i].provider, rail);
        free(rail);
        free(text);
        text = longer;
    }
    return text;
}
