#include "wire/frame.h"

enum frame_status frame_next(struct bytes stream, size_t *at, size_t size_max, struct bytes *frame)
{
    *frame = (struct bytes){0};
    if (stream.size - *at < FRAME_HEADER_BYTES)
        return FRAME_INCOMPLETE;
    for (size_t i = 0; i < FRAME_HEADER_BYTES; i++)
        frame->size = frame->size << 8 | stream.data[*at + i];
    if (frame->size > size_max)
        return FRAME_OVERSIZED;
    if (frame->size > stream.size - *at - FRAME_HEADER_BYTES)
        return FRAME_INCOMPLETE;
    frame->data = stream.data + *at + FRAME_HEADER_BYTES;
    *at += FRAME_HEADER_BYTES + frame->size;
    return FRAME_WHOLE;
}
