/* What ranks and their PMIx server say to each other under `mpirun --with-ft`. PMIx's own fences
 * and notices do not outlast a lost host, so these take their place. */
#pragma once

/* A fact of the job: 1 if it goes on after a loss. */
#define SURVIVAL_FACT "plait.survives"

/* Directives of PMIx_Job_control. The first two have an empty text. */
#define SURVIVAL_READY "plait.ready"     /* MPI_Init in other ranks no longer needs this one */
#define SURVIVAL_LEAVING "plait.leaving" /* it waits for the others in MPI_Finalize */
#define SURVIVAL_ACCUSE "plait.accuse"   /* a rank that it cannot reach, a space, and the details */

/* The server's event has one of these keys. Its code is in the range that PMIx leaves to users. */
enum { SURVIVAL_EVENT = -3777 };
#define SURVIVAL_LOST "plait.lost" /* all ranks lost so far, in order, as bytes of an int array */
#define SURVIVAL_ALL_LEFT "plait.all-left"
