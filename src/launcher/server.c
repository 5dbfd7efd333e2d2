#include "launcher/server.h"

#include <pmix.h>
#include <pmix_server.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/directives.h"
#include "base/memory.h"
#include "launcher/loop.h"

static struct {
    const struct plan *plan;
    int host;
    pmix_nspace_t space;

    /* PMIx calls us on its own thread, which queues messages under the lock and rings the bell. */
    pthread_mutex_t lock;
    struct evbuffer *queue;
    pmix_modex_cbfunc_t end_fence;
    void *fence;
    int bell;
    struct watch rung;
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A script may run one program after another as a rank. PMIx takes any connection that closes
 * during a fence for a member lost, even the last program's. So a later program waits for its turn
 * until its like has connected in every local rank. Only PMIx's thread uses this. */
static struct {
    struct turn {
        int program; /* counted from 1 */
        pmix_info_cbfunc_t grant;
        void *context;
    } * of_rank;
    int connections, local_ranks;
} turns;

static void grant_turn(struct turn *turn)
{
    if (!turn->grant ||
        (turn->program > 1 && turns.connections < turn->program * turns.local_ranks))
        return;
    turn->grant(PMIX_SUCCESS, NULL, 0, turn->context, NULL, NULL);
    turn->grant = NULL;
}

static void count_connection(int rank)
{
    turns.of_rank[rank].program++;
    if (++turns.connections % turns.local_ranks == 0)
        for (int other = 0; other < server.plan->size; other++)
            grant_turn(&turns.of_rank[other]);
}

static void post(const struct message *message)
{
    pthread_mutex_lock(&server.lock);
    wire_write(server.queue, message);
    pthread_mutex_unlock(&server.lock);
    eventfd_write(server.bell, 1);
}

void server_report(message_handler *to)
{
    eventfd_t rings;
    if (!server.queue || eventfd_read(server.bell, &rings) != 0)
        return;
    struct evbuffer *taken = evbuffer_new();
    pthread_mutex_lock(&server.lock);
    evbuffer_add_buffer(taken, server.queue);
    pthread_mutex_unlock(&server.lock);
    struct message message;
    for (size_t length; wire_peek(taken, &message, &length) == OK && length;) {
        to(&message);
        evbuffer_drain(taken, length);
    }
    evbuffer_free(taken);
}

#pragma GCC diagnostic push /* PMIx dictates the parameters of these */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static pmix_status_t on_connect(const pmix_proc_t *rank, void *object, pmix_op_cbfunc_t done,
                                void *context)
{
    post(&(struct message){MESSAGE_JOINED, (int)rank->rank, .value = SERVER_RANK_CONNECTED});
    count_connection((int)rank->rank);
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalize(const pmix_proc_t *rank, void *object, pmix_op_cbfunc_t done,
                                 void *context)
{
    post(&(struct message){MESSAGE_JOINED, (int)rank->rank, .value = SERVER_RANK_FINALIZED});
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_abort(const pmix_proc_t *rank, void *object, int code, const char message[],
                              pmix_proc_t victims[], size_t victim_count, pmix_op_cbfunc_t done,
                              void *context)
{
    message_say(post, MESSAGE_FAULT, code, "rank %u (%s): %s", rank->rank,
                server.plan->hosts.at[server.host], message ? message : "aborted");
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_directive(const pmix_proc_t *rank, const pmix_proc_t targets[],
                                  size_t target_count, const pmix_info_t directives[], size_t count,
                                  pmix_info_cbfunc_t done, void *context)
{
    if (count == 0 || directives->value.type != PMIX_STRING)
        return PMIX_ERR_NOT_SUPPORTED;
    if (PMIX_CHECK_KEY(directives, DIRECTIVE_TURN)) {
        struct turn *turn = &turns.of_rank[rank->rank];
        turn->grant = done;
        turn->context = context;
        grant_turn(turn);
        return PMIX_SUCCESS;
    }
    char *text = directives->value.data.string ? directives->value.data.string : "";
    struct message message = {.subject = (int)rank->rank};
    if (PMIX_CHECK_KEY(directives, DIRECTIVE_WARNING)) {
        message.kind = MESSAGE_WARNING;
    } else if (PMIX_CHECK_KEY(directives, SURVIVAL_READY)) {
        message.kind = MESSAGE_READY;
    } else if (PMIX_CHECK_KEY(directives, SURVIVAL_LEAVING)) {
        message.kind = MESSAGE_LEAVING;
    } else if (PMIX_CHECK_KEY(directives, SURVIVAL_ACCUSE)) {
        message.kind = MESSAGE_ACCUSATION;
        message.value = (int)strtol(text, &text, 10);
        text += *text == ' ';
    } else {
        return PMIX_ERR_NOT_SUPPORTED;
    }
    message.body = text;
    message.bytes = strlen(text);
    post(&message);
    done(PMIX_SUCCESS, NULL, 0, context, NULL, NULL);
    return PMIX_SUCCESS;
}

static pmix_status_t on_fence(const pmix_proc_t ranks[], size_t count, const pmix_info_t info[],
                              size_t info_count, char *data, size_t bytes, pmix_modex_cbfunc_t done,
                              void *context)
{
    bool whole_job = count == 1 && ranks[0].rank == PMIX_RANK_WILDCARD;
    pthread_mutex_lock(&server.lock);
    bool accepted = whole_job && !server.end_fence;
    if (accepted) {
        server.end_fence = done;
        server.fence = context;
    }
    pthread_mutex_unlock(&server.lock);
    if (!accepted)
        return PMIX_ERR_NOT_SUPPORTED;
    post(&(struct message){.kind = MESSAGE_FENCE, .body = data, .bytes = bytes});
    return PMIX_SUCCESS;
}

#pragma GCC diagnostic pop

void server_release(const void *data, size_t bytes)
{
    pthread_mutex_lock(&server.lock);
    pmix_modex_cbfunc_t end_fence = server.end_fence;
    void *fence = server.fence;
    server.end_fence = NULL;
    pthread_mutex_unlock(&server.lock);
    if (!end_fence)
        return;
    char *copy = bytes ? memory_clone(data, bytes) : NULL;
    end_fence(PMIX_SUCCESS, copy, bytes, fence, free, copy);
}

enum { EVENT_FACTS = 2 };

static void free_event(pmix_status_t result UNUSED, void *context)
{
    pmix_info_t *facts = context;
    for (int i = 0; i < EVENT_FACTS; i++)
        PMIx_Value_destruct(&facts[i].value);
    free(facts);
}

void server_announce(const struct message *message)
{
    if (!server.queue)
        return;
    pmix_info_t *facts = memory_new(EVENT_FACTS, sizeof *facts);
    pmix_byte_object_t ranks = {(char *)message->body, message->bytes};
    if (message->kind == MESSAGE_LOST)
        PMIx_Info_load(&facts[0], SURVIVAL_LOST, &ranks, PMIX_BYTE_OBJECT);
    else
        PMIx_Info_load(&facts[0], SURVIVAL_ALL_LEFT, &(bool){true}, PMIX_BOOL);
    /* Every rank listens before any can be lost, and a script's next program must not hear this. */
    PMIx_Info_load(&facts[1], PMIX_EVENT_DO_NOT_CACHE, &(bool){true}, PMIX_BOOL);
    pmix_proc_t source = {.rank = PMIX_RANK_UNDEF};
    memcpy(source.nspace, server.space, sizeof source.nspace);
    pmix_status_t result = PMIx_Notify_event(SURVIVAL_EVENT, &source, PMIX_RANGE_LOCAL, facts,
                                             EVENT_FACTS, free_event, facts);
    if (result != PMIX_SUCCESS && result != PMIX_OPERATION_SUCCEEDED)
        message_say(post, MESSAGE_FAULT, 1, "PMIx cannot notify the ranks (%s)",
                    PMIx_Error_string(result));
}

const char *server_version(void)
{
    static char version[64];
    const char *whole = PMIx_Get_version();
    int major = (int)strcspn(whole, "."),
        minor = whole[major] ? (int)strcspn(whole + major + 1, ". ") : 0;
    snprintf(version, sizeof version, "%.*s", major + 1 + minor, whole);
    return version;
}

static enum status check(pmix_status_t result, const char *doing)
{
    if (result == PMIX_SUCCESS || result == PMIX_OPERATION_SUCCEEDED)
        return OK;
    return fail(ERR_OTHER, "PMIx cannot %s (%s)", doing, PMIx_Error_string(result));
}

/* Ends a list of facts. The server keeps them for as long as it runs. */
static pmix_data_array_t as_array(void *list)
{
    pmix_data_array_t array = {0};
    PMIx_Info_list_convert(list, &array);
    PMIx_Info_list_release(list);
    return array;
}

static enum status initialise(const char *folder, hwloc_topology_t topology)
{
    /* Each of these spares start-up time. The user's own settings stand. */
    setenv("PMIX_MCA_gds", "hash", 0);
    setenv("PMIX_MCA_psec", "native", 0);
    setenv("PMIX_MCA_preg", "raw", 0);

    /* A later PMIx has a longer table than the one we were compiled with, and copies all of it. */
    static struct {
        pmix_server_module_t known;
        void *later[32];
    } module = {.known = {.client_connected = on_connect,
                          .client_finalized = on_finalize,
                          .abort = on_abort,
                          .job_control = on_directive,
                          .fence_nb = on_fence}};

    pmix_topology_t machine = {.source = "hwloc", .topology = topology};
    /* From version 6 on, a client cannot decline to have a topology: it takes ours or makes one. */
    const char *version = server_version();
    bool share = !strstr(version, "PMIx 4.") && !strstr(version, "PMIx 5.");
    pmix_info_t info[6] = {{.key = PMIX_TOPOLOGY2, .value = {PMIX_TOPO, .data.topo = &machine}}};
    PMIx_Info_load(&info[1], PMIX_SERVER_SHARE_TOPOLOGY, &share, PMIX_BOOL);
    PMIx_Info_load(&info[2], PMIX_SERVER_TMPDIR, folder, PMIX_STRING);
    PMIx_Info_load(&info[3], PMIX_SYSTEM_TMPDIR, folder, PMIX_STRING);
    PMIx_Info_load(&info[4], PMIX_HOSTNAME, server.plan->hosts.at[server.host], PMIX_STRING);
    PMIx_Info_load(&info[5], PMIX_HOSTNAME_KEEP_FQDN, &(bool){true}, PMIX_BOOL);
    return check(PMIx_server_init(&module.known, info, COUNT_OF(info)),
                 "start its server, which needs the loopback interface to be up");
}

static void add_number(void *list, const char *key, uint32_t number)
{
    PMIx_Info_list_add(list, key, &number, PMIX_UINT32);
}

/* The hosts as "a,b", and their ranks as "0,1;2,3". */
static enum status add_maps(void *list)
{
    const struct plan *plan = server.plan;
    struct words *ranks_of = memory_new(plan->hosts.count, sizeof *ranks_of), lists = {0};
    for (int rank = 0; rank < plan->size; rank++)
        words_take(&ranks_of[plan->host_of[rank]], text_format("%d", rank));
    for (int host = 0; host < plan->hosts.count; host++) {
        words_take(&lists, words_join(&ranks_of[host], ","));
        words_free(&ranks_of[host]);
    }
    char *hosts = words_join(&plan->hosts, ","), *ranks = words_join(&lists, ";");
    char *host_map = NULL, *rank_map = NULL;
    pmix_status_t result = PMIx_generate_regex(hosts, &host_map);
    if (result == PMIX_SUCCESS)
        result = PMIx_generate_ppn(ranks, &rank_map);
    if (result == PMIX_SUCCESS) {
        PMIx_Info_list_add(list, PMIX_NODE_MAP, host_map, PMIX_REGEX);
        PMIx_Info_list_add(list, PMIX_PROC_MAP, rank_map, PMIX_REGEX);
    }
    free(host_map);
    free(rank_map);
    free(hosts);
    free(ranks);
    words_free(&lists);
    free(ranks_of);
    return check(result, "describe the job's hosts");
}

static void add_rank(void *list, pmix_rank_t rank, uint16_t local_rank)
{
    void *facts = PMIx_Info_list_start();
    PMIx_Info_list_add(facts, PMIX_RANK, &rank, PMIX_PROC_RANK);
    PMIx_Info_list_add(facts, PMIX_LOCAL_RANK, &local_rank, PMIX_UINT16);
    PMIx_Info_list_add(facts, PMIX_NODE_RANK, &local_rank, PMIX_UINT16);
    add_number(facts, PMIX_NODEID, server.host);
    add_number(facts, PMIX_APPNUM, plan_program_of(server.plan, (int)rank));
    pmix_data_array_t array = as_array(facts);
    PMIx_Info_list_add(list, PMIX_PROC_DATA, &array, PMIX_DATA_ARRAY);
}

static enum status register_job(void)
{
    const struct plan *plan = server.plan;
    void *list = PMIx_Info_list_start();
    PMIx_Info_list_add(list, PMIX_JOBID, plan->name, PMIX_STRING);
    add_number(list, PMIX_JOB_SIZE, plan->size);
    add_number(list, PMIX_UNIV_SIZE, plan->universe_size);
    add_number(list, PMIX_MAX_PROCS, plan->universe_size);
    add_number(list, PMIX_JOB_NUM_APPS, plan->program_count);
    add_number(list, SURVIVAL_FACT, plan->survives);
    TRY(add_maps(list));
    int local_ranks = 0;
    for (int rank = 0; rank < plan->size; rank++)
        if (plan->host_of[rank] == server.host)
            add_rank(list, rank, local_ranks++);
    turns.of_rank = memory_new(plan->size, sizeof *turns.of_rank);
    turns.local_ranks = local_ranks;
    pmix_data_array_t facts = as_array(list);
    return check(
        PMIx_server_register_nspace(server.space, local_ranks, facts.array, facts.size, NULL, NULL),
        "register the job");
}

enum status server_start(const struct plan *plan, int host, const char *folder,
                         hwloc_topology_t topology, void (*attend)(void *unused))
{
    /* Servers read one another's fence data, whose form differs among releases. */
    if (strcmp(plan->pmix, server_version()) != 0)
        return fail(ERR_OTHER, "it has %s, but mpirun has %s. Install the same on every host.",
                    server_version(), plan->pmix);
    server.plan = plan;
    server.host = host;
    snprintf(server.space, sizeof server.space, "%s@%s", plan->name, plan->token);
    server.bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (server.bell < 0)
        return fail(ERR_OTHER, "cannot make an eventfd: %m");
    server.queue = evbuffer_new();
    watch_file(&server.rung, server.bell, EV_READ, attend, NULL);
    watch_on(&server.rung);
    TRY(initialise(folder, topology));
    return register_job();
}

enum status server_admit(int rank, struct words *environment)
{
    pmix_proc_t client = {.rank = rank};
    memcpy(client.nspace, server.space, sizeof client.nspace);
    TRY(check(PMIx_server_register_client(&client, geteuid(), getegid(), NULL, NULL, NULL),
              "register a rank"));
    char **settings = NULL;
    TRY(check(PMIx_server_setup_fork(&client, &settings), "prepare a rank's environment"));
    for (char **setting = settings; setting && *setting; setting++)
        words_set(environment, *setting);
    free(settings);
    /* The client would otherwise load every store, and use this one. */
    words_set(environment, text_format("PMIX_MCA_gds=%s", getenv("PMIX_MCA_gds")));
    return OK;
}
