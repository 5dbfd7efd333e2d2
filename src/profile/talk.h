/* The profile's own messages, on a team of the whole job. They fail only if the other rank is lost.
 */
#pragma once

#include "pml/pml.h"

static inline enum status tell(struct team *team, int rank, const void *data, size_t bytes)
{
    struct buffer buffer = buffer_of_bytes(data, bytes);
    return pml_send(&buffer, &(struct envelope){team, LANE_USER, rank, 0}, SEND_STANDARD);
}

static inline enum status hear(struct team *team, int rank, void *data, size_t bytes)
{
    struct buffer buffer = buffer_of_bytes(data, bytes);
    return pml_recv(&buffer, &(struct envelope){team, LANE_USER, rank, 0}, NULL);
}
