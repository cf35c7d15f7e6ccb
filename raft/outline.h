/* The term and size of each entry in the log, which libraft does not show. */
#ifndef ALLOT_RAFT_OUTLINE_H
#define ALLOT_RAFT_OUTLINE_H

#include "base/common.h"

struct outline_entry {
    int64_t term;
    int64_t bytes_before; /* A running total. */
};

struct outline {
    int64_t first_index;
    int64_t bytes; /* The running total after the last entry. */
    VECTOR(struct outline_entry) entries;
};

void outline_close(struct outline *outline);

/* The index that the next entry will have. */
int64_t outline_end(const struct outline *outline);

void outline_add(struct outline *outline, int64_t term, size_t size);
void outline_drop_from(struct outline *outline, int64_t index);
void outline_drop_before(struct outline *outline, int64_t index);

/* 0 for an entry that is not there. */
int64_t outline_term(const struct outline *outline, int64_t index);

/* Of the entries that are there, from `from` up to but not including `until`. */
int64_t outline_bytes(const struct outline *outline, int64_t from, int64_t until);

/* The first index from `from` on whose entries up to `until` take no more than `bytes_max`. */
int64_t outline_fit(const struct outline *outline, int64_t from, int64_t until, int64_t bytes_max);

#endif
