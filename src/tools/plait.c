/* `plait`: finds the subcommand. */
#include "tools/plait.h"

#include <stdio.h>
#include <string.h>

#include "base/compiler.h"
#include "config.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"bench", plait_bench, "time collectives over a range of sizes, and check their results"},
    {"doctor", plait_doctor, "check this host or a job's hosts, and say what to mend"},
    {"explain", plait_explain, "predict each algorithm's time on a cluster of any size"},
    {"info", plait_info, "show the build, GPU support and every parameter"},
    {"status", plait_status, "show what the ranks of a running job do, and who waits for whom"},
    {"topo", plait_topo, "show this host's GPUs, NICs, links and rings"},
    {"tune", plait_tune, "measure the links, into a file for the cost model"},
    {"with-nccl", plait_with_nccl, "run a program that was written for NCCL on Plait"},
};

static void print_usage(FILE *out)
{
    fputs("usage: plait COMMAND [ARGUMENT...]\n       plait --help | --version\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-11s%s\n", commands[i].name, commands[i].summary);
    fputs("\n`plait COMMAND --help` tells more.\n", out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (!strcmp(word, commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help")) {
        print_usage(stdout);
        return 0;
    }
    if (!strcmp(word, "--version") || !strcmp(word, "-V")) {
        puts(PACKAGE_STRING);
        return 0;
    }
    fprintf(stderr, "plait: there is no command '%s'. `plait --help` lists them.\n", word);
    return EXIT_USAGE;
}
