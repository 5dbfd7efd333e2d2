/* The calls that led to a signal, for its handler. Nothing here uses the heap or stdio. A damaged
 * process can make any step fault or hang; what the step had found by then stays good. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

enum { BACKTRACE_FRAMES = 24 };

struct frame_place {
    const char *path;  /* of the program or library; NULL if the address is in none */
    const void *image; /* where that file begins in memory */
    uintptr_t address; /* as the file counts it */
    char function[96];
    char lines[400]; /* "FUNCTION at FILE:LINE\n", and the same for each that it is inlined in */
};

/* All zeroes at first. */
struct backtrace {
    int count;
    struct frame_place frames[BACKTRACE_FRAMES];
};

/* Before any signal: lets the unwinder initialise itself. */
void backtrace_prepare(void);

/* The steps, in their order. The last runs addr2line, if the host has it. */
void backtrace_walk(struct backtrace *trace, ucontext_t *interrupted);
void backtrace_find_functions(struct backtrace *trace);
void backtrace_find_lines(struct backtrace *trace);

/* Appends the frames to `text`, each after a newline. */
void backtrace_write(const struct backtrace *trace, char *text, size_t room);
