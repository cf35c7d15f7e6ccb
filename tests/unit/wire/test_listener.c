#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/resource.h>

#include <openssl/ssl.h>

#include "tests/unit/wire/rig.h"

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

int main(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        TEST(a_crowd_is_let_in_over_many_turns),
        TEST(plain_text_is_hung_up_on),
        TEST(silent_connections_do_not_keep_others_out),
        TEST(in_a_crowd_only_a_key_earns_a_handshake_its_full_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
