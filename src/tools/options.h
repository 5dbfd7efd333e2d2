/* What the subcommands of `plait` share in reading their command lines. */
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

#include "coll/coll.h"

/* Whether --help is among the words; if so, a job's first rank has printed `usage`. A command asks
 * this before all else, since the build and the shell's completion read its help. */
bool options_help(int argc, char **argv, const char *usage);

/* Hands each option's letter to `take`, with its value in optarg, and leaves optind at the first
 * other word. */
enum status options_read(int argc, char **argv, const char *letters, const struct option *options,
                         enum status (*take)(void *settings, int letter), void *settings);

enum status option_count(const char *option, int least, int most, int *count);

/* From `least` bytes to 1T. */
enum status option_bytes(const char *option, int least, int64_t *bytes);

/* Also takes such spellings as MPI_Allreduce, broadcast and reduce-scatter. */
enum status option_collective(const char *word, enum coll_kind *kind);

/* For a subcommand that does not start MPI. Warns of misspelt variables, as MPI_Init would. */
enum status load_parameters(void);

/* Each prints status_message() and returns the exit status. */
int usage_error(const char *command);
int command_error(const char *command);
