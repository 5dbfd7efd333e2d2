#include "boot/client.h"

#include <pmix.h>
#include <unistd.h>

#include "base/directives.h"
#include "base/memory.h"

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

enum status client_exchange(const char *key, const void *record, size_t bytes)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)record, bytes}};
    pmix_status_t result = PMIx_Put(PMIX_GLOBAL, key, &value);
    if (result == PMIX_SUCCESS)
        result = PMIx_Commit();
    /* The records gather in each host's server, from which a rank takes only those it needs. */
    pmix_info_t collect = flag(PMIX_COLLECT_DATA);
    if (result == PMIX_SUCCESS)
        result = PMIx_Fence(NULL, 0, &collect, 1);
    return result == PMIX_SUCCESS ? OK : fence_failed(result);
}

enum status client_record(int rank, const char *key, char **record, size_t *bytes)
{
    pmix_proc_t owner = process(rank);
    pmix_value_t *value = NULL;
    pmix_status_t result = PMIx_Get(&owner, key, NULL, 0, &value);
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

bool client_tell(const char *key, const char *text)
{
    pmix_info_t entry = {.value = {PMIX_STRING, .data.string = (char *)text}};
    snprintf(entry.key, sizeof entry.key, "%s", key);
    /* PMIx_Log would be the natural call, but with a 4.2 server it never returns. */
    pmix_info_t *answers = NULL;
    size_t answer_count = 0;
    return PMIx_Job_control(&self, 1, &entry, 1, &answers, &answer_count) == PMIX_SUCCESS;
}

static bool tell_and_free(const char *key, char *text)
{
    bool taken = client_tell(key, text);
    free(text);
    return taken;
}

bool client_warn(const char *topic, const char *message)
{
    return tell_and_free(DIRECTIVE_WARNING, text_format("%s\n%s", topic, message));
}

bool client_accuse(int rank, const char *cause)
{
    return tell_and_free(SURVIVAL_ACCUSE, text_format("%d %s", rank, cause));
}

static void (*on_lost)(const int *ranks, int count);

static void on_event(size_t handler UNUSED, pmix_status_t code UNUSED,
                     const pmix_proc_t *source UNUSED, pmix_info_t info[], size_t count,
                     pmix_info_t results[] UNUSED, size_t result_count UNUSED,
                     pmix_event_notification_cbfunc_fn_t done, void *context)
{
    for (const pmix_info_t *each = info; each < info + count; each++) {
        const pmix_byte_object_t *data = &each->value.data.bo;
        if (PMIX_CHECK_KEY(each, SURVIVAL_LOST) && each->value.type == PMIX_BYTE_OBJECT)
            on_lost((const void *)data->bytes, (int)(data->size / sizeof(int)));
        else if (PMIX_CHECK_KEY(each, SURVIVAL_ALL_LEFT) && barrier_done)
            barrier_done();
    }
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, context);
}

enum status client_listen(void (*lost)(const int *ranks, int count))
{
    on_lost = lost;
    pmix_status_t code = SURVIVAL_EVENT;
    pmix_status_t result = PMIx_Register_event_handler(&code, 1, NULL, 0, on_event, NULL, NULL);
    if (result < 0)
        return fail(ERR_OTHER, "cannot ask mpirun for news of lost ranks (%s)",
                    PMIx_Error_string(result));
    return OK;
}

enum status client_barrier_of_survivors(void (*done)(void))
{
    barrier_done = done;
    return client_tell(SURVIVAL_LEAVING, "") ? OK : fence_failed(PMIX_ERR_UNREACH);
}

void client_abort(int exit_code, const char *message)
{
    PMIx_Abort(exit_code, message, NULL, 0);
}
