/* Versions, variables and Slurm. */
#include <pmix.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/param.h"
#include "base/strays.h"
#include "boot/boot.h"
#include "btl/choice.h"
#include "btl/ofi/providers.h"
#include "config.h"
#include "tools/doctor/parts.h"

static const char SEE_INFO[] = "Correct it or unset it. `plait info` explains every parameter.";

static void note_if_bad(enum status status)
{
    if (status != OK)
        note_finding(LEVEL_ERROR, TOPIC_SETTINGS, SEE_INFO, "%s", status_message());
}

/* Loading stops at the first bad value, so each is tried by itself and taken away. */
static void load_leniently(void)
{
    (void)params_load();
    struct param_entry entry;
    for (size_t index = 0; params_entry(index, &entry); index++) {
        const char *value = getenv(entry.name);
        enum status status = value && *value ? params_set(entry.name, value) : OK;
        note_if_bad(status);
        if (status != OK)
            unsetenv(entry.name);
        free(entry.value);
    }
    note_if_bad(params_load());
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void note_fabric_variables(void)
{
    char **found = NULL, *all = NULL;
    size_t count = 0;
    for (char **setting = environ; *setting; setting++) {
        if (strncmp(*setting, "FI_", strlen("FI_")) != 0)
            continue;
        found = memory_resize(found, count + 1, sizeof *found);
        found[count++] = *setting;
    }
    if (found)
        qsort(found, count, sizeof *found, compare_texts);
    for (size_t i = 0; i < count; i++)
        text_append(&all, "%s%s", i ? " " : "", found[i]);
    note_fact(LEVEL_WARNING, TOPIC_SETTINGS, "the set of FI_* variables", "%s", all ? all : "");
    free(found);
    free(all);
}

void examine_settings(void)
{
    const char *pmix = PMIx_Get_version(); /* such as "OpenPMIx 4.2.2 (PMIx Standard: 4.2, ..." */
    pmix += strcspn(pmix, "0123456789");
    note_fact(LEVEL_ERROR, TOPIC_VERSIONS, "Plait", PACKAGE_VERSION);
    note_fact(LEVEL_WARNING, TOPIC_VERSIONS, "PMIx", "%.*s", (int)strcspn(pmix, " "), pmix);

    char *strays = strays_describe();
    if (strays)
        note_finding(LEVEL_WARNING, TOPIC_SETTINGS, SEE_INFO, "%s", strays);
    free(strays);
    load_leniently();
    note_if_bad(btl_choice_check());
    note_if_bad(providers_check());

    struct param_entry entry;
    char *set = NULL;
    for (size_t index = 0; params_entry(index, &entry); index++) {
        const char *given = getenv(entry.name);
        if (given && *given)
            text_append(&set, "%s%s=%s", set ? " " : "", entry.name, given);
        note_fact(entry.shared ? LEVEL_ERROR : LEVEL_WARNING, TOPIC_SETTINGS, entry.name, "%s",
                  entry.value);
        free(entry.value);
    }
    if (job.rank == 0)
        note_ok(TOPIC_SETTINGS, "%s", set ? set : "no parameter is set");
    free(set);
    note_fact(LEVEL_ERROR, TOPIC_SETTINGS, "whether --btl allows shm", "%s",
              btl_allowed("shm") ? "yes" : "no");
    note_fabric_variables();
}

/* An srun that has no configuration would go looking for one on the network. */
static bool has_slurm(void)
{
    return getenv("SLURM_JOB_ID") || getenv("SLURM_CONF") ||
           access("/etc/slurm/slurm.conf", F_OK) == 0;
}

/* Old releases start each line with "srun: ", and later ones with a tab. */
static bool lists_pmix(char *list)
{
    for (char *word; (word = strsep(&list, " \t\n,"));)
        if (!strcmp(word, "pmix") || !strncmp(word, "pmix_v", strlen("pmix_v")))
            return true;
    return false;
}

void examine_slurm(void)
{
    static const char REMEDY[] =
        "Start jobs with Plait's mpirun inside the allocation, which needs no plug-in; or have "
        "Slurm built --with-pmix, and libpmix installed on every node.";
    char *list;
    int exit_status;
    if (!has_slurm())
        return;
    if (child_run((char *[]){"srun", "--mpi=list", NULL}, "", 0, &list, &exit_status) != OK)
        note_finding(LEVEL_WARNING, TOPIC_LAUNCHER, "Check PATH, and that Slurm is up.", "%s",
                     status_message());
    else if (exit_status != 0)
        note_finding(LEVEL_WARNING, TOPIC_LAUNCHER, "Check SLURM_CONF, and that Slurm is up.",
                     "`srun --mpi=list` fails:\n%.400s", list);
    else if (lists_pmix(list))
        note_ok(TOPIC_LAUNCHER, "Slurm has its PMIx plug-in, for `srun --mpi=pmix`");
    else
        note_finding(
            LEVEL_WARNING, TOPIC_LAUNCHER, REMEDY,
            "Slurm has no PMIx plug-in (see `srun --mpi=list`), so srun cannot start jobs");
    free(list);
}
