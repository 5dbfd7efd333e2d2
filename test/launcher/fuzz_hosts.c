/* libFuzzer target: host files, --host lists, and Slurm's node lists. */
#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "launcher/hostlist.h"
#include "launcher/plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* What is accepted must be safe to hand to ssh, and to join with commas for PMIx. */
static void check(enum status status, struct hostlist *list)
{
    if (status == OK && list->count == 0)
        abort();
    for (const struct host *host = list->at; status == OK && host < list->at + list->count; host++)
        if (!*host->name || *host->name == '-' || strpbrk(host->name, " \t\r\n,;'\"$`\\[]") ||
            host->slots < 0 || host->slots > MOST_RANKS_ON_A_HOST)
            abort();
    hostlist_free(list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct hostlist list = {0};
    check(hostlist_parse_file(&list, (const char *)data, bytes), &list);

    char *text = memcpy(memory_new(bytes + 1, 1), data, bytes), *counts = text;
    check(hostlist_parse(&list, text), &list);
    strsep(&counts, "\n");
    if (counts)
        check(hostlist_parse_slurm(&list, text, counts), &list);
    free(text);
    return 0;
}
