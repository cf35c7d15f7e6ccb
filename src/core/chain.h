/* Checks a ledger's lines in order: each `seq` and `prev`, that each of an attempt's usage lines
 * starts where its last one ended, and that the chain passes through any heads kept elsewhere. Its
 * memory follows the attempts that are running at one time, not the length of the ledger. */
#ifndef ALLOT_CORE_CHAIN_H
#define ALLOT_CORE_CHAIN_H

#include "base/arena.h"
#include "base/digest.h"
#include "core/line.h"

/* A line's seq and its hash. */
struct head {
    int64_t seq;
    struct digest hash;
    const char *whose; /* As in "the head that you gave". */
};

struct head_text {
    char text[24 + DIGEST_HEX_SIZE];
};

/* SEQ:HASH. */
struct head_text head_show(int64_t seq, const struct digest *hash);
bool head_parse(const char *text, struct head *head, struct error *error);

/* Zero is the empty ledger. Set the first three, if at all, before the first line. */
struct chain {
    bool partial; /* It may begin at any line. */
    const struct head *heads;
    size_t n_heads;

    int64_t lines, usage_lines;
    int64_t seq; /* Of the last line, as are the next two. */
    struct digest head_hash;
    struct line line; /* Borrowed from its text. */
    struct tile *tiles, *spare_tiles;
    struct ended *ended;
    struct arena arena;
};

void chain_close(struct chain *chain);

/* The line has no newline. A failure is ERROR_MALFORMED and names the line. */
bool chain_add(struct chain *chain, struct bytes line, struct error *error);

/* After the last line: fails if a head lies outside the lines. */
bool chain_finish(const struct chain *chain, struct error *error);

#endif
