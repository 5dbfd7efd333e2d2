/* The paths among one host's GPUs, and rings along them. Pure functions of the GPUs' cards, so
 * ranks that have exchanged cards answer alike. */
#pragma once

#include "gpu/nvml.h"

struct path {
    enum distance distance;
    int nvlinks;   /* that the two can use between them */
    bool switched; /* those lead to NVSwitches, so all of a GPU's peers share them */
};

/* "NVL", "PIX" and so on. */
const char *distance_name(enum distance distance);

struct path path_between(const struct gpu_card *a, const struct gpu_card *b);

/* Whether PLAIT_P2P_LEVEL=`level` lets the two map each other's memory. Of an unknown path the
 * driver is the judge, unless the level is `none` or `nvl`. */
bool path_allows_peers(struct path path, enum distance level);

/* The same at this job's level, as an error that says so. */
enum status path_check_level(struct path path);

/* The first of these GPUs that has NVLinks down which should be up, or -1. */
int paths_find_links_down(const struct gpu_card *cards, int count);

enum { MAX_RINGS = 18, MAX_RING_SIZE = 64 };

/* Rings that share no link in one direction, so their bandwidths add up. Channel c takes ring
 * c % count. To join hosts, cut a ring anywhere: all of its hops are good. */
struct rings {
    int count;
    enum distance distance; /* of the worst hop */
    int nvlinks;            /* that leave each GPU, over all rings; 0 unless every hop has some */
    uint8_t order[MAX_RINGS][MAX_RING_SIZE]; /* indices of the cards; each ring begins with 0 */
};

/* Finds from 1 to `most` rings through 1 to MAX_RING_SIZE cards. Where the order makes no
 * difference, as with NVSwitch, that is one ring in the cards' own order. */
void rings_find(const struct gpu_card *cards, int count, int most, struct rings *rings);
