#include "http/pages.h"

#include <string.h>

#include "dashboard/files.h"
#include "http/access.h"

#define PUBLIC_FOLDER "/public/"
#define SIGNED_OUT_PAGE PUBLIC_FOLDER "signed-out.html"

static bool find(const struct exchange *exchange, struct dashboard_file *file)
{
    return dashboard_file_find(strcmp(exchange->path, "/") == 0 ? "/index.html" : exchange->path,
                               file);
}

/* A page may ask the other replicas if they are ready, to move to one when this one has gone. */
static void set_policy(struct exchange *exchange)
{
    struct buffer others = {0};
    for (size_t i = 0; i < exchange->site.n_replicas; i++)
        buffer_printf(&others, " %s", exchange->site.replicas[i].http);
    exchange->policy = arena_printf(&exchange->arena,
                                    "default-src 'self'; img-src 'self' data:; object-src 'none'; "
                                    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
                                    "connect-src 'self'%s",
                                    buffer_text(&others));
    buffer_close(&others);
}

static void show_file(struct exchange *exchange)
{
    struct dashboard_file file;
    char hex[17];
    ALLOT_ASSERT(find(exchange, &file));
    struct digest digest = digest_of(file.content);
    hex_encode(digest.bytes, sizeof hex / 2, hex);
    const char *tag = arena_printf(&exchange->arena, "\"%s\"", hex);
    const char *cached = exchange_header(exchange, MHD_HTTP_HEADER_IF_NONE_MATCH);
    set_policy(exchange);
    exchange_add_header(exchange, MHD_HTTP_HEADER_ETAG, tag);
    /* libmicrohttpd sends a 304 with the length of the body, and without the body. */
    buffer_add(&exchange->out, file.content.data, file.content.size);
    exchange_reply(exchange, cached && strstr(cached, tag) ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK,
                   file.type);
}

void pages_show_signed_out(struct exchange *exchange)
{
    struct dashboard_file file;
    if (!dashboard_file_find(SIGNED_OUT_PAGE, &file))
        file = (struct dashboard_file){TYPE_TEXT,
                                       .content = bytes_of_text("Run `allot dashboard`.\n")};
    exchange->site.n_replicas = 0;
    set_policy(exchange);
    exchange_add_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    buffer_add(&exchange->out, file.content.data, file.content.size);
    exchange_reply(exchange, MHD_HTTP_UNAUTHORIZED, file.type);
}

static void show_if_signed_in(struct exchange *exchange)
{
    (access_is_good(exchange) ? show_file : pages_show_signed_out)(exchange);
}

bool pages_take(struct exchange *exchange)
{
    struct dashboard_file file;
    if ((strcmp(exchange->method, "GET") != 0 && strcmp(exchange->method, "HEAD") != 0) ||
        !find(exchange, &file))
        return false;
    if (strncmp(exchange->path, PUBLIC_FOLDER, strlen(PUBLIC_FOLDER)) == 0)
        show_file(exchange);
    else
        access_identify_asker(exchange, show_if_signed_in);
    return true;
}
