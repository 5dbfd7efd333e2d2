/* Published names of ports. Each is a file in a folder of the user's, so it needs no server, and
 * reaches all jobs that see that folder. */
#pragma once

#include "base/status.h"

/* Replaces a name that is published already, as by a job that has crashed. */
enum status name_publish(const char *service, const char *port);
enum status name_unpublish(const char *service, const char *port);
enum status name_look_up(const char *service, char *port, size_t room);

/* Those that this process has left published. */
void names_withdraw(void);
