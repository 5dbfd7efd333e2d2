#include "mpi/p2p/lifetime.h"

#include "mpi/p2p/requests.h"
#include "pml/buffered.h"
#include "pml/compound.h"

void mpi_p2p_init(void)
{
    static const struct request_kind shared;
    static struct request sent, received_nothing;
    sent = (struct request){&shared, .done = true, .active = true, .outcome = OUTCOME_EMPTY};
    received_nothing = sent;
    received_nothing.outcome = OUTCOME_NULL;
    handle_define(HANDLE_REQUEST, (uintptr_t)REQUEST_COMPLETE, &sent);
    handle_define(HANDLE_REQUEST, (uintptr_t)REQUEST_NO_PROC, &received_nothing);
}

void mpi_p2p_finalize(void)
{
    send_pool_free(process_send_pool);
    process_send_pool = NULL;
}
