/* Checks the structure of an LMDB file. LMDB trusts it, and the values' checksums do not cover it:
 * with a wrong page number or free list every read succeeds, and a later write destroys data.
 * Private to this room. */
#ifndef ALLOT_STORAGE_PAGES_H
#define ALLOT_STORAGE_PAGES_H

#include "base/common.h"

struct pages;

/* Reads which transaction is in force, so none may commit meanwhile. */
struct pages *pages_open(int file);
void pages_close(struct pages *pages);

size_t pages_file_bytes(const struct pages *pages);

/* What is wrong with that transaction's pages, or NULL; also if it is abandoned, or LMDB's format
 * is one that this does not know. It leaves out the tables whose names start with `skipped`. Either
 * pointer may be NULL. */
const char *pages_find_damage(const struct pages *pages, const char *skipped,
                              const _Atomic bool *abandoned);

#endif
