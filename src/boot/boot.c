#include "boot/boot.h"

#include <pmix_common.h>
#include <stdio_ext.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/directives.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "boot/claim.h"
#include "boot/client.h"
#include "boot/hosts.h"
#include "boot/losses.h"
#include "record/crash.h"

static const char SECRET_KEY[] = "boot.secret";

struct job job;

static bool connected;
static char host[256], name[PMIX_MAX_NSLEN + 1];

static struct dossier own;
static struct dossier *kept; /* by rank, once the launcher can no longer be asked */

/* The launcher may remember what was published before an earlier boot_finalize. */
static int generation;
static char record_key[32];

static void identify(int rank)
{
    if (!*host)
        gethostname(host, sizeof host - 1);
    job.host = host;
    job.rank = rank;
    log_identify(rank, host);
}

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? atoi(text) : 0;
}

/* Several copies of rank 0, each unaware of the others, are never what the user wanted. */
static enum status check_alone(void)
{
    if (getenv("PMIX_NAMESPACE"))
        return OK;
    if (number_in("SLURM_STEP_NUM_TASKS") > 1)
        return fail(ERR_OTHER,
                    "srun started %d tasks without PMIx, so each would run alone as rank 0. Add "
                    "--mpi=pmix to srun, or use mpirun.",
                    number_in("SLURM_STEP_NUM_TASKS"));
    if (number_in("PMI_SIZE") > 1)
        return fail(ERR_OTHER,
                    "another MPI's launcher started %d processes without PMIx, so each would run "
                    "alone as rank 0. Use Plait's mpirun.",
                    number_in("PMI_SIZE"));
    return OK;
}

/* The variable is MPICH's, and the one that mpi4py's manual gives for the size of a pool. */
static void set_universe_size(int slots)
{
    int wanted = number_in("MPIEXEC_UNIVERSE_SIZE");
    job.universe_size = wanted > 0 ? MAX(wanted, job.size) : slots;
}

static enum status start_alone(void)
{
    TRY(check_alone());
    job.size = 1;
    set_universe_size(1);
    snprintf(name, sizeof name, "plait-%d", getpid());
    identify(0);
    return hosts_init("0");
}

/* Output goes to a pipe, where the C library would hold it back, and lose it if the job fails. */
static void flush_each_line(void)
{
    bool unbuffered = __fbufsize(stdout) == 1;
    if (!unbuffered && fflush(stdout) == 0)
        setvbuf(stdout, NULL, _IOLBF, 0);
}

static enum status join(int rank)
{
    TRY(client_connect());
    connected = true;
    if (client_of_mpirun()) {
        unsetenv("PMI_FD"); /* see launcher/abi.h; our children are jobs of their own */
        client_tell(DIRECTIVE_TURN, "");
    }
    flush_each_line();
    char *known_as = client_text(rank, PMIX_HOSTNAME);
    snprintf(host, sizeof host, "%s", known_as ? known_as : "");
    free(known_as);
    identify(rank);

    /* What follows an '@' in mpirun's namespace keeps strangers from the server: it is no name. */
    snprintf(name, sizeof name, "%.*s", (int)strcspn(client_namespace(), "@"), client_namespace());
    job.size = client_number(WHOLE_JOB, PMIX_JOB_SIZE, 0);
    set_universe_size(client_number(WHOLE_JOB, PMIX_UNIV_SIZE, job.size));
    job.app = client_number(rank, PMIX_APPNUM, 0);
    job.foreign_launcher = !client_of_mpirun();
    job.survives = client_of_mpirun() && client_number(WHOLE_JOB, SURVIVAL_FACT, 0);
    if (job.survives)
        TRY(client_listen(losses_announced));
    char *local_peers = client_text(WHOLE_JOB, PMIX_LOCAL_PEERS);
    enum status status = hosts_init(local_peers ? local_peers : "");
    free(local_peers);
    return status;
}

enum status boot_init(void)
{
    die_through(boot_abort);
    job.name = name;
    snprintf(record_key, sizeof record_key, "plait.record.%d", generation++);
    int rank = claim_rank();
    return rank < 0 ? start_alone() : join(rank);
}

void boot_init_without_job(void)
{
    if (job.host)
        return;
    gethostname(host, sizeof host - 1);
    job.host = host;
    job.rank = MAX(claim_rank(), 0);
    log_identify_process(host);
}

static void keep_addresses(void)
{
    kept = memory_new(job.size, sizeof *kept);
    for (int rank = 0; rank < job.size; rank++) {
        boot_host_name(rank);
        if (rank != job.rank) /* a rank that was lost has none */
            (void)client_record(rank, record_key, &kept[rank].entries, &kept[rank].bytes);
    }
}

void boot_finalize(void)
{
    if (strangers_are_welcome()) {
        keep_addresses();
    } else {
        hosts_finalize();
        free(own.entries);
        own = (struct dossier){0};
    }
    if (connected)
        client_disconnect();
    connected = job.is_running = false;
}

enum status boot_put(const char *key, const void *data, size_t bytes)
{
    dossier_put(&own, key, data, bytes);
    return OK;
}

enum status boot_get(int peer, const char *key, void **data, size_t *bytes)
{
    struct dossier dossier = own, fetched = {0};
    if (boot_is_stranger(peer)) {
        dossier = stranger_dossier(peer);
    } else if (peer != job.rank) {
        TRY(kept ? OK : client_record(peer, record_key, &fetched.entries, &fetched.bytes));
        dossier = kept ? kept[peer] : fetched;
    }
    const void *found = dossier_find(dossier, key, bytes);
    if (found)
        *data = memory_clone(found, *bytes);
    free(fetched.entries);
    return found ? OK : fail(ERR_OTHER, "%s did not publish \"%s\"", boot_peer_name(peer), key);
}

enum status boot_exchange(void)
{
    unsigned char drawn[JOB_SECRET_BYTES] = {0};
    if (job.rank == 0 && getrandom(drawn, sizeof drawn, 0) != sizeof drawn)
        return fail(ERR_OTHER, "cannot draw the job's secret: getrandom: %m");
    TRY(boot_put(SECRET_KEY, drawn, job.rank == 0 ? sizeof drawn : 0));
    if (job.size > 1)
        TRY(client_exchange(record_key, own.entries, own.bytes));

    void *secret;
    size_t bytes;
    TRY(boot_get(0, SECRET_KEY, &secret, &bytes));
    memcpy(job.secret, secret, MIN(bytes, sizeof job.secret));
    free(secret);
    memcpy(&job.key, job.secret + sizeof job.secret - sizeof job.key, sizeof job.key);
    job.is_running = true;
    return OK;
}

void boot_ready(void)
{
    if (job.survives)
        client_tell(SURVIVAL_READY, "");
}

enum status boot_barrier(void (*done)(void))
{
    if (job.survives)
        return client_barrier_of_survivors(done);
    if (job.size > 1)
        return client_barrier(done);
    done();
    return OK;
}

char *boot_host_file(const char *file)
{
    const char *folder = connected ? getenv("PMIX_SERVER_TMPDIR") : NULL;
    return folder ? text_format("%s/%s.%s", folder, job.name, file) : NULL;
}

void boot_watch_crashes(void)
{
    char *path = boot_host_file(CRASH_FILE);
    crash_watch(&(struct crash_setup){job.rank, job.host, path, path && client_of_mpirun()});
    free(path);
}

void boot_warn(const char *topic, const char *message)
{
    if (claim_topic(topic) && !(connected && client_of_mpirun() && client_warn(topic, message)))
        log_warn("%s", message);
}

void boot_abort(int exit_code, const char *message)
{
    /* An exit status has 8 bits, and a failure must not turn into 0. */
    int status = exit_code % 256 == 0 ? exit_code != 0 : exit_code & 0xff;
    const char *shortage = shortage_note();
    if (*shortage) {
        status_record("%s%s", message, shortage);
        message = status_message();
    }
    fflush(NULL);
    if (!connected && claim_rank() >= 0)
        identify(claim_rank());
    if (!connected || !client_of_mpirun()) /* other launchers drop the message */
        claim_last_word(message);
    if (connected)
        client_abort(status, message);
    _exit(status);
}
