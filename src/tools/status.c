/* `plait status`: what the ranks of a running job are doing. */
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "record/desk.h"
#include "record/summary.h"
#include "tools/allocation.h"
#include "tools/options.h"
#include "tools/output.h"
#include "tools/plait.h"

enum { USUAL_COHORTS = 32 };

static const char usage[] =
    "usage: plait status [JOB] [--all] [--json]\n"
    "\n"
    "Prints the ranks of a running job of yours, grouped by what they do, with the likely\n"
    "culprit first. Run it on mpirun's host or on any rank's; under Slurm, on any host.\n"
    "\n"
    "JOB is needed if you have several jobs here. It is the job's name or the start of it, the\n"
    "process id of its mpirun or of a rank, or Slurm's id for the job or the step (123, 123.0).\n"
    "\n"
    "  --all    print every group, not only the first 32\n"
    "  --json   print JSON, which also has each rank's last calls\n";

struct settings {
    bool all, json, views;
};

/* The views found so far, of any jobs. */
struct finds {
    struct view **views;
    int count;
};

static void keep(void *context, struct view *view)
{
    struct finds *finds = context;
    finds->views = memory_resize(finds->views, finds->count + 1, sizeof *finds->views);
    finds->views[finds->count++] = view;
}

static void forget(struct finds *finds)
{
    while (finds->count)
        free(finds->views[--finds->count]);
    free(finds->views);
    finds->views = NULL;
}

/* Choosing the job */

static bool is_meant(const struct identity *is, const char *word, bool here)
{
    static const char STEP[] = "slurm.pmix.";
    char pid[16];
    snprintf(pid, sizeof pid, "%d", is->pid);
    return !word || (here && !strcmp(word, pid)) || !strcmp(word, is->slurm_job) ||
           (!strncmp(is->job, STEP, strlen(STEP)) && !strcmp(word, is->job + strlen(STEP))) ||
           !strncmp(is->job, word, strlen(word));
}

/* For each job that `word` may mean, one of its processes: a rank if there is one. */
static int list_jobs(const struct finds *finds, const char *word, bool here,
                     const struct identity **jobs)
{
    int count = 0;
    for (int i = 0; i < finds->count; i++) {
        const struct identity *is = &finds->views[i]->record.is;
        int known = 0;
        while (known < count && strcmp(jobs[known]->job, is->job) != 0)
            known++;
        if (known == count && is_meant(is, word, here))
            jobs[count++] = is;
    }
    for (int i = 0; i < finds->count; i++)
        for (int job = 0; job < count; job++)
            if (jobs[job]->rank == LAUNCHER_RANK &&
                !strcmp(jobs[job]->job, finds->views[i]->record.is.job))
                jobs[job] = &finds->views[i]->record.is;
    return count;
}

/* Leaves `*chosen` as it is if there is none. */
static enum status choose(const struct finds *finds, const char *word, bool here,
                          struct identity *chosen)
{
    const struct identity **jobs = memory_new(finds->count + 1, sizeof *jobs);
    int count = list_jobs(finds, word, here, jobs);
    if (count == 1)
        *chosen = *jobs[0];
    enum status status = count > 1 ? fail(ERR_ARG, "name one of these %d jobs:", count) : OK;
    for (int i = 0; count > 1 && i < count; i++)
        status_record("%s\n  %s: %s, %d rank%s", status_message(), jobs[i]->job, jobs[i]->program,
                      jobs[i]->size, jobs[i]->size == 1 ? "" : "s");
    free(jobs);
    return status;
}

static void add_finds(struct census *census, struct finds *finds)
{
    while (finds->count)
        census_add(census, finds->views[--finds->count]);
    forget(finds);
}

/* From a host that has none of the job's processes. */
static enum status ask_slurm(const char *word, struct finds *finds, struct census *census)
{
    struct identity job = {0};
    forget(finds);
    if (!word)
        return fail(ERR_OTHER, "you have no job on this host. Under Slurm, give the job's id");
    if (!allocation_can_be(word))
        return fail(ERR_OTHER, "you have no job '%s' on this host", word);
    if (allocation_scan(word, keep, finds) != OK && !finds->count)
        return fail(ERR_OTHER, "you have no job '%s' on this host, and %s", word, status_message());
    TRY(choose(finds, word, false, &job));
    if (!job.size)
        return fail(ERR_OTHER, "nothing of yours in Slurm's job %s has called MPI_Init", word);
    census_init(census, job.job, job.size);
    add_finds(census, finds);
    return OK;
}

static enum status find_job(const char *word, struct finds *finds, struct census *census)
{
    struct identity job = {0};
    views_scan(NULL, false, keep, finds);
    TRY(choose(finds, word, true, &job));
    if (!job.size)
        return ask_slurm(word, finds, census);
    census_init(census, job.job, job.size);
    census_take(census, false);
    if (census->count < census->size && !census->has_desk && allocation_can_be(job.slurm_job) &&
        allocation_scan(job.slurm_job, census_add, census) != OK)
        fprintf(stderr, "plait status: %s\n", status_message());
    return OK;
}

/* Printing */

static const char *program_of(const struct census *census)
{
    for (int rank = 0; rank < census->size; rank++)
        if (census->views[rank] && *census->views[rank]->record.is.program)
            return census->views[rank]->record.is.program;
    return "";
}

static void print_numbers(const char *key, const int *numbers, int count)
{
    printf("\"%s\": [", key);
    for (int i = 0; i < count; i++)
        printf("%s%d", i ? ", " : "", numbers[i]);
    putchar(']');
}

static void print_group(const struct cohort *cohort)
{
    printf("    {\"state\": \"%s\", \"doing\": ", activity_name(cohort->activity));
    json_string(stdout, cohort->doing);
    if (cohort->time >= 0)
        printf(", \"seconds\": %.1f, ", (double)cohort->time / SECOND);
    else
        fputs(", \"seconds\": null, ", stdout);
    print_numbers("ranks", cohort->ranks, cohort->count);
    fputs(", ", stdout);
    print_numbers("waiting_for", cohort->awaited, cohort->awaited_count);
    putchar('}');
}

static void print_rank(const struct view *view)
{
    const struct record *its = &view->record;
    printf("    {\"rank\": %d, \"host\": ", its->is.rank);
    json_string(stdout, its->is.host);
    printf(", \"pid\": %d, \"calls\": [", its->is.pid);
    for (uint64_t age = MIN(its->call_count, RECORD_CALLS); age > 0; age--) {
        json_string(stdout, record_call_text(its, record_call(its, age)).text);
        fputs(age > 1 ? ", " : "", stdout);
    }
    fputs("]}", stdout);
}

static void print_json(const struct summary *summary)
{
    const struct census *census = summary->census;
    fputs("{\n  \"job\": ", stdout);
    json_string(stdout, census->job);
    fputs(",\n  \"program\": ", stdout);
    json_string(stdout, program_of(census));
    printf(",\n  \"size\": %d,\n  \"groups\": [", census->size);
    for (int i = 0; i < summary->count; i++) {
        fputs(i ? ",\n" : "\n", stdout);
        print_group(&summary->cohorts[i]);
    }
    fputs("\n  ],\n  \"ranks\": [", stdout);
    for (int rank = 0, printed = 0; rank < census->size; rank++) {
        if (!census->views[rank])
            continue;
        fputs(printed++ ? ",\n" : "\n", stdout);
        print_rank(census->views[rank]);
    }
    puts("\n  ]\n}");
}

static void print(const struct census *census, const struct settings *settings)
{
    struct summary summary;
    summary_init(&summary, census, NULL);
    if (settings->json) {
        print_json(&summary);
    } else {
        const char *program = program_of(census);
        printf("job %s: %s%s%d rank%s", census->job, program, *program ? ", " : "", census->size,
               census->size == 1 ? "" : "s");
        summary_print(stdout, &summary, settings->all ? summary.count : USUAL_COHORTS);
        putchar('\n');
    }
    summary_free(&summary);
}

static enum status take_option(void *context, int letter)
{
    struct settings *settings = context;
    settings->all |= letter == 'a';
    settings->json |= letter == 'j';
    settings->views |= letter == 'v';
    return OK;
}

int plait_status(int argc, char **argv)
{
    if (options_help(argc, argv, usage))
        return 0;
    static const struct option OPTIONS[] = {{"all", no_argument, NULL, 'a'},
                                            {"json", no_argument, NULL, 'j'},
                                            {&ALLOCATION_OPTION[2], no_argument, NULL, 'v'},
                                            {0}};
    struct settings settings = {0};
    enum status status = options_read(argc, argv, ":", OPTIONS, take_option, &settings);
    if (status == OK && argc - optind > 1)
        status = fail(ERR_ARG, "it takes one job, but '%s' follows", argv[optind + 1]);
    if (status != OK)
        return usage_error("status");
    if (settings.views) {
        allocation_tell();
        return 0;
    }
    struct finds finds = {0};
    struct census census = {0};
    status = find_job(optind < argc ? argv[optind] : NULL, &finds, &census);
    if (status == OK)
        print(&census, &settings);
    forget(&finds);
    census_free(&census);
    return status == OK ? 0 : command_error("status");
}
