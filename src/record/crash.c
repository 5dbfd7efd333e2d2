/* The handler runs in a damaged process, perhaps inside malloc or printf, so it uses neither. */
#include "record/crash.h"

#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "record/backtrace.h"
#include "record/record.h"

enum {
    SPARE_STACK = 256 * KiB,
    REPORT_BYTES = 4096, /* PIPE_BUF: the most that a pipe takes in one piece */
    MOST_REPORTS = 4,    /* of one host */
    STEP_SECONDS = 5,
    TURN_SECONDS = 15, /* while other ranks of the host report */
};

static const char *const SIGNAL_NAMES[] = {[SIGSEGV] = "SIGSEGV",
                                           [SIGBUS] = "SIGBUS",
                                           [SIGFPE] = "SIGFPE",
                                           [SIGILL] = "SIGILL",
                                           [SIGABRT] = "SIGABRT"};

static struct {
    pid_t process, thread;
    uintptr_t stack; /* where that thread's was */
    char who[96], path[PATH_MAX];
    bool relayed;
} watched;

/* Not on the stack, which may be short. */
static struct {
    _Atomic pid_t reporter; /* the first thread to crash */
    const siginfo_t *info;
    ucontext_t *interrupted;
    sigjmp_buf escape;
    struct backtrace trace;
    int file;
    bool repeated;
    char likeness[32], text[REPORT_BYTES - sizeof "plait: \n"];
} crash;

/* All from the stack pointer up to where the thread once was is its stack. */
static bool overflowed(uintptr_t address)
{
#if defined(__x86_64__)
    uintptr_t pointer = crash.interrupted->uc_mcontext.gregs[REG_RSP];
#else
    uintptr_t pointer = crash.interrupted->uc_mcontext.sp;
#endif
    return gettid() == watched.thread && address + 4 * KiB >= pointer && address < watched.stack;
}

static void describe(void)
{
    const siginfo_t *info = crash.info;
    APPEND(crash.text, "%s crashed with %s", watched.who, SIGNAL_NAMES[info->si_signo]);
    bool has_address = info->si_code > 0 && info->si_code != SI_KERNEL;
    if (has_address && (info->si_signo == SIGSEGV || info->si_signo == SIGBUS))
        APPEND(crash.text, " at address 0x%lx%s", (uintptr_t)info->si_addr,
               overflowed((uintptr_t)info->si_addr) ? " (a stack overflow: see `ulimit -s`)" : "");
    else if (info->si_code == SI_USER && info->si_pid != watched.process)
        APPEND(crash.text, " from process %d", info->si_pid);
    char name[16] = "";
    if (gettid() != watched.process && prctl(PR_GET_NAME, name) == 0)
        APPEND(crash.text, " in thread %d (%s)", gettid(), name);

    const struct call *open = record_open_call(&record), *last = record_last_call(&record);
    if (last)
        APPEND(crash.text, ", %s %s", open ? "during" : "after",
               record_call_text(&record, open ? open : last).text);
}

static void walk(void)
{
    backtrace_walk(&crash.trace, crash.interrupted);
}

static void find_functions(void)
{
    backtrace_find_functions(&crash.trace);
}

static void find_lines(void)
{
    backtrace_find_lines(&crash.trace);
}

/* Ranks wait here for the one that reports: were they to die, the launcher would end it too. */
static void take_turn(void)
{
    uint64_t hash = crash.info->si_signo;
    for (int i = 0; i < crash.trace.count; i++)
        if (crash.trace.frames[i].path)
            hash = (hash ^ crash.trace.frames[i].address) * UINT64_C(0x9e3779b97f4a7c15);
    APPEND(crash.likeness, "crash-%lx\n", hash);

    static char earlier[CRASH_FILE_BYTES];
    crash.file = open(watched.path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    fcntl(crash.file, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    ssize_t bytes = read(crash.file, earlier, sizeof earlier - 1);
    int reports = 0;
    for (ssize_t at = 0; at < bytes; at += (ssize_t)strlen(earlier + at) + 1)
        crash.repeated |= ++reports == MOST_REPORTS ||
                          strncmp(earlier + at, crash.likeness, strlen(crash.likeness)) == 0;
}

static bool write_text(int file, const char *first, const char *last, size_t terminators)
{
    static char whole[sizeof crash.likeness + REPORT_BYTES];
    *whole = 0;
    APPEND(whole, "%s%s%s", first, crash.text, last);
    size_t bytes = strlen(whole) + terminators;
    return write(file, whole, bytes) == (ssize_t)bytes;
}

static void publish(void)
{
    backtrace_write(&crash.trace, crash.text, sizeof crash.text);
    if (!write_text(crash.file, crash.likeness, "", 1) || !watched.relayed)
        write_text(STDERR_FILENO, "plait: ", "\n", 0);
}

/* A step that faults or hangs is cut short: see on_trouble. */
static void attempt(void (*step)(void), const sigset_t *troubles, unsigned seconds)
{
    if (sigsetjmp(crash.escape, true) == 0) {
        alarm(seconds);
        pthread_sigmask(SIG_UNBLOCK, troubles, NULL);
        step();
        pthread_sigmask(SIG_BLOCK, troubles, NULL);
    }
    alarm(0);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static _Noreturn void await_the_end(void)
{
    for (;;)
        pause();
}

static void on_trouble(int number, siginfo_t *info UNUSED, void *interrupted UNUSED)
{
    if (gettid() == crash.reporter)
        siglongjmp(crash.escape, 1);
    if (number != SIGALRM)
        await_the_end();
    tgkill(watched.process, crash.reporter, SIGALRM);
}

static void report(void)
{
    sigset_t troubles;
    sigemptyset(&troubles);
    sigaddset(&troubles, SIGSEGV);
    sigaddset(&troubles, SIGBUS);
    sigaddset(&troubles, SIGALRM);
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigismember(&troubles, number))
            handle(number, on_trouble);

    crash.file = -1;
    attempt(describe, &troubles, STEP_SECONDS);
    mcontext_t registers = crash.interrupted->uc_mcontext; /* the walk may change them */
    attempt(walk, &troubles, STEP_SECONDS);
    crash.interrupted->uc_mcontext = registers;
    attempt(take_turn, &troubles, TURN_SECONDS);
    if (!crash.repeated) {
        attempt(find_functions, &troubles, STEP_SECONDS);
        attempt(find_lines, &troubles, STEP_SECONDS);
        attempt(publish, &troubles, STEP_SECONDS);
    }
    close(crash.file);
}

static void on_crash(int number, siginfo_t *info, void *interrupted)
{
    if (getpid() == watched.process) { /* and not a child of fork */
        if (!atomic_compare_exchange_strong(&crash.reporter, &(pid_t){0}, gettid()))
            await_the_end();
        crash.info = info;
        crash.interrupted = interrupted;
        report();
    }
    /* The same signal arrives again as we return: so a core shows the crash, and not this. */
    signal(number, SIG_DFL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info) != 0)
        raise(number);
}

static void provide_stack(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return;
    stack = (stack_t){.ss_size = SPARE_STACK,
                      .ss_sp = mmap(NULL, SPARE_STACK, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)};
    if (stack.ss_sp != MAP_FAILED)
        sigaltstack(&stack, NULL);
}

/* Asks the kernel, since ThreadSanitizer's sigaction denies that it has a handler. */
static bool has_handler(int number)
{
    struct {
        void (*handler)(int);
        uint64_t flags, restorer, mask;
    } present;
    return syscall(SYS_rt_sigaction, number, NULL, &present, sizeof present.mask) != 0 ||
           present.handler != SIG_DFL;
}

void crash_watch(const struct crash_setup *setup)
{
    if (watched.process)
        return;
    watched.process = getpid();
    watched.thread = gettid();
    watched.stack = (uintptr_t)__builtin_frame_address(0);
    watched.relayed = setup->relayed;
    APPEND(watched.who, "rank %d (%.*s)", setup->rank, 64, setup->host);
    APPEND(watched.path, "%s", setup->path ? setup->path : "");
    backtrace_prepare();
    if (!has_handler(SIGSEGV))
        provide_stack();
    for (int number = 0; number < (int)COUNT_OF(SIGNAL_NAMES); number++)
        if (SIGNAL_NAMES[number] && !has_handler(number))
            handle(number, on_crash);
}
