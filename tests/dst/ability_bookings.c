/* Short bookings, for jobs and for maintenance. Faults can make a node late to clear, so what is
 * checked is what no leader may do: launch a job in a booking's way, or lose or alter a booking. */
#include <string.h>

#include "core/booking.h"
#include "tests/dst/world.h"

enum { DEALS_MAX = 6 };

struct deal {
    int64_t id, from_ms;
    const struct reserve *request;
};

struct memory {
    struct deal deals[DEALS_MAX];
    size_t count;
    bool wound_down[DEALS_MAX];
};

/* The request and its memory, for the reply to find. */
struct asking {
    struct reserve request;
    struct memory *memory;
};

static void note_deal(struct client *client, struct bytes reply)
{
    const struct asking *asking = client->body;
    struct memory *memory = asking->memory;
    struct receipt receipt;
    terminal_decode(&client->terminal, reply, &receipt_schema, &receipt);
    for (size_t i = 0; i < memory->count; i++)
        REQUIRE(memory->deals[i].id != receipt.id,
                "an acknowledged write is missing: booking %" PRId64 " was given out twice",
                receipt.id);
    memory->deals[memory->count++] = (struct deal){receipt.id, receipt.at_ms, &asking->request};
}

static const char *word_of(struct world *world, const struct deal *deal)
{
    return arena_printf(&world->arena, "%" PRId64, deal->id);
}

static void cancel(struct client *client, const struct deal *deal)
{
    client_begin(client, COMMAND_BOOKING_CANCEL,
                 KEEP(client, struct booking_cancel, word_of(client->terminal.world, deal)),
                 client_ignore_reply);
}

static void move(struct client *client, void *untyped)
{
    struct memory *memory = untyped;
    struct world *world = client->terminal.world;
    if (memory->count && chance(world, 10)) {
        cancel(client, &memory->deals[pick(world, memory->count)]);
        return;
    }
    if (memory->count == DEALS_MAX || !clients_can_submit(world))
        return;
    struct asking *asking = KEEP(client, struct asking, .memory = memory);
    struct reserve *request = &asking->request;
    request->asap = chance(world, 50);
    request->in_ms = roll(world, 0, 1500);
    request->for_ms = roll(world, BOOKING_MIN_MS, BOOKING_MIN_MS + 300);
    request->maintenance = chance(world, 30);
    if (request->maintenance) {
        request->nodes =
            KEEP(client, const char *, world->executors[pick(world, world->n_executors)].name);
        request->n_nodes = 1;
        request->reason = "a repair";
    } else {
        request->budget = world->users[pick(world, USERS)].budget;
        request->milli_gpus = world->node_gpus * WHOLE_GPU;
    }
    client->may_be_refused = true;
    client_begin(client, COMMAND_RESERVE, request, note_deal);
}

static void submit(struct client *client, void *untyped, struct submit *job)
{
    const struct memory *memory = untyped;
    for (size_t i = 0; i < memory->count; i++) {
        const struct reserve *request = memory->deals[i].request;
        if (!request->maintenance && strcmp(request->budget, job->budget) == 0 &&
            chance(client->terminal.world, 60)) {
            job->reservation = word_of(client->terminal.world, &memory->deals[i]);
            client->may_be_refused = true;
        }
    }
}

static void wind_down(struct client *client, void *untyped)
{
    struct memory *memory = untyped;
    for (size_t i = 0; i < memory->count && !client->done; i++)
        if (memory->deals[i].request->asap && !memory->wound_down[i]) {
            memory->wound_down[i] = true;
            cancel(client, &memory->deals[i]);
        }
}

/* An attempt that was placed by this entry, and launched at once. */
static void check_launch(const struct state *state, const struct job *job, int64_t node)
{
    int64_t now_ms = state->cluster.now_ms;
    int64_t gone_ms = now_ms + job->terms.min_runtime_ms + job->terms.grace_ms;
    bool at_home = !job->terms.booking;
    for (size_t i = 0; i < state->bookings.count; i++) {
        const struct booking *booking = state->bookings.items[i];
        for (size_t j = 0; j < booking->n_berths && booking->state < BOOKING_ENDED; j++) {
            if (booking->berths[j].node != node)
                continue;
            if (booking->id == job->terms.booking)
                at_home = booking->berths[j].from_ms <= now_ms;
            else
                REQUIRE(gone_ms <= booking->berths[j].from_ms ||
                            !(booking->maintenance || job->terms.min_runtime_ms),
                        "job %" PRId64 " was launched in the way of booking %" PRId64, job->id,
                        booking->id);
        }
    }
    REQUIRE(at_home, "job %" PRId64 " was launched outside its booking", job->id);
}

static void check(const struct host *host, void *untyped)
{
    const struct memory *memory = untyped;
    const struct state *state = &host->machine.state;
    for (size_t i = 0; i < memory->count; i++) {
        const struct deal *deal = &memory->deals[i];
        const struct booking *booking = booking_find(state, deal->id);
        REQUIRE(booking, "an acknowledged write is missing: booking %" PRId64, deal->id);
        REQUIRE(deal->request->asap || booking->state == BOOKING_CANCELLED ||
                    (booking->from_ms == deal->from_ms &&
                     booking->until_ms == deal->from_ms + deal->request->for_ms),
                "booking %" PRId64 " has changed its time", deal->id);
        REQUIRE(booking->charged <= deal->request->milli_gpus * deal->request->for_ms,
                "booking %" PRId64 " was charged for more than it booked", deal->id);
    }
    for (size_t i = 0; i < state->summonses.count; i++) {
        const struct job *job = job_table_get(&state->jobs, state->summonses.items[i].job);
        const struct attempt *attempt = job ? job->attempt : NULL;
        if (!attempt || attempt->outcome || attempt->start_ms ||
            attempt->room_by_ms != state->cluster.now_ms ||
            attempt->turn != state->cluster.last_turn)
            continue;
        for (size_t rank = 0; rank < attempt->n_members; rank++)
            check_launch(state, job, attempt->members[rank].node);
    }
}

const struct ability ability_bookings = {sizeof(struct memory), submit, move, wind_down,
                                         .check = check};
