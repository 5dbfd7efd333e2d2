/* `plait with-nccl`: runs a command with our libnccl in place of any other. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/status.h"
#include "tools/options.h"
#include "tools/output.h"
#include "tools/plait.h"

#ifndef TO_LIB
#define TO_LIB "../lib"
#endif

static const char HELP[] =
    "usage: plait with-nccl COMMAND [ARGUMENT...]\n"
    "\n"
    "Runs COMMAND, and all that it starts, with Plait's libnccl.so.2 in place of NVIDIA's. The\n"
    "command may be a launcher such as torchrun, mpirun or srun. A program that has NCCL linked\n"
    "into it statically keeps its own.\n";

static void put_first(const char *variable, const char *entry)
{
    const char *old = getenv(variable);
    char *both = text_format("%s%s%s", entry, old && *old ? ":" : "", old ? old : "");
    setenv(variable, both, true);
    free(both);
}

/* Preloading beats a program's rpath. It takes no path with a space, so the search path leads. */
static enum status select_library(void)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return fail(ERR_OTHER, "cannot read /proc/self/exe: %m");
    char *folder =
        text_format("%.*s/" TO_LIB "/plait/nccl", (int)(strrchr(self, '/') - self), self);
    char *library = text_format("%s/libnccl.so.2", folder);
    enum status status = OK;
    if (access(library, R_OK) != 0)
        status = fail(ERR_OTHER, "there is no %s: this Plait was built without CUDA", library);
    put_first("LD_LIBRARY_PATH", folder);
    put_first("LD_PRELOAD", strpbrk(library, " :") ? "libnccl.so.2" : library);
    free(library);
    free(folder);
    free(self);
    return status;
}

int plait_with_nccl(int argc, char **argv)
{
    char **command = argv + 1 + (argc > 1 && !strcmp(argv[1], "--"));
    if (argc > 1 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))) {
        fputs(HELP, stdout);
        return 0;
    }
    if (!*command) {
        status_record("no command is given");
        return usage_error("with-nccl");
    }
    if (select_library() != OK)
        return command_error("with-nccl");
    execvp(*command, command);
    int status = errno == ENOENT ? 127 : 126;
    fprintf(stderr, "plait with-nccl: cannot run %s: %m\n", *command);
    return status;
}
