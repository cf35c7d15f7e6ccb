#include "tests/unit/wire/rig.h"

const struct digest secret = {{1, 2, 3}};
const struct principal ada = {IDENTITY_USER, "ada", .nonce = 7};
struct rig rig;

void run_turns(int turns)
{
    for (int i = 0; i < turns; i++)
        uv_run(&rig.loop, UV_RUN_NOWAIT);
}

static void on_opened(void *context, struct channel *channel)
{
    (void)channel;
    ((struct end *)context)->opened = true;
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    struct end *end = context;
    end->frames++;
    buffer_add(&end->received, frame.data, frame.size);
    channel_pause(channel, end->pause_after_frame);
    if (end->close_after_frame) {
        channel_close(channel);
        end->channel = NULL;
    }
}

static void on_oversized(void *context, struct channel *channel, size_t size)
{
    ((struct end *)context)->oversized = size;
    channel_send(channel, bytes_of_text("too large"));
}

static void on_drained(void *context, struct channel *channel)
{
    assert_int_equal(channel_backlog(channel), 0);
    ((struct end *)context)->drains++;
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    struct end *end = context;
    assert_ptr_equal(channel, end->channel);
    end->closed = true;
    end->why = *why;
    end->channel = NULL;
}

static void on_arrived(void *context, struct channel *channel, size_t size)
{
    (void)channel;
    struct end *end = context;
    end->largest_read = size > end->largest_read ? size : end->largest_read;
}

static bool on_announced(void *context, struct channel *channel, struct bytes head, size_t size)
{
    (void)channel;
    assert_true(head.size < size);
    return size != ((struct end *)context)->unwanted_size;
}

static const struct channel_hooks hooks = {on_opened, on_frame,   on_oversized, on_drained,
                                           on_closed, on_arrived, on_announced};

void on_accepted(void *context, struct channel *channel)
{
    (void)context;
    rig.server.channel = channel;
    rig.server.opened = true;
    channel_adopt(channel, &hooks, &rig.server, FRAME_LIMIT);
}

static void on_pulse(uv_timer_t *timer)
{
    (void)timer;
}

int set_up(void **state)
{
    (void)state;
    struct error error;
    memset(&rig, 0, sizeof rig);
    uv_loop_init(&rig.loop);
    uv_timer_init(&rig.loop, &rig.pulse);
    uv_timer_start(&rig.pulse, on_pulse, 10, 10);
    rig.port = scratch_port();
    rig.network = network_open(&rig.loop, &secret, &error);
    rig.listener = listener_open(rig.network, rig.port.address, on_accepted, NULL, &error);
    return rig.listener ? 0 : -1;
}

int tear_down(void **state)
{
    (void)state;
    channel_close(rig.client.channel);
    channel_close(rig.server.channel);
    listener_close(rig.listener);
    network_close(rig.network);
    uv_close((uv_handle_t *)&rig.pulse, NULL);
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    buffer_close(&rig.client.received);
    buffer_close(&rig.server.received);
    close(rig.port.holder);
    return uv_loop_close(&rig.loop);
}

void dial_as(const char *address, struct credential credential, enum protocol protocol,
             int64_t timeout_ms)
{
    rig.client.opened = rig.client.closed = false;
    rig.client.channel = channel_dial(rig.network, address, &credential, protocol, timeout_ms);
    channel_adopt(rig.client.channel, &hooks, &rig.client, FRAME_LIMIT);
}

void dial(const char *address)
{
    dial_as(address, credential_derive(&secret, &ada), PROTOCOL_CLIENT, PATIENCE_MS);
}

void connect_both(void)
{
    dial(rig.port.address);
    RUN_UNTIL(rig.client.opened && rig.server.opened);
}
