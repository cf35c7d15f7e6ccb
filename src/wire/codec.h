/* msgpack for any struct that has a schema: a map from field numbers to values, in rising order,
 * with zero fields left out. Equal structs give equal bytes. */
#ifndef ALLOT_WIRE_CODEC_H
#define ALLOT_WIRE_CODEC_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/schema.h"

enum { CODEC_DEPTH_MAX = 16 };

enum codec_mode {
    CODEC_STRICT,  /* An unknown field is an error: for whatever is obeyed or stored. */
    CODEC_LENIENT, /* An unknown field is skipped: for reading a newer peer's answers. */
};

/* Adds the encoding to `out`. */
void codec_encode(struct buffer *out, const struct schema *schema, const void *object);

/* Overwrites all of `object`, or fails with ERROR_MALFORMED. Text and lists are put in the arena,
 * and absent text is "". A `struct bytes` points into `data`. Empty `data` reads as an empty map.
 * Memory use is bounded by a multiple of `data.size`, whatever lengths the bytes declare. */
bool codec_decode(struct bytes data, const struct schema *schema, enum codec_mode mode,
                  void *object, struct arena *arena, struct error *error);

#endif
