/* Variables that start with PLAIT_ and mean nothing, which is mostly from a slip in typing. */
#pragma once

/* A line for each, with the nearest name that does mean something; NULL if there is none. The
 * caller frees the text. */
char *strays_describe(void);
