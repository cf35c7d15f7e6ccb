/* The state machine's records: an ordered map of bytes. Changes are visible at once and reach the
 * disk with the next checkpoint; until then the Raft log holds what they came from. For the loop's
 * thread only. A disk error ends the process. */
#ifndef ALLOT_STORAGE_RECORDS_H
#define ALLOT_STORAGE_RECORDS_H

#include "storage/disk.h"

enum { RECORD_KEY_BYTES_MAX = 255, RECORD_VALUE_BYTES_MAX = 32 << 20 };

struct records;

/* Both are copied. Neither may be empty. */
void records_put(struct records *records, struct bytes key, struct bytes value);
void records_remove(struct records *records, struct bytes key);

/* The value is borrowed until the next put or remove, or the end of the current libuv callback or
 * replica hook. */
bool records_get(struct records *records, struct bytes key, struct bytes *value);

/* Visits, in key order, the records from `from` on that share its first `prefix_size` bytes, until
 * `visit` returns false. `visit` may get, but not put or remove. */
void records_scan(struct records *records, struct bytes from, size_t prefix_size,
                  bool (*visit)(void *context, struct bytes key, struct bytes value),
                  void *context);

/* The records as they are now, to be read at leisure with records_get and records_scan. Until
 * records_close, which must come before the disk's, the disk cannot reuse what later writes free.
 * It costs a copy of the changes since the last checkpoint. */
struct records *records_snapshot(const struct records *records);

/* About how many there are: each change since the last checkpoint counts as one more. */
int64_t records_estimate(struct records *records);

/* The rest is for the owner of the records. */

/* With no disk, they start empty and live in memory. */
struct records *records_open(struct disk *disk);
void records_close(struct records *records);

/* Ends all borrowing, and lets go of the disk's view. Call it on every turn of the loop. */
void records_release(struct records *records);

/* The memory taken by changes that no checkpoint has yet claimed. */
size_t records_changed_bytes(const struct records *records);

/* Claims those changes for a checkpoint. They stay visible and unchanged until records_thaw says
 * that they are durable, which also ends all borrowing. One checkpoint at a time. */
struct changes *records_freeze(struct records *records);
void records_thaw(struct records *records);

/* Drops the changes, because the disk's records have been replaced. */
void records_forget(struct records *records);

#endif
