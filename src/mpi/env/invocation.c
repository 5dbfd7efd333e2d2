#include "mpi/env/invocation.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "comm/hints.h"

/* Cut to the length of an info value. */
struct command_line {
    char command[MPI_MAX_INFO_VAL], arguments[MPI_MAX_INFO_VAL];
    int words;
};

static void add_word(struct command_line *line, const char *word)
{
    char *text = line->words == 0 ? line->command : line->arguments;
    size_t used = strlen(text);
    snprintf(text + used, MPI_MAX_INFO_VAL - used, "%s%s", line->words > 1 ? " " : "", word);
    line->words++;
}

static void ask_kernel(struct command_line *line)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file)
        return;
    char *word = NULL;
    for (size_t room = 0; getdelim(&word, &room, '\0', file) > 0;)
        add_word(line, word);
    free(word);
    fclose(file);
}

struct info *invocation_describe(int argc, char *const argv[])
{
    struct command_line line = {0};
    for (int i = 0; argv && i < argc && argv[i]; i++)
        add_word(&line, argv[i]);
    if (line.words == 0)
        ask_kernel(&line);

    struct info *info = info_new();
    if (line.words > 0)
        info_set(info, "command", line.command);
    if (line.words > 1)
        info_set(info, "argv", line.arguments);
    struct utsname system;
    if (uname(&system) == 0) {
        info_set(info, "host", system.nodename);
        info_set(info, "arch", system.machine);
    }
    char folder[MPI_MAX_INFO_VAL];
    if (getcwd(folder, sizeof folder))
        info_set(info, "wdir", folder);
    info_set(info, "mpi_initial_errhandler", "mpi_errors_are_fatal");
    info_set(info, "mpi_memory_alloc_kinds", MEMORY_ALLOC_KINDS);
    return info;
}
