/* The driver, and what NVML says of the NVLinks. */
#include <inttypes.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "gpu/memory.h"
#include "gpu/probe.h"
#include "tools/doctor/parts.h"
#include "tools/output.h"
#include "topo/paths.h"

/* The counters run from the driver's loading, and the hardware corrects what they count. So a few
 * mean little, unless the link had to be retrained. This bound is a guess, not a measurement. */
enum { HARMLESS_ERRORS = 1000 };

static void examine_states(const struct host_gpu *gpus, int count)
{
    static struct gpu_card cards[MAX_HOST_GPUS];
    int up = 0;
    for (int gpu = 0; gpu < count; gpu++) {
        cards[gpu] = gpus[gpu].card;
        up += cards[gpu].links_up;
    }
    int first = paths_find_links_down(cards, count);
    if (first < 0)
        note_ok(TOPIC_GPUS, up ? "all NVLinks are up" : "there are no NVLinks");
    for (int gpu = first; first >= 0 && gpu < count; gpu++)
        if (cards[gpu].links_down)
            note_finding(LEVEL_WARNING, TOPIC_GPUS,
                         "See `nvidia-smi nvlink --status`. Check that the fabric manager runs, if "
                         "there are NVSwitches; then reset the GPU, or have it serviced.",
                         "GPU %d has %d of its %d NVLinks down", gpu, cards[gpu].links_down,
                         cards[gpu].links_down + cards[gpu].links_up);
}

static uint64_t errors_in_all(const struct nvlink_errors *errors)
{
    return errors->replays + errors->recoveries + errors->bad_checksums;
}

static bool is_harmful(const struct nvlink_errors *errors)
{
    return errors->recoveries || errors_in_all(errors) > HARMLESS_ERRORS;
}

/* Names each GPU's worst link. */
static void examine_counters(const struct nvlink_errors errors[][MAX_NVLINKS], int count)
{
    bool known = false, harmful = false;
    uint64_t total = 0;
    for (int gpu = 0; gpu < count; gpu++) {
        const struct nvlink_errors *links = errors[gpu], *worst = NULL;
        int others = -1;
        for (const struct nvlink_errors *link = links; link < links + MAX_NVLINKS; link++) {
            known |= link->known;
            total += errors_in_all(link);
            others += is_harmful(link);
            if (is_harmful(link) && (!worst || errors_in_all(link) > errors_in_all(worst)))
                worst = link;
        }
        harmful |= worst != NULL;
        if (worst)
            note_finding(LEVEL_WARNING, TOPIC_GPUS,
                         "If `nvidia-smi nvlink --errorcounters` shows them growing under load, "
                         "reseat the GPU or its bridge, or have it serviced.",
                         "NVLink %d of GPU %d has had errors: %" PRIu64 " bad checksums, %" PRIu64
                         " replays and %" PRIu64 " recoveries%s",
                         (int)(worst - links), gpu, worst->bad_checksums, worst->replays,
                         worst->recoveries, others ? "; so have others of its links" : "");
    }
    if (known && !harmful)
        note_ok(TOPIC_GPUS, "the NVLinks have had %s errors", total ? "few" : "no");
}

static void examine_host(const struct gpu_support *support)
{
    static struct host_gpu gpus[MAX_HOST_GPUS];
    static struct nvlink_errors errors[MAX_HOST_GPUS][MAX_NVLINKS];
    int count = 0;
    if (nvml_survey(gpus, &count, errors) != OK && support->count)
        note_finding(LEVEL_WARNING, TOPIC_GPUS,
                     "Install the driver's libnvidia-ml.so.1. A container needs `utility` in "
                     "NVIDIA_DRIVER_CAPABILITIES.",
                     "the links between the GPUs are unknown, so rings ignore them: %s",
                     status_message());
    note_fact(LEVEL_WARNING, TOPIC_GPUS, "the number of GPUs", "%d", MAX(count, support->count));
    if (support->count)
        note_ok(TOPIC_GPUS, "%d usable%s%s", support->count, count ? ": " : "",
                count ? gpus[0].name : "");
    else if (count)
        note_finding(LEVEL_WARNING, TOPIC_GPUS,
                     "Check CUDA_VISIBLE_DEVICES, and that `nvidia-smi` works in this job.",
                     "none of the %d can be used: %s", count, support->why_not);
    else
        note_ok(TOPIC_GPUS, "none: %s", support->why_not);
    if (count) {
        examine_states(gpus, count);
        examine_counters(errors, count);
    }
    if (WITH_CUDA && support->count) {
        examine_peer_access(support->count, gpus, count);
        examine_ipc();
    }
}

bool examine_gpus(void)
{
    struct gpu_support support = gpu_probe();
    if (support.count)
        note_fact(LEVEL_WARNING, TOPIC_VERSIONS, "CUDA driver", "%d.%d",
                  support.driver_version / 1000, support.driver_version % 1000 / 10);
    if (job.local_rank == 0)
        examine_host(&support);
    return support.count > 0;
}
