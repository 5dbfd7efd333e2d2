/* The reports that this host's ranks leave when they crash: see record/crash.h. */
#pragma once

#include "launcher/wire.h"

/* Sends those that are new, as warnings, so that mpirun prints only one of each likeness. */
void crashes_relay(const char *folder, const char *job_name, message_handler *upward);
