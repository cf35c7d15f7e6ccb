/* Checks the structure of an LMDB file. LMDB trusts it, and the values' checksums do not cover it:
 * with a wrong page number or free list every read succeeds, and a later write destroys data.
 * Private to this room. */
#ifndef ALLOT_STORAGE_PAGES_H
#define ALLOT_STORAGE_PAGES_H

/* What is wrong with the file, which nobody may be writing, or NULL. Only the data format of
 * LMDB 0.9 is examined. */
const char *pages_find_damage(int file);

#endif
