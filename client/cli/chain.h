/* Checks a ledger's lines in order, from its first: each `seq` and `prev`, and that each of an
 * attempt's usage lines starts where its last one ended. It keeps one small record per attempt. */
#ifndef ALLOT_CLI_CHAIN_H
#define ALLOT_CLI_CHAIN_H

#include "base/arena.h"
#include "base/digest.h"
#include "base/error.h"

/* Zero is the empty ledger. */
struct chain {
    int64_t lines, usage_lines;
    struct digest head_hash;
    struct tile *tiles;
    struct arena arena;
};

void chain_close(struct chain *chain);

/* The line has no newline. A failure is ERROR_MALFORMED and names the line. */
bool chain_add(struct chain *chain, struct bytes line, struct error *error);

#endif
