#include "launcher/wire.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "config.h"

/* Raise the number with any change to the messages or the plan. */
#define WIRE_VERSION "1 of Plait " PACKAGE_VERSION

static const char GREETING[] = "plait wire ";

enum { MOST_NOISE = 64 * KiB, MOST_TEXT = 4096 };

/* Little-endian. After the body comes a newline, because srun passes on only whole lines. */
struct header {
    uint32_t kind, subject, value, bytes;
};

void wire_greet(struct evbuffer *out)
{
    evbuffer_add_printf(out, "%s%s\n", GREETING, WIRE_VERSION);
}

void wire_write(struct evbuffer *out, const struct message *message)
{
    if (message->bytes > WIRE_MOST_BODY)
        die("a message of %zu bytes between hosts is past the limit of 1 GiB", message->bytes);
    struct header header = {htole32(message->kind), htole32(message->subject),
                            htole32(message->value), htole32(message->bytes)};
    if (evbuffer_add(out, &header, sizeof header) != 0 ||
        (message->bytes && evbuffer_add(out, message->body, message->bytes) != 0) ||
        evbuffer_add(out, "\n", 1) != 0)
        die("out of memory: cannot queue a message of %zu bytes", message->bytes);
}

enum status wire_take_greeting(struct evbuffer *in, bool *greeted)
{
    size_t length = MIN(evbuffer_get_length(in), MOST_NOISE);
    const char *text = (const char *)evbuffer_pullup(in, (ssize_t)length);
    const char *start = length ? memmem(text, length, GREETING, strlen(GREETING)) : NULL;
    const char *end = start ? memchr(start, '\n', length - (start - text)) : NULL;
    if (!end)
        return length < MOST_NOISE ? OK : fail(ERR_OTHER, "it sent 64 KiB but no greeting");
    const char *version = start + strlen(GREETING);
    if ((size_t)(end - version) != strlen(WIRE_VERSION) ||
        memcmp(version, WIRE_VERSION, strlen(WIRE_VERSION)) != 0)
        return fail(ERR_OTHER,
                    "it speaks wire version %.*s, not %s. Install the same Plait on every host",
                    (int)MIN(end - version, 64), version, WIRE_VERSION);
    evbuffer_drain(in, end + 1 - text);
    *greeted = true;
    return OK;
}

enum status wire_peek(struct evbuffer *in, struct message *message, size_t *length)
{
    struct header header;
    *length = 0;
    if (evbuffer_copyout(in, &header, sizeof header) != sizeof header)
        return OK;
    size_t bytes = le32toh(header.bytes), whole = sizeof header + bytes + 1;
    if (le32toh(header.kind) >= MESSAGE_KINDS || bytes > WIRE_MOST_BODY)
        return fail(ERR_OTHER, "it sent something that is not a message");
    if (evbuffer_get_length(in) < whole)
        return OK;
    const unsigned char *frame = evbuffer_pullup(in, (ssize_t)whole);
    if (!frame)
        die("out of memory: cannot hold a message of %zu bytes", bytes);
    if (frame[whole - 1] != '\n')
        return fail(ERR_OTHER, "it sent a message that does not end where it should");
    *message = (struct message){le32toh(header.kind), (int)le32toh(header.subject),
                                (int)le32toh(header.value), frame + sizeof header, bytes};
    *length = whole;
    return OK;
}

void message_say(message_handler *to, enum message_kind kind, int value, const char *format, ...)
{
    char text[MOST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    to(&(struct message){.kind = kind, .value = value, .body = text, .bytes = strlen(text)});
}
