/* The messages between mpirun and its daemons, and their form on a stream of bytes. Each side
 * first sends a greeting line that names its version. */
#pragma once

#include <event2/buffer.h>
#include <stdbool.h>

#include "base/status.h"

/* Each line gives the meaning of subject, value and body. */
enum message_kind {
    /* From mpirun to every daemon. */
    MESSAGE_SIGNAL,    /* whether the job is to end by it, a signal for the ranks */
    MESSAGE_RELEASE,   /* -, -, what all hosts brought to the fence */
    MESSAGE_END,       /* -, milliseconds from SIGTERM to SIGKILL */
    MESSAGE_LOST,      /* -, -, all ranks lost so far, as an array of int */
    MESSAGE_KILL,      /* a rank */
    MESSAGE_ALL_LEFT,  /* every rank is in MPI_Finalize, or lost */
    MESSAGE_ROLL_CALL, /* its number, whether to stamp the records */

    /* From mpirun to one daemon. */
    MESSAGE_CENSUS, /* host, -, the views that its desk has asked for */
    MESSAGE_INPUT,  /* host, -, bytes for rank 0, or none at the end of the input */
    MESSAGE_CREDIT, /* host, bytes of its output that mpirun has passed on */

    /* From a daemon to mpirun. */
    MESSAGE_OUTPUT,  /* rank, 1 for standard output or 2 for standard error, bytes */
    MESSAGE_NOTE,    /* -, -, a line for the user */
    MESSAGE_WARNING, /* -, -, a topic, a newline, and a line to print unless the topic has had one
                      */
    MESSAGE_HUNGRY,  /* rank 0 has been handed all input so far */
    MESSAGE_FENCE,   /* -, -, what this host brings */
    MESSAGE_JOINED,  /* rank, how often it has called MPI_Init: more than any other of its host */
    MESSAGE_LEFT,    /* rank, the same count when it exited: less than any other of its host */
    MESSAGE_FAULT,   /* -, mpirun's exit status, the cause */
    MESSAGE_ASKED,   /* host, a signal to end that its daemon received */
    MESSAGE_DEATH,   /* rank, mpirun's exit status unless the job survives, the cause */
    MESSAGE_HOSTS_LOST, /* the first host, one past the last, the cause */
    MESSAGE_READY,      /* rank; this and the next two are as in base/directives.h */
    MESSAGE_LEAVING,    /* rank */
    MESSAGE_ACCUSATION, /* rank, the rank that it cannot reach, the details */
    MESSAGE_QUESTION,   /* host, whether to stamp the records: its desk wants a census */
    MESSAGE_VIEWS,      /* the roll call's number, -, those of this host's ranks */
    MESSAGE_FINISHED,   /* host: all its ranks have exited */

    /* Between neighbours in the tree. */
    MESSAGE_PLAN, /* the daemon's host, one past the last host below it, the plan */
    MESSAGE_BEAT, /* the sender lives */
    MESSAGE_DONE, /* the daemon and all below it have finished; its parent says the same in answer
                   */
    MESSAGE_KINDS
};

struct message {
    enum message_kind kind;
    int subject, value;
    const void *body;
    size_t bytes;
};

/* Is given a message, which lasts until it returns. */
typedef void message_handler(const struct message *message);

enum { WIRE_MOST_BODY = 1024 * MiB };

void wire_greet(struct evbuffer *out);
void wire_write(struct evbuffer *out, const struct message *message);

/* Takes the greeting if it has arrived, and whatever a log-in script printed before it. */
enum status wire_take_greeting(struct evbuffer *in, bool *greeted);

/* Looks at the first message. `*length` is the bytes to drain after it, or 0 if more must come. */
enum status wire_peek(struct evbuffer *in, struct message *message, size_t *length);

/* Hands `to` a message whose body is a formatted text. */
void message_say(message_handler *to, enum message_kind kind, int value, const char *format, ...)
    PRINTF(4, 5);
