#include "http/access.h"

#include <string.h>
#include <strings.h>

#include "http/routes.h"

/* A token that was made a moment ago may not have reached this replica. The pauses double. */
enum { DOUBT_FIRST_MS = 10, DOUBT_LAST_MS = 320 };

static void ask(struct exchange *exchange);

static void keep_site(struct exchange *exchange, struct site site)
{
    struct arena *arena = &exchange->arena;
    struct replica_link *links = ARENA_NEW(arena, struct replica_link, site.n_replicas);
    for (size_t i = 0; i < site.n_replicas; i++)
        links[i] = (struct replica_link){arena_copy_text(arena, site.replicas[i].name),
                                         arena_copy_text(arena, site.replicas[i].http)};
    exchange->site = (struct site){.now_ms = site.now_ms, links, site.n_replicas};
}

static void on_identified(struct exchange *exchange, const struct errand *errand)
{
    exchange->bearer = errand->bearer;
    if (errand->bearer.standing == TOKEN_IS_UNHEARD_OF && exchange->doubt_ms < DOUBT_LAST_MS) {
        exchange->doubt_ms = max_i64(2 * exchange->doubt_ms, DOUBT_FIRST_MS);
        exchange_pause(exchange, exchange->doubt_ms, ask);
    } else if (errand->bearer.standing == TOKEN_IS_UNHEARD_OF && !errand->site.ready) {
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "%s does not know this token, and %s: try another replica",
                        exchange->http->config->name, errand->site.trouble);
    } else {
        keep_site(exchange, errand->site);
        exchange->identified(exchange);
    }
}

static void ask(struct exchange *exchange)
{
    exchange_ask(exchange, (struct errand){.parts = ERRAND_BEARER | ERRAND_SITE}, on_identified);
}

void access_identify(struct exchange *exchange, const char *token, exchange_step *then)
{
    exchange->bearer = (struct bearer){0};
    exchange->doubt_ms = 0;
    exchange->identified = then;
    if (token && token_parse(token, &exchange->claim))
        ask(exchange);
    else
        then(exchange);
}

static void check_kind(struct exchange *exchange)
{
    if (exchange->bearer.kind != (exchange->by_cookie ? TOKEN_SESSION : TOKEN_BEARER))
        exchange->bearer = (struct bearer){0};
    exchange->vetted(exchange);
}

static const char *find_cookie(const struct exchange *exchange)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_COOKIE_KIND,
                                       exchange->http->cookie_name);
}

void access_identify_asker(struct exchange *exchange, exchange_step *then)
{
    static const char scheme[] = "Bearer ";
    const char *token = exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    /* Any other scheme is a proxy's own business. */
    exchange->by_cookie = !token || strncasecmp(token, scheme, strlen(scheme)) != 0;
    exchange->vetted = then;
    if (exchange->by_cookie) {
        token = find_cookie(exchange);
    } else {
        token += strlen(scheme);
        token += strspn(token, " ");
        token = arena_copy(&exchange->arena, token, strcspn(token, " \t\r"));
    }
    access_identify(exchange, token, check_kind);
}

static void refuse_stranger(struct exchange *exchange)
{
    exchange_refuse(
        exchange, MHD_HTTP_UNAUTHORIZED, "%s",
        !exchange->by_cookie ? "this token is wrong, has expired or was revoked: `allot token "
                               "create` makes another"
        : find_cookie(exchange)
            ? "this session has ended: `allot dashboard` prints a link to sign in with"
            : "send `Authorization: Bearer TOKEN`, with a token from `allot token create`");
}

static void admit(struct exchange *exchange)
{
    if (access_is_good(exchange))
        exchange->admitted(exchange);
    else
        refuse_stranger(exchange);
}

void access_admit(struct exchange *exchange, exchange_step *then)
{
    exchange->admitted = then;
    access_identify_asker(exchange, admit);
}

bool access_check_still(struct exchange *exchange, const struct errand *errand)
{
    if (errand->bearer.standing != TOKEN_IS_GOOD) {
        refuse_stranger(exchange);
        return false;
    }
    exchange->bearer = errand->bearer; /* The cluster's secret may have changed. */
    return true;
}

static bool is_own_origin(struct exchange *exchange, const char *origin)
{
    const struct endpoint *endpoint = &exchange->http->endpoint;
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);
    return strcasecmp(origin, endpoint->url) == 0 ||
           (host &&
            strcasecmp(origin, arena_printf(&exchange->arena, "%s://%s",
                                            endpoint->is_secure ? "https" : "http", host)) == 0);
}

bool access_check_write(struct exchange *exchange)
{
    const struct route *route = exchange->route;
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    if (strcmp(route->method, "GET") == 0)
        return true;
    if (origin ? !is_own_origin(exchange, origin) : exchange->by_cookie) {
        exchange_refuse(exchange, MHD_HTTP_FORBIDDEN,
                        "a browser may write only from this server's own pages, and the request's "
                        "Origin is %.200s: a script should send a bearer token and no Origin",
                        origin ? origin : "missing");
        return false;
    }
    if (exchange->bearer.read_only && route_is_command(route) && !route->is_sessions) {
        exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "this %s is read-only",
                        exchange->by_cookie ? "session" : "token");
        return false;
    }
    return true;
}

/* Lax and not Strict, so that a link to a view, followed from a chat or a mail, opens signed in. */
void access_set_cookie(struct exchange *exchange, const char *token, int64_t for_ms)
{
    const struct http *http = exchange->http;
    exchange_add_header(exchange, MHD_HTTP_HEADER_SET_COOKIE,
                        arena_printf(&exchange->arena,
                                     "%s=%s; Path=/; Max-Age=%" PRId64 "; HttpOnly; SameSite=Lax%s",
                                     http->cookie_name, token, max_i64(for_ms, 0) / SECOND_MS,
                                     http->endpoint.is_secure ? "; Secure" : ""));
}
