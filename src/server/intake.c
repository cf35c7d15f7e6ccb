#include "server/intake.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "base/system.h"
#include "server/callers.h"

enum {
    /* Work is counted in units of a few microseconds: a frame, or this many bytes read. */
    UNIT_BYTES = 8 * 1024,
    TURN_UNITS = 1024,
    FRESH_UNITS = 16,  /* For a connection that has not had to wait, */
    CROWDED_UNITS = 2, /* or, once the turn's are spent, for a request and a ping. */
    READ_BYTES = 32 * 1024,
    WAKE_MS = 1,

    ARRIVING_BYTES_MAX = 64 << 20,
    USER_ARRIVING_BYTES_MAX = 16 << 20,
    ARRIVING_MS_MAX = 30 * 1000, /* After this its room goes to whoever needs it. */
};

struct intake {
    struct callers *callers;
    uv_check_t end_of_turn;
    uv_timer_t wake;
    int64_t turn, spent;
    struct caller *waiting, *arriving; /* Each oldest first. */
    int64_t n_waiting;
    int64_t takings; /* How often in this turn the leader has said that it took more. */
    size_t arriving_bytes;
};

static bool is_user(const struct caller *caller)
{
    return caller->session->principal.kind == IDENTITY_USER;
}

static void resume(struct intake *intake, struct caller *caller)
{
    DL_DELETE2(intake->waiting, caller, intake.prev_waiting, intake.next_waiting);
    caller->intake.prev_waiting = NULL;
    intake->n_waiting--;
    channel_pause(caller->channel, false);
}

static void on_wake(uv_timer_t *wake)
{
    (void)wake;
}

static void begin_turn(uv_check_t *end_of_turn)
{
    struct intake *intake = end_of_turn->data;
    intake->turn++;
    intake->spent = 0;
    int64_t takings = intake->takings;
    intake->takings = 0;
    if (!intake->waiting)
        return;
    int64_t credit = max_i64(TURN_UNITS / intake->n_waiting, FRESH_UNITS);
    int64_t units = TURN_UNITS;
    /* Quiet connections alone can keep the link backed up. So those that wait get a part of what
     * the leader takes, which is too little to keep it so. */
    if (callers_are_backed_up(intake->callers)) {
        credit = FRESH_UNITS;
        units = min_i64(takings * FRESH_UNITS, TURN_UNITS);
    }
    for (; intake->waiting && units >= credit; units -= credit) {
        intake->waiting->intake.turn = intake->turn;
        intake->waiting->intake.credit = credit;
        resume(intake, intake->waiting);
    }
    if (intake->waiting)
        uv_timer_start(&intake->wake, on_wake, WAKE_MS, WAKE_MS);
    else
        uv_timer_stop(&intake->wake);
}

struct intake *intake_open(struct callers *callers)
{
    struct intake *intake = must_alloc(sizeof *intake);
    *intake = (struct intake){callers, .turn = 1};
    uv_check_init(callers->server->loop, &intake->end_of_turn);
    uv_timer_init(callers->server->loop, &intake->wake);
    intake->end_of_turn.data = intake->wake.data = intake;
    uv_check_start(&intake->end_of_turn, begin_turn);
    return intake;
}

static void free_intake(uv_handle_t *end_of_turn)
{
    free(end_of_turn->data);
}

static void close_last_handle(uv_handle_t *wake)
{
    uv_close((uv_handle_t *)&((struct intake *)wake->data)->end_of_turn, free_intake);
}

void intake_close(struct intake *intake)
{
    ALLOT_ASSERT(!intake->waiting && !intake->arriving);
    uv_close((uv_handle_t *)&intake->wake, close_last_handle);
}

static void spend(struct caller *caller, int64_t units)
{
    struct intake *intake = caller->callers->intake;
    struct intake_place *place = &caller->intake;
    if (!is_user(caller))
        return;
    if (place->turn != intake->turn) {
        place->turn = intake->turn;
        place->credit = intake->spent < TURN_UNITS ? FRESH_UNITS : CROWDED_UNITS;
    }
    intake->spent += units;
    place->credit -= units;
    if (place->credit >= 0 || place->prev_waiting)
        return;
    channel_pause(caller->channel, true);
    DL_APPEND2(intake->waiting, caller, intake.prev_waiting, intake.next_waiting);
    /* The loop must not sleep, since only the end of a turn resumes it. */
    if (!intake->n_waiting++)
        uv_timer_start(&intake->wake, on_wake, WAKE_MS, WAKE_MS);
}

static void free_room(struct caller *caller)
{
    struct intake *intake = caller->callers->intake;
    if (!caller->intake.arriving_bytes)
        return;
    DL_DELETE2(intake->arriving, caller, intake.prev_arriving, intake.next_arriving);
    intake->arriving_bytes -= caller->intake.arriving_bytes;
    caller->intake.arriving_bytes = 0;
}

void intake_enter(struct caller *caller)
{
    channel_limit_reads(caller->channel, is_user(caller) ? READ_BYTES : 0);
}

void intake_leave(struct caller *caller)
{
    free_room(caller);
    if (caller->intake.prev_waiting)
        resume(caller->callers->intake, caller);
}

void intake_count_frame(struct caller *caller)
{
    free_room(caller);
    spend(caller, 1);
}

void intake_count_bytes(struct caller *caller, size_t size)
{
    spend(caller, (int64_t)(size / UNIT_BYTES));
}

void intake_count_taking(struct intake *intake)
{
    intake->takings++;
}

static size_t arriving_for(const struct intake *intake, const char *user)
{
    size_t bytes = 0;
    for (const struct caller *one = intake->arriving; one; one = one->intake.next_arriving)
        if (strcmp(one->session->principal.name, user) == 0)
            bytes += one->intake.arriving_bytes;
    return bytes;
}

static bool has_room(struct intake *intake, const struct caller *caller, size_t size,
                     struct error *error)
{
    const char *replica = intake->callers->server->self->name;
    const char *user = caller->session->principal.name;
    if (intake->arriving_bytes + size > ARRIVING_BYTES_MAX)
        return FAIL(error, ERROR_BUSY, "%s is at its limit of %d MiB of large requests arriving",
                    replica, ARRIVING_BYTES_MAX >> 20);
    return arriving_for(intake, user) + size <= USER_ARRIVING_BYTES_MAX ||
           FAIL(error, ERROR_BUSY, "%s is at the limit of %d MiB of large requests arriving at %s",
                user, USER_ARRIVING_BYTES_MAX >> 20, replica);
}

bool intake_make_room(struct caller *caller, struct bytes head, size_t size)
{
    struct intake *intake = caller->callers->intake;
    struct error error;
    if (size <= LARGE_REQUEST_BYTES || !is_user(caller) || caller->intake.arriving_bytes ||
        head.size < PEEKED_BYTES)
        return true;
    int64_t now_ms = monotonic_ms();
    while (!has_room(intake, caller, size, &error)) {
        if (now_ms - intake->arriving->intake.arriving_ms >= ARRIVING_MS_MAX) {
            caller_expel(intake->arriving);
            continue;
        }
        int64_t call = message_peek_call(head);
        if (call)
            session_refuse(caller->session, call, &error);
        else
            caller_expel(caller);
        return false;
    }
    caller->intake.arriving_bytes = size;
    caller->intake.arriving_ms = now_ms;
    DL_APPEND2(intake->arriving, caller, intake.prev_arriving, intake.next_arriving);
    intake->arriving_bytes += size;
    return true;
}
