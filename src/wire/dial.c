#include <stdlib.h>

#include "wire/address.h"
#include "wire/channel_private.h"

/* Tries each of a name's addresses in turn. It holds the channel until it ends. */
struct dial {
    struct channel *channel;
    struct address address;
    uv_getaddrinfo_t lookup;
    uv_connect_t connect;
    struct addrinfo *found, *next;
};

static bool is_wanted(const struct dial *dial)
{
    return dial->channel->state == CHANNEL_CONNECTING && !dial->channel->failure;
}

static void end_dial(struct dial *dial, const char *doing, int status)
{
    if (is_wanted(dial)) {
        struct error why;
        error_set(&why, ERROR_UNAVAILABLE, "cannot %s %s, port %s: %s", doing, dial->address.host,
                  dial->address.port, uv_strerror(status));
        channel_fail(dial->channel, &why);
    }
    uv_freeaddrinfo(dial->found);
    channel_release(dial->channel);
    free(dial);
}

static void connect_next(struct dial *dial, int status);

static void on_connected(uv_connect_t *request, int status)
{
    struct dial *dial = CONTAINER_OF(request, struct dial, connect);
    if (status == 0 && is_wanted(dial))
        channel_start(dial->channel);
    connect_next(dial, status);
}

static void connect_next(struct dial *dial, int status)
{
    while (is_wanted(dial) && dial->next) {
        const struct sockaddr *address = dial->next->ai_addr;
        dial->next = dial->next->ai_next;
        channel_new_socket(dial->channel);
        status = uv_tcp_connect(&dial->connect, dial->channel->socket, address, on_connected);
        if (status == 0)
            return;
    }
    end_dial(dial, "connect to", status);
}

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *found)
{
    struct dial *dial = CONTAINER_OF(request, struct dial, lookup);
    dial->found = dial->next = found;
    if (status < 0)
        end_dial(dial, "look up", status);
    else
        connect_next(dial, UV_EAI_NODATA);
}

struct channel *channel_dial(struct network *network, const char *address,
                             const struct credential *credential, enum protocol protocol,
                             int64_t timeout_ms)
{
    struct channel *channel =
        channel_new(network, tls_dial(network->tls, credential, protocol), timeout_ms);
    struct address parsed;
    struct error why;
    if (!address_parse(address, &parsed, &why)) {
        channel_fail(channel, &why);
        return channel;
    }
    struct dial *dial = must_alloc(sizeof *dial);
    dial->channel = channel;
    dial->address = parsed;
    channel->holds++;

    /* A numeric address cannot block, so it need not queue behind slow look-ups in the pool. */
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                             .ai_flags = AI_NUMERICSERV | AI_NUMERICHOST};
    struct addrinfo *found;
    if (getaddrinfo(parsed.host, parsed.port, &hints, &found) == 0) {
        on_resolved(&dial->lookup, 0, found);
        return channel;
    }
    hints.ai_flags = AI_NUMERICSERV;
    int status =
        uv_getaddrinfo(network->loop, &dial->lookup, on_resolved, parsed.host, parsed.port, &hints);
    if (status < 0)
        end_dial(dial, "look up", status);
    return channel;
}
