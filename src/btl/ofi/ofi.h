/* What the network offers beyond btl.h. One set of rails serves the job and the strangers. */
#pragma once

#include "btl/btl.h"

/* Opens the network unless it is open, and publishes its addresses to strangers. */
enum status ofi_welcome_strangers(btl_deliver *deliver);

void ofi_stop_thread(void);
