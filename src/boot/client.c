#include "boot/client.h"

#include <pmix.h>
#include <unistd.h>

#include "base/memory.h"

static const char RECORD_KEY[] = "plait.record";
static const char MPIRUN_PREFIX[] = "plait-"; /* of the namespaces that our mpirun makes */

static pmix_proc_t self;

static pmix_proc_t process(int rank)
{
    pmix_proc_t named = self;
    named.rank = rank == WHOLE_JOB ? PMIX_RANK_WILDCARD : (pmix_rank_t)rank;
    return named;
}

static pmix_info_t flag(const char *key)
{
    pmix_info_t info = {0};
    PMIx_Info_load(&info, key, &(bool){true}, PMIX_BOOL);
    return info;
}

enum status client_connect(void)
{
    /* From 4.2.3 on, PMIx discovers the whole machine in each client that brings no topology. We
     * call nothing that needs one. */
    pmix_topology_t none = {.source = "hwloc"};
    pmix_info_t topology = {.key = PMIX_TOPOLOGY2, .value = {PMIX_TOPO, .data.topo = &none}};
    pmix_status_t result = PMIx_Init(&self, &topology, 1);
    if (result != PMIX_SUCCESS)
        return fail(ERR_OTHER,
                    "cannot reach the launcher's PMIx server (%s). If this program is meant to run "
                    "alone, unset PMIX_NAMESPACE.",
                    PMIx_Error_string(result));
    return OK;
}

void client_disconnect(void)
{
    PMIx_Finalize(NULL, 0);
}

const char *client_namespace(void)
{
    return self.nspace;
}

bool client_of_mpirun(void)
{
    return strncmp(self.nspace, MPIRUN_PREFIX, strlen(MPIRUN_PREFIX)) == 0;
}

static void release(pmix_value_t *value)
{
    if (value)
        PMIx_Value_destruct(value);
    free(value);
}

/* The launcher's facts arrive on connection, so one that is not here now will never come. */
static pmix_value_t *fact(int rank, const char *key)
{
    pmix_proc_t subject = process(rank);
    pmix_info_t here_only = flag(PMIX_OPTIONAL);
    pmix_value_t *value = NULL;
    return PMIx_Get(&subject, key, &here_only, 1, &value) == PMIX_SUCCESS ? value : NULL;
}

int client_number(int rank, const char *key, int otherwise)
{
    pmix_value_t *value = fact(rank, key);
    int number = otherwise;
    if (value && value->type == PMIX_UINT32)
        number = (int)value->data.uint32;
    else if (value && value->type == PMIX_INT) /* Slurm's PMIX_APPNUM */
        number = value->data.integer;
    release(value);
    return number;
}

char *client_text(int rank, const char *key)
{
    pmix_value_t *value = fact(rank, key);
    bool found = value && value->type == PMIX_STRING && value->data.string;
    char *text = found ? text_clone(value->data.string) : NULL;
    release(value);
    return text;
}

/* A fence fails when a rank has died. The launcher is then about to end the job and name that
 * rank, which our own complaint must not forestall. */
static enum status fence_failed(pmix_status_t result)
{
    sleep(2);
    return fail(ERR_OTHER, "the ranks could not meet through the launcher (%s); one may have died",
                PMIx_Error_string(result));
}

enum status client_exchange(const void *record, size_t bytes)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)record, bytes}};
    pmix_status_t result = PMIx_Put(PMIX_GLOBAL, RECORD_KEY, &value);
    if (result == PMIX_SUCCESS)
        result = PMIx_Commit();
    /* The records gather in each host's server, from which a rank takes only those it needs. */
    pmix_info_t collect = flag(PMIX_COLLECT_DATA);
    if (result == PMIX_SUCCESS)
        result = PMIx_Fence(NULL, 0, &collect, 1);
    return result == PMIX_SUCCESS ? OK : fence_failed(result);
}

enum status client_record(int rank, char **record, size_t *bytes)
{
    pmix_proc_t owner = process(rank);
    pmix_value_t *value = NULL;
    pmix_status_t result = PMIx_Get(&owner, RECORD_KEY, NULL, 0, &value);
    if (result != PMIX_SUCCESS)
        return fail(ERR_OTHER, "the launcher has no addresses of rank %d (%s). Does it use Plait?",
                    rank, PMIx_Error_string(result));
    *bytes = value->type == PMIX_BYTE_OBJECT ? value->data.bo.size : 0;
    *record = memory_clone(value->data.bo.bytes, *bytes);
    release(value);
    return OK;
}

static void (*barrier_done)(void);

static void barrier_ended(pmix_status_t result, void *unused)
{
    (void)unused;
    /* After a failure there is nothing left to wait for either, and the launcher knows why. */
    (void)result;
    barrier_done();
}

enum status client_barrier(void (*done)(void))
{
    barrier_done = done;
    pmix_status_t result = PMIx_Fence_nb(NULL, 0, NULL, 0, barrier_ended, NULL);
    if (result == PMIX_OPERATION_SUCCEEDED)
        done();
    else if (result != PMIX_SUCCESS)
        return fence_failed(result);
    return OK;
}

bool client_warn(const char *topic, const char *message)
{
    char *text = text_format("%s\n%s", topic, message);
    pmix_info_t entry = {.key = "plait.warning", .value = {PMIX_STRING, .data.string = text}};
    /* PMIx_Log would be the natural call, but with a 4.2 server it never returns. */
    pmix_info_t *answers = NULL;
    size_t answer_count = 0;
    pmix_status_t result = PMIx_Job_control(&self, 1, &entry, 1, &answers, &answer_count);
    free(text);
    return result == PMIX_SUCCESS;
}

void client_abort(int exit_code, const char *message)
{
    PMIx_Abort(exit_code, message, NULL, 0);
}
