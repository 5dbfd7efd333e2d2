/* The PMIx calls that a rank makes, in our own types. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

enum status client_connect(void);
void client_disconnect(void);

/* The job's PMIx namespace. */
const char *client_namespace(void);

/* Whether the server is our own mpirun. */
bool client_of_mpirun(void);

enum { WHOLE_JOB = -1 };

/* What the launcher says of a rank or of WHOLE_JOB; `otherwise`, or NULL, if it says nothing. The
 * caller frees the text. */
int client_number(int rank, const char *key, int otherwise);
char *client_text(int rank, const char *key);

/* Each rank publishes one record under a new key. This returns when all have. */
enum status client_exchange(const char *key, const void *record, size_t bytes);

/* The caller frees `*record`. */
enum status client_record(int rank, const char *key, char **record, size_t *bytes);

enum status client_barrier(void (*done)(void));

/* These three return whether mpirun took the message. */
bool client_tell(const char *key, const char *text);
bool client_warn(const char *topic, const char *message);
bool client_accuse(int rank, const char *cause);

/* Under mpirun --with-ft. `lost` runs on PMIx's thread, with all ranks lost so far. */
enum status client_listen(void (*lost)(const int *ranks, int count));
enum status client_barrier_of_survivors(void (*done)(void));

void client_abort(int exit_code, const char *message);
