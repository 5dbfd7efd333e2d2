#include "launcher/loop.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/status.h"

static struct event_base *base;
static struct watch signal_watch;
static void (*handle_signal)(int signal);

static void signals_ready(void *unused)
{
    (void)unused;
    struct signalfd_siginfo info;
    while (read(event_get_fd(signal_watch.event), &info, sizeof info) == sizeof info)
        handle_signal((int)info.ssi_signo);
}

void loop_init(const sigset_t *signals, void (*on_signal)(int signal))
{
    struct event_config *config = event_config_new();
    event_config_require_features(config, EV_FEATURE_FDS); /* epoll refuses plain files */
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_NO_CACHE_TIME);
    base = event_base_new_with_config(config);
    event_config_free(config);
    sigprocmask(SIG_BLOCK, signals, NULL);
    int fd = signalfd(-1, signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (!base || fd < 0)
        die("cannot start an event loop: %m");
    handle_signal = on_signal;
    watch_file(&signal_watch, fd, EV_READ, signals_ready, NULL);
    watch_on(&signal_watch);
}

void loop_turn(void)
{
    if (event_base_loop(base, EVLOOP_ONCE) < 0)
        die("the event loop failed: %m");
}

static void fire(int fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct watch *watch = context;
    watch->callback(watch->context);
}

void watch_file(struct watch *watch, int fd, short what, loop_callback *callback, void *context)
{
    short flags = what ? what | EV_PERSIST : 0;
    *watch = (struct watch){event_new(base, fd, flags, fire, watch), callback, context};
    if (!watch->event)
        die("out of memory: cannot make an event");
}

void watch_timer(struct watch *watch, loop_callback *callback, void *context)
{
    watch_file(watch, -1, 0, callback, context);
}

void watch_on(struct watch *watch)
{
    event_add(watch->event, NULL);
}

void watch_after(struct watch *watch, double seconds)
{
    time_t whole = (time_t)seconds;
    event_add(watch->event, &(struct timeval){whole, (suseconds_t)((seconds - whole) * 1e6)});
}

void watch_off(struct watch *watch)
{
    event_del(watch->event);
}

void watch_free(struct watch *watch)
{
    if (watch->event)
        event_free(watch->event);
    watch->event = NULL;
}

void set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

void reset_signals(void)
{
    /* SIGHUP is left: if it is ignored, nohup asked for that. */
    static const int IGNORED_BY_US_OR_A_SHELL[] = {SIGPIPE, SIGINT, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(IGNORED_BY_US_OR_A_SHELL); i++)
        signal(IGNORED_BY_US_OR_A_SHELL[i], SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}
