/* Obeying other ranks' commands. It happens as they arrive, in whichever call makes progress. */
#pragma once

#include "rma/window.h"

/* Before a window is made. */
void service_start(void);

/* After a loss: drops the commands that wait, and all later ones. */
void service_abandon(struct win *win);

/* When nothing is being served. */
void service_close(struct win *win);
