#include "http/ledger_routes.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/system.h"
#include "base/text.h"
#include "core/chain.h"
#include "http/access.h"
#include "http/routes.h"
#include "wire/views.h"

#define INSPECTION_KEPT_MS HOUR_MS /* Then the chain is checked from its first line again. */

enum { LINES_DEFAULT = 100, LINES_MAX = 1000, INSPECTING_MS = 1000 };

struct lines_query {
    int64_t after, through, since_ms, until_ms, limit;
};

static const struct field lines_query_fields[] = {
    FIELD(1, lines_query, after),    FIELD(2, lines_query, through),
    FIELD(3, lines_query, since_ms), FIELD(4, lines_query, until_ms),
    FIELD(5, lines_query, limit),
};
SCHEMA(lines_query);

/* An export takes all but `limit`. */
const struct schema export_query_schema = {"export_query", sizeof(struct lines_query),
                                           lines_query_fields, COUNT_OF(lines_query_fields) - 1,
                                           NULL};

struct ledger_line {
    int64_t seq, time_ms;
    const char *kind;
    struct digest prev;
};

static const struct field ledger_line_fields[] = {
    FIELD(1, ledger_line, seq),
    FIELD(2, ledger_line, time_ms),
    FIELD(3, ledger_line, kind),
    FIELD(4, ledger_line, prev),
};
SCHEMA(ledger_line);

struct lines_page {
    int64_t next, head_seq;
    struct digest head_hash;
    const struct ledger_line *lines; /* Only described. They are written as they are stored. */
    size_t n_lines;
};

static const struct field lines_page_fields[] = {
    FIELD(1, lines_page, next, .flags = NULL_IF_ZERO),
    FIELD(2, lines_page, head_seq),
    FIELD(3, lines_page, head_hash),
    LIST(4, lines_page, lines, .schema = &ledger_line_schema),
};
SCHEMA(lines_page);

struct inspection_query {
    bool again;
};

static const struct field inspection_query_fields[] = {
    FIELD(1, inspection_query, again),
};
SCHEMA(inspection_query);

struct inspection_view {
    bool intact, complete;
    int64_t seq, head_seq;
    struct digest hash;
    const char *problem;
    int64_t began_ms;
};

static const struct field inspection_view_fields[] = {
    FIELD(1, inspection_view, intact),   FIELD(2, inspection_view, complete),
    FIELD(3, inspection_view, seq),      FIELD(4, inspection_view, head_seq),
    FIELD(5, inspection_view, hash),     FIELD(6, inspection_view, problem, .flags = NULL_IF_ZERO),
    FIELD(7, inspection_view, began_ms),
};
SCHEMA(inspection_view);

/* Shared by all who ask, each of whom carries it a little further. */
struct inspection {
    struct chain chain;
    struct error problem;
    int64_t began_ms;
    bool was_complete;
};

static int64_t count_lines(struct bytes lines)
{
    int64_t count = 0;
    for (struct bytes line; lines_next(&lines, &line);)
        count++;
    return count;
}

static void show_lines(struct exchange *exchange, const void *reply, const struct error *error)
{
    const struct ledger_page *page = reply;
    struct buffer *out = &exchange->out;
    if (error) {
        exchange_fail(exchange, error);
        return;
    }
    int64_t count = count_lines(page->lines);
    int64_t shown = min_i64(count, ((const struct lines_query *)exchange->input)->limit);
    int64_t last = page->last - (count - shown);
    struct bytes rest = page->lines, line;
    json_write_object(out, &lines_page_schema,
                      &(struct lines_page){last < page->until ? last : 0, page->head,
                                           .head_hash = page->head_hash});
    out->size -= strlen("]}");
    for (int64_t i = 0; i < shown && lines_next(&rest, &line); i++) {
        buffer_add_text(out, i ? "," : "");
        buffer_add(out, line.data, line.size);
    }
    buffer_add_text(out, "]}\n");
    exchange_reply(exchange, MHD_HTTP_OK, TYPE_JSON);
}

static void ask_for_lines(struct exchange *exchange, const struct ledger_query *query,
                          call_done *done)
{
    route_send(exchange, &ledger_query_schema, query, &ledger_page_schema, done);
}

static void ask_for_range(struct exchange *exchange, call_done *done)
{
    const struct lines_query *query = exchange->input;
    ask_for_lines(
        exchange,
        &(struct ledger_query){query->after, query->through, query->since_ms, query->until_ms},
        done);
}

void serve_ledger(struct exchange *exchange)
{
    struct lines_query *query = exchange->input;
    if (!exchange_gave(exchange, "limit"))
        query->limit = LINES_DEFAULT;
    if (query->limit < 1 || query->limit > LINES_MAX)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "limit: give from 1 to %d", LINES_MAX);
    else
        ask_for_range(exchange, show_lines);
}

static void on_exported(struct exchange *exchange, const void *reply, const struct error *error);

static void export_page(struct exchange *exchange)
{
    ask_for_range(exchange, on_exported);
}

static void on_rechecked(struct exchange *exchange, const struct errand *errand)
{
    if (access_check_still(exchange, errand))
        export_page(exchange);
}

static void export_more(struct exchange *exchange)
{
    exchange->drained = NULL;
    exchange_ask(exchange, (struct errand){.parts = ERRAND_BEARER}, on_rechecked);
}

/* It stops at the head as the first page gave it, so a busy cluster cannot keep it going. */
static void on_exported(struct exchange *exchange, const void *reply, const struct error *error)
{
    const struct ledger_page *page = reply;
    struct lines_query *query = exchange->input;
    if (error && error->code == ERROR_BUSY && exchange->is_stream) {
        exchange_pause(exchange, 100, export_page);
        return;
    }
    if (error) {
        exchange_fail(exchange, error);
        return;
    }
    if (!exchange->is_stream)
        exchange_stream(exchange, TYPE_LINES);
    buffer_add(&exchange->out, page->lines.data, page->lines.size);
    *query = (struct lines_query){.after = page->last, .through = page->until};
    exchange->drained = export_more;
    (page->last < page->until ? exchange_flush : exchange_end)(exchange);
}

void serve_export(struct exchange *exchange)
{
    if (exchange_hold(exchange))
        export_page(exchange);
}

void inspection_close(struct inspection *inspection)
{
    if (inspection)
        chain_close(&inspection->chain);
    free(inspection);
}

/* Another request may have taken the same lines meanwhile, or started afresh. */
static void inspect(struct inspection *inspection, const struct ledger_page *page)
{
    struct chain *chain = &inspection->chain;
    struct bytes rest = page->lines;
    if (inspection->problem.code || page->last - count_lines(rest) != chain->seq)
        return;
    struct error error;
    for (struct bytes line; lines_next(&rest, &line);) {
        if (!chain_add(chain, line, &error)) {
            inspection->problem = error;
            return;
        }
    }
    if (chain->seq == page->head && memcmp(&chain->head_hash, &page->head_hash, DIGEST_BYTES) != 0)
        error_set(&inspection->problem, ERROR_MALFORMED,
                  "line %" PRId64 ": its hash is not the cluster's head", chain->seq);
}

static void on_inspected(struct exchange *exchange, const void *reply, const struct error *error)
{
    const struct ledger_page *page = reply;
    struct inspection *inspection = exchange->http->inspection;
    if (error) {
        exchange_fail(exchange, error);
        return;
    }
    inspect(inspection, page);
    const struct chain *chain = &inspection->chain;
    bool is_complete = chain->seq >= page->head || inspection->problem.code;
    inspection->was_complete |= is_complete;
    if (!is_complete && monotonic_ms() < *(const int64_t *)exchange->work)
        ask_for_lines(exchange, &(struct ledger_query){.after = chain->seq}, on_inspected);
    else
        route_show(exchange,
                   &(struct inspection_view){!inspection->problem.code, is_complete, chain->seq,
                                             page->head, chain->head_hash,
                                             inspection->problem.message, inspection->began_ms},
                   NULL);
}

/* The role has now been checked, so the asker may start the inspection afresh. */
static void on_allowed(struct exchange *exchange, const void *reply, const struct error *error)
{
    (void)reply;
    struct inspection **inspection = &exchange->http->inspection;
    int64_t now_ms = exchange->site.now_ms, until_ms = monotonic_ms() + INSPECTING_MS;
    if (error) {
        exchange_fail(exchange, error);
        return;
    }
    if (!*inspection || ((const struct inspection_query *)exchange->input)->again ||
        ((*inspection)->was_complete && now_ms - (*inspection)->began_ms > INSPECTION_KEPT_MS)) {
        inspection_close(*inspection);
        *inspection = must_copy(&(struct inspection){.began_ms = now_ms}, sizeof **inspection);
    }
    exchange->work = arena_copy(&exchange->arena, &until_ms, sizeof until_ms);
    ask_for_lines(exchange, &(struct ledger_query){.after = (*inspection)->chain.seq},
                  on_inspected);
}

void serve_verify(struct exchange *exchange)
{
    ask_for_lines(exchange, &(struct ledger_query){.after = INT64_MAX}, on_allowed);
}
