/* Scenes with sessions and with processes of other jobs, for processes.py. Each is a whole program.
 *
 * usage: processes SCENE [WORD...] */
#include <mpi-ext.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
#define CHECK_CLASS(call, class) CHECK(class_of(call) == (class))
#define WORLD MPI_COMM_WORLD

enum { LONG_COUNT = 300000 };

static char *program, **words;

static void give_up(int line, const char *what)
{
    fprintf(stderr, "processes.c:%d: %s\n", line, what);
    exit(99);
}

static int class_of(int code)
{
    char text[MPI_MAX_ERROR_STRING];
    int class;
    MPI_Error_class(code, &class);
    MPI_Error_string(code, text, &(int){0});
    if (code != MPI_SUCCESS)
        puts(text);
    return class;
}

static int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

/* A short reduction, and a long message round the ring. */
static void exercise(MPI_Comm comm)
{
    int rank = rank_in(comm), size = size_of(comm), sum, from = (rank + size - 1) % size;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == size * (size - 1) / 2);
    int *numbers = malloc(LONG_COUNT * sizeof *numbers);
    for (int i = 0; i < LONG_COUNT; i++)
        numbers[i] = i + rank;
    MPI_Sendrecv_replace(numbers, LONG_COUNT, MPI_INT, (rank + 1) % size, 0, from, 0, comm,
                         MPI_STATUS_IGNORE);
    for (int i = 0; i < LONG_COUNT; i++)
        CHECK(numbers[i] == i + from);
    free(numbers);
}

/* Whoever accepts or spawns comes first. */
static void exercise_both(MPI_Comm inter, bool first)
{
    int others;
    MPI_Comm all, again;
    MPI_Group group;
    MPI_Comm_remote_size(inter, &others);
    MPI_Intercomm_merge(inter, 0, &all);
    CHECK(rank_in(all) == rank_in(inter) + (first ? 0 : others));
    exercise(all);
    MPI_Comm_group(all, &group);
    MPI_Comm_create_from_group(group, "again", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &again);
    exercise(again);
    MPI_Group_free(&group);
    MPI_Comm_free(&again);
    MPI_Comm_free(&all);
}

static MPI_Comm parent(void)
{
    MPI_Comm comm;
    MPI_Comm_get_parent(&comm);
    return comm;
}

static MPI_Comm spawn(const char *scene, int count, MPI_Comm comm)
{
    MPI_Comm inter;
    MPI_Comm_spawn(program, (char *[]){(char *)scene, NULL}, count, MPI_INFO_NULL, 0, comm, &inter,
                   MPI_ERRCODES_IGNORE);
    return inter;
}

/* Spawning */

static void child(void)
{
    MPI_Comm inter = parent();
    char host[MPI_MAX_PROCESSOR_NAME], folder[512];
    int *app, found;
    MPI_Get_processor_name(host, &found);
    MPI_Comm_get_attr(WORLD, MPI_APPNUM, &app, &found);
    printf("child %d of %d, app %d, on %s in %s:", rank_in(WORLD), size_of(WORLD), *app, host,
           getcwd(folder, sizeof folder));
    for (char **word = words; *word; word++)
        printf(" [%s]", *word);
    puts("");
    exercise_both(inter, false);
    MPI_Comm_disconnect(&inter);
    CHECK(parent() == MPI_COMM_NULL);
}

/* The words are a key and a value for the second kind. */
static void family(void)
{
    char *first[] = {"child", "a b", ":", "-n", "$HOME", NULL}, *second[] = {"child", NULL};
    int codes[3] = {-1, -1, -1};
    MPI_Info info;
    MPI_Comm inter;
    MPI_Info_create(&info);
    MPI_Info_set(info, words[0], words[1]);
    CHECK(parent() == MPI_COMM_NULL);
    MPI_Comm_spawn_multiple(2, (char *[]){program, program}, (char **[]){first, second},
                            (int[]){1, 2}, (MPI_Info[]){MPI_INFO_NULL, info}, size_of(WORLD) - 1,
                            WORLD, &inter, codes);
    CHECK(!codes[0] && !codes[1] && !codes[2]);
    exercise_both(inter, true);
    MPI_Comm_disconnect(&inter);
    MPI_Info_free(&info);
}

/* Two broods that have never met are joined through their parent. */
static void join_cousins(MPI_Comm local, MPI_Comm bridge, int remote_leader)
{
    MPI_Comm inter, all;
    MPI_Intercomm_create(local, 0, bridge, remote_leader, 7, &inter);
    MPI_Intercomm_merge(inter, 0, &all);
    CHECK(size_of(all) == 5);
    exercise(all);
    MPI_Comm_free(&all);
    MPI_Comm_free(&inter);
}

static void elder(void)
{
    MPI_Comm with_parent;
    MPI_Intercomm_merge(parent(), 1, &with_parent);
    join_cousins(with_parent, MPI_COMM_NULL, 0);
}

static void younger(void)
{
    join_cousins(WORLD, parent(), 0);
}

static void cousins(void)
{
    MPI_Comm with_elders;
    MPI_Intercomm_merge(spawn("elder", 2, MPI_COMM_SELF), 0, &with_elders);
    join_cousins(with_elders, spawn("younger", 2, MPI_COMM_SELF), 0);
}

static void worker(void)
{
    int rank = rank_in(WORLD);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, parent());
}

/* What a child has sent outlasts it, and its end harms only who waits for more from it. */
static void late_reader(void)
{
    MPI_Comm inter = spawn("worker", 2, WORLD);
    int got[2];
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Recv(got, 1, MPI_INT, 1, 5, inter, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    for (int i = 0; i < 2; i++)
        CHECK_CLASS(MPI_Recv(&got[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE),
                    MPI_SUCCESS);
    CHECK(got[0] + got[1] == 1);
}

static void victim(void)
{
    MPI_Barrier(parent());
    raise(SIGKILL);
}

static void bereaved(void)
{
    MPI_Comm inter = spawn("victim", 1, WORLD);
    MPI_Barrier(inter);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
}

static void straggler(void)
{
    MPI_Comm inter = parent();
    MPI_Comm_disconnect(&inter);
    MPI_Finalize();
    usleep(300000);
    puts("the straggler has finished");
    exit(3);
}

static void hasty(void)
{
    MPI_Comm inter = spawn("straggler", 1, WORLD);
    MPI_Comm_disconnect(&inter);
}

static void barren(void)
{
    MPI_Comm inter;
    int code = MPI_SUCCESS;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Comm_spawn(words[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &inter, &code),
                MPI_ERR_SPAWN);
    CHECK(inter == MPI_COMM_NULL && (rank_in(WORLD) > 0 || code == MPI_ERR_SPAWN));
    exercise(WORLD);
}

/* Ports */

static void serve(MPI_Comm comm, const char *service, int clients)
{
    char port[MPI_MAX_PORT_NAME];
    bool root = rank_in(comm) == 0;
    if (root) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(service, MPI_INFO_NULL, port);
    }
    for (MPI_Comm inter; clients-- > 0; MPI_Comm_disconnect(&inter)) {
        MPI_Comm_accept(root ? port : NULL, MPI_INFO_NULL, 0, comm, &inter);
        exercise_both(inter, true);
    }
    if (root) {
        MPI_Unpublish_name(service, MPI_INFO_NULL, port);
        MPI_Close_port(port);
    }
}

static void call(MPI_Comm comm, const char *service)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    while (MPI_Lookup_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS)
        usleep(10000);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, comm, &inter);
    exercise_both(inter, false);
    MPI_Comm_disconnect(&inter);
}

static void server(void)
{
    serve(WORLD, words[0], 2);
}

static void client(void)
{
    call(WORLD, words[0]);
}

static void halves(void)
{
    MPI_Comm half;
    MPI_Comm_split(WORLD, rank_in(WORLD) % 2, 0, &half);
    if (rank_in(WORLD) % 2)
        call(half, "halves");
    else
        serve(half, "halves", 1);
    MPI_Comm_free(&half);
}

static void over_socket(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0), rank = rank_in(WORLD), likeness;
    CHECK(rank || (!bind(fd, (void *)&address, sizeof address) && !listen(fd, 1) &&
                   !getsockname(fd, (void *)&address, &(socklen_t){sizeof address})));
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, WORLD);
    CHECK(rank ? !connect(fd, (void *)&address, sizeof address)
               : (fd = accept(fd, NULL, NULL)) >= 0);
    MPI_Comm inter, both;
    char byte = 'x';
    MPI_Comm_join(fd, &inter);
    CHECK(write(fd, "y", 1) == 1 && read(fd, &byte, 1) == 1 && byte == 'y');
    MPI_Intercomm_merge(inter, rank, &both);
    MPI_Comm_compare(both, WORLD, &likeness);
    CHECK(likeness == MPI_CONGRUENT);
    exercise(both);
}

static void bad_ports(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", "0.1");
    CHECK_CLASS(MPI_Comm_connect(port, info, 0, WORLD, &inter), MPI_ERR_PORT);
    MPI_Info_set(info, "timeout", "soon");
    CHECK_CLASS(MPI_Comm_connect(port, info, 0, WORLD, &inter), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
    MPI_Close_port(port);
    CHECK_CLASS(MPI_Close_port(port), MPI_ERR_PORT);
    CHECK_CLASS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &inter), MPI_ERR_PORT);
    CHECK_CLASS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &inter), MPI_ERR_PORT);
    CHECK_CLASS(MPI_Comm_connect("plait:12", MPI_INFO_NULL, 0, WORLD, &inter), MPI_ERR_PORT);
    CHECK_CLASS(MPI_Comm_connect(port, MPI_INFO_NULL, 9, WORLD, &inter), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Unpublish_name("nobody", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    CHECK_CLASS(MPI_Lookup_name("nobody", MPI_INFO_NULL, port), MPI_ERR_NAME);
    CHECK_CLASS(MPI_Comm_join(-1, &inter), MPI_ERR_ARG);
    MPI_Publish_name("left/../behind", MPI_INFO_NULL, "a port");
}

/* Sessions. These scenes start MPI themselves. */

static void *use_session(void *pset)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    char name[32], room[MPI_BSEND_OVERHEAD + sizeof(int)];
    int length = 0, sent = 5, got;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MANY");
    CHECK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session) != MPI_SUCCESS);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_SINGLE");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Info_free(&info);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, NULL);
    CHECK(length == sizeof "mpi://WORLD");
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name);
    CHECK(!strcmp(name, "mpi://WORLD"));
    CHECK(MPI_Group_from_session_pset(session, "mpi://NOBODY", &group) != MPI_SUCCESS);
    MPI_Group_from_session_pset(session, pset, &group);
    MPI_Comm_create_from_group(group, pset, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    exercise(comm);
    MPI_Session_attach_buffer(session, room, sizeof room);
    MPI_Bsend(&sent, 1, MPI_INT, rank_in(comm), 0, comm);
    MPI_Recv(&got, 1, MPI_INT, rank_in(comm), 0, comm, MPI_STATUS_IGNORE);
    CHECK(got == sent);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS && session == MPI_SESSION_NULL);
    return NULL;
}

/* Letters: i and f for MPI_Init and MPI_Finalize, o and c to open and close a session, w to use one
 * with all ranks, s with only this one and only on rank 0, and t with two threads. */
static void play(const char *letters)
{
    MPI_Session kept;
    pthread_t thread;
    for (const char *at = letters; *at; at++) {
        if (*at == 'i')
            MPI_Init(NULL, NULL);
        if (*at == 'f')
            MPI_Finalize();
        if (*at == 'o')
            MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &kept);
        if (*at == 'c')
            MPI_Session_finalize(&kept);
        if (*at == 't')
            pthread_create(&thread, NULL, use_session, "mpi://self");
        if (*at == 'w' || *at == 't')
            use_session("mpi://WORLD");
        if (*at == 's' && !strcmp(getenv("PLAIT_RANK") ?: "", "0"))
            use_session("mpi://SELF");
        if (*at == 't')
            pthread_join(thread, NULL);
        int initialized, finalized;
        MPI_Initialized(&initialized);
        MPI_Finalized(&finalized);
        CHECK(initialized == !!memchr(letters, 'i', at + 1 - letters));
        CHECK(finalized == !!memchr(letters, 'f', at + 1 - letters));
    }
}

int main(int argc, char **argv)
{
#define SCENE(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } SCENES[] = {SCENE(child),    SCENE(family),    SCENE(elder),       SCENE(younger),
                  SCENE(cousins),  SCENE(worker),    SCENE(late_reader), SCENE(victim),
                  SCENE(bereaved), SCENE(straggler), SCENE(hasty),       SCENE(barren),
                  SCENE(server),   SCENE(client),    SCENE(halves),      SCENE(over_socket),
                  SCENE(bad_ports)};
    CHECK(argc > 1);
    program = realpath(argv[0], NULL);
    words = argv + 2;
    for (size_t i = 0; i < sizeof SCENES / sizeof *SCENES; i++) {
        if (!strcmp(argv[1], SCENES[i].name)) {
            MPI_Init(&argc, &argv);
            SCENES[i].run();
            return MPI_Finalize();
        }
    }
    CHECK(!strcmp(argv[1], "sessions") && argc == 3);
    play(argv[2]);
    return 0;
}
