/* external32, the standard's portable representation: big-endian, with fixed sizes. */
#pragma once

#include "datatype/buffer.h"

/* `external` has type->external_size bytes for each element of `buffer`. */
void external_pack(const struct buffer *buffer, const struct buffer *external);
void external_unpack(const struct buffer *buffer, const struct buffer *external);
