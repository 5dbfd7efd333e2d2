/* What ranks and mpirun's PMIx server say to each other beyond PMIx's own words. */
#pragma once

/* Directives of PMIx_Job_control. */
#define DIRECTIVE_WARNING "plait.warning"
#define DIRECTIVE_TURN "plait.turn" /* is answered when the rank may enter its first fence */

/* The rest is for `mpirun --with-ft`. PMIx's own fences and notices do not outlast a lost host, so
 * these take their place. */

/* A fact of the job: 1 if it goes on after a loss. */
#define SURVIVAL_FACT "plait.survives"

/* More directives. The first two have an empty text. */
#define SURVIVAL_READY "plait.ready"     /* MPI_Init in other ranks no longer needs this one */
#define SURVIVAL_LEAVING "plait.leaving" /* it waits for the others in MPI_Finalize */
#define SURVIVAL_ACCUSE "plait.accuse"   /* a rank that it cannot reach, a space, and the details */

/* The server's event has one of these keys. Its code is in the range that PMIx leaves to users. */
enum { SURVIVAL_EVENT = -3777 };
#define SURVIVAL_LOST "plait.lost" /* all ranks lost so far, in order, as bytes of an int array */
#define SURVIVAL_ALL_LEFT "plait.all-left"
