/* PLAIT_CHECK: the requests and matched messages that a program still holds in MPI_Finalize. */
#pragma once

#include <stdint.h>

#include "base/compiler.h"

/* Notes that the call in progress has made this handle. */
void leaks_note(uintptr_t handle) COLD;

void leaks_report(void);
