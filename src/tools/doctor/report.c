/* Joins the ranks' equal notes, turns facts that differ into findings, and prints them. */
#include <string.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "boot/client.h"
#include "tools/doctor/parts.h"
#include "tools/output.h"

enum { MOST_NAMED = 6, MOST_VALUES = 4, MARGIN = 19 };

/* A note, and the ranks that made it. */
struct entry {
    struct note note; /* owns its strings */
    int *ranks, count;
};

static struct entry *entries;
static int entry_count, totals[LEVELS];

int count_hosts(void)
{
    int hosts = 0;
    for (int rank = 0; rank < job.size; rank++)
        hosts += boot_host_leader(rank) == rank;
    return hosts;
}

static bool same_subject(const struct note *a, const struct note *b)
{
    return a->is_fact == b->is_fact && a->level == b->level && a->topic == b->topic &&
           !strcmp(a->text, b->text);
}

static void add(int rank, struct note note)
{
    int at = 0;
    while (at < entry_count && !(same_subject(&entries[at].note, &note) &&
                                 !strcmp(entries[at].note.detail, note.detail)))
        at++;
    if (at == entry_count) {
        note.text = text_clone(note.text);
        note.detail = text_clone(note.detail);
        entries = memory_resize(entries, ++entry_count, sizeof *entries);
        entries[at] = (struct entry){.note = note};
    }
    struct entry *entry = &entries[at];
    if (rank == WHOLE_JOB)
        return;
    entry->ranks = memory_resize(entry->ranks, entry->count + 1, sizeof rank);
    entry->ranks[entry->count++] = rank;
}

struct notes report_add(int rank, struct notes notes)
{
    for (struct note note; notes_next(&notes, &note);)
        add(rank, note);
    return notes;
}

/* Naming */

static bool has_host_of(const int *ranks, int count, int rank)
{
    for (int i = count - 1; i >= 0; i--)
        if (boot_host_leader(ranks[i]) == boot_host_leader(rank))
            return true;
    return false;
}

/* Such as "h1, h2 and 5 more" or "rank 1, rank 2". Returns how many there are. */
static int name_makers(char **text, const struct entry *entry, bool by_rank)
{
    int count = 0;
    for (int i = 0; i < entry->count; i++) {
        int rank = entry->ranks[i];
        if ((!by_rank && has_host_of(entry->ranks, i, rank)) || count++ >= MOST_NAMED)
            continue;
        if (by_rank)
            text_append(text, "%srank %d", count > 1 ? ", " : "", rank);
        else
            text_append(text, "%s%s", count > 1 ? ", " : "", boot_host_name(rank));
    }
    if (count > MOST_NAMED)
        text_append(text, " and %d more", count - MOST_NAMED);
    return count;
}

/* Facts */

/* The next entry that gives another value for the same fact, or NULL. */
static const struct entry *next_rival(const struct entry *entry)
{
    for (const struct entry *other = entry + 1; other < entries + entry_count; other++)
        if (same_subject(&other->note, &entry->note))
            return other;
    return NULL;
}

static bool is_first_of_its_name(const struct entry *entry)
{
    const struct entry *first = entries;
    while (!same_subject(&first->note, &entry->note))
        first++;
    return first == entry;
}

static bool differs_within_a_host(const struct entry *first)
{
    for (const struct entry *entry = first; entry; entry = next_rival(entry))
        for (const struct entry *other = entry; (other = next_rival(other));)
            for (int i = 0; i < other->count; i++)
                if (has_host_of(entry->ranks, entry->count, other->ranks[i]))
                    return true;
    return false;
}

static void report_difference(const struct entry *first)
{
    static const char *const REMEDIES[TOPICS] = {
        [TOPIC_VERSIONS] = "Install the same release on every host, and check PATH and "
                           "LD_LIBRARY_PATH there.",
        [TOPIC_SETTINGS] = "Give all ranks one value, as `mpirun -x NAME=VALUE` does, and look for "
                           "others in the hosts' start-up files and tuning files.",
    };
    struct note note = first->note;
    bool by_rank = differs_within_a_host(first);
    char *text = text_format("%s differs:", note.text);
    int values = 0;
    for (const struct entry *entry = first; entry; entry = next_rival(entry)) {
        if (values++ >= MOST_VALUES)
            continue;
        text_append(&text, "\n%s on ", *entry->note.detail ? entry->note.detail : "empty");
        name_makers(&text, entry, by_rank);
    }
    if (values > MOST_VALUES)
        text_append(&text, "\nand %d more values", values - MOST_VALUES);
    const char *remedy = REMEDIES[note.topic] ?: "Repair the odd hosts, or leave them out.";
    add(WHOLE_JOB, (struct note){note.level, note.topic, false, text, remedy});
    free(text);
}

static void compare_facts(void)
{
    char *alike[TOPICS] = {0};
    bool any_differ[TOPICS] = {0};
    for (int at = 0, count = entry_count; at < count; at++) {
        struct note note = entries[at].note;
        if (!note.is_fact || !is_first_of_its_name(&entries[at]))
            continue;
        if (next_rival(&entries[at])) {
            any_differ[note.topic] = true;
            report_difference(&entries[at]);
        } else if (note.topic == TOPIC_VERSIONS) {
            text_append(&alike[note.topic], "%s%s %s", alike[note.topic] ? ", " : "", note.text,
                        note.detail);
        } else if (note.topic == TOPIC_SETTINGS && !alike[note.topic] && job.size > 1) {
            alike[note.topic] = text_clone("alike on all ranks");
        }
    }
    for (enum topic topic = 0; topic < TOPICS; topic++) {
        if (alike[topic] && !any_differ[topic])
            add(WHOLE_JOB, (struct note){LEVEL_OK, topic, false, alike[topic], ""});
        free(alike[topic]);
    }
}

/* Printing */

static void print_finding(const struct entry *entry, int hosts)
{
    static const char *const LEVEL_NAMES[] = {"ok", "note", "WARNING", "ERROR"};
    static const char *const TOPIC_NAMES[] = {"versions", "settings", "launcher", "network",
                                              "memory",   "GPUs",     "results",  "links"};
    const struct note *note = &entry->note;
    char *where = NULL;
    bool everywhere = name_makers(&where, entry, false) == hosts;
    char *text = !where || hosts == 1
                     ? text_clone(note->text)
                     : text_format("%s: %s", everywhere ? "all hosts" : where, note->text);
    printf("%-9s%-10s", LEVEL_NAMES[note->level], TOPIC_NAMES[note->topic]);
    print_wrapped(text, MARGIN);
    if (*note->detail) {
        printf("%*s", MARGIN, "-> ");
        print_wrapped(note->detail, MARGIN);
    }
    totals[note->level]++;
    free(where);
    free(text);
}

enum level report_print(void)
{
    compare_facts();
    int hosts = count_hosts();
    for (enum topic topic = 0; topic < TOPICS; topic++)
        for (int at = 0; at < entry_count; at++)
            if (!entries[at].note.is_fact && entries[at].note.topic == topic)
                print_finding(&entries[at], hosts);
    fflush(stdout);
    for (; entry_count > 0; entry_count--) {
        free((char *)entries[entry_count - 1].note.text);
        free((char *)entries[entry_count - 1].note.detail);
        free(entries[entry_count - 1].ranks);
    }
    return totals[LEVEL_ERROR] ? LEVEL_ERROR : totals[LEVEL_WARNING] ? LEVEL_WARNING : LEVEL_OK;
}

void report_conclude(void)
{
    int errors = totals[LEVEL_ERROR], warnings = totals[LEVEL_WARNING];
    if (errors || warnings)
        printf("\n%d error%s and %d warning%s.\n", errors, plural(errors), warnings,
               plural(warnings));
    else
        puts("\nNothing is wrong.");
    fflush(stdout);
}
