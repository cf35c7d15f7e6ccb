#include "http/events.h"

#include <stdio.h>
#include <string.h>

#include "base/system.h"
#include "http/access.h"
#include "http/routes.h"

enum { STATUS_EVERY_MS = 5000, LOOK_EVERY_MS = 1000, RECONNECT_MS = 1000 };

static const char *const event_kind_labels[] = {"job", "node", "budget", "pool", "change", NULL};

struct events_query {
    const char *after;
    int64_t job;
    const char *user;
};

static const struct field events_query_fields[] = {
    FIELD(1, events_query, after),
    FIELD(2, events_query, job),
    FIELD(3, events_query, user),
};
SCHEMA(events_query);

static const struct field event_fields[] = {
    FIELD(1, event, time_ms),
    FIELD(2, event, id, .flags = OMIT_IF_ZERO),
    FIELD(3, event, name, .flags = OMIT_IF_ZERO),
    FIELD(4, event, state, .flags = OMIT_IF_ZERO),
    FIELD(5, event, attempt, .flags = OMIT_IF_ZERO),
    FIELD(6, event, user, .flags = OMIT_IF_ZERO),
    FIELD(7, event, budget, .flags = OMIT_IF_ZERO),
    FIELD(8, event, pool, .flags = OMIT_IF_ZERO),
};
SCHEMA(event);

struct status_event {
    const char *replica, *leader;
    bool ready;
    int64_t now_ms;
};

static const struct field status_event_fields[] = {
    FIELD(1, status_event, replica),
    FIELD(2, status_event, leader, .flags = NULL_IF_ZERO),
    FIELD(3, status_event, ready),
    FIELD(4, status_event, now_ms),
};
SCHEMA(status_event);

struct listener {
    struct event_cursor cursor;
    bool is_behind; /* There may be more than it has asked for. */
    int64_t told_ms;
    char leader[NAME_BYTES_MAX + 1];
    bool ready;
};

struct cursor_text {
    char text[64];
};

static struct cursor_text show_cursor(struct event_cursor cursor)
{
    struct cursor_text shown;
    snprintf(shown.text, sizeof shown.text, "%" PRId64 "-%" PRId64 "-%" PRId64, cursor.lineage,
             cursor.index, cursor.place);
    return shown;
}

static bool parse_cursor(char *text, struct event_cursor *cursor)
{
    int64_t *parts[] = {&cursor->lineage, &cursor->index, &cursor->place};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!text ||
            !parse_integer(strsep(&text, "-"), i ? 0 : 1, INT64_MAX, parts[i], &(struct error){0}))
            return false;
    return !text;
}

static bool is_wanted(const struct events_query *query, const struct event *event)
{
    if (!query->job && !*query->user)
        return true;
    return event->kind == EVENT_JOB && (!query->job || event->id == query->job) &&
           (!*query->user || (event->user && strcmp(event->user, query->user) == 0));
}

static void tell_status(struct exchange *exchange, const struct site *site)
{
    struct listener *listener = exchange->work;
    int64_t now_ms = monotonic_ms();
    if (listener->told_ms && now_ms - listener->told_ms < STATUS_EVERY_MS &&
        listener->ready == site->ready && strcmp(listener->leader, site->leader) == 0)
        return;
    listener->told_ms = now_ms;
    listener->ready = site->ready;
    snprintf(listener->leader, sizeof listener->leader, "%s", site->leader);
    exchange_send_event(exchange, "status", show_cursor(listener->cursor).text,
                        &status_event_schema,
                        &(struct status_event){exchange->http->config->name, site->leader,
                                               site->ready, site->now_ms});
}

static void look(struct exchange *exchange);

static void look_if_behind(struct exchange *exchange)
{
    if (((const struct listener *)exchange->work)->is_behind)
        look(exchange);
}

static void on_looked(struct exchange *exchange, const struct errand *errand)
{
    struct listener *listener = exchange->work;
    const struct event_batch *batch = &errand->batch;
    if (!access_check_still(exchange, errand))
        return;
    if (!exchange->is_stream) {
        exchange_stream(exchange, TYPE_EVENTS);
        buffer_printf(&exchange->out, "retry: %d\n\n", RECONNECT_MS);
        exchange->drained = look_if_behind;
    }
    if (batch->is_reset)
        exchange_send_event(exchange, "reset", show_cursor(batch->next).text, &empty_schema, NULL);
    for (size_t i = 0; i < batch->n_events; i++) {
        const struct event *event = &batch->events[i];
        if (is_wanted(exchange->input, event))
            exchange_send_event(exchange, label_of(event_kind_labels, event->kind),
                                show_cursor(event->after).text, &event_schema, event);
    }
    listener->cursor = batch->next;
    listener->is_behind |= batch->n_events == EVENTS_AT_ONCE;
    tell_status(exchange, &errand->site);
    exchange_pause(exchange, LOOK_EVERY_MS, look);
    look_if_behind(exchange);
}

/* A slow reader is not given more, and so costs no memory; in the end it gets a reset. */
static void look(struct exchange *exchange)
{
    struct listener *listener = exchange->work;
    listener->is_behind = exchange->errand || exchange->out.size > STREAM_BACKLOG_MAX;
    if (!listener->is_behind)
        exchange_ask(exchange,
                     (struct errand){.parts = ERRAND_BEARER | ERRAND_SITE | ERRAND_EVENTS,
                                     .from = listener->cursor},
                     on_looked);
}

static void release(struct exchange *exchange)
{
    exchange->http->listeners--;
}

void serve_events(struct exchange *exchange)
{
    const struct events_query *query = exchange->input;
    struct listener *listener = ARENA_NEW(&exchange->arena, struct listener, 1);
    const char *after = exchange_header(exchange, "Last-Event-ID");
    after = after && *after ? after : query->after;
    if (*after && !parse_cursor(arena_copy_text(&exchange->arena, after), &listener->cursor)) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "\"%.64s\" is not the id of an event",
                        after);
        return;
    }
    if (!exchange_hold(exchange))
        return;
    exchange->work = listener;
    exchange->release = release;
    exchange->http->listeners++;
    look(exchange);
}

void events_wake(struct http *http)
{
    for (struct exchange *exchange = http->exchanges; exchange; exchange = exchange->next)
        if (exchange->release == release && !exchange->is_ended)
            look(exchange);
}
