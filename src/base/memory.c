#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *or_die(void *memory, size_t count, size_t size)
{
    if (!memory)
        die("out of memory: cannot allocate %zu x %zu bytes", count, size);
    return memory;
}

void *memory_new(size_t count, size_t size)
{
    return or_die(calloc(MAX(count, 1), MAX(size, 1)), count, size);
}

void *memory_resize(void *old, size_t count, size_t size)
{
    return or_die(reallocarray(old, MAX(count, 1), MAX(size, 1)), count, size);
}

void *memory_clone(const void *from, size_t bytes)
{
    void *clone = memory_resize(NULL, 1, bytes);
    return bytes ? memcpy(clone, from, bytes) : clone;
}

char *text_clone(const char *text)
{
    return memory_clone(text, strlen(text) + 1);
}

static char *format_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        die("out of memory: cannot format a text");
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *end = format_list(format, arguments);
    va_end(arguments);
    char *longer = text_format("%s%s", *text ? *text : "", end);
    free(end);
    free(*text);
    *text = longer;
}

void *memory_try(size_t count, size_t size, const char *purpose)
{
    void *memory = reallocarray(NULL, MAX(count, 1), MAX(size, 1));
    if (!memory)
        status_record("out of memory: cannot allocate %.0f bytes for %s",
                      (double)count * (double)size, purpose);
    return memory;
}

void pool_empty(struct pool *pool)
{
    while (pool->spare)
        free(pool_take(pool));
}
