/* A target's datatype on its way to the target: where the bytes lie, and not what they mean. It is
 * as long as the compiled layout, so a vector takes a few words however many blocks it has. */
#pragma once

#include "datatype/buffer.h"

/* Writes the count and the type of `buffer`, unless `words` is NULL. Returns how many bytes. */
size_t shape_write(const struct buffer *buffer, int64_t *words);

/* Sets the buffer's count, and its type to a new one. */
enum status shape_read(const int64_t *words, struct buffer *buffer);
