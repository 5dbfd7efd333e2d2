/* Whether this process is the rank that its environment describes. A rank's children inherit that
 * environment, so the first process to ask holds the rank until it ends, and any other that asks
 * meanwhile is a job of its own. */
#pragma once

#include <stdbool.h>

/* The rank, or -1 if there is no launcher or another process holds the rank. */
int claim_rank(void);

/* Whether no process of the job on this host has asked for this topic before. */
bool claim_topic(const char *topic);

/* Prints `message`, unless a rank of this host has printed one through this function before. */
void claim_last_word(const char *message);
