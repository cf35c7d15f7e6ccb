/* The state machine's records: an ordered map of bytes. Changes are visible at once and reach the
 * disk with the next checkpoint; until then the Raft log holds what they came from. For the loop's
 * thread only. A disk error ends the process. */
#ifndef ALLOT_STORAGE_RECORDS_H
#define ALLOT_STORAGE_RECORDS_H

#include "base/common.h"

enum { RECORD_KEY_BYTES_MAX = 255 };

struct records;

/* Both are copied. Neither may be empty. */
void records_put(struct records *records, struct bytes key, struct bytes value);
void records_remove(struct records *records, struct bytes key);

/* The value is borrowed until the next put or remove, or the end of the current libuv callback. */
bool records_get(struct records *records, struct bytes key, struct bytes *value);

/* Visits, in key order, the records from `from` on that share its first `prefix_size` bytes, until
 * `visit` returns false. `visit` may get, but not put or remove. */
void records_scan(struct records *records, struct bytes from, size_t prefix_size,
                  bool (*visit)(void *context, struct bytes key, struct bytes value),
                  void *context);

#endif
