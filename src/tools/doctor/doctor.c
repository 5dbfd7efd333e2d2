/* `plait doctor`: the order of the examinations, and the notes' way to rank 0. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "boot/client.h"
#include "boot/hosts.h"
#include "gpu/memory.h"
#include "tools/doctor/parts.h"
#include "tools/options.h"
#include "tools/output.h"
#include "tools/plait.h"

static const char usage[] =
    "usage: [mpirun OPTION... | srun --mpi=pmix OPTION...] plait doctor\n"
    "\n"
    "Checks settings, versions, Slurm, the network, lockable memory and GPUs, and says what to do\n"
    "about each fault. It then checks some collectives, and measures the links. Start it as you\n"
    "start a job, with a rank for each GPU; alone, it checks this host.\n"
    "\n"
    "The status is 0 if nothing is wrong, 1 after an error, and 3 after only warnings.\n";

enum { EXIT_WARNED = 3 };

static const char NOTES_KEY[] = "plait.doctor.notes", VERDICT_KEY[] = "plait.doctor.verdict";

/* Goes on alone if there is no way to the other ranks. Returns false on all but one of srun's
 * tasks then, lest each print the same. */
static bool join_job(void)
{
    static char host[256];
    if (boot_init() == OK)
        return true;
    note_finding(LEVEL_ERROR, TOPIC_LAUNCHER, "", "%s", status_message());
    boot_finalize();
    gethostname(host, sizeof host - 1);
    job = (struct job){.size = 1, .host = host, .name = "plait-doctor"};
    (void)hosts_init("0");
    return atoi(getenv("SLURM_PROCID") ?: getenv("PMI_RANK") ?: "0") == 0;
}

/* On rank 0. */
static enum level print_notes(void)
{
    struct notes notes = notes_take(NULL);
    report_add(WHOLE_JOB, notes);
    free(notes.data);
    return report_print();
}

static void collect(struct notes own, const struct card *card)
{
    report_add(0, own);
    for (int rank = 1; rank < job.size; rank++) {
        struct notes notes;
        if (client_record(rank, NOTES_KEY, &notes.data, &notes.bytes) != OK)
            die("%s", status_message());
        examine_route(card, rank, report_add(rank, notes));
        free(notes.data);
    }
}

/* Returns, on all ranks, the worst level so far. */
static enum level report_together(const struct card *card)
{
    struct notes own = notes_take(card);
    if (job.size > 1 && client_exchange(NOTES_KEY, own.data, own.bytes) != OK)
        die("%s", status_message());
    char worst = 0, *verdict;
    size_t bytes;
    if (job.rank == 0) {
        collect(own, card);
        worst = (char)print_notes();
    }
    free(own.data);
    if (job.size == 1)
        return worst;
    if (client_exchange(VERDICT_KEY, &worst, 1) != OK ||
        client_record(0, VERDICT_KEY, &verdict, &bytes) != OK)
        die("%s", status_message());
    worst = *verdict;
    free(verdict);
    return worst;
}

/* What goes wrong from here on may end the job, with the runtime's own account of it. */
static enum level try_mpi(int on_gpus, double floor)
{
    if (!*(getenv("PLAIT_NET_TIMEOUT") ?: ""))
        setenv("PLAIT_NET_TIMEOUT", "10", 1);
    MPI_Init(NULL, NULL);
    MPI_Allreduce(MPI_IN_PLACE, &on_gpus, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    examine_results(on_gpus);
    if (job.rank == 0)
        print_notes();
    examine_links(on_gpus, floor);
    enum level worst = job.rank == 0 ? print_notes() : LEVEL_OK;
    MPI_Finalize();
    return worst;
}

static enum level examine(void)
{
    static struct card card;
    if (job.rank == 0) {
        int hosts = count_hosts();
        printf("plait doctor: %d rank%s on ", job.size, plural(job.size));
        if (hosts == 1)
            printf("%s\n\n", job.host);
        else
            printf("%d hosts\n\n", hosts);
        examine_slurm();
    }
    examine_settings();
    if (job.local_rank == 0)
        examine_network(&card);
    bool has_gpu = examine_gpus();
    if (report_together(&card) < LEVEL_ERROR)
        return try_mpi(has_gpu, network_floor(&card));
    if (job.rank == 0) {
        note_finding(LEVEL_NOTE, TOPIC_RESULTS, "", "MPI was not tried, because of the errors");
        print_notes();
    }
    return LEVEL_ERROR;
}

static enum status parse(int argc, char **argv)
{
    static const struct option options[] = {{0}};
    TRY(options_read(argc, argv, ":", options, NULL, NULL));
    return optind == argc ? OK : fail(ERR_ARG, "'%s' is not an option", argv[optind]);
}

int plait_doctor(int argc, char **argv)
{
    if (options_help(argc, argv, usage))
        return 0;
    if (WITH_CUDA && argc == 2 && !strcmp(argv[1], IMPORT_OPTION))
        return import_ipc_handle();
    if (parse(argc, argv) != OK)
        return usage_error("doctor");
    if (!join_job())
        return 0;
    enum level worst = examine();
    if (job.rank == 0)
        report_conclude();
    boot_finalize();
    /* One rank's status is enough, and the launcher then names only that one. */
    if (job.rank != 0 || worst < LEVEL_WARNING)
        return 0;
    return worst == LEVEL_ERROR ? EXIT_FAILURE : EXIT_WARNED;
}
