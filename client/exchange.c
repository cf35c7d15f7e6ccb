/* One request, sent again to whichever replica will answer until it has a reply or its time is up.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "client/client_private.h"
#include "wire/codec.h"

enum {
    PATIENCE_MIN_MS = 50,
    PATIENCE_MAX_MS = 1000,
    BUSY_PAUSE_MIN_MS = 4,
    BUSY_PAUSE_MAX_MS = 500,
};

/* `watched` has room for one more. */
static bool wait_for(struct client *client, struct pollfd *watched, size_t count, int64_t until_ms)
{
    watched[count] = (struct pollfd){.fd = client->interrupt, .events = POLLIN};
    poll(watched, count + 1, (int)min_i64(max_i64(until_ms - monotonic_ms(), 0), INT_MAX));
    return !watched[count].revents;
}

bool client_wait(struct client *client, const struct link *link, int64_t until_ms)
{
    struct pollfd watched[2] = {link ? link_poll(link) : (struct pollfd){.fd = -1}};
    return wait_for(client, watched, 1, until_ms);
}

static void drop_current(struct exchange *exchange, const struct error *why)
{
    struct client *client = exchange->client;
    dialer_drop(&client->dialer, client->current, why);
    client->current = NULL;
    exchange->message.call = 0;
}

static void drop_silent(struct exchange *exchange)
{
    drop_current(exchange, &(struct error){ERROR_UNAVAILABLE, "it stopped answering"});
}

static bool is_due(struct exchange *exchange, int64_t at_ms)
{
    if (at_ms > exchange->now_ms)
        exchange->wake_ms = min_i64(exchange->wake_ms, at_ms);
    return at_ms <= exchange->now_ms;
}

static void send_message(struct client *client, struct message message)
{
    client->frame.size = 0;
    message.replicas_ms = address_book_age(&client->dialer.book);
    message_encode(&client->frame, message, NULL, NULL);
    link_send(client->current->link, buffer_bytes(&client->frame));
}

static void send_copy(struct exchange *exchange)
{
    struct message message = exchange->message;
    if (message.request_id)
        message.copies = exchange->unanswered           ? COPIES_UNANSWERED
                         : exchange->request.request_id ? COPIES_POSSIBLE
                                                        : COPIES_NONE;
    exchange->unanswered++;
    send_message(exchange->client, message);
}

static void take_reply(struct exchange *exchange, const struct message *reply)
{
    struct client *client = exchange->client;
    const struct request *request = &exchange->request;
    struct error *error = exchange->error;
    error->code = ERROR_NONE;
    *error->message = 0;
    if (reply->code)
        error_set(error, (enum error_code)reply->code, "%s", reply->text);
    exchange->troubled_until_ms = exchange->now_ms + SILENCE_MAX_MS;
    if (reply->code == ERROR_UNAVAILABLE) {
        drop_current(exchange, error);
        exchange->done = request->impatient;
        return;
    }
    if (reply->code == ERROR_OUTDATED) {
        exchange->unanswered--;
        exchange->message.refusal = reply->refusal;
        exchange->message.call = 0;
        return;
    }
    if (reply->code == ERROR_BUSY) {
        exchange->unanswered--;
        int64_t pause_ms = max_i64(exchange->busy_pause_ms, BUSY_PAUSE_MIN_MS);
        exchange->send_at_ms = exchange->now_ms + pause_ms - random_id() % (pause_ms / 2);
        exchange->busy_pause_ms = min_i64(2 * pause_ms, BUSY_PAUSE_MAX_MS);
        exchange->message.call = 0;
        client->dialer.trouble = *error;
        return;
    }
    exchange->done = true;
    dialer_settle(&client->dialer, client->current);
    if (reply->code || !request->reply_schema)
        return;
    struct bytes body = {arena_copy(exchange->arena, reply->body.data, reply->body.size),
                         reply->body.size};
    if (!codec_decode(body, request->reply_schema, CODEC_LENIENT, request->reply, exchange->arena,
                      error))
        error_wrap(error, "cannot read the answer from %s", client->current->address);
}

static void take_key(struct client *client, struct bytes body)
{
    struct error error;
    arena_reset(&client->key_arena);
    if (!codec_decode(body, &key_notice_schema, CODEC_LENIENT, &client->new_key, &client->key_arena,
                      &error))
        client->new_key.key = NULL;
}

static void take_message(struct exchange *exchange, const struct message *message)
{
    struct client *client = exchange->client;
    if (message->kind == MESSAGE_RESET)
        exchange->message.call = 0;
    else if (message->kind == MESSAGE_KEY)
        take_key(exchange->client, message->body);
    else if (message->kind == MESSAGE_REPLICAS)
        client->current = dialer_learn(&client->dialer, client->current, message->body);
    else if (message->kind == MESSAGE_REPLY &&
             (message->call ? message->call == exchange->message.call : message->code != 0))
        take_reply(exchange, message);
}

/* Sends the request if it is due, and takes in what has arrived. */
static void converse(struct exchange *exchange)
{
    struct client *client = exchange->client;
    while (client->current && !exchange->done) {
        struct link *link = client->current->link;
        if (!exchange->message.call && is_due(exchange, exchange->send_at_ms)) {
            exchange->message.call = ++client->last_call;
            send_copy(exchange);
            /* The answer cannot have come yet. */
            if (!link_flush(link))
                return;
        }
        struct message message;
        struct error why;
        size_t before = link_received(link);
        enum link_event event = link_next(link, &message, &why);
        if (link_received(link) != before) {
            exchange->heard_ms = exchange->now_ms;
            exchange->pinged_ms = 0;
        }
        if (event == LINK_WAITING)
            return;
        if (event == LINK_FAILED)
            drop_current(exchange, &why);
        else
            take_message(exchange, &message);
        if (monotonic_ms() >= exchange->request.deadline_ms)
            return;
    }
}

/* Pings a quiet replica, and says whether to look for another. Silence alone does not end a
 * connection soon: only another replica that proves quicker does, which suits a slow network or a
 * loaded machine. A long wait is in no hurry, so its patience grows. */
static bool is_suspect(struct exchange *exchange)
{
    struct client *client = exchange->client;
    int64_t patience_ms = max_i64(exchange->patience_ms + client->current->handshake_ms,
                                  (exchange->heard_ms - exchange->started_ms) / 4);
    patience_ms = min_i64(patience_ms, PATIENCE_MAX_MS);
    if (!exchange->pinged_ms) {
        if (!is_due(exchange, exchange->heard_ms + patience_ms))
            return false;
        /* Its reply needs no handling: hearing anything is the answer. */
        send_message(client, (struct message){.kind = MESSAGE_PING, .call = ++client->last_call});
        exchange->pinged_ms = exchange->now_ms;
    }
    if (is_due(exchange, exchange->pinged_ms + SILENCE_MAX_MS))
        drop_silent(exchange);
    return !client->current || is_due(exchange, exchange->pinged_ms + patience_ms);
}

/* Whether it moved to another replica. */
static bool seek(struct exchange *exchange)
{
    struct client *client = exchange->client;
    struct route *found =
        dialer_seek(&client->dialer, client->current, exchange->now_ms, &exchange->wake_ms);
    if (!found)
        return false;
    if (client->current) {
        drop_silent(exchange);
        exchange->patience_ms = min_i64(2 * exchange->patience_ms, PATIENCE_MAX_MS);
    }
    client->current = found;
    exchange->heard_ms = exchange->now_ms;
    exchange->pinged_ms = 0;
    return true;
}

static void leave_unsettled(struct exchange *exchange)
{
    struct client *client = exchange->client;
    free(client->unsettled_id);
    client->unsettled_id = must_copy_text(exchange->message.request_id);
    error_set(exchange->error, ERROR_UNAVAILABLE,
              "%s, so the outcome is unknown: it is safe to retry with --request-id %s",
              exchange->error->message, client->unsettled_id);
}

static enum call_progress report_denial(struct exchange *exchange)
{
    error_set(exchange->error, ERROR_DENIED,
              "the key was rejected by %s; check the client configuration",
              exchange->client->dialer.denial.message);
    if (exchange->message.request_id && exchange->unanswered)
        leave_unsettled(exchange);
    return CALL_FAILED;
}

static enum call_progress give_up(struct exchange *exchange)
{
    bool seeking = exchange->seeking;
    struct client *client = exchange->client;
    struct error *error = exchange->error;
    const struct error *trouble = &client->dialer.trouble;
    client->was_waiting = !seeking && exchange->now_ms >= exchange->troubled_until_ms;
    bool was_busy = trouble->code == ERROR_BUSY && exchange->now_ms < exchange->troubled_until_ms;
    error_set(error, ERROR_UNAVAILABLE, "%s %s (%s)",
              was_busy                  ? "the cluster was too busy for"
              : exchange->request.stale ? "no replica answered within"
                                        : "no quorum answered within",
              show_duration((exchange->now_ms - exchange->started_ms + 50) / 100 * 100).text,
              trouble->code ? trouble->message
              : seeking     ? "the replicas are silent"
                            : "a replica was reached, and may have no leader");
    if (exchange->message.request_id && was_busy && !exchange->unanswered)
        error_set(error, ERROR_UNAVAILABLE, "%s, and did nothing: retry later with --request-id %s",
                  error->message, exchange->message.request_id);
    else if (exchange->message.request_id)
        leave_unsettled(exchange);

    /* Closing is the only way to withdraw a request that a replica is holding. */
    struct route *route = client->current;
    if (route) {
        link_close(client_detach(client));
        dialer_settle(&client->dialer, route);
    }
    return CALL_FAILED;
}

enum call_progress client_step(struct client *client)
{
    struct exchange *exchange = &client->exchange;
    do {
        exchange->now_ms = monotonic_ms();
        exchange->wake_ms = exchange->request.deadline_ms;
        converse(exchange);
        if (exchange->done)
            return exchange->error->code ? CALL_FAILED : CALL_ANSWERED;
        exchange->seeking = !client->current || is_suspect(exchange);
        if (exchange->now_ms >= exchange->request.deadline_ms)
            return give_up(exchange);
    } while (exchange->seeking && seek(exchange));
    if (!client->current && dialer_is_denied(&client->dialer))
        return report_denial(exchange);
    /* A long wait on a steady replica needs no spare connections. */
    if (client->current && !exchange->seeking && !exchange->busy_pause_ms &&
        exchange->heard_ms - client->current->dialled_ms > SILENCE_MAX_MS)
        dialer_settle(&client->dialer, client->current);
    return CALL_PENDING;
}

size_t client_watch(const struct client *client, struct pollfd *watched, int64_t *until_ms)
{
    size_t count = 0;
    for (size_t i = 0; i < client->dialer.n_routes; i++) {
        const struct route *route = &client->dialer.routes[i];
        if (route->link && (client->exchange.seeking || route == client->current))
            watched[count++] = link_poll(route->link);
    }
    *until_ms = client->exchange.wake_ms;
    return count;
}

/* Measured with the longest numbers, so that no retry can be over the limit. */
static bool check_size(struct client *client, struct message message, struct error *error)
{
    if (message.body.size + bytes_of_text(message.request_id).size < REQUEST_BYTES_MAX / 2)
        return true;
    message.call = message.refusal = INT64_MAX;
    message.copies = COPIES_UNANSWERED;
    message.replicas_ms = client->dialer.book.path ? INT64_MAX : 0;
    client->frame.size = 0;
    message_encode(&client->frame, message, NULL, NULL);
    return client->frame.size <= REQUEST_BYTES_MAX ||
           REFUSE(error, "the request is %zu bytes, and the limit is 4 MiB (%d)",
                  client->frame.size, REQUEST_BYTES_MAX);
}

enum call_progress client_start(struct client *client, const struct request *request,
                                struct arena *arena, struct error *error)
{
    int64_t now_ms = monotonic_ms();
    struct exchange *exchange = &client->exchange;
    *exchange = (struct exchange){
        .client = client,
        .request = *request,
        .message = {.kind = request->kind, .stale = request->stale},
        .arena = arena,
        .error = error,
        .started_ms = now_ms,
        .heard_ms = now_ms,
        .patience_ms = PATIENCE_MIN_MS,
    };
    if (request->kind < QUERY_JOBS) {
        if (!request->request_id)
            exchange->made_id = request_id_make();
        const char *id = request->request_id ? request->request_id : exchange->made_id.text;
        exchange->message.request_id = id;
        exchange->unanswered = client->unsettled_id && strcmp(client->unsettled_id, id) == 0;
    }
    client->was_waiting = false;
    client->body.size = 0;
    if (request->schema)
        codec_encode(&client->body, request->schema, request->body);
    exchange->message.body = buffer_bytes(&client->body);
    return check_size(client, exchange->message, error) ? client_step(client) : CALL_FAILED;
}

bool client_finish(struct client *client, enum call_progress progress)
{
    while (progress == CALL_PENDING) {
        struct pollfd watched[ROUTES_MAX + 1];
        int64_t until_ms;
        size_t count = client_watch(client, watched, &until_ms);
        progress = wait_for(client, watched, count, until_ms) ? client_step(client)
                                                              : give_up(&client->exchange);
    }
    return progress == CALL_ANSWERED;
}

bool client_call(struct client *client, const struct request *request, struct arena *arena,
                 struct error *error)
{
    return client_finish(client, client_start(client, request, arena, error));
}
