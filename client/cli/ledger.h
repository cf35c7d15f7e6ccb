/* What the ledger's commands share. */
#ifndef ALLOT_CLI_LEDGER_H
#define ALLOT_CLI_LEDGER_H

#include "client/cli/cli.h"

/* Takes whole lines, each with its newline. It is called in order, but on other threads. */
typedef bool lines_taker(void *context, struct bytes lines, struct error *error);

/* Pulls the lines a page at a time. It stops at the head as the first page gave it, so a busy
 * cluster cannot keep it going. */
bool ledger_pull(struct cli *cli, struct ledger_query query, lines_taker *take, void *context);

/* Asks for the head and no lines. */
static inline struct request ledger_head_request(struct ledger_page *page)
{
    static const struct ledger_query none = {.after = INT64_MAX};
    return (struct request){QUERY_LEDGER, &ledger_query_schema, &none, &ledger_page_schema,
                            .reply = page};
}

struct verify_options {
    struct words heads;
    bool partial;
};

bool run_ledger_verify(struct cli *cli);

#endif
