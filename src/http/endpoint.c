#include "http/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <microhttpd.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "wire/address.h"

#define LISTEN_DEFAULT "127.0.0.1:7480"
#define TIMEOUT_DEFAULT_MS (10 * SECOND_MS)
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._:[]"

enum { PEM_BYTES_MAX = 1 << 20, URL_BYTES_MAX = 300 };

bool url_is_origin(const char *url)
{
    const char *host = text_after(url, "https://");
    host = host ? host : text_after(url, "http://");
    return host && *host && !host[strspn(host, HOST_CHARACTERS)] && strlen(url) <= URL_BYTES_MAX;
}

static bool is_loopback(const struct sockaddr_storage *address)
{
    if (address->ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static bool is_wildcard(const char *host)
{
    return strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
}

static const char *join(const char *host, const char *port, struct arena *arena)
{
    return strchr(host, ':') ? arena_printf(arena, "[%s]:%s", host, port)
                             : arena_printf(arena, "%s:%s", host, port);
}

static bool resolve(const struct address *address, struct endpoint *endpoint, struct error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int status = getaddrinfo(address->host, address->port, &hints, &found);
    if (status != 0)
        return FAIL(error, ERROR_SYSTEM, "http: cannot look up %s: %s", address->host,
                    gai_strerror(status));
    memcpy(&endpoint->address, found->ai_addr, found->ai_addrlen);
    endpoint->address_size = found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

static const char *read_pem(const char *setting, const char *path, struct arena *arena,
                            struct error *error)
{
    struct buffer text = {0};
    bool ok = file_read(path, PEM_BYTES_MAX, &text, error);
    const char *copy = ok ? arena_copy_text(arena, buffer_text(&text)) : NULL;
    if (!ok)
        error_wrap(error, "%s", setting);
    buffer_close(&text);
    return copy;
}

/* libmicrohttpd would start with some keys that do not match, and then fail every handshake. */
static bool check_pair(const struct endpoint *endpoint, struct error *error)
{
    BIO *first = BIO_new_mem_buf(endpoint->certificate, -1);
    BIO *second = BIO_new_mem_buf(endpoint->key, -1);
    ALLOT_ASSERT(first && second);
    X509 *certificate = PEM_read_bio_X509(first, NULL, NULL, "");
    EVP_PKEY *key = PEM_read_bio_PrivateKey(second, NULL, NULL, "");
    bool ok =
        (certificate || REFUSE(error, "http_certificate: this is not a certificate in PEM")) &&
        (key || REFUSE(error, "http_key: this is not an unencrypted private key in PEM")) &&
        (X509_check_private_key(certificate, key) == 1 ||
         REFUSE(error, "http_key: this is not the key of the first certificate in "
                       "http_certificate"));
    EVP_PKEY_free(key);
    X509_free(certificate);
    BIO_free(first);
    BIO_free(second);
    ERR_clear_error();
    return ok;
}

static bool read_certificate(const struct server_config *config, struct endpoint *endpoint,
                             struct arena *arena, struct error *error)
{
    struct stat status;
    if (!*config->http_certificate && !*config->http_key)
        return true;
    if (!*config->http_certificate || !*config->http_key)
        return REFUSE(error, "http_certificate and http_key go together: give both");
    if (MHD_is_feature_supported(MHD_FEATURE_TLS) != MHD_YES)
        return REFUSE(error, "this libmicrohttpd has no TLS: use a proxy, and http_behind_proxy");
    if (stat(config->http_key, &status) == 0 && status.st_mode & S_IROTH)
        return REFUSE(error, "http_key: anyone can read %s: run chmod o-r %s", config->http_key,
                      config->http_key);
    endpoint->certificate = read_pem("http_certificate", config->http_certificate, arena, error);
    if (endpoint->certificate)
        endpoint->key = read_pem("http_key", config->http_key, arena, error);
    return endpoint->key && check_pair(endpoint, error);
}

static bool read_url(const struct server_config *config, const struct address *listen,
                     const struct address *self, struct endpoint *endpoint, struct arena *arena,
                     struct error *error)
{
    size_t size = strlen(config->http_url);
    if (!size && config->http_behind_proxy)
        return REFUSE(error, "http_behind_proxy needs http_url: the proxy's https:// address");
    if (!size) {
        const char *host = is_wildcard(listen->host) ? self->host : listen->host;
        endpoint->url = arena_printf(arena, "%s://%s", endpoint->certificate ? "https" : "http",
                                     join(host, listen->port, arena));
        return true;
    }
    endpoint->url = arena_copy(arena, config->http_url, size - (config->http_url[size - 1] == '/'));
    if (!url_is_origin(endpoint->url))
        return REFUSE(error, "http_url: write https://HOST or https://HOST:PORT, with no path");
    bool is_https = text_after(endpoint->url, "https://");
    if (is_https && !endpoint->is_secure)
        return REFUSE(error, "http_url: https:// needs http_certificate or http_behind_proxy");
    return is_https || !endpoint->is_secure ||
           REFUSE(error, "http_url: with TLS, this must start with https://");
}

static const char *find_replica(const struct server_config *config, struct arena *arena)
{
    struct address listen;
    if (!*config->listen || !address_parse(config->listen, &listen, &(struct error){0}))
        return server_config_self(config)->address;
    if (!is_wildcard(listen.host))
        return config->listen;
    return join(strchr(listen.host, ':') ? "::1" : "127.0.0.1", listen.port, arena);
}

bool endpoint_read(const struct server_config *config, struct endpoint *endpoint,
                   struct arena *arena, struct error *error)
{
    struct address listen, self;
    *endpoint = (struct endpoint){.is_off = strcmp(config->http, "off") == 0,
                                  .replica_address = find_replica(config, arena),
                                  .timeout_ms = config->http_timeout_ms ? config->http_timeout_ms
                                                                        : TIMEOUT_DEFAULT_MS};
    if (endpoint->is_off)
        return true;
    if (endpoint->timeout_ms < SECOND_MS || endpoint->timeout_ms > 10 * MINUTE_MS)
        return REFUSE(error, "http_timeout: this must be from 1s to 10m");
    if (!address_parse(*config->http ? config->http : LISTEN_DEFAULT, &listen, error)) {
        error_wrap(error, "http");
        return false;
    }
    if (!address_parse(server_config_self(config)->address, &self, error) ||
        !resolve(&listen, endpoint, error) || !read_certificate(config, endpoint, arena, error))
        return false;
    endpoint->is_secure = endpoint->certificate || config->http_behind_proxy;
    if (!endpoint->is_secure && !is_loopback(&endpoint->address))
        return REFUSE(error,
                      "http: %s is not a loopback address, and tokens would cross the network "
                      "unencrypted: give http_certificate and http_key, or http_behind_proxy: true "
                      "if a proxy provides TLS",
                      config->http);
    return read_url(config, &listen, &self, endpoint, arena, error);
}

static int listen_at(const struct endpoint *endpoint)
{
    int on = 1;
    int listener =
        socket(endpoint->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(listener, (const struct sockaddr *)&endpoint->address, endpoint->address_size) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

int endpoint_listen(const struct server_config *config, struct endpoint *endpoint,
                    struct arena *arena, struct error *error)
{
    int listener = listen_at(endpoint);
    /* Several replicas on one machine cannot all have the default, and nobody asked for it. */
    if (listener < 0 && errno == EADDRINUSE && !*config->http && !*config->http_url) {
        struct sockaddr_in *address = (struct sockaddr_in *)&endpoint->address;
        address->sin_port = 0;
        listener = listen_at(endpoint);
        if (listener >= 0 &&
            getsockname(listener, (struct sockaddr *)address, &endpoint->address_size) == 0)
            endpoint->url =
                arena_printf(arena, "%s://127.0.0.1:%d", endpoint->certificate ? "https" : "http",
                             ntohs(address->sin_port));
        log_info(LISTEN_DEFAULT " is taken, so HTTP gets any free port: `http` chooses one");
    }
    if (listener < 0)
        error_set(error, ERROR_SYSTEM,
                  "cannot listen for HTTP on %s: %s; set `http` to another address, or to off",
                  *config->http ? config->http : LISTEN_DEFAULT, strerror(errno));
    return listener;
}
