/* A file of batches of bytes, each made durable by one sync. Its space is written in advance and
 * used again, so a sync never waits for the file system's own journal. docs/replication.md gives
 * the format. Private to this room, and for one thread at a time. Errors end the process. */
#ifndef ALLOT_STORAGE_RING_H
#define ALLOT_STORAGE_RING_H

#include "base/error.h"

struct ring;

/* A position counts sectors since the ring was made, and only rises. */
enum { RING_FIRST_POSITION = 256 };

typedef void batch_visitor(void *context, int64_t position, struct bytes batch);

/* An empty ring. The seal ties it to its owner. Refuses to replace anything but the same. */
bool ring_create(const char *directory, uint32_t seal, struct error *error);

/* Checks every sector, visits the batches from `start` on, and drops a last one that a crash cut
 * short. */
struct ring *ring_open(const char *directory, uint32_t seal, int64_t start, batch_visitor *visit,
                       void *context, struct error *error);
void ring_close(struct ring *ring);

/* `from` is a batch's position, or the end. A batch's bytes last only for its visit. */
void ring_read(struct ring *ring, int64_t from, batch_visitor *visit, void *context);

/* The position that the next batch will have. */
int64_t ring_end(const struct ring *ring);

/* Durable on return. */
void ring_append(struct ring *ring, struct bytes batch);

/* Nothing before this position will be asked for again, even after a crash. */
void ring_release(struct ring *ring, int64_t position);

#endif
