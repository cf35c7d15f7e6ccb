#include "sim/bookings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/booking.h"
#include "core/budget.h"
#include "core/pool.h"
#include "core/reserve.h"
#include "sim/stage.h"

#define SECONDS_MAX (DURATION_MAX_MS / SECOND_MS / 2)

enum { BOOKINGS_MAX = 10000 };
enum { NAME, SUBMIT, FOR, FROM, BUDGET, GPUS, POOL, WITHIN, NODES };
static const char *const columns[] = {"booking", "submit_s", "for_s",  "from_s", "budget",
                                      "gpus",    "pool",     "within", "nodes"};

static const struct field booking_outcome_fields[] = {
    FIELD(1, booking_outcome, booking),
    FIELD(2, booking_outcome, refusal, .flags = NULL_IF_ZERO),
    FIELD(3, booking_outcome, from_s, .flags = NULL_IF_NEGATIVE),
    FIELD(4, booking_outcome, until_s, .flags = NULL_IF_NEGATIVE),
    FIELD(5, booking_outcome, milli_gpus, .flags = THOUSANDTHS),
};
SCHEMA(booking_outcome);

struct reader {
    struct scenario *scenario;
    const struct state *state;
};

/* An empty cell is 0, unless the column is required. */
static bool read_number(const struct table *table, size_t column, int64_t *value,
                        struct error *error)
{
    if (column > FOR && !*table_text(table, column))
        return true;
    return table_number(table, column, 1, value, NULL, error) &&
           (*value <= SECONDS_MAX ||
            TABLE_FAIL(table, column, error, "%" PRId64 " is over the limit of %" PRId64, *value,
                       SECONDS_MAX));
}

static bool read_nodes(struct scenario *scenario, const struct table *table,
                       struct reserve *request, struct error *error)
{
    char *rest = arena_copy_text(&scenario->arena, table_text(table, NODES));
    request->nodes = ARENA_NEW(&scenario->arena, const char *, strlen(rest));
    for (const char *name; (name = strsep(&rest, ", "));) {
        size_t i = 0;
        if (!*name)
            continue;
        while (i < scenario->nodes.count && strcmp(scenario->nodes.items[i].name, name) != 0)
            i++;
        if (i == scenario->nodes.count)
            return TABLE_FAIL(table, NODES, error, "nodes.csv has no node \"%.64s\"", name);
        request->nodes[request->n_nodes++] = arena_printf(&scenario->arena, "n%zu", i + 1);
    }
    request->maintenance = request->n_nodes;
    request->reason = request->maintenance ? "maintenance" : "";
    return true;
}

static size_t find(const struct scenario *scenario, const char *name)
{
    for (size_t i = 0; i < scenario->bookings.count; i++)
        if (strcmp(scenario->bookings.items[i].name, name) == 0)
            return i + 1;
    return 0;
}

static bool check_request(const struct state *state, const struct table *table,
                          const struct reserve *request, struct error *error)
{
    if (request->for_ms < BOOKING_MIN_MS || request->for_ms > BOOKING_MAX_MS)
        return TABLE_FAIL(table, FOR, error, "a booking lasts from %s to %s",
                          show_duration(BOOKING_MIN_MS).text, show_duration(BOOKING_MAX_MS).text);
    if (!reserve_check(request, error))
        return table_blame(table,
                           request->maintenance ? NODES
                           : *request->budget   ? GPUS
                                                : BUDGET,
                           error);
    return (request->maintenance || budget_lookup(state, request->budget, error) ||
            table_blame(table, BUDGET, error)) &&
           (pool_lookup(state, request->pool, error) || table_blame(table, POOL, error));
}

static bool take_row(void *context, const struct table *table, struct error *error)
{
    struct reader *reader = context;
    struct scenario *scenario = reader->scenario;
    struct arena *arena = &scenario->arena;
    struct scenario_booking booking = {
        arena_copy_text(arena, table_text(table, NAME)),
        .request = {"", arena_copy_text(arena, table_text(table, BUDGET)),
                    arena_copy_text(arena, table_text(table, POOL)),
                    .asap = !*table_text(table, FROM),
                    .within = arena_copy_text(arena, table_text(table, WITHIN))}};
    struct reserve *request = &booking.request;
    int64_t for_s = 0, from_s = 0, gpus = 0;
    if (!*booking.name || find(scenario, booking.name))
        return TABLE_FAIL(table, NAME, error, "each booking needs a name of its own");
    if (scenario->bookings.count == BOOKINGS_MAX)
        return TABLE_FAIL(table, NAME, error, "a scenario has at most %d bookings", BOOKINGS_MAX);
    if (!read_number(table, SUBMIT, &booking.submit_s, error) ||
        !read_number(table, FOR, &for_s, error) || !read_number(table, FROM, &from_s, error) ||
        !read_number(table, GPUS, &gpus, error) || !read_nodes(scenario, table, request, error))
        return false;
    if (!request->asap && from_s < booking.submit_s)
        return TABLE_FAIL(table, FROM, error, "it would start before it is asked for");
    request->in_ms = request->asap ? 0 : (from_s - booking.submit_s) * SECOND_MS;
    request->for_ms = for_s * SECOND_MS;
    request->milli_gpus = gpus * WHOLE_GPU;
    if (!check_request(reader->state, table, request, error))
        return false;
    VECTOR_PUSH(&scenario->bookings, booking);
    return true;
}

static int compare_bookings(const void *left, const void *right)
{
    const struct scenario_booking *a = left, *b = right;
    return a->submit_s != b->submit_s ? COMPARE(a->submit_s, b->submit_s)
                                      : strverscmp(a->name, b->name);
}

bool sim_bookings_read(struct scenario *scenario, const struct stage *stage, const char *path,
                       struct error *error)
{
    if (access(path, F_OK) != 0)
        return true;
    struct table *table = table_open_with_optional(path, columns, FROM, COUNT_OF(columns), error);
    if (!table)
        return false;
    bool ok = table_read(table, take_row, &(struct reader){scenario, &stage->state}, error);
    table_close(table);
    if (scenario->bookings.count)
        qsort(scenario->bookings.items, scenario->bookings.count, sizeof *scenario->bookings.items,
              compare_bookings);
    return ok;
}

bool sim_booking_named(const struct scenario *scenario, const struct table *table, size_t column,
                       int64_t submit_s, size_t *booking, struct error *error)
{
    const char *name = table_text(table, column);
    if (!*name)
        return true;
    *booking = find(scenario, name);
    if (!*booking)
        return TABLE_FAIL(table, column, error, "bookings.csv has no booking \"%.64s\"", name);
    return scenario->bookings.items[*booking - 1].submit_s <= submit_s ||
           TABLE_FAIL(table, column, error, "the job is submitted before its booking is");
}

struct booking_outcome sim_booking_make(struct stage *stage, const struct scenario_booking *booking,
                                        struct arena *arena)
{
    struct state *state = &stage->state;
    struct booking_outcome outcome = {arena_copy_text(arena, booking->name), "", -1, -1,
                                      booking->request.milli_gpus,           0};
    struct proposal proposal;
    struct error error;
    bool possible = reserve_propose(state, state_identity(state, STAGE_USER), &booking->request,
                                    state->cluster.now_ms, &state->scratch, &proposal, &error);
    if (possible && proposal.obstacle)
        outcome.refusal =
            arena_printf(arena, "%s; the earliest from_s is %" PRId64, proposal.obstacle,
                         (proposal.booking.from_ms - STAGE_EPOCH_MS) / SECOND_MS);
    else if (!stage_apply(stage, STAGE_USER, COMMAND_RESERVE, &booking->request, &error))
        outcome.refusal = arena_copy_text(arena, error.message);
    else
        outcome.id = state->cluster.last_booking;
    return outcome;
}

void sim_booking_follow(const struct stage *stage, struct booking_outcome *outcome)
{
    const struct booking *booking = outcome->id ? booking_find(&stage->state, outcome->id) : NULL;
    if (!booking || booking_is_over(booking))
        outcome->id = 0;
    if (!booking || !booking->from_ms)
        return;
    outcome->from_s = (booking->from_ms - STAGE_EPOCH_MS) / SECOND_MS;
    outcome->until_s = (booking->until_ms - STAGE_EPOCH_MS) / SECOND_MS;
    outcome->milli_gpus = booking_milli_gpus(booking);
}
