#include "executor/streams.h"

#include <stdlib.h>

#include <utlist.h>

#include "executor/tail.h"

enum {
    DIAL_MS_MAX = 5000,
    /* A follower may come before the assignment, which for a later rank waits for rank 0. */
    ASSIGNMENT_WAIT_MS_MAX = 30000,
    /* One turn of the loop gives a stream this much, and the next waits until it has been taken. */
    TURN_BYTES_MAX = OUTPUT_READ_BYTES_MAX,
    TURN_FRAMES_MAX = 256,
    READER_FRAME_BYTES_MAX = 4096,
};

struct stream {
    struct stream *prev, *next;
    struct streams *streams;
    struct channel *channel;
    struct output_reader reader;
    bool follow;
    bool seeks; /* It wants only the place of the tail. */
    struct tail tail;
    bool may_be_early; /* An attempt that is unknown may yet be assigned. */
    uv_timer_t timer;
};

static void send_message(struct channel *channel, struct message message,
                         const struct schema *schema, const void *body)
{
    struct buffer frame = {0};
    message_encode(&frame, message, schema, body);
    channel_send(channel, buffer_bytes(&frame));
    buffer_close(&frame);
}

static void send_end(struct channel *channel, const struct error *error)
{
    struct message end = {.kind = MESSAGE_STREAM_END};
    if (error) {
        end.code = error->code;
        end.text = error->message;
    }
    send_message(channel, end, NULL, NULL);
    channel_finish(channel);
}

static void free_stream(uv_handle_t *timer)
{
    free(timer->data);
}

/* The channel is the caller's to deal with. */
static void discard(struct stream *stream)
{
    DL_DELETE(stream->streams->list, stream);
    stream->streams->count--;
    output_reader_close(&stream->reader);
    tail_close(&stream->tail);
    uv_close((uv_handle_t *)&stream->timer, free_stream);
}

static void end(struct stream *stream, const struct error *error)
{
    send_end(stream->channel, error);
    discard(stream);
}

/* `exhausted` says that everything written so far has been sent. */
static bool send_output(struct stream *stream, bool *exhausted, struct error *error)
{
    struct buffer data = {0};
    bool ok = true;
    *exhausted = false;
    for (int i = 0; i < TURN_FRAMES_MAX && channel_backlog(stream->channel) < TURN_BYTES_MAX; i++) {
        struct stream_data piece = {0};
        ok = output_read(&stream->reader, &data, &piece.is_stderr, error);
        if (!ok || !data.size) {
            *exhausted = true;
            break;
        }
        piece.data = buffer_bytes(&data);
        piece.cursor = output_cursor(&stream->reader);
        send_message(stream->channel, (struct message){.kind = MESSAGE_STREAM_DATA},
                     &stream_data_schema, &piece);
    }
    buffer_close(&data);
    return ok;
}

static void on_waited(uv_timer_t *timer);

static void seek_tail(struct stream *stream)
{
    struct error error;
    if (!tail_step(&stream->tail, &stream->reader, &error)) {
        end(stream, &error);
    } else if (stream->tail.found) {
        send_message(stream->channel, (struct message){.kind = MESSAGE_STREAM_PLACE},
                     &stream_place_schema, &stream->tail.place);
        end(stream, NULL);
    } else {
        uv_update_time(stream->streams->loop);
        uv_timer_start(&stream->timer, on_waited, 1, 0);
    }
}

static void pump(struct stream *stream)
{
    if (channel_backlog(stream->channel))
        return;
    struct streams *streams = stream->streams;
    struct attempt_id id = stream->reader.id;
    struct attempt *attempt = streams->find_attempt(streams->context, id);
    struct output_usage usage;
    struct error error;
    if (!attempt && stream->reader.file < 0 && !output_measure(streams->root, id, &usage)) {
        if (!stream->may_be_early) {
            error_set(&error, ERROR_NOT_FOUND,
                      "node %s has no output of " ATTEMPT_FORMAT
                      ": it has expired, or the attempt did not start there",
                      streams->credential->principal.name, ATTEMPT_ARGUMENTS(id));
            end(stream, &error);
        }
        return;
    }
    stream->may_be_early = false;

    bool exhausted;
    if (stream->seeks)
        seek_tail(stream);
    else if (!send_output(stream, &exhausted, &error))
        end(stream, &error);
    else if (exhausted && stream->follow && attempt && !attempt_has_ended(attempt))
        attempt_watch_output(attempt);
    else if (exhausted)
        end(stream, NULL);
}

static void on_drained(void *context, struct channel *channel)
{
    (void)channel;
    pump(context);
}

/* A reader has nothing to say yet, and unknown kinds of message are skipped. */
static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    (void)context;
    (void)channel;
    (void)frame;
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel;
    (void)why;
    discard(context);
}

static void on_waited(uv_timer_t *timer)
{
    struct stream *stream = timer->data;
    stream->may_be_early = false;
    pump(stream);
}

static void serve_console(struct streams *streams, struct channel *channel, struct attempt_id id)
{
    struct attempt *attempt = streams->find_attempt(streams->context, id);
    int socket = attempt ? attempt_open_console(attempt) : -1;
    if (socket >= 0)
        bridges_add(&streams->bridges, streams->loop, channel, socket);
    else
        send_end(channel, &(struct error){ERROR_UNAVAILABLE, "the job is not running there"});
}

void streams_serve(struct streams *streams, const struct stream_dial *dial)
{
    static const struct channel_hooks hooks = {
        .frame = on_frame, .drained = on_drained, .closed = on_closed};
    struct channel *channel = channel_dial(streams->network, dial->address, streams->credential,
                                           PROTOCOL_CLIENT, DIAL_MS_MAX);
    /* The first output follows when this has drained. */
    send_message(channel, (struct message){.kind = MESSAGE_STREAM_ATTACH}, &stream_dial_schema,
                 &(struct stream_dial){.token = dial->token});
    const struct stream_request *request = &dial->request;
    struct attempt_id id = {request->job, request->attempt};
    bool is_console = request->purpose == STREAM_CONSOLE;
    if (is_console ? streams->bridges.count >= BRIDGES_MAX : streams->count == STREAMS_MAX) {
        struct error busy;
        error_set(&busy, ERROR_BUSY, "node %s is already serving its limit of %d streams",
                  streams->credential->principal.name, is_console ? BRIDGES_MAX : STREAMS_MAX);
        send_end(channel, &busy);
        return;
    }
    if (is_console) {
        serve_console(streams, channel, id);
        return;
    }

    struct stream *stream = must_alloc(sizeof *stream);
    *stream = (struct stream){.streams = streams,
                              .channel = channel,
                              .follow = request->follow,
                              .seeks = request->purpose == STREAM_TAIL,
                              .tail.wanted = max_i64(request->lines, 0),
                              .may_be_early = request->follow};
    output_reader_init(&stream->reader, streams->root, id, request->cursor);
    channel_adopt(channel, &hooks, stream, READER_FRAME_BYTES_MAX);
    uv_timer_init(streams->loop, &stream->timer);
    stream->timer.data = stream;
    if (stream->may_be_early)
        uv_timer_start(&stream->timer, on_waited, ASSIGNMENT_WAIT_MS_MAX, 0);
    DL_APPEND(streams->list, stream);
    streams->count++;
}

void streams_wake(struct streams *streams, struct attempt_id id)
{
    struct stream *stream, *following;
    DL_FOREACH_SAFE (streams->list, stream, following)
        if (attempt_id_equal(stream->reader.id, id))
            pump(stream);
}

void streams_close(struct streams *streams)
{
    bridges_close(&streams->bridges);
    bridges_close(&streams->dialled);
    while (streams->list) {
        channel_close(streams->list->channel);
        discard(streams->list);
    }
}
