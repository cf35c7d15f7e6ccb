#include <stdlib.h>
#include <string.h>

#include "wire/channel_private.h"

enum { CLOSING_MS_MAX = 1000 };

static int bio_read(BIO *bio, char *data, size_t size, size_t *taken)
{
    struct bytes *arrived = &((struct network *)BIO_get_data(bio))->arrived;
    BIO_clear_retry_flags(bio);
    *taken = size < arrived->size ? size : arrived->size;
    if (!*taken) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(data, arrived->data, *taken);
    arrived->data += *taken;
    arrived->size -= *taken;
    return 1;
}

static int bio_write(BIO *bio, const char *data, size_t size, size_t *written)
{
    buffer_add(&((struct network *)BIO_get_data(bio))->sealed, data, size);
    *written = size;
    return 1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

BIO *network_new_bio(struct network *network)
{
    BIO *bio = BIO_new(network->method);
    ALLOT_ASSERT(bio);
    BIO_set_data(bio, network);
    BIO_set_init(bio, 1);
    return bio;
}

/* One round for each turn of the loop, so that a hook which always has more cannot hog it. */
static void notify_channels(uv_idle_t *awake)
{
    struct network *network = awake->data;
    struct link end;
    link_init(&end);
    link_append(&network->noticed, &end);
    while (network->noticed.next != &end) {
        struct link *first = network->noticed.next;
        link_remove(first);
        channel_notify(CONTAINER_OF(first, struct channel, noticed));
    }
    link_remove(&end);
}

void network_write_soon(struct channel *channel)
{
    link_append(&channel->network->unsent, &channel->unsent);
    /* In case this turn's flush is already past. */
    uv_idle_start(&channel->network->awake, notify_channels);
}

void network_notify_soon(struct channel *channel)
{
    link_append(&channel->network->noticed, &channel->noticed);
    uv_idle_start(&channel->network->awake, notify_channels);
}

void network_flush(struct network *network)
{
    while (!link_is_alone(&network->unsent)) {
        struct link *first = network->unsent.next;
        link_remove(first);
        channel_write(CONTAINER_OF(first, struct channel, unsent));
    }
}

static void flush_before_sleep(uv_prepare_t *prepare)
{
    struct network *network = prepare->data;
    network_flush(network);
    if (link_is_alone(&network->noticed))
        uv_idle_stop(&network->awake);
}

struct network *network_open(uv_loop_t *loop, const struct digest *secret, struct error *error)
{
    struct tls *tls = tls_open(secret, error);
    if (!tls)
        return NULL;
    struct network *network = must_alloc(sizeof *network);
    network->loop = loop;
    network->tls = tls;
    network->holds = 1;
    network->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "allot channel");
    ALLOT_ASSERT(network->method && BIO_meth_set_read_ex(network->method, bio_read) &&
                 BIO_meth_set_write_ex(network->method, bio_write) &&
                 BIO_meth_set_ctrl(network->method, bio_control));
    link_init(&network->unsent);
    link_init(&network->noticed);
    link_init(&network->leaving);
    uv_idle_init(loop, &network->awake);
    uv_prepare_init(loop, &network->before_sleep);
    network->awake.data = network->before_sleep.data = network;
    uv_prepare_start(&network->before_sleep, flush_before_sleep);
    uv_unref((uv_handle_t *)&network->before_sleep);
    return network;
}

struct tls *network_tls(struct network *network)
{
    return network->tls;
}

size_t network_count_channels(const struct network *network)
{
    return network->holds - 1;
}

static void free_network(uv_handle_t *handle)
{
    struct network *network = handle->data;
    BIO_meth_free(network->method);
    tls_close(network->tls);
    buffer_close(&network->sealed);
    buffer_close(&network->opened);
    free(network);
}

static void close_last_handle(uv_handle_t *handle)
{
    struct network *network = handle->data;
    uv_close((uv_handle_t *)&network->before_sleep, free_network);
}

void network_release(struct network *network)
{
    if (!--network->holds)
        uv_close((uv_handle_t *)&network->awake, close_last_handle);
}

void network_close(struct network *network)
{
    if (!network)
        return;
    for (struct link *at = network->leaving.next; at != &network->leaving; at = at->next)
        channel_hurry(CONTAINER_OF(at, struct channel, leaving), CLOSING_MS_MAX);
    network_release(network);
}
