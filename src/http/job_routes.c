#include "http/job_routes.h"

#include <string.h>

#include "base/pattern.h"
#include "base/text.h"
#include "http/form.h"
#include "http/routes.h"
#include "wire/views.h"

#define WAIT_DEFAULT_MS (30 * SECOND_MS)
#define WAIT_MAX_MS (10 * MINUTE_MS)

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000 };

struct submitted {
    int64_t id, jobs;
    const char *note;
};

static const struct field submitted_fields[] = {
    FIELD(1, submitted, id),
    FIELD(2, submitted, jobs),
    FIELD(3, submitted, note, .flags = NULL_IF_ZERO),
};
SCHEMA(submitted);

struct wait_query {
    int64_t job, timeout_ms;
};

static const struct field wait_query_fields[] = {
    FIELD(1, wait_query, job),
    FIELD(2, wait_query, timeout_ms),
};
SCHEMA(wait_query);

static const struct field node_listing_fields[] = {
    FIELD(2, nodes_query, after),
    FIELD(3, nodes_query, limit),
    FIELD(4, nodes_query, pool),
};
const struct schema node_listing_schema = {"node_listing", sizeof(struct nodes_query),
                                           node_listing_fields, COUNT_OF(node_listing_fields),
                                           NULL};

static const struct field node_naming_fields[] = {
    FIELD(1, nodes_query, name),
};
const struct schema node_naming_schema = {"node_naming", sizeof(struct nodes_query),
                                          node_naming_fields, COUNT_OF(node_naming_fields), NULL};

static void send_for_page(struct exchange *exchange, int64_t *limit)
{
    if (!exchange_gave(exchange, "limit"))
        *limit = PAGE_DEFAULT;
    if (*limit < 1 || *limit > PAGE_MAX)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "limit: give from 1 to %d", PAGE_MAX);
    else
        route_send(exchange, exchange->route->schema, exchange->input, exchange->route->reply,
                   route_show);
}

void serve_nodes(struct exchange *exchange)
{
    send_for_page(exchange, &((struct nodes_query *)exchange->input)->limit);
}

void serve_jobs(struct exchange *exchange)
{
    struct jobs_query *query = exchange->input;
    /* As on the command line, asking for a final state asks for ended jobs. */
    query->all |= query->states >> JOB_SUCCEEDED != 0;
    send_for_page(exchange, &query->limit);
}

static bool complete(const struct exchange *exchange, struct submit *submit, struct error *error)
{
    const struct launch *launch = &submit->launch;
    if (!exchange_gave(exchange, "gpus") && !submit->gpu_memory_mib)
        return FAIL(error, ERROR_USAGE, "gpus is missing: say how many GPUs the job needs");
    if (!exchange_gave(exchange, "min_runtime_ms")) {
        if (!submit->time_limit_ms)
            return FAIL(error, ERROR_USAGE,
                        "min_runtime_ms is missing: say how long the job must run before it may be "
                        "preempted, from 0 (free and unprotected) to 8 hours");
        submit->min_runtime_ms = min_i64(submit->time_limit_ms, MIN_RUNTIME_MAX_MS);
    }
    if (*launch->directory != '/')
        return FAIL(error, ERROR_USAGE, "directory: give an absolute path");
    if (!exchange_gave(exchange, "name")) {
        const char *name =
            launch->n_arguments && !submit->script.size ? basename(launch->arguments[0]) : "";
        submit->name =
            *name && strlen(name) <= JOB_NAME_BYTES_MAX && text_is_printable(name) ? name : "job";
    }
    return pattern_check(launch->output, error) && pattern_check(launch->error, error);
}

static void show_submitted(struct exchange *exchange, const void *reply, const struct error *error)
{
    const struct submit *submit = exchange->input;
    struct receipt receipt = reply ? *(const struct receipt *)reply : (struct receipt){0};
    struct submitted submitted = {receipt.id, max_i64((int64_t)submit->n_array, 1), receipt.note};
    if (reply)
        exchange_add_header(exchange, MHD_HTTP_HEADER_LOCATION,
                            arena_printf(&exchange->arena, "/v1/jobs/%" PRId64, submitted.id));
    route_show(exchange, &submitted, error);
}

void serve_submit(struct exchange *exchange)
{
    struct error error;
    if (!complete(exchange, exchange->input, &error))
        exchange_fail(exchange, &error);
    else if (exchange->route->kind == COMMAND_SUBMIT)
        route_send(exchange, &submit_schema, exchange->input, &receipt_schema, show_submitted);
    else
        route_send(exchange, &submit_schema, exchange->input, &why_view_schema, route_show);
}

void serve_update(struct exchange *exchange)
{
    struct update *update = exchange->input;
    for (size_t i = 0; i < exchange->given.count; i++)
        update->fields |= form_update_field(exchange->given.items[i]);
    if (update->fields & UPDATE_SHAPE && !exchange_gave(exchange, "gpus"))
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "nodes: give gpus too");
    else if (!update->fields)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                        "say what to change, such as {\"priority\": 5}");
    else
        route_send(exchange, &update_schema, update, &done_schema, route_show);
}

/* Asking afresh also has the leader check the token again. */
static void on_waited(struct exchange *exchange, const void *reply, const struct error *error)
{
    struct job_query query = {.job = ((const struct wait_query *)exchange->input)->job};
    if (!error || error->code == ERROR_UNAVAILABLE)
        route_send(exchange, &job_query_schema, &query, &job_view_schema, route_show);
    else
        route_show(exchange, reply, error);
}

void serve_wait(struct exchange *exchange)
{
    const struct wait_query *wait = exchange->input;
    int64_t timeout_ms = exchange_gave(exchange, "timeout_ms") ? wait->timeout_ms : WAIT_DEFAULT_MS;
    exchange->stale = false; /* Only the leader can wait. */
    if (timeout_ms < 1 || timeout_ms > WAIT_MAX_MS)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "timeout_ms: give from 1 to %" PRId64,
                        WAIT_MAX_MS);
    else if (exchange_hold(exchange))
        uplink_call(exchange,
                    (struct call_request){QUERY_JOB, &job_query_schema,
                                          &(struct job_query){wait->job, .until_ended = true},
                                          &job_view_schema, .timeout_ms = timeout_ms,
                                          .is_alone = true},
                    on_waited);
}

static void show_node(struct exchange *exchange, const void *reply, const struct error *error)
{
    const struct nodes_view *view = reply;
    if (view && !view->n_nodes)
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "there is no such node");
    else
        route_show(exchange, view ? view->nodes : NULL, error);
}

void serve_node(struct exchange *exchange)
{
    route_send(exchange, &node_naming_schema, exchange->input, &nodes_view_schema, show_node);
}
