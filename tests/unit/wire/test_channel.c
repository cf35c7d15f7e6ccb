#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/resource.h>

#include <openssl/ssl.h>

#include "base/buffer.h"
#include "base/system.h"
#include "tests/unit/scratch.h"
#include "wire/channel_private.h"
#include "wire/messages.h"

enum { PATIENCE_MS = 60 * 1000, FRAME_LIMIT = 8 << 20 };

struct end {
    struct channel *channel;
    bool opened, closed, pause_after_frame, close_after_frame;
    size_t frames, drains, oversized;
    size_t unwanted_size, largest_read;
    struct buffer received;
    struct error why;
};

static const struct digest secret = {{1, 2, 3}};
static const struct principal ada = {IDENTITY_USER, "ada", .nonce = 7};

static struct {
    uv_loop_t loop;
    uv_timer_t pulse;
    struct network *network;
    struct listener *listener;
    struct scratch_port port;
    struct end client, server;
} rig;

#define RUN_UNTIL(condition)                                                                       \
    for (int64_t end_ms = monotonic_ms() + PATIENCE_MS; !(condition);) {                           \
        assert_true(monotonic_ms() < end_ms);                                                      \
        uv_run(&rig.loop, UV_RUN_ONCE);                                                            \
    }

static void run_turns(int turns)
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

static void on_accepted(void *context, struct channel *channel)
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

static int set_up(void **state)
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

static int tear_down(void **state)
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

static void dial_as(const char *address, struct credential credential, enum protocol protocol,
                    int64_t timeout_ms)
{
    rig.client.opened = rig.client.closed = false;
    rig.client.channel = channel_dial(rig.network, address, &credential, protocol, timeout_ms);
    channel_adopt(rig.client.channel, &hooks, &rig.client, FRAME_LIMIT);
}

static void dial(const char *address)
{
    dial_as(address, credential_derive(&secret, &ada), PROTOCOL_CLIENT, PATIENCE_MS);
}

static void connect_both(void)
{
    dial(rig.port.address);
    RUN_UNTIL(rig.client.opened && rig.server.opened);
}

static int connect_plain(void)
{
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", rig.port.number, &address);
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(descriptor, (struct sockaddr *)&address, sizeof address), 0);
    return descriptor;
}

static bool was_hung_up_on(int descriptor)
{
    char byte;
    ssize_t got = recv(descriptor, &byte, 1, MSG_DONTWAIT);
    return got == 0 || (got < 0 && errno != EAGAIN);
}

/* More than the kernel's buffers hold. */
static struct buffer send_plenty(struct channel *channel)
{
    struct buffer sent = {0};
    for (size_t size = 1; size < FRAME_LIMIT; size = size * 3 / 2 + 1) {
        uint8_t *data = buffer_reserve(&sent, size);
        for (size_t i = 0; i < size; i++)
            data[i] = (uint8_t)(i % 251 + size);
        channel_send(channel, (struct bytes){data, size});
        sent.size += size;
    }
    return sent;
}

static void frames_sent_before_the_handshake_arrive_in_order(void **state)
{
    (void)state;
    dial(rig.port.address);
    channel_send(rig.client.channel, bytes_of_text("one "));
    channel_send(rig.client.channel, bytes_of_text(""));
    channel_send(rig.client.channel, bytes_of_text("two"));
    RUN_UNTIL(rig.server.frames == 3);
    assert_string_equal(buffer_text(&rig.server.received), "one two");
    assert_string_equal(channel_principal(rig.server.channel)->name, "ada");
    assert_int_equal(channel_principal(rig.server.channel)->nonce, 7);
    assert_int_equal(channel_protocol(rig.server.channel), PROTOCOL_CLIENT);

    channel_send(rig.server.channel, bytes_of_text("back"));
    RUN_UNTIL(rig.client.frames == 1);
    assert_string_equal(buffer_text(&rig.client.received), "back");
}

static void a_wrong_key_is_denied(void **state)
{
    (void)state;
    struct credential forged = credential_derive(&secret, &ada);
    forged.principal.nonce++;
    dial_as(rig.port.address, forged, PROTOCOL_CLIENT, PATIENCE_MS);
    RUN_UNTIL(rig.client.closed);
    assert_int_equal(rig.client.why.code, ERROR_DENIED);
    assert_contains(rig.client.why.message, "user:ada");
    assert_false(rig.server.opened || rig.client.opened);
}

static void only_a_replica_may_speak_raft(void **state)
{
    (void)state;
    for (enum protocol protocol = PROTOCOL_RAFT; protocol <= PROTOCOL_PEER; protocol++) {
        dial_as(rig.port.address, credential_derive(&secret, &ada), protocol, PATIENCE_MS);
        RUN_UNTIL(rig.client.closed);
        assert_int_equal(rig.client.why.code, ERROR_DENIED);
        assert_false(rig.server.opened);
    }
    struct principal replica = {IDENTITY_REPLICA, "r1", .nonce = 1};
    dial_as(rig.port.address, credential_derive(&secret, &replica), PROTOCOL_RAFT, PATIENCE_MS);
    RUN_UNTIL(rig.server.opened);
    assert_int_equal(channel_protocol(rig.server.channel), PROTOCOL_RAFT);
}

static void failures_to_connect_name_the_cause(void **state)
{
    (void)state;
    struct scratch_port nobody = scratch_port();
    dial(nobody.address);
    assert_false(rig.client.closed);
    RUN_UNTIL(rig.client.closed);
    assert_int_equal(rig.client.why.code, ERROR_UNAVAILABLE);
    assert_contains(rig.client.why.message, "refused");

    assert_int_equal(listen(nobody.holder, 1), 0);
    dial_as(nobody.address, credential_derive(&secret, &ada), PROTOCOL_CLIENT, 20);
    RUN_UNTIL(rig.client.closed);
    assert_contains(rig.client.why.message, "timed out");
    close(nobody.holder);

    dial("nowhere");
    RUN_UNTIL(rig.client.closed);
    assert_contains(rig.client.why.message, "no port");

    struct error error;
    assert_null(listener_open(rig.network, rig.port.address, on_accepted, NULL, &error));
    assert_contains(error.message, "already in use");
}

static void a_name_is_resolved_and_a_dial_can_be_abandoned(void **state)
{
    (void)state;
    char address[32];
    snprintf(address, sizeof address, "localhost:%d", rig.port.number);
    dial(address);
    channel_close(rig.client.channel);
    dial(address);
    RUN_UNTIL(rig.client.opened && rig.server.opened);
    assert_false(rig.client.closed);
}

static void ipv6_works(void **state)
{
    (void)state;
    char address[32];
    struct error error;
    snprintf(address, sizeof address, "[::1]:%d", rig.port.number);
    struct listener *listener = listener_open(rig.network, address, on_accepted, NULL, &error);
    if (!listener)
        skip(); /* This machine has no IPv6 loopback. */
    dial(address);
    channel_send(rig.client.channel, bytes_of_text("six"));
    RUN_UNTIL(rig.server.frames == 1);
    listener_close(listener);
    assert_string_equal(buffer_text(&rig.server.received), "six");
}

static void a_paused_reader_holds_the_writer_back(void **state)
{
    (void)state;
    connect_both();
    channel_pause(rig.server.channel, true);
    struct buffer sent = send_plenty(rig.client.channel);
    run_turns(50);
    assert_true(channel_backlog(rig.client.channel) > 0);
    assert_int_equal(rig.server.frames + rig.client.drains, 0);

    channel_pause(rig.server.channel, false);
    RUN_UNTIL(rig.server.received.size == sent.size && rig.client.drains);
    assert_int_equal(bytes_compare(buffer_bytes(&sent), buffer_bytes(&rig.server.received)), 0);
    assert_int_equal(rig.client.drains, 1);
    buffer_close(&sent);
}

static void a_pause_takes_effect_between_frames_and_loses_none(void **state)
{
    (void)state;
    connect_both();
    rig.server.pause_after_frame = true;
    for (int i = 0; i < 3; i++)
        channel_send(rig.client.channel, bytes_of_text("x"));
    channel_finish(rig.client.channel);
    rig.client.channel = NULL;
    for (size_t frames = 1; frames <= 3; frames++) {
        RUN_UNTIL(rig.server.frames >= frames);
        run_turns(5);
        assert_int_equal(rig.server.frames, frames);
        channel_pause(rig.server.channel, false);
        assert_int_equal(rig.server.frames, frames);
    }
    RUN_UNTIL(rig.server.closed);
    assert_false(rig.client.closed);
}

static void finishing_writes_the_backlog(void **state)
{
    (void)state;
    connect_both();
    struct buffer sent = send_plenty(rig.client.channel);
    channel_finish(rig.client.channel);
    rig.client.channel = NULL;
    RUN_UNTIL(rig.server.closed);
    assert_int_equal(rig.server.received.size, sent.size);
    buffer_close(&sent);
}

static void no_hook_runs_after_closing_from_a_hook(void **state)
{
    (void)state;
    connect_both();
    rig.server.close_after_frame = true;
    channel_send(rig.client.channel, bytes_of_text("first"));
    channel_send(rig.client.channel, bytes_of_text("second"));
    RUN_UNTIL(rig.client.closed);
    assert_int_equal(rig.server.frames, 1);
    assert_false(rig.server.closed);
}

static void an_oversized_frame_gets_a_last_word(void **state)
{
    (void)state;
    connect_both();
    uint8_t *large = must_alloc(FRAME_LIMIT + 1);
    channel_send(rig.client.channel, (struct bytes){large, FRAME_LIMIT + 1});
    free(large);
    RUN_UNTIL(rig.client.closed && rig.server.closed);
    assert_int_equal(rig.server.oversized, FRAME_LIMIT + 1);
    assert_int_equal(rig.server.frames, 0);
    assert_int_equal(rig.server.why.code, ERROR_MALFORMED);
    assert_string_equal(buffer_text(&rig.client.received), "too large");
}

static void an_unwanted_frame_is_passed_over_in_small_reads(void **state)
{
    (void)state;
    enum { UNWANTED_BYTES = 100000, READ_BYTES = 5000 };
    connect_both();
    rig.server.unwanted_size = UNWANTED_BYTES;
    rig.server.largest_read = 0;
    channel_limit_reads(rig.server.channel, READ_BYTES);
    uint8_t *zeros = must_alloc(UNWANTED_BYTES);
    channel_send(rig.client.channel, bytes_of_text("before, "));
    channel_send(rig.client.channel, (struct bytes){zeros, UNWANTED_BYTES});
    channel_send(rig.client.channel, (struct bytes){zeros, UNWANTED_BYTES});
    channel_send(rig.client.channel, bytes_of_text("after"));
    free(zeros);
    RUN_UNTIL(rig.server.frames >= 2);
    assert_string_equal(buffer_text(&rig.server.received), "before, after");
    assert_in_range(rig.server.largest_read, 1, READ_BYTES);
}

static void the_call_is_found_in_the_head_of_a_message(void **state)
{
    (void)state;
    static const uint8_t body[PEEKED_BYTES];
    static const int64_t numbers[] = {1, 127, 128, 256, 65536, INT64_C(1) << 32, INT64_MAX, 0, -1};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct buffer frame = {0};
        message_encode(&frame, (struct message){INT64_MAX, numbers[i], .body = {body, sizeof body}},
                       NULL, NULL);
        assert_int_equal(message_peek_call((struct bytes){frame.data, PEEKED_BYTES}),
                         max_i64(numbers[i], 0));
        buffer_close(&frame);
    }
    assert_int_equal(message_peek_call((struct bytes){body, sizeof body}), 0);
}

static void a_crowd_is_let_in_over_many_turns(void **state)
{
    (void)state;
    int crowd[4 * ADMISSIONS_PER_TURN];
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        crowd[i] = connect_plain();
    for (size_t before = 0; before < COUNT_OF(crowd);) {
        RUN_UNTIL(network_count_channels(rig.network) > before);
        size_t now = network_count_channels(rig.network);
        assert_true(now - before <= ADMISSIONS_PER_TURN);
        before = now;
    }
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        close(crowd[i]);
}

static void plain_text_is_hung_up_on(void **state)
{
    (void)state;
    int plain = connect_plain();
    assert_true(write_all(plain, bytes_of_text("GET / HTTP/1.0\r\n\r\n")));
    RUN_UNTIL(was_hung_up_on(plain));
    close(plain);
    assert_false(rig.server.opened);
}

static void silent_connections_do_not_keep_others_out(void **state)
{
    (void)state;
    int silent[HANDSHAKES_MAX];
    for (size_t i = 0; i < COUNT_OF(silent); i++) {
        silent[i] = connect_plain();
        run_turns(1);
    }
    connect_both();
    assert_true(was_hung_up_on(silent[0]));
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        close(silent[i]);
}

/* Sends the first message of a handshake, or all but its last `withheld` bytes. */
static void say_hello(int descriptor, const struct digest *cluster, size_t withheld)
{
    struct credential credential = credential_derive(cluster, &ada);
    SSL *session = tls_dial(network_tls(rig.network), &credential, PROTOCOL_CLIENT);
    char *hello;
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    assert_int_equal(SSL_get_error(session, SSL_do_handshake(session)), SSL_ERROR_WANT_READ);
    size_t size = (size_t)BIO_get_mem_data(SSL_get_wbio(session), &hello);
    (void)write_all(descriptor, (struct bytes){(const uint8_t *)hello, size - withheld});
    SSL_free(session);
}

struct search {
    struct sockaddr_in dialler;
    struct channel *found;
};

static void look_for_channel(uv_handle_t *handle, void *context)
{
    struct search *search = context;
    struct sockaddr_in peer;
    if (handle->type == UV_TCP &&
        !uv_tcp_getpeername((uv_tcp_t *)handle, (struct sockaddr *)&peer, &(int){sizeof peer}) &&
        peer.sin_port == search->dialler.sin_port)
        search->found = handle->data;
}

/* The listener's end of a plain connection, or NULL. */
static struct channel *other_end(int descriptor)
{
    struct search search = {0};
    getsockname(descriptor, (struct sockaddr *)&search.dialler,
                &(socklen_t){sizeof search.dialler});
    uv_walk(&rig.loop, look_for_channel, &search);
    return search.found;
}

/* By the deadline that was set, so that nothing here waits for one. */
static bool is_hurried(int descriptor)
{
    struct channel *channel = other_end(descriptor);
    return !channel || uv_timer_get_due_in(&channel->deadline) <= CROWDED_HANDSHAKE_MS_MAX;
}

static void in_a_crowd_only_a_key_earns_a_handshake_its_full_time(void **state)
{
    (void)state;
    int crowd[HANDSHAKES_MAX + 1];
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        crowd[i] = connect_plain();
    uv_update_time(&rig.loop);
    uint64_t began_ms = uv_now(&rig.loop);
    int late = crowd[0], unfinished = crowd[1], foreign = crowd[2];
    say_hello(unfinished, &secret, 1);
    RUN_UNTIL(other_end(crowd[HANDSHAKES_MAX - 1]) && is_hurried(late));

    say_hello(late, &secret, 0);
    RUN_UNTIL(recv(late, &(char){0}, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN);
    /* A machine that is slow enough has rightly dropped it, and has room again. */
    if (uv_now(&rig.loop) - began_ms < CROWDED_HANDSHAKE_MS_MAX) {
        assert_false(is_hurried(late));
        assert_true(is_hurried(unfinished));
    }

    say_hello(foreign, &(struct digest){{9}}, 0);
    RUN_UNTIL(was_hung_up_on(foreign));
    assert_false(rig.server.opened);
    for (size_t i = 0; i < COUNT_OF(crowd); i++)
        close(crowd[i]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        TEST(frames_sent_before_the_handshake_arrive_in_order),
        TEST(a_wrong_key_is_denied),
        TEST(only_a_replica_may_speak_raft),
        TEST(failures_to_connect_name_the_cause),
        TEST(a_name_is_resolved_and_a_dial_can_be_abandoned),
        TEST(ipv6_works),
        TEST(a_paused_reader_holds_the_writer_back),
        TEST(a_pause_takes_effect_between_frames_and_loses_none),
        TEST(finishing_writes_the_backlog),
        TEST(no_hook_runs_after_closing_from_a_hook),
        TEST(an_oversized_frame_gets_a_last_word),
        TEST(an_unwanted_frame_is_passed_over_in_small_reads),
        TEST(the_call_is_found_in_the_head_of_a_message),
        TEST(a_crowd_is_let_in_over_many_turns),
        TEST(plain_text_is_hung_up_on),
        TEST(silent_connections_do_not_keep_others_out),
        TEST(in_a_crowd_only_a_key_earns_a_handshake_its_full_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
