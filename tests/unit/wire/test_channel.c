#include "tests/unit/unit.h"

#include <signal.h>

#include "tests/unit/wire/rig.h"
#include "wire/messages.h"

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

int main(void)
{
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
