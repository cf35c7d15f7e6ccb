/* A listener on loopback, and the two ends of one channel to it. */
#ifndef ALLOT_TESTS_WIRE_RIG_H
#define ALLOT_TESTS_WIRE_RIG_H

#include "tests/unit/unit.h"

#include "base/buffer.h"
#include "base/system.h"
#include "tests/unit/scratch.h"
#include "wire/channel_private.h"

enum { PATIENCE_MS = 60 * 1000, FRAME_LIMIT = 8 << 20 };

struct end {
    struct channel *channel;
    bool opened, closed, pause_after_frame, close_after_frame;
    size_t frames, drains, oversized;
    size_t unwanted_size, largest_read;
    struct buffer received;
    struct error why;
};

extern const struct digest secret;
extern const struct principal ada;

extern struct rig {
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

void run_turns(int turns);
int set_up(void **state);
int tear_down(void **state);
void dial_as(const char *address, struct credential credential, enum protocol protocol,
             int64_t timeout_ms);
void dial(const char *address);
void connect_both(void);
void on_accepted(void *context, struct channel *channel);

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#endif
