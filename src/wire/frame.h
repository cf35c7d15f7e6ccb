/* How a stream of bytes is cut into frames: a big-endian length, and then that many bytes. */
#ifndef ALLOT_WIRE_FRAME_H
#define ALLOT_WIRE_FRAME_H

#include "base/common.h"

enum { FRAME_HEADER_BYTES = 4 };

enum frame_status { FRAME_INCOMPLETE, FRAME_WHOLE, FRAME_OVERSIZED };

/* Looks for a frame at `*at`, and moves past a whole one, which points into the stream. Of an
 * oversized one, `frame` has only the size that was announced. */
enum frame_status frame_next(struct bytes stream, size_t *at, size_t size_max, struct bytes *frame);

#endif
