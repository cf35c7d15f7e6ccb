/* A replica's HTTP server: docs/http.md. It has a thread of its own, so that no request, however
 * large, slow or frequent, holds up the replica's loop. There it is an ordinary client of its
 * replica, under each user's identity, and so meets the same handlers, roles and limits. The little
 * that only the replica knows comes through struct http_host. */
#ifndef ALLOT_HTTP_HTTP_H
#define ALLOT_HTTP_HTTP_H

#include <uv.h>

#include "config/config.h"
#include "wire/keys.h"
#include "wire/tokens.h"

enum { EVENTS_AT_ONCE = 256 };

enum standing_of_token {
    TOKEN_IS_BAD,
    TOKEN_IS_UNHEARD_OF, /* It may be newer than this replica's state. */
    TOKEN_IS_GOOD,
};

struct bearer {
    enum standing_of_token standing;
    struct credential credential;
    int64_t token; /* Its id. The rest are as in struct token. */
    int64_t kind, expires_ms;
    bool read_only;
};

struct replica_link {
    const char *name, *http;
};

struct site {
    const char *leader; /* "" if there is none. */
    bool ready;
    const char *trouble; /* Why it is not. */
    int64_t now_ms;
    const struct replica_link *replicas; /* Those that are known to serve HTTP. */
    size_t n_replicas;
};

/* A place among the changes that the log has made, which is the same on every replica. */
struct event_cursor {
    int64_t lineage; /* Differs between clusters, and after a restore. 0 asks for the present. */
    int64_t index, place;
};

enum event_kind { EVENT_JOB, EVENT_NODE, EVENT_BUDGET, EVENT_POOL, EVENT_CHANGE };

struct event {
    int64_t kind;
    int64_t time_ms;
    int64_t id, attempt; /* Of a job. */
    const char *name, *state, *user, *budget, *pool;
    struct event_cursor after;
};

struct event_batch {
    struct event *events;
    size_t n_events;
    bool is_reset; /* What followed the cursor is no longer kept. */
    struct event_cursor next;
};

/* These run on the replica's loop. What they give must be copied into the arena. */
struct http_host {
    void (*identify)(void *context, const struct token_claim *claim, struct bearer *bearer);
    void (*describe)(void *context, struct site *site, struct arena *arena);
    /* At most EVENTS_AT_ONCE. */
    void (*read_events)(void *context, struct event_cursor from, struct event_batch *batch,
                        struct arena *arena);
    void (*write_metrics)(void *context, struct buffer *out);
    void *context;
};

struct http;

/* Refuses what http_open would, short of opening a socket. */
bool http_check(const struct server_config *config, struct error *error);

/* With `http: off`, succeeds and leaves NULL, which the functions below accept. The configuration
 * is borrowed. */
bool http_open(struct http **opened, uv_loop_t *loop, const struct server_config *config,
               struct http_host host, struct error *error);

/* Ends every request and the thread. The memory goes when the loop next runs. */
void http_close(struct http *http);

/* Where browsers reach it, with no final slash; or "". */
const char *http_url(const struct http *http);

/* There may be new events, or another leader. It costs nothing while nobody listens. */
void http_notify(struct http *http);

/* Replies so far with a status from 100 * `hundreds` to 99 more, and streams open now. */
int64_t http_replies(const struct http *http, int hundreds);
int64_t http_streams(const struct http *http);

#endif
