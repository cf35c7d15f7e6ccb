#include "http/session_routes.h"

#include <string.h>

#include "http/access.h"
#include "http/pages.h"
#include "http/routes.h"
#include "wire/role_views.h"

enum { NEXT_BYTES_MAX = 2000 };

struct session_view {
    struct user_view user;
    int64_t expires_ms;
    bool read_only;
    const char *cluster, *replica;
    const struct replica_link *replicas;
    size_t n_replicas;
};

struct standby_view {
    const char *code;
};

static const struct field replica_link_fields[] = {
    FIELD(1, replica_link, name),
    FIELD(2, replica_link, http),
};
static SCHEMA(replica_link);

static const struct field session_view_fields[] = {
    FIELD(1, session_view, user, .schema = &user_view_schema),
    FIELD(2, session_view, expires_ms),
    FIELD(3, session_view, read_only),
    FIELD(4, session_view, cluster),
    FIELD(5, session_view, replica),
    LIST(6, session_view, replicas, .schema = &replica_link_schema),
};
SCHEMA(session_view);

static const struct field standby_view_fields[] = {
    FIELD(1, standby_view, code),
};
SCHEMA(standby_view);

/* Makes a token from the exchange's own. Its secret is left in `work`. */
static void derive(struct exchange *exchange, enum token_kind kind, call_done *done)
{
    exchange->work = ARENA_NEW(&exchange->arena, struct digest, 1);
    struct token_create create = {kind, .digest = token_draw(exchange->work),
                                  .from = exchange->bearer.token};
    /* The command checks the source itself, and a retry must get through once that is spent. */
    exchange->bearer.token = kind == TOKEN_SESSION ? -1 : exchange->bearer.token;
    uplink_call(exchange,
                (struct call_request){COMMAND_TOKEN_CREATE, &token_create_schema, &create,
                                      .reply_schema = &receipt_schema},
                done);
}

static struct token_text derived(const struct exchange *exchange, const struct receipt *receipt)
{
    return token_format(exchange->claim.user, receipt->id, exchange->work);
}

/* Only to a view of the dashboard, so that a link cannot send a browser elsewhere. */
static void go_on(struct exchange *exchange)
{
    const char *next = exchange_argument(exchange, "next");
    struct buffer location = {0};
    if (!next || strncmp(next, "/#", 2) != 0 || strlen(next) > NEXT_BYTES_MAX)
        next = "/";
    for (const uint8_t *at = (const uint8_t *)next; *at; at++)
        buffer_printf(&location, *at > ' ' && *at < 0x7f ? "%c" : "%%%02X", *at);
    exchange_add_header(exchange, MHD_HTTP_HEADER_LOCATION,
                        arena_copy_text(&exchange->arena, buffer_text(&location)));
    buffer_close(&location);
    exchange_reply(exchange, MHD_HTTP_SEE_OTHER, TYPE_TEXT);
}

static void go_on_if_signed_in(struct exchange *exchange)
{
    (access_is_good(exchange) ? go_on : pages_show_signed_out)(exchange);
}

static void on_session_made(struct exchange *exchange, const void *reply, const struct error *error)
{
    const struct receipt *receipt = reply;
    if (error && error->code == ERROR_SIGNED_OUT) {
        access_identify_asker(exchange, go_on_if_signed_in);
    } else if (error) {
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "the cluster could not sign you in just now: load this link again, and if "
                        "it has been spent, `allot dashboard` prints another");
    } else {
        access_set_cookie(exchange, derived(exchange, receipt).text,
                          receipt->at_ms - exchange->site.now_ms);
        go_on(exchange);
    }
}

/* A browser that opens its spent link again is still signed in. */
static void spend_code(struct exchange *exchange)
{
    int64_t kind = exchange->bearer.kind;
    if (access_is_good(exchange) && (kind == TOKEN_LINK || kind == TOKEN_STANDBY))
        derive(exchange, TOKEN_SESSION, on_session_made);
    else
        access_identify_asker(exchange, go_on_if_signed_in);
}

void serve_sign_in(struct exchange *exchange)
{
    access_identify(exchange, exchange_argument(exchange, "code"), spend_code);
}

static void show_session(struct exchange *exchange, const void *reply, const struct error *error)
{
    const struct users_page *page = reply;
    const struct server_config *config = exchange->http->config;
    struct session_view view = {.expires_ms = exchange->bearer.expires_ms,
                                .read_only = exchange->bearer.read_only,
                                .cluster = config->cluster,
                                .replica = config->name,
                                .replicas = exchange->site.replicas,
                                .n_replicas = exchange->site.n_replicas};
    if (page && page->n_users)
        view.user = page->users[0];
    route_show(exchange, &view, error);
}

void serve_session(struct exchange *exchange)
{
    route_send(exchange, &users_query_schema, &(struct users_query){.self = true},
               &users_page_schema, show_session);
}

static void show_standby(struct exchange *exchange, const void *reply, const struct error *error)
{
    struct token_text code = reply ? derived(exchange, reply) : (struct token_text){""};
    route_show(exchange, &(struct standby_view){code.text}, error);
}

void serve_standby(struct exchange *exchange)
{
    derive(exchange, TOKEN_STANDBY, show_standby);
}

static void on_signed_out(struct exchange *exchange, const void *reply, const struct error *error)
{
    if (!error && exchange->by_cookie)
        access_set_cookie(exchange, "", 0);
    route_show(exchange, reply, error);
}

void serve_sign_out(struct exchange *exchange)
{
    route_send(exchange, &token_revoke_schema, &(struct token_revoke){.id = exchange->bearer.token},
               &done_schema, on_signed_out);
}
