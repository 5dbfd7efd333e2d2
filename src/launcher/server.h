/* The PMIx server of one host. */
#pragma once

#include <hwloc.h>

#include "launcher/plan.h"
#include "launcher/wire.h"

/* What a rank told the server, as the `value` of a MESSAGE_JOINED. */
enum { SERVER_RANK_FINALIZED, SERVER_RANK_CONNECTED };

/* The library in use, without its patch level: "OpenPMIx 4.2". */
const char *server_version(void);

/* `attend` is called from the loop when there is something for server_report. */
enum status server_start(const struct plan *plan, int host, const char *folder,
                         hwloc_topology_t topology, void (*attend)(void *unused));

/* Lets `rank` connect, and sets what it needs for that in `environment`. */
enum status server_admit(int rank, struct words *environment);

/* Hands over what ranks have asked since the last call: MESSAGE_JOINED, MESSAGE_FENCE,
 * MESSAGE_WARNING, those of --with-ft, and MESSAGE_FAULT for an abort. A rank's request is here
 * before the rank has its answer. */
void server_report(message_handler *to);

/* Ends the fence that spans hosts. */
void server_release(const void *data, size_t bytes);

/* Passes MESSAGE_LOST or MESSAGE_ALL_LEFT on to the ranks. */
void server_announce(const struct message *message);
