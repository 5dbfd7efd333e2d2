/* The event loop of mpirun or of a daemon: libevent, with signals as events. */
#pragma once

#include <event2/event.h>
#include <signal.h>

typedef void loop_callback(void *context);

/* Blocks `signals`, in threads started later too, and gives them to `on_signal`. */
void loop_init(const sigset_t *signals, void (*on_signal)(int signal));

/* Runs what is ready, waiting until something is. */
void loop_turn(void);

/* A watch calls back whenever `fd` is ready for EV_READ or EV_WRITE, while it is on. A timer calls
 * back once after each watch_after. Both start off. */
struct watch {
    struct event *event;
    loop_callback *callback;
    void *context;
};

void watch_file(struct watch *watch, int fd, short what, loop_callback *callback, void *context);
void watch_timer(struct watch *watch, loop_callback *callback, void *context);
void watch_on(struct watch *watch);
void watch_after(struct watch *watch, double seconds);
void watch_off(struct watch *watch);
void watch_free(struct watch *watch);

void set_nonblocking(int fd);

/* For a child about to exec: undoes what mpirun and its daemons did to signals. */
void reset_signals(void);
