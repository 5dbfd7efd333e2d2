/* Saying where a rank crashed. */
#pragma once

#include <stdbool.h>

/* The ranks of a host that crash add their reports to one file, each unless its like is there. A
 * report is a word that stands for the signal and the backtrace, a newline, the text, and a NUL. */
#define CRASH_FILE "crashes"
enum { CRASH_FILE_BYTES = 32768 };

struct crash_setup {
    int rank;
    const char *host;
    const char *path; /* of the host's CRASH_FILE, or NULL */
    bool relayed;     /* the launcher prints what is in that file */
};

/* Handles those signals of a crash that have no handler: the application's and the sanitizers'
 * stay. The process still dies of the signal, where it arose, and may dump core. A stack overflow
 * is reported on the calling thread only, since each thread would need a spare stack. */
void crash_watch(const struct crash_setup *setup);
