/* Slurm's ways of writing a list of nodes, "gpu[01-03,7],login", and a count for each, "8(x3),1".
 */
#ifndef ALLOT_SLURM_HOSTLIST_H
#define ALLOT_SLURM_HOSTLIST_H

#include "base/buffer.h"
#include "client/option.h"

enum { HOSTLIST_NAMES_MAX = 1 << 16, HOSTLIST_NAME_BYTES_MAX = 255 };

/* Adds each name, in order. Fails with ERROR_USAGE. */
bool hostlist_expand(const char *list, struct words *names, struct arena *arena,
                     struct error *error);

/* Keeps the order. Addresses are left whole, since scripts cut them out of the list by hand. */
const char *hostlist_compress(struct words names, struct arena *arena);

const char *hostlist_counts(const int64_t *counts, size_t size, struct arena *arena);

#endif
