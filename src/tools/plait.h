/* The subcommands of `plait`. Each gets the words from its own name on, and returns the status. */
#pragma once

enum { EXIT_USAGE = 2 };

int plait_bench(int argc, char **argv);
int plait_doctor(int argc, char **argv);
int plait_explain(int argc, char **argv);
int plait_info(int argc, char **argv);
int plait_status(int argc, char **argv);
int plait_topo(int argc, char **argv);
int plait_tune(int argc, char **argv);
int plait_with_nccl(int argc, char **argv);
