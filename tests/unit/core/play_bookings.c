/* The scenarios' commands about bookings. Times are from the present, as in `in=2h`. */
#include <string.h>

#include "core/booking.h"
#include "core/reserve.h"
#include "tests/unit/core/play.h"

static void say_booking(struct play *play, const struct booking *booking)
{
    SAY("booking %" PRId64 " is %s", booking->id, label_of(booking_state_labels, booking->state));
    if (booking->from_ms)
        SAY(" from %s to %s", play_moment(booking->from_ms).text,
            play_moment(booking->until_ms).text);
    for (size_t i = 0; i < booking->n_berths && !booking_is_over(booking); i++) {
        const struct berth *berth = &booking->berths[i];
        SAY("%s %s", i ? "" : " on", state_node(play->lab.state, berth->node)->name);
        if (berth->from_ms > max_i64(booking->from_ms, play->lab.now_ms))
            SAY(" (from %s)", play_moment(berth->from_ms).text);
    }
    if (booking->charged)
        SAY(", charged %s GPU-hours", show_decimal(booking->charged / HOUR_MS, WHOLE_GPU).text);
    SAY("\n");
}

/* What happens between its start and its end is left to the verb `bookings`. */
static void tell_changes(struct play *play)
{
    const struct state *state = play->lab.state;
    for (size_t i = 0; i < state->changes.count; i++) {
        struct touched change = state->changes.items[i];
        const struct booking *booking =
            change.kind == RECORD_BOOKING ? booking_find(state, change.id) : NULL;
        if (!booking || (booking->state == BOOKING_ACTIVE && booking->charged))
            continue;
        SAY("at %s ", play_moment(play->lab.now_ms).text);
        say_booking(play, booking);
    }
}

static void request(struct play *play, struct reserve reserve)
{
    struct lab *lab = &play->lab;
    struct proposal proposal;
    struct error error;
    int64_t user = play_user(play);
    reserve.name = play_text(play, "name", "");
    reserve.within = play_text(play, "within", "");
    reserve.in_ms = play_duration(play_option(play, "in"), 0);
    if (play_option(play, "at"))
        reserve.from_ms = LAB_EPOCH_MS + play_duration(play_option(play, "at"), 0);
    reserve.for_ms = play_duration(play_option(play, "for"), 0);
    reserve.asap = play_option(play, "asap");
    if (!reserve_check(&reserve, &error) ||
        !reserve_propose(lab->state, state_identity(lab->state, user), &reserve, lab->now_ms,
                         &play->arena, &proposal, &error) ||
        !proposal.obstacle)
        play_request(play, user, COMMAND_RESERVE, &reserve);
    else if (!lab_try(lab, user, COMMAND_RESERVE, &reserve))
        SAY("refused: %s; the earliest start is %s\n", proposal.obstacle,
            play_moment(proposal.booking.from_ms).text);
}

static void do_reserve(struct play *play)
{
    struct submit job = play_submission(play);
    request(play, (struct reserve){.budget = job.budget,
                                   .pool = job.pool,
                                   .milli_gpus = job.milli_gpus,
                                   .reason = "",
                                   .require = job.require,
                                   .n_require = job.n_require});
}

static void do_maintain(struct play *play)
{
    struct reserve reserve = {.budget = "", .pool = "", .maintenance = true, .reason = "new fans"};
    reserve.nodes = ARENA_NEW(&play->arena, const char *, WORDS_MAX);
    for (char *rest = arena_copy_text(&play->arena, play->words[1]); rest;)
        reserve.nodes[reserve.n_nodes++] = strsep(&rest, ",");
    request(play, reserve);
}

static void do_unbook(struct play *play)
{
    play_request(play, play_user(play), COMMAND_BOOKING_CANCEL,
                 &(struct booking_cancel){play->words[1]});
}

static void do_bookings(struct play *play)
{
    for (size_t i = 0; i < play->lab.state->bookings.count; i++)
        say_booking(play, play->lab.state->bookings.items[i]);
}

static void add_reservation(struct play *play, struct submit *submit)
{
    submit->reservation = play_option(play, "booking");
}

static void update_reservation(struct play *play, struct update *update)
{
    update->fields |= play_option(play, "booking") ? UPDATE_RESERVATION : 0;
}

static const struct verb verbs[] = {
    {"reserve", do_reserve},
    {"maintain", do_maintain},
    {"unbook", do_unbook},
    {"bookings", do_bookings},
};

const struct play_part play_bookings = {verbs, COUNT_OF(verbs), .submit = add_reservation,
                                        .update = update_reservation, .on_entry = tell_changes};
