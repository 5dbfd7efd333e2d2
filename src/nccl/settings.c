#include "nccl/settings.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "config.h"

static const char *const KNOWN[] = {"DEBUG",      "P2P_DISABLE",   "P2P_LEVEL",     "SHM_DISABLE",
                                    "IB_DISABLE", "IB_HCA",        "SOCKET_IFNAME", "ALGO",
                                    "PROTO",      "MIN_NCHANNELS", "MAX_NCHANNELS", "MIN_CTAS",
                                    "MAX_CTAS",   "COMM_BLOCKING"};

static bool translated;

/* NULL if it is unset or empty. */
static const char *setting(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static bool is_on(const char *name)
{
    return setting(name) && strtol(setting(name), NULL, 0) != 0;
}

/* `value` may be NULL. */
static enum status offer(const char *parameter, const char *value)
{
    return value && !setting(parameter) ? params_set(parameter, value) : OK;
}

/* `pairs` has NCCL's words and ours in turn. */
static enum status offer_choice(const char *name, const char *parameter, const char *const *pairs)
{
    if (!setting(name))
        return OK;
    for (; *pairs; pairs += 2)
        if (!strcasecmp(setting(name), pairs[0]))
            return offer(parameter, pairs[1]);
    log_warn("%s=%.100s is ignored: there is no such value", name, setting(name));
    return OK;
}

/* Whether a list such as "Ring,Tree" or "^Tree" allows a word. Of "Ring;allreduce:Tree", only the
 * part for all collectives counts. */
static bool allows(const char *list, const char *word)
{
    size_t end = strcspn(list, ";");
    if (memchr(list, ':', end))
        return true;
    bool excludes = *list == '^';
    for (size_t at = excludes, length; at < end; at += length + 1) {
        length = strcspn(list + at, ",;");
        if (length == strlen(word) && !strncasecmp(list + at, word, length))
            return !excludes;
    }
    return excludes;
}

/* Only where that leaves one of two. */
static const char *sole(bool first, const char *one, bool second, const char *other)
{
    return first == second ? NULL : first ? one : other;
}

/* NCCL's names are prefixes unless the list has an '=', and may have a port after a colon. */
static enum status offer_devices(const char *name, const char *parameter)
{
    const char *list = setting(name);
    if (!list)
        return OK;
    size_t marks = strspn(list, "^=");
    const char *wildcard = memchr(list, '=', marks) ? "" : "*";
    char *ours = text_clone(memchr(list, '^', marks) ? "^" : "");
    for (const char *at = list + marks; *at; at += strcspn(at, ","), at += *at == ',')
        if (*at != ',')
            text_append(&ours, "%.*s%s,", (int)strcspn(at, ",:"), at, wildcard);
    enum status status = offer(parameter, ours);
    free(ours);
    return status;
}

static enum status offer_channels(void)
{
    enum { FEWEST = 2, MOST = 64 };
    const char *least = setting("NCCL_MIN_CTAS") ?: setting("NCCL_MIN_NCHANNELS");
    const char *most = setting("NCCL_MAX_CTAS") ?: setting("NCCL_MAX_NCHANNELS");
    long count = MAX(params.gpu_channels, least ? strtol(least, NULL, 10) : 0);
    count = most && strtol(most, NULL, 10) > 0 ? MIN(count, strtol(most, NULL, 10)) : count;
    char text[24];
    snprintf(text, sizeof text, "%ld", MIN(MAX(count, FEWEST), MOST));
    return offer("PLAIT_GPU_CHANNELS", text);
}

enum status nccl_translate_settings(void)
{
    static const char *const DEBUG[] = {"NONE",  "warn",  "VERSION", "warn", "WARN",
                                        "warn",  "ABORT", "warn",    "INFO", "info",
                                        "TRACE", "trace", NULL};
    static const char *const LEVELS[] = {
        "LOC",  "none", "NVL", "nvl", "PIX", "pix", "PXB", "pxb", "PHB", "phb", "SYS", "sys", "0",
        "none", "1",    "pix", "2",   "pxb", "3",   "phb", "4",   "sys", "5",   "sys", NULL};
    static const char *const TRANSPORTS[2][2] = {{NULL, "shm,ofi:tcp"},
                                                 {"ofi:verbs,ofi:tcp", "ofi:tcp"}};
    const char *algorithms = setting("NCCL_ALGO") ?: "", *protocols = setting("NCCL_PROTO") ?: "";
    translated = true;
    TRY(offer_choice("NCCL_DEBUG", "PLAIT_DEBUG", DEBUG));
    TRY(offer_choice("NCCL_P2P_LEVEL", "PLAIT_P2P_LEVEL", LEVELS));
    TRY(offer("PLAIT_P2P_LEVEL", is_on("NCCL_P2P_DISABLE") ? "none" : NULL));
    TRY(offer("PLAIT_BTL", TRANSPORTS[is_on("NCCL_SHM_DISABLE")][is_on("NCCL_IB_DISABLE")]));
    TRY(offer_devices("NCCL_IB_HCA", "PLAIT_RDMA_DEVICES"));
    TRY(offer_devices("NCCL_SOCKET_IFNAME", "PLAIT_SOCKET_INTERFACES"));
    TRY(offer("PLAIT_COLL_ALGORITHM",
              sole(allows(algorithms, "Ring"), "ring", allows(algorithms, "Tree"), "tree")));
    TRY(offer("PLAIT_GPU_PROTOCOL", sole(allows(protocols, "LL") || allows(protocols, "LL128"),
                                         "flagged", allows(protocols, "Simple"), "bulk")));
    return offer_channels();
}

static bool has_effect(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(KNOWN) && translated; i++)
        if (strlen(KNOWN[i]) == length && !strncmp(name, KNOWN[i], length))
            return true;
    return false;
}

void nccl_explain_settings(void)
{
    static const char PREFIX[] = "NCCL_";
    char *others = NULL;
    for (char **each = environ; *each; each++) {
        size_t length = strcspn(*each, "=");
        if (!strncmp(*each, PREFIX, strlen(PREFIX)) &&
            !has_effect(*each + strlen(PREFIX), length - strlen(PREFIX)))
            text_append(&others, " %.*s", (int)length, *each);
    }
    if (setting("NCCL_DEBUG") && strcasecmp(setting("NCCL_DEBUG"), "NONE") != 0)
        log_warn("NCCL's interface is served by " PACKAGE_STRING);
    if (others && translated)
        log_info("these mean nothing to Plait:%s", others);
    else if (others)
        log_warn("NCCL was loaded after MPI_Init, so these have no effect:%s", others);
    free(others);
}
