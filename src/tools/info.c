/* `plait info`: the build, whether GPUs can be used, and every parameter. */
#include <hwloc.h>
#include <pmix_version.h>
#include <rdma/fabric.h>
#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "config.h"
#include "gpu/memory.h"
#include "gpu/probe.h"
#include "tools/options.h"
#include "tools/output.h"
#include "tools/plait.h"
#include "topo/devices.h"

static const char usage[] =
    "usage: plait info [--json] [WORD]\n"
    "\n"
    "Prints how Plait was built, whether it can use GPUs here or why not, and every parameter "
    "with\n"
    "its value and meaning. With WORD, only the parameters whose name or help contains it.\n";

#ifdef __clang__
#define COMPILER "" /* its version names it */
#else
#define COMPILER "GCC "
#endif

/* The caller frees the text. */
static char *gpu_support(void)
{
    struct gpu_support support = gpu_probe();
    int count = support.count, version = support.driver_version;
    if (!count)
        return text_format("off: %s", support.why_not);
    bool staged = params.gpu_kernels == WHEN_NEVER;
    return text_format("on: %d GPU%s, and a driver for CUDA %d.%d%s", count, count == 1 ? "" : "s",
                       version / 1000, version % 1000 / 10,
                       staged ? "; PLAIT_GPU_KERNELS=never stages every call" : "");
}

static void print_facts(bool json)
{
    const struct host_gpus *host = devices_gpus();
    struct {
        const char *name;
        char *text;
    } facts[] = {
        {"version", text_clone(PACKAGE_VERSION)},
        {"compiler", text_clone(COMPILER __VERSION__)},
        {"sanitizer", text_clone(*BUILD_SANITIZE ? BUILD_SANITIZE : "none")},
        {"built with",
         text_format("libfabric %d.%d, PMIx %ld.%ld, hwloc %s, %s", FI_MAJOR_VERSION,
                     FI_MINOR_VERSION, (long)PMIX_VERSION_MAJOR, (long)PMIX_VERSION_MINOR,
                     HWLOC_VERSION, WITH_CUDA ? "CUDA" : "no CUDA")},
        {"GPU support", gpu_support()},
        {"GPU topology", host->count ? text_clone("from NVML; `plait topo` draws it")
                                     : text_format("unknown: %s", host->trouble)},
    };
    for (size_t each = 0; each < COUNT_OF(facts); each++) {
        if (json) {
            printf("\"%s\": ", facts[each].name);
            json_string(stdout, facts[each].text);
            fputs(",\n ", stdout);
        } else {
            printf("%-14s%s\n", facts[each].name, facts[each].text);
        }
        free(facts[each].text);
    }
}

static void print_entry(const struct param_entry *entry)
{
    printf("\n%s=%s  (%s%sdefault %s%s)\n", entry->name, entry->value, entry->choices,
           *entry->choices ? "; " : "", *entry->fallback ? entry->fallback : "empty",
           entry->shared ? "; alike on all ranks" : "");
    fputs("    ", stdout);
    print_wrapped(entry->help, 4);
}

static void print_json_entry(const struct param_entry *entry, bool first)
{
    const char *fields[][2] = {{"name", entry->name},
                               {"value", entry->value},
                               {"default", entry->fallback},
                               {"choices", entry->choices},
                               {"help", entry->help}};
    printf("%s\n  {", first ? "" : ",");
    for (size_t each = 0; each < COUNT_OF(fields); each++) {
        printf("\"%s\": ", fields[each][0]);
        json_string(stdout, fields[each][1]);
        fputs(", ", stdout);
    }
    printf("\"shared\": %s}", entry->shared ? "true" : "false");
}

/* Returns how many there were. */
static int print_parameters(const char *word, bool json)
{
    struct param_entry entry;
    int printed = 0;
    for (size_t index = 0; params_entry(index, &entry); index++) {
        if (strcasestr(entry.name, word) || strcasestr(entry.help, word)) {
            if (json)
                print_json_entry(&entry, !printed);
            else
                print_entry(&entry);
            printed++;
        }
        free(entry.value);
    }
    return printed;
}

static enum status take_option(void *json, int letter UNUSED)
{
    *(bool *)json = true;
    return OK;
}

static enum status parse(int argc, char **argv, bool *json)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    TRY(options_read(argc, argv, ":", options, take_option, json));
    return argc - optind <= 1 ? OK : fail(ERR_ARG, "give at most one word");
}

int plait_info(int argc, char **argv)
{
    if (options_help(argc, argv, usage))
        return 0;
    bool json = false;
    if (parse(argc, argv, &json) != OK)
        return usage_error("info");
    if (load_parameters() != OK)
        return command_error("info");
    const char *word = optind < argc ? argv[optind] : "";
    fputs(json ? "{" : "", stdout);
    if (!*word)
        print_facts(json);
    fputs(json ? "\"parameters\": [" : "", stdout);
    int printed = print_parameters(word, json);
    fputs(json ? "\n]}\n" : "", stdout);
    if (!printed)
        fprintf(stderr, "plait info: no parameter mentions '%s'\n", word);
    return !printed;
}
