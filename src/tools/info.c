/* `plait info`: the build, whether GPUs can be used, and every parameter. */
#include <dlfcn.h>
#include <hwloc.h>
#include <pmix_version.h>
#include <rdma/fabric.h>
#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "config.h"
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

enum { WIDTH = 100, OLDEST_DRIVER = 12000 };

#ifdef __clang__
#define COMPILER "" /* its version names it */
#else
#define COMPILER "GCC "
#endif

#ifdef HAVE_CUDA
static const bool BUILT_WITH_CUDA = true;
#else
static const bool BUILT_WITH_CUDA = false;
#endif

/* Goes through what an application would. The caller frees the text. */
static char *gpu_support(void)
{
    if (!BUILT_WITH_CUDA)
        return text_clone("off: built without the CUDA Toolkit; configure with --with-cuda=DIR");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return text_format("off: the CUDA driver cannot be loaded (%s)", dlerror());
    int (*get_version)(int *) = dlsym(driver, "cuDriverGetVersion");
    int (*init)(unsigned) = dlsym(driver, "cuInit");
    int (*get_count)(int *) = dlsym(driver, "cuDeviceGetCount");
    int (*get_name)(int, const char **) = dlsym(driver, "cuGetErrorName");
    int version, count, error;
    if (!get_version || !init || !get_count || !get_name || get_version(&version))
        return text_clone("off: the libcuda.so.1 that is found is a stub, not a driver");
    if (version < OLDEST_DRIVER)
        return text_format("off: the driver is for CUDA %d.%d, and 12.0 is needed", version / 1000,
                           version % 1000 / 10);
    if ((error = init(0)) || (error = get_count(&count))) {
        const char *name = NULL, *visible = getenv("CUDA_VISIBLE_DEVICES");
        get_name(error, &name);
        return text_format("off: the driver answers %s%s%s", name ? name : "an unknown error",
                           visible ? ", with CUDA_VISIBLE_DEVICES=" : "", visible ? visible : "");
    }
    bool staged = params.gpu_kernels == 1; /* never */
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
                     HWLOC_VERSION, BUILT_WITH_CUDA ? "CUDA" : "no CUDA")},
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

static void print_wrapped(const char *text)
{
    for (int length; *text; text += length + (text[length] == ' ')) {
        length = (int)strnlen(text, WIDTH - 4);
        const char *space = text[length] ? memrchr(text, ' ', length) : NULL;
        length = space ? (int)(space - text) : length;
        printf("    %.*s\n", length, text);
    }
}

static void print_entry(const struct param_entry *entry)
{
    printf("\n%s=%s  (%s%sdefault %s%s)\n", entry->name, entry->value, entry->choices,
           *entry->choices ? "; " : "", *entry->fallback ? entry->fallback : "empty",
           entry->shared ? "; alike on all ranks" : "");
    print_wrapped(entry->help);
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

static enum status parse(int argc, char **argv, bool *json, bool *help)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    TRY(options_read(argc, argv, ":", options, take_option, json, help));
    return *help || argc - optind <= 1 ? OK : fail(ERR_ARG, "give at most one word");
}

int plait_info(int argc, char **argv)
{
    bool json = false, help = false;
    if (parse(argc, argv, &json, &help) != OK)
        return usage_error("info");
    if (help)
        return fputs(usage, stdout) < 0;
    if (params_load() != OK)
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
