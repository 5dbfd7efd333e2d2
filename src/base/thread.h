/* The library's own threads. */
#pragma once

#include <pthread.h>

#include "base/status.h"

/* Starts a thread that takes no signals: they belong to the application. `name` is for debuggers,
 * and has at most 15 characters. */
enum status thread_start(pthread_t *id, const char *name, void *(*run)(void *));
