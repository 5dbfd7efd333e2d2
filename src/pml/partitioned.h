/* Persistent messages that are sent, and may be used, a partition at a time.
 *
 * The two ends meet once, by a greeting on LANE_PARTITIONED, so they match in the order in which
 * they were made. The greeting names a context of their own. There each of the sender's partitions
 * is an ordinary message, tagged with its index; the order of messages keeps the rounds apart. */
#pragma once

#include "pml/pml.h"

/* The receiver keeps a request for each of the sender's partitions: at this limit, about 1 GiB. */
enum { MAX_PARTITIONS = 1 << 22 };

/* `whole` divides evenly into one or more partitions. The rank may be RANK_NULL; no wildcards. */
struct request *partitioned_send(const struct buffer *whole, int partitions,
                                 const struct envelope *to);
struct request *partitioned_receive(const struct buffer *whole, int partitions,
                                    const struct envelope *from);

/* These take any request and any numbers, and refuse what is wrong before they send anything.
 * With a `list`, the partitions are list[first] to list[last]. */
enum status partitioned_ready(struct request *request, int first, int last, const int *list);
enum status partitioned_arrived(struct request *request, int partition, bool *arrived);
