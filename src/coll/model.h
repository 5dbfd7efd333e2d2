/* The cost model: predicts an algorithm's time from the latency and bandwidth of each kind of link,
 * and chooses. It reads only what all ranks share, so they choose alike. Times are in ns. */
#pragma once

#include "coll/algorithm.h"
#include "topo/paths.h"

/* Some ranks, and the links among them. */
struct network {
    int size;
    double latency, per_byte;
};

struct model {
    double bytes;           /* of the vector, or of an average block; 0 if not all ranks know it */
    double slice;           /* of a chunk, in a segment */
    struct network all;     /* the whole team, when the ranks of a host share its link */
    struct network ring;    /* the whole team, when one rank of a host uses its link */
    struct network local;   /* the fullest host */
    struct network leaders; /* one rank of each host */
};

/* The links of a machine. Their sizes do not matter. */
struct model_links {
    struct network ring;   /* from a rank to its successor on the same host */
    struct network pairs;  /* from a rank to all others on its host */
    struct network across; /* from a host to the network, through all rails */
    bool shared_memory;
};

struct model_links model_host_links(bool shared_memory);
struct model model_new(const struct problem *problem, int64_t bytes, struct model_links links);

/* Whether the algorithm applies, and is worth a price. */
bool model_considers(const struct algorithm *algorithm, const struct problem *problem);

/* How many bytes of each chunk go into one segment, for an ALGORITHM_SEGMENTS. */
int64_t model_slice(const struct problem *problem, bool shared_memory);

/* The one that PLAIT_COLL_ALGORITHM names, if it applies, or else the fastest. */
const struct algorithm *model_choose(const struct problem *problem, int64_t bytes,
                                     bool shared_memory);

/* On device memory the same algorithms have the same costs, over other links. */

enum protocol {
    PROTOCOL_FLAGGED, /* each word carries its own flag: no fence, and half the bandwidth */
    PROTOCOL_BULK,
    PROTOCOLS
};

/* How the GPUs of a host are joined. */
struct gpu_fabric {
    struct gpu_links {
        enum distance distance; /* of the worst hop */
        int nvlinks;            /* that leave a GPU; 0 unless every hop has some */
    } ring, pairs;              /* along the rings, and between any two */
    int rings, rails, generation;
    uint32_t pcie_megabytes;
};

/* All ranks pass the cards of the same host. It searches for rings, so keep the result. */
struct gpu_fabric model_fabric(const struct gpu_card *cards, int count, int rails);

struct model_links model_device_links(const struct gpu_fabric *fabric, enum protocol protocol,
                                      int channels);

/* The device memory that a rank holds for each neighbour. */
int64_t model_fifo_bytes(void);

struct device_plan {
    const struct algorithm *algorithm;
    enum protocol protocol;
    int channels;  /* from 1 to PLAIT_GPU_CHANNELS */
    int64_t slice; /* the data in one slot: a multiple of 128, up to PLAIT_GPU_SLOT_SIZE */
    double time;
};

/* The best channels and slice for this algorithm and protocol. */
struct device_plan model_price_device(const struct problem *problem, int64_t bytes,
                                      const struct gpu_fabric *fabric,
                                      const struct algorithm *algorithm, enum protocol protocol);

/* Among what the executor `can_run`: the algorithm that PLAIT_COLL_ALGORITHM names, or else the
 * fastest, or else a plan without an algorithm. It takes a microsecond or two. */
struct device_plan model_choose_device(const struct problem *problem, int64_t bytes,
                                       const struct gpu_fabric *fabric,
                                       bool (*can_run)(const struct algorithm *, enum protocol,
                                                       const struct problem *));

/* The terms that costs are made of. */

/* The depth of a binomial tree. */
int cost_rounds(struct network network);

/* Whether some ranks are left over from the largest cube. */
bool cost_has_pairs(struct network network);

/* `count` messages, each sent when the one before has arrived, that carry `bytes` in all. */
double cost_serial(struct network network, double count, double bytes);

/* `count` messages to or from one rank at once, that carry `bytes` in all. */
double cost_parallel(struct network network, double count, double bytes);

/* The vector down a binomial tree. */
double cost_tree(struct network network, double bytes);

/* The vector through `stages` hops, a slice at a time. */
double cost_pipeline(const struct model *model, struct network network, int stages);

double cost_reduce(double bytes);
double cost_copy(double bytes);

/* What it takes to run local steps, apart from their bytes. */
double cost_steps(double count);

/* For an algorithm that has no rival. */
double cost_unrivalled(const struct model *model);
