/* Reading a large message straight from the sender's memory, with process_vm_readv.
 *
 * Two cores that copy through a ring together are about twice as fast, so by default this is only
 * for hosts where ranks outnumber CPUs. Where the kernel forbids it, messages take the ring. */
#pragma once

#include "btl/btl.h"

enum verdict { VERDICT_UNTRIED, VERDICT_WORKS, VERDICT_DENIED };

/* Fills in this rank's mailbox. */
void single_copy_init(void);

/* Whether a sender should offer its buffer. */
bool single_copy_wanted(void);

/* `*verdict` remembers what is known of this peer. */
bool single_copy_get(int local_rank, enum verdict *verdict, const struct transfer *transfer);
