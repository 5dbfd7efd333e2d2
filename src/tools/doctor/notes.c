/* Notes travel as text, so that differing releases can still tell each other their versions. One is
 * 'f' or 'n', a digit each for the level and the topic, and two strings. A zero byte ends them. */
#include <stdarg.h>
#include <string.h>

#include "base/memory.h"
#include "tools/doctor/parts.h"

enum { HEAD_BYTES = 3, TEXT_BYTES = 2048 };

static struct notes own;

static void append(const void *data, size_t bytes)
{
    own.data = memory_resize(own.data, 1, own.bytes + bytes);
    memcpy(own.data + own.bytes, data, bytes);
    own.bytes += bytes;
}

static void add(struct note note)
{
    append((char[]){note.is_fact ? 'f' : 'n', (char)('0' + note.level), (char)('0' + note.topic)},
           HEAD_BYTES);
    append(note.text, strlen(note.text) + 1);
    append(note.detail, strlen(note.detail) + 1);
}

void note_finding(enum level level, enum topic topic, const char *remedy, const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    add((struct note){level, topic, false, text, remedy});
}

void note_fact(enum level level, enum topic topic, const char *name, const char *format, ...)
{
    char value[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    add((struct note){level, topic, true, name, value});
}

struct notes notes_take(const struct card *card)
{
    append("", 1);
    if (card && card->rail_count)
        append(card, card_bytes(card));
    struct notes taken = own;
    own = (struct notes){0};
    return taken;
}

/* NULL if it has no end. */
static const char *take_string(struct notes *rest)
{
    const char *text = rest->data;
    size_t length = strnlen(text, rest->bytes), used = MIN(length + 1, rest->bytes);
    *rest = (struct notes){rest->data + used, rest->bytes - used};
    return used > length ? text : NULL;
}

bool notes_next(struct notes *rest, struct note *note)
{
    const char *head = take_string(rest);
    const char *detail = head && strlen(head) >= HEAD_BYTES ? take_string(rest) : NULL;
    if (detail)
        *note = (struct note){MIN((unsigned)head[1] - '0', LEVELS - 1),
                              MIN((unsigned)head[2] - '0', TOPICS - 1), head[0] == 'f',
                              head + HEAD_BYTES, detail};
    return detail != NULL;
}
