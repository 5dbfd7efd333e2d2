/* The two-phase algorithm. The ranks first tell each other what they will touch. If that is large
 * runs, or stretches that lie apart, each does its own part.
 *
 * Otherwise the whole range is cut into *domains*, one for each aggregator. In a round, each
 * aggregator takes a window of its domain, from the first byte that any rank still has there. For a
 * write it collects the ranks' pieces and writes the window; for a read, the reverse. */
#pragma once

struct collective;
struct workspace;

/* The first step. */
void rounds_begin(struct collective *collective);

/* Accepts NULL. */
void workspace_free(struct workspace *workspace);
