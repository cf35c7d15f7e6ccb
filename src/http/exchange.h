/* One request and its reply. A handler either answers at once, or starts one thing to wait for (an
 * errand, a call or a pause) and answers from its callback. The exchange may be freed whenever the
 * loop runs, since its client may go; what it was waiting for is then dropped without a callback.
 */
#ifndef ALLOT_HTTP_EXCHANGE_H
#define ALLOT_HTTP_EXCHANGE_H

#include <microhttpd.h>

#include "http/http_private.h"

#define TYPE_JSON "application/json"
#define TYPE_TEXT "text/plain; charset=utf-8"
#define TYPE_EVENTS "text/event-stream"

enum { REPLY_HEADERS_MAX = 8, STREAM_BACKLOG_MAX = 64 << 10 };

struct exchange;
typedef void exchange_step(struct exchange *exchange);
typedef void errand_done(struct exchange *exchange, const struct errand *errand);

struct exchange {
    struct http *http;
    struct MHD_Connection *connection;
    struct arena arena; /* Lasts as long as the exchange. */

    /* The request. */
    const char *method, *path;
    struct buffer body;
    size_t received;
    bool is_whole;
    const struct route *route;
    struct token_claim claim;
    bool by_cookie;
    struct bearer bearer;
    struct site site; /* As it was when the bearer was identified. */
    void *input;      /* The route's struct, read from the path, the query and the body. */
    VECTOR(const char *) given; /* The names of the inputs that the request had. */
    bool stale;

    /* The reply. */
    unsigned status; /* 0 until there is one. */
    const char *type;
    const char *headers[REPLY_HEADERS_MAX][2];
    size_t n_headers;
    const char *policy; /* Of content security, if not the strictest. */
    struct buffer out;
    size_t counted_bytes;
    bool is_stream, is_ended, is_broken, is_suspended;
    exchange_step *drained; /* A stream's client has taken all that was written. */

    /* For the handler. */
    void *work;
    exchange_step *release; /* Called as it is freed. */
    bool holds_stream;

    /* What it waits for. */
    struct errand *errand;
    errand_done *errand_done;
    int64_t errand_until_ms;
    struct uplink_call *call;
    struct uplink *uplink; /* One that it shares with nobody. */
    uv_timer_t timer;
    exchange_step *after_pause;
    int64_t doubt_ms; /* This and the next three are for access.c. */
    exchange_step *identified, *vetted, *admitted;
    struct exchange *prev, *next;
    int64_t began_ms;
};

/* An error as a reply shows it. */
struct problem {
    const char *code, *message;
};

extern const struct schema problem_schema, failure_schema;

/* NULL if the request has none. */
const char *exchange_header(const struct exchange *exchange, const char *name);
const char *exchange_argument(const struct exchange *exchange, const char *name);
bool exchange_gave(const struct exchange *exchange, const char *input);

/* The text must last as long as the exchange. */
void exchange_add_header(struct exchange *exchange, const char *name, const char *value);

/* Answers with what is in `out`. */
void exchange_reply(struct exchange *exchange, unsigned status, const char *type);
void exchange_reply_json(struct exchange *exchange, unsigned status, const struct schema *schema,
                         const void *object);

/* These two also end a stream: one of events with a `failure`, any other by breaking it off. */
void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...)
    PRINTF_LIKE(3);
void exchange_fail(struct exchange *exchange, const struct error *error);

/* Counts it among the requests that last, or refuses it as one too many. */
bool exchange_hold(struct exchange *exchange);

/* Starts a reply with no length. Add to `out`, flush, and in the end call exchange_end. */
void exchange_stream(struct exchange *exchange, const char *type);
void exchange_flush(struct exchange *exchange);
void exchange_end(struct exchange *exchange);

/* Writes and flushes a server-sent event. `id` may be NULL. */
void exchange_send_event(struct exchange *exchange, const char *name, const char *id,
                         const struct schema *schema, const void *object);

/* Fails the exchange if the replica's loop does not answer in time. */
void exchange_ask(struct exchange *exchange, struct errand errand, errand_done *done);

/* Replaces any earlier pause. */
void exchange_pause(struct exchange *exchange, int64_t ms, exchange_step *then);

/* Whether the client has hung up. */
bool exchange_is_abandoned(const struct exchange *exchange);

/* For intake.c and http.c. */
struct exchange *exchange_open(struct http *http, struct MHD_Connection *connection,
                               const char *method, const char *path);
/* Hands the reply to libmicrohttpd, or suspends the connection until there is one. */
enum MHD_Result exchange_respond(struct exchange *exchange);
void exchange_close(struct exchange *exchange);
void exchanges_sweep(struct http *http);
void exchanges_abort(struct http *http);

#endif
