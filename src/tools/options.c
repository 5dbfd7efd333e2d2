#include "tools/options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/param.h"
#include "base/strays.h"
#include "coll/schedule.h"
#include "tools/plait.h"

bool options_help(int argc, char **argv, const char *usage)
{
    bool asked = false;
    for (int i = 1; i < argc; i++)
        asked |= !strcmp(argv[i], "--help") || !strcmp(argv[i], "-h");
    const char *rank = getenv("PMIX_RANK");
    if (asked && (!rank || !strcmp(rank, "0")))
        fputs(usage, stdout);
    return asked;
}

enum status options_read(int argc, char **argv, const char *letters, const struct option *options,
                         enum status (*take)(void *settings, int letter), void *settings)
{
    for (int letter; (letter = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (letter == ':')
            return fail(ERR_ARG, "%s needs a value", argv[optind - 1]);
        if (letter == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
            return fail(ERR_ARG, "there is no option -%c", optopt);
        if (letter == '?')
            return fail(ERR_ARG, "there is no option %s", argv[optind - 1]);
        TRY(take(settings, letter));
    }
    return OK;
}

enum status option_count(const char *option, int least, int most, int *count)
{
    char *rest;
    long long value = strtoll(optarg, &rest, 10);
    if (*rest || rest == optarg || value < least || value > most)
        return fail(ERR_ARG, "%s %s is not a whole number from %d to %d", option, optarg, least,
                    most);
    *count = (int)value;
    return OK;
}

enum status option_bytes(const char *option, int least, int64_t *bytes)
{
    if (!parse_size(optarg, bytes) || *bytes < least || *bytes > INT64_C(1) << 40)
        return fail(ERR_ARG, "%s %s is not a size from %d bytes to 1T, such as 4096, 64K or 2M",
                    option, optarg, least);
    return OK;
}

static bool same_letters(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "-_");
        b += strspn(b, "-_");
        if (!*a || tolower((unsigned char)*a) != *b)
            return *a == *b;
    }
}

enum status option_collective(const char *word, enum coll_kind *kind)
{
    const char *name = strncasecmp(word, "MPI_", 4) ? word : word + 4;
    char all[256] = "";
    for (*kind = 0; *kind < COLL_KINDS; ++*kind) {
        if (same_letters(name, coll_name(*kind)) ||
            (*kind == COLL_BCAST && same_letters(name, "broadcast")))
            return OK;
        snprintf(all + strlen(all), sizeof all - strlen(all), "%s%s", *kind ? ", " : "",
                 coll_name(*kind));
    }
    return fail(ERR_ARG, "there is no collective '%.60s'; there are %s", word, all);
}

enum status load_parameters(void)
{
    char *strays = strays_describe();
    if (strays)
        fprintf(stderr, "plait: %s\n", strays);
    free(strays);
    return params_load();
}

int usage_error(const char *command)
{
    fprintf(stderr, "plait %s: %s. See `plait %s --help`.\n", command, status_message(), command);
    return EXIT_USAGE;
}

int command_error(const char *command)
{
    fprintf(stderr, "plait %s: %s\n", command, status_message());
    return EXIT_FAILURE;
}
