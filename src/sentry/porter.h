/* A census across hosts where no mpirun takes it, as under srun. On each host the first two ranks
 * run a porter: a thread that answers over TCP with the views of its host. Two, since one may be
 * the rank that is stopped. */
#pragma once

#include "record/census.h"

/* Does nothing where the job needs none. It comes before the ranks exchange addresses. */
enum status porter_start(void);
void porter_stop(void);

/* Adds what the porters of the other hosts answer in time. */
void porters_ask(struct census *census, bool stamps);

/* The same for processes that are alone, before sentry_joined. Each offers a card, and then adopts
 * those of all. `hosts` has a label for the host of each. */
struct porter_card {
    uint64_t words[24];
};
enum status porter_offer(const int *hosts, struct porter_card *card);
void porters_adopt(const int *hosts, const struct porter_card *cards);
