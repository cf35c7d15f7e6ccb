#include "http/output.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "http/access.h"
#include "http/routes.h"
#include "wire/codec.h"
#include "wire/views.h"

enum { RECHECK_MS = 2000, REOPEN_MS = 200, FRUITLESS_MAX = 3, UTF8_BYTES_MAX = 4 };

struct output_query {
    int64_t job, attempt, rank, lines;
    bool follow;
    const char *after;
};

static const struct field output_query_fields[] = {
    FIELD(1, output_query, job),   FIELD(2, output_query, attempt), FIELD(3, output_query, rank),
    FIELD(4, output_query, lines), FIELD(5, output_query, follow),  FIELD(6, output_query, after),
};
SCHEMA(output_query);

struct output_event {
    const char *text;
    bool is_stderr;
};

static const struct field output_event_fields[] = {
    FIELD(1, output_event, text),
    {2, "stderr", FIELD_BOOL, .offset = offsetof(struct output_event, is_stderr)},
};
SCHEMA(output_event);

struct follower {
    struct stream_request wanted;
    bool as_events;
    int64_t skip;
    int fruitless; /* Streams in a row that broke before they gave anything. */
    /* For each of the two streams, the start of a character that the last piece cut short. */
    struct cut {
        uint8_t bytes[UTF8_BYTES_MAX];
        size_t size;
    } cuts[2];
};

static void open_stream(struct exchange *exchange);

static size_t size_of_cut(struct bytes text)
{
    for (size_t back = 1; back < UTF8_BYTES_MAX && back <= text.size; back++) {
        uint8_t byte = text.data[text.size - back];
        if ((byte & 0xc0) != 0x80)
            return back < (byte >= 0xf0   ? 4U
                           : byte >= 0xe0 ? 3U
                           : byte >= 0xc0 ? 2U
                                          : 1U)
                       ? back
                       : 0;
    }
    return 0;
}

static void send_piece(struct exchange *exchange, struct bytes data, bool is_stderr, bool is_last)
{
    struct follower *follower = exchange->work;
    struct cut *cut = &follower->cuts[is_stderr];
    struct buffer text = {0};
    buffer_add(&text, cut->bytes, cut->size);
    buffer_add(&text, data.data, data.size);
    cut->size = is_last ? 0 : size_of_cut(buffer_bytes(&text));
    text.size -= cut->size;
    for (size_t i = 0; i < cut->size; i++)
        cut->bytes[i] = text.data[text.size + i];
    /* A NUL would end the text. This is shown as U+FFFD, as all that is not UTF-8 is. */
    for (size_t i = 0; i < text.size; i++)
        text.data[i] = text.data[i] ? text.data[i] : 0xff;
    char id[48];
    snprintf(id, sizeof id, "%" PRId64 "-%" PRId64, follower->wanted.attempt,
             follower->wanted.cursor);
    if (text.size)
        exchange_send_event(exchange, "output", id, &output_event_schema,
                            &(struct output_event){buffer_text(&text), is_stderr});
    buffer_close(&text);
}

static void let_through(struct exchange *exchange)
{
    uplink_pause(exchange, false);
}

static void recheck(struct exchange *exchange);

static void on_rechecked(struct exchange *exchange, const struct errand *errand)
{
    if (!access_check_still(exchange, errand))
        return;
    if (((const struct follower *)exchange->work)->as_events && !exchange->out.size) {
        buffer_add_text(&exchange->out, ":\n\n"); /* Or a proxy takes the quiet for death. */
        exchange_flush(exchange);
    }
}

/* The timer is also the uplink's, while a stream is being opened. */
static void recheck(struct exchange *exchange)
{
    exchange_pause(exchange, RECHECK_MS, recheck);
    if (!exchange->errand)
        exchange_ask(exchange, (struct errand){.parts = ERRAND_BEARER}, on_rechecked);
}

static void begin(struct exchange *exchange)
{
    if (!exchange->is_stream)
        exchange_stream(exchange, exchange->route->type);
    exchange->drained = let_through;
}

static void take_data(struct exchange *exchange, struct stream_data data)
{
    struct follower *follower = exchange->work;
    size_t skipped = (size_t)min_i64(follower->skip, (int64_t)data.data.size);
    if (skipped)
        data.data = (struct bytes){data.data.data + skipped, data.data.size - skipped};
    follower->skip -= (int64_t)skipped;
    follower->wanted.cursor = data.cursor;
    follower->fruitless = 0;
    begin(exchange);
    if (follower->as_events)
        send_piece(exchange, data.data, data.is_stderr, false);
    else
        buffer_add(&exchange->out, data.data.data, data.data.size);
    exchange_flush(exchange);
    if (exchange->out.size > STREAM_BACKLOG_MAX)
        uplink_pause(exchange, true);
}

static void take_end(struct exchange *exchange, const struct message *message)
{
    struct error error;
    if (message->code) {
        error_set(&error, (enum error_code)message->code, "%s", message->text);
        exchange_fail(exchange, &error);
        return;
    }
    begin(exchange);
    if (((const struct follower *)exchange->work)->as_events) {
        send_piece(exchange, (struct bytes){0}, false, true);
        send_piece(exchange, (struct bytes){0}, true, true);
        exchange_send_event(exchange, "end", NULL, &empty_schema, NULL);
    }
    exchange_end(exchange);
}

static void hear(struct exchange *exchange, const struct message *message)
{
    struct follower *follower = exchange->work;
    struct stream_data data;
    struct stream_place place;
    struct arena arena = {0};
    struct error error;
    if (!message && ++follower->fruitless > FRUITLESS_MAX) {
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the node keeps hanging up");
    } else if (!message) {
        exchange_pause(exchange, REOPEN_MS, open_stream);
    } else if (message->kind == MESSAGE_STREAM_END) {
        take_end(exchange, message);
    } else if (message->kind == MESSAGE_STREAM_DATA &&
               codec_decode(message->body, &stream_data_schema, CODEC_LENIENT, &data, &arena,
                            &error)) {
        take_data(exchange, data);
    } else if (message->kind == MESSAGE_STREAM_PLACE &&
               codec_decode(message->body, &stream_place_schema, CODEC_LENIENT, &place, &arena,
                            &error)) {
        follower->wanted.purpose = STREAM_OUTPUT;
        follower->wanted.cursor = place.cursor;
        follower->wanted.lines = 0;
        follower->skip = max_i64(place.skip, 0);
        open_stream(exchange);
    }
    arena_close(&arena);
}

static void on_opened(struct exchange *exchange, const void *reply, const struct error *error)
{
    (void)reply;
    const struct stream_request *wanted = &((const struct follower *)exchange->work)->wanted;
    if (error) {
        exchange_fail(exchange, error);
        return;
    }
    if (wanted->follow && wanted->purpose == STREAM_OUTPUT)
        begin(exchange);
    exchange_pause(exchange, RECHECK_MS, recheck);
}

static void open_stream(struct exchange *exchange)
{
    struct stream_request wanted = ((const struct follower *)exchange->work)->wanted;
    wanted.follow &= wanted.purpose == STREAM_OUTPUT;
    uv_timer_stop(&exchange->timer);
    uplink_call(exchange,
                (struct call_request){MESSAGE_STREAM_OPEN, &stream_request_schema, &wanted,
                                      &empty_schema, .is_alone = true, .hear = hear},
                on_opened);
}

static void on_job(struct exchange *exchange, const void *reply, const struct error *error)
{
    const struct job_view *job = reply;
    struct stream_request *wanted = &((struct follower *)exchange->work)->wanted;
    if (error) {
        exchange_fail(exchange, error);
        return;
    }
    if (!job->n_attempts) {
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND,
                        "job %" PRId64 " is %s and has not run, so it has no output", job->id,
                        label_of(job_state_labels, job->state));
        return;
    }
    if (!wanted->attempt)
        wanted->attempt = job->attempts[job->n_attempts - 1].attempt;
    for (size_t i = 0; i < job->n_attempts; i++)
        if (job->attempts[i].attempt == wanted->attempt && job->attempts[i].end_ms)
            wanted->follow = false;
    open_stream(exchange);
}

static bool parse_place(char *text, struct stream_request *wanted)
{
    struct error error;
    const char *attempt = strsep(&text, "-");
    return text && parse_integer(attempt, 1, INT64_MAX, &wanted->attempt, &error) &&
           parse_integer(text, 0, INT64_MAX, &wanted->cursor, &error);
}

void serve_output(struct exchange *exchange)
{
    const struct output_query *query = exchange->input;
    struct follower *follower = ARENA_NEW(&exchange->arena, struct follower, 1);
    struct stream_request *wanted = &follower->wanted;
    const char *after = exchange_header(exchange, "Last-Event-ID");
    after = after && *after ? after : query->after;
    exchange->work = follower;
    follower->as_events = strcmp(exchange->route->type, TYPE_EVENTS) == 0;
    *wanted = (struct stream_request){
        query->job, query->attempt, query->rank,
        .follow = exchange_gave(exchange, "follow") ? query->follow : follower->as_events};
    if (exchange_gave(exchange, "lines") && !*after) {
        wanted->purpose = STREAM_TAIL;
        wanted->lines = query->lines;
    }
    if (query->lines < 0)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "lines: give 0 or more");
    else if (*after && !parse_place(arena_copy_text(&exchange->arena, after), wanted))
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "\"%.64s\" is not the id of an event",
                        after);
    else if (exchange_hold(exchange))
        uplink_call(exchange,
                    (struct call_request){QUERY_JOB, &job_query_schema,
                                          &(struct job_query){query->job, .after_version = -1},
                                          .reply_schema = &job_view_schema},
                    on_job);
}
