/* The library's own threads. */
#pragma once

#include <pthread.h>

#include "base/status.h"

/* Their names start with this, which tells them from the application's. */
#define THREAD_PREFIX "plait-"

/* Starts a thread that takes no signals but its own faults: they belong to the application. `name`
 * has at most 15 characters. */
enum status thread_start(pthread_t *id, const char *name, void *(*run)(void *));

/* A thread inherits its name. So those that `work` starts, through other libraries, count as ours.
 */
enum status thread_adopting(enum status (*work)(void));
