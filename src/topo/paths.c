#include "topo/paths.h"

#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "base/param.h"

const char *distance_name(enum distance distance)
{
    static const char *const NAMES[] = {"X", "NVL", "PIX", "PXB", "PHB", "SYS", "?"};
    return NAMES[distance];
}

static struct gpu_neighbour seen_from(const struct gpu_card *from, const struct gpu_card *to)
{
    for (int each = 0; each < from->neighbour_count; each++)
        if (from->neighbours[each].address == to->address)
            return from->neighbours[each];
    return (struct gpu_neighbour){.pcie_distance = DISTANCE_UNKNOWN};
}

struct path path_between(const struct gpu_card *a, const struct gpu_card *b)
{
    if (!memcmp(a->uuid, b->uuid, UUID_BYTES))
        return (struct path){.distance = DISTANCE_SAME};
    if (!a->known || !b->known)
        return (struct path){.distance = DISTANCE_UNKNOWN};
    if (a->switch_links && b->switch_links)
        return (struct path){DISTANCE_NVL, MIN(a->switch_links, b->switch_links), true};
    struct gpu_neighbour there = seen_from(a, b), back = seen_from(b, a);
    if (there.nvlinks && back.nvlinks)
        return (struct path){DISTANCE_NVL, MIN((int)there.nvlinks, (int)back.nvlinks), false};
    return (struct path){.distance = MIN((int)there.pcie_distance, (int)back.pcie_distance)};
}

bool path_allows_peers(struct path path, enum distance level)
{
    return path.distance == DISTANCE_UNKNOWN ? level > DISTANCE_NVL : path.distance <= level;
}

enum status path_check_level(struct path path)
{
    if (path_allows_peers(path, params.p2p_level))
        return OK;
    return fail(ERR_OTHER, "PLAIT_P2P_LEVEL rules out their path, %s",
                distance_name(path.distance));
}

int paths_find_links_down(const struct gpu_card *cards, int count)
{
    /* Cards in PCIe slots report their empty bridge connectors as links that are down. */
    bool some_up = false;
    for (int each = 0; each < count; each++)
        some_up |= cards[each].links_up > 0;
    for (int each = 0; some_up && each < count; each++)
        if (cards[each].links_down)
            return each;
    return -1;
}

/* The search is cut off after a number of steps, never after a time, so all ranks agree. A whole
 * hybrid cube mesh takes a few hundred. */
enum { SEARCH_STEPS = 200000 };

struct search {
    int size, wanted, steps;
    uint8_t distance[MAX_RING_SIZE][MAX_RING_SIZE];
    uint8_t spare[MAX_RING_SIZE][MAX_RING_SIZE]; /* direct NVLinks that no ring has taken */
    uint8_t order[MAX_RINGS][MAX_RING_SIZE];
    int64_t least_cost;
    struct rings *best;
};

/* Places a GPU at `position` of `ring`, and goes on to further rings until there are enough. */
static void pack_rings(struct search *search, int ring, int position, uint64_t visited)
{
    uint8_t *order = search->order[ring];
    bool closing = position == search->size;
    for (int next = 0; next < (closing ? 1 : search->size); next++) {
        uint8_t *spare = &search->spare[order[position - 1]][next];
        if (!*spare || (!closing && visited >> next & 1))
            continue;
        if (search->best->count == search->wanted || ++search->steps > SEARCH_STEPS)
            return;
        --*spare;
        if (closing && ring == search->best->count) {
            search->best->count = ring + 1;
            memcpy(search->best->order, search->order, sizeof search->order);
        }
        if (!closing) {
            order[position] = (uint8_t)next;
            pack_rings(search, ring, position + 1, visited | UINT64_C(1) << next);
        } else if (ring + 1 < search->wanted) {
            pack_rings(search, ring + 1, 1, 1);
        }
        ++*spare;
    }
}

/* One hop at a distance costs more than a whole ring of nearer ones. */
static int64_t hop_cost(const struct search *search, int from, int to)
{
    return INT64_C(1) << 6 * search->distance[from][to];
}

/* Tries the nearest GPUs first, so even a search that is cut off has a good ring. */
static void shorten_ring(struct search *search, int position, uint64_t visited, int64_t cost)
{
    uint8_t *order = search->order[0];
    int last = order[position - 1];
    if (position == search->size && cost + hop_cost(search, last, 0) < search->least_cost) {
        search->least_cost = cost + hop_cost(search, last, 0);
        memcpy(search->best->order[0], order, MAX_RING_SIZE);
    }
    for (int distance = 0; position < search->size && distance <= DISTANCE_UNKNOWN; distance++)
        for (int next = 1; next < search->size; next++) {
            if (visited >> next & 1 || search->distance[last][next] != distance)
                continue;
            int64_t longer = cost + hop_cost(search, last, next);
            if (longer >= search->least_cost || ++search->steps > SEARCH_STEPS / search->size)
                return;
            order[position] = (uint8_t)next;
            shorten_ring(search, position + 1, visited | UINT64_C(1) << next, longer);
        }
}

static void find_one_ring(struct search *search, const struct gpu_card *cards)
{
    struct rings *rings = search->best;
    search->steps = 0;
    search->least_cost = INT64_MAX;
    shorten_ring(search, 1, 1, 0);
    rings->count = 1;
    rings->nvlinks = INT_MAX;
    for (int at = 0; at < search->size; at++) {
        struct path hop = path_between(&cards[rings->order[0][at]],
                                       &cards[rings->order[0][(at + 1) % search->size]]);
        rings->distance = MAX(rings->distance, hop.distance);
        rings->nvlinks = MIN(rings->nvlinks, hop.nvlinks);
    }
}

void rings_find(const struct gpu_card *cards, int count, int most, struct rings *rings)
{
    struct search *search = memory_new(1, sizeof *search);
    *rings = (struct rings){0};
    search->size = count;
    search->best = rings;
    search->wanted = MIN(most, MAX_RINGS);
    for (int from = 0; from < count; from++) {
        int links = 0;
        for (int to = 0; to < count; to++) {
            struct path path = path_between(&cards[from], &cards[to]);
            search->distance[from][to] = (uint8_t)path.distance;
            links += search->spare[from][to] = (uint8_t)(path.switched ? 0 : path.nvlinks);
        }
        search->wanted = MIN(search->wanted, links);
    }
    if (count > 2) /* two GPUs have only one order */
        pack_rings(search, 0, 1, 1);
    if (rings->count) {
        rings->distance = DISTANCE_NVL;
        rings->nvlinks = rings->count;
    } else {
        find_one_ring(search, cards);
    }
    free(search);
}
