/* Checking a request for a booking, and working out what it would come to: core/reserve.h. */
#include <string.h>

#include "core/account.h"
#include "core/booking.h"
#include "core/budget.h"
#include "core/check.h"
#include "core/constraint.h"
#include "core/hindrance.h"
#include "core/identity.h"
#include "core/mending.h"
#include "core/node.h"
#include "core/pool.h"
#include "core/reserve.h"
#include "core/role.h"

/* A later start that is offered can still be had this long afterwards, though graces run from the
 * present. */
#define OFFER_LASTS_MS MINUTE_MS

static bool check_subject(const struct reserve *reserve, struct error *error)
{
    if (!reserve->maintenance) {
        if (reserve->n_nodes)
            return REFUSE(error, "only a booking for --maintenance names its nodes");
        if (!*reserve->budget)
            return REFUSE(error, "the booking names no budget");
        if (reserve->milli_gpus < WHOLE_GPU || reserve->milli_gpus % WHOLE_GPU ||
            reserve->milli_gpus > POOL_GPUS_MAX * WHOLE_GPU)
            return REFUSE(error, "a booking takes a whole number of GPUs, from 1 to %d",
                          POOL_GPUS_MAX);
        return check_range("a node's thousandths of a GPU", reserve->node_milli_gpus, 0,
                           NODE_GPUS_MAX * WHOLE_GPU, error);
    }
    if (*reserve->budget || *reserve->pool || reserve->milli_gpus || reserve->node_milli_gpus ||
        reserve->n_require || *reserve->within)
        return REFUSE(error,
                      "maintenance takes nodes by name, and no budget, pool, GPUs or labels");
    if (!*reserve->reason)
        return REFUSE(error, "maintenance needs a --reason, for the ledger and the jobs it moves");
    return check_range("the number of nodes", (int64_t)reserve->n_nodes, 1, NODES_MAX, error);
}

bool reserve_check(const void *body, struct error *error)
{
    const struct reserve *reserve = body;
    const char *name = reserve->name;
    if (*name && (!name[strspn(name, "0123456789")] || strcmp(name, "none") == 0))
        return REFUSE(error, "a booking's name cannot be a number, or \"none\"");
    if (reserve->until_ms && (reserve->for_ms || reserve->asap))
        return REFUSE(error, "--until goes with neither --for nor --asap");
    return (!*name || check_name("a booking's name", name, error)) &&
           check_size("the reason", reserve->reason, REASON_BYTES_MAX, error) &&
           check_range("the start", reserve->from_ms, 0, CLUSTER_TIME_MAX_MS, error) &&
           check_duration("the wait for a booking", reserve->in_ms, 0, BOOKING_AHEAD_MAX_MS,
                          error) &&
           check_range("the end", reserve->until_ms, 0, CLUSTER_TIME_MAX_MS, error) &&
           constraint_check(&(struct submit){.require = reserve->require,
                                             .n_require = reserve->n_require,
                                             .within = reserve->within},
                            error) &&
           check_subject(reserve, error);
}

static bool choose_times(const struct reserve *reserve, struct booking *booking,
                         struct error *error)
{
    int64_t now_ms = booking->made_ms;
    int64_t from_ms = reserve->from_ms ? reserve->from_ms : now_ms + reserve->in_ms;
    if (from_ms < now_ms)
        return REFUSE(error, "that start is in the past, %s ago: give a later --from, or --asap",
                      show_rough_duration(now_ms - from_ms).text);
    if (from_ms > now_ms + BOOKING_AHEAD_MAX_MS)
        return REFUSE(error, "a booking starts within %s",
                      show_duration(BOOKING_AHEAD_MAX_MS).text);
    if (reserve->until_ms && reserve->until_ms <= from_ms)
        return REFUSE(error, "the booking would end before it starts: give a later --until");
    booking->not_before_ms = from_ms;
    booking->length_ms = reserve->until_ms ? reserve->until_ms - from_ms : reserve->for_ms;
    return check_duration("a booking", booking->length_ms, BOOKING_MIN_MS, BOOKING_MAX_MS, error);
}

static bool name_nodes(const struct state *state, const struct reserve *reserve,
                       struct booking *booking, struct arena *arena, struct error *error)
{
    bool *named = ARENA_NEW(arena, bool, state->nodes.count + 1);
    booking->berths = ARENA_NEW(arena, struct berth, reserve->n_nodes);
    for (size_t i = 0; i < reserve->n_nodes; i++) {
        const struct node *node = node_lookup(state, reserve->nodes[i], error);
        if (!node)
            return false;
        if (i && node->pool != booking->pool)
            return REFUSE(error, "%s and %s are in different pools: make a booking for each",
                          reserve->nodes[0], node->name);
        booking->pool = node->pool;
        if (!named[node->id])
            booking->berths[booking->n_berths++].node = node->id;
        named[node->id] = true;
    }
    booking->nodes = (int64_t)booking->n_berths;
    return true;
}

static bool has_size(const struct node *node, const void *milli_gpus)
{
    return node->capacity.milli_gpus == *(const int64_t *)milli_gpus &&
           !node_is_interruptible(node);
}

/* Of the sizes of node that the pool has enough of, the one that leaves fewest GPUs over, and then
 * the largest. Nodes that are lost or drained count, since they may come back. */
static bool choose_size(const struct pool *pool, const struct reserve *reserve,
                        struct booking *booking)
{
    struct constraint constraint = booking_constraint(booking);
    for (size_t i = 0; i < pool->kinds.count; i++) {
        int64_t size = pool->kinds.items[i].capacity.milli_gpus;
        if (!size || (reserve->node_milli_gpus && size != reserve->node_milli_gpus))
            continue;
        int64_t nodes = divide_up(reserve->milli_gpus, size);
        int order = COMPARE(nodes * size, booking_milli_gpus(booking));
        if ((!booking->nodes || order < 0 || (!order && nodes < booking->nodes)) &&
            nodes <= constraint_most_nodes(&constraint, pool, has_size, &size)) {
            booking->pool = pool->id;
            booking->nodes = nodes;
            booking->node_milli_gpus = size;
        }
    }
    return booking->nodes;
}

static bool choose_block(const struct state *state, const struct identity *user,
                         const struct reserve *reserve, struct booking *booking,
                         struct error *error)
{
    const struct budget *budget = budget_lookup(state, reserve->budget, error);
    const struct pool *named = budget ? pool_lookup(state, reserve->pool, error) : NULL;
    if (!named)
        return false;
    if (!identity_may_submit(user, budget) && !role_manages(user, budget))
        return FAIL(error, ERROR_DENIED,
                    "only a member or a manager of \"%s\" may book for it, which %s is not",
                    budget->path, user->name);
    if (*reserve->pool && named->unit == UNIT_CORES)
        return REFUSE(error,
                      "%s is a CPU pool, which is booked only for maintenance: to be sure of "
                      "its cores, ask for a guarantee",
                      named->name);
    booking->budget = budget->id;
    for (size_t i = 0; i < state->pools.count; i++)
        if ((!*reserve->pool || state->pools.items[i] == named) &&
            choose_size(state->pools.items[i], reserve, booking))
            return true;
    struct buffer labels = {0};
    struct constraint constraint = booking_constraint(booking);
    constraint_describe(&constraint, &labels);
    error_set(error, ERROR_REFUSED,
              "%s %s GPUs on nodes of %s size%s%s, not counting interruptible ones: see `allot "
              "node list`",
              *reserve->pool ? "that pool does not have" : "no pool has",
              show_decimal(reserve->milli_gpus, WHOLE_GPU).text,
              reserve->node_milli_gpus ? "that" : "one", labels.size ? " " : "",
              buffer_text(&labels));
    buffer_close(&labels);
    return false;
}

static const struct account *team_of(const struct state *state, const struct booking *booking)
{
    return account_top(state_budget(state, booking->budget)->accounts.items[booking->pool - 1]);
}

static bool check_counts(const struct state *state, const struct identity *user,
                         const struct booking *booking, struct error *error)
{
    const struct pool *pool = state_pool(state, booking->pool);
    size_t of_team = 0, asap = 0, asap_of_team = 0;
    for (size_t i = 0; i < state->bookings.count; i++) {
        const struct booking *other = state->bookings.items[i];
        if (booking_is_over(other))
            continue;
        if (*booking->name && strcmp(other->name, booking->name) == 0)
            return REFUSE(error, "booking %" PRId64 " is called \"%s\" already", other->id,
                          other->name);
        bool is_teams = team_of(state, other) == team_of(state, booking);
        bool is_pending = other->asap && other->state != BOOKING_ACTIVE;
        of_team += is_teams;
        asap += is_pending && other->pool == booking->pool;
        asap_of_team += is_pending && is_teams;
    }
    if (pool->bookings.count >= role_limit(user, POOL_BOOKINGS_MAX))
        return REFUSE(error, "the pool %s has its limit of %zu bookings", pool->name,
                      role_limit(user, POOL_BOOKINGS_MAX));
    if (!booking->maintenance && of_team >= TEAM_BOOKINGS_MAX)
        return REFUSE(error, "a top-level budget has at most %d bookings in a pool: cancel one",
                      TEAM_BOOKINGS_MAX);
    if (booking->asap && !booking->maintenance && asap_of_team >= TEAM_ASAP_MAX)
        return REFUSE(error,
                      "a top-level budget has at most %d bookings with --asap that have not "
                      "begun in a pool: give --from instead",
                      TEAM_ASAP_MAX);
    return !booking->asap || asap < POOL_ASAP_MAX ||
           REFUSE(error,
                  "the pool %s has its limit of %d bookings with --asap: give --from instead",
                  pool->name, POOL_ASAP_MAX);
}

/* Maintenance needs its very nodes, and a booking for jobs that has not begun does not. */
static bool find_exchanges(const struct opening_search *search, struct slot slot,
                           struct proposal *proposal)
{
    const struct state *state = search->state;
    const struct pool *pool = state_pool(state, search->booking->pool);
    bool *wanted = ARENA_NEW(search->arena, bool, pool->nodes.count);
    for (size_t i = 0; i < slot.n_berths; i++)
        wanted[state_node(state, slot.berths[i].node)->index] = true;
    bool *taken = arena_copy(search->arena, wanted, pool->nodes.count * sizeof *wanted);
    struct exchange *exchanges = ARENA_NEW(search->arena, struct exchange, pool->nodes.count);
    size_t count = 0;
    for (size_t i = 0; i < pool->bookings.count; i++) {
        const struct booking *other = pool->bookings.items[i];
        for (size_t j = 0; j < other->n_berths && other->until_ms > slot.from_ms; j++) {
            if (!wanted[state_node(state, other->berths[j].node)->index] ||
                other->berths[j].from_ms >= slot.from_ms + search->booking->length_ms)
                continue;
            const struct node *stand_in = mending_stand_in(
                &(struct opening_search){state, other, search->now_ms, search->arena, false},
                taken);
            if (!stand_in)
                return false;
            taken[stand_in->index] = true;
            exchanges[count++] = (struct exchange){other->id, other->berths[j].node, stand_in->id};
        }
    }
    proposal->exchanges = exchanges;
    proposal->n_exchanges = count;
    return true;
}

static struct slot find_slot(struct opening_search search, int64_t from_ms,
                             struct proposal *proposal)
{
    proposal->n_exchanges = 0;
    if (search.booking->maintenance) {
        search.past_movable = true;
        struct slot slot = opening_find(&search, from_ms);
        if (find_exchanges(&search, slot, proposal))
            return slot;
        search.past_movable = false;
    }
    return opening_find_allowed(&search, from_ms);
}

static int64_t whole_second_ms(int64_t at_ms)
{
    return divide_up(at_ms, SECOND_MS) * SECOND_MS;
}

/* A start that a person can read off and type. */
static struct slot find_later_slot(struct opening_search search, struct proposal *proposal)
{
    search.now_ms += OFFER_LASTS_MS;
    struct slot slot = find_slot(search, search.booking->not_before_ms, proposal);
    while (slot.from_ms != whole_second_ms(slot.from_ms))
        slot = find_slot(search, whole_second_ms(slot.from_ms), proposal);
    return slot;
}

static bool choose_slot(const struct opening_search *search, struct proposal *proposal,
                        struct error *error)
{
    struct booking *booking = &proposal->booking;
    if (!hindrance_check(search, error))
        return false;
    struct slot slot = find_slot(*search, booking->not_before_ms, proposal);
    if (!booking->asap && slot.from_ms != booking->not_before_ms) {
        proposal->obstacle = hindrance_now(search);
        slot = find_later_slot(*search, proposal);
        if (!slot.from_ms)
            return REFUSE(error,
                          "%s. No later start can be found with the nodes that are in service: "
                          "--asap waits for one",
                          proposal->obstacle);
    }
    booking->state = slot.from_ms ? BOOKING_BOOKED : BOOKING_WAITING;
    booking->from_ms = slot.from_ms;
    booking->until_ms = slot.from_ms ? slot.from_ms + booking->length_ms : 0;
    booking->berths = slot.berths;
    booking->n_berths = slot.n_berths;
    booking->domain = (char *)booking_domain(search->state, booking, slot.berths, slot.n_berths);
    return true;
}

bool reserve_propose(const struct state *state, const struct identity *user,
                     const struct reserve *reserve, int64_t now_ms, struct arena *arena,
                     struct proposal *proposal, struct error *error)
{
    struct booking *booking = &proposal->booking;
    *proposal = (struct proposal){.booking = {
                                      .id = state->cluster.last_booking + 1,
                                      .name = (char *)reserve->name,
                                      .user = user->id,
                                      .maintenance = reserve->maintenance,
                                      .reason = (char *)reserve->reason,
                                      .asap = reserve->asap,
                                      .made_ms = now_ms,
                                      .require = (char **)reserve->require,
                                      .n_require = reserve->n_require,
                                      .within = (char *)reserve->within,
                                  }};
    bool chosen = reserve->maintenance ? sender_check(SENDER_ADMINISTRATOR, user,
                                                      "book nodes for maintenance", error) &&
                                             name_nodes(state, reserve, booking, arena, error)
                                       : choose_block(state, user, reserve, booking, error);
    return chosen && choose_times(reserve, booking, error) &&
           check_counts(state, user, booking, error) &&
           choose_slot(&(struct opening_search){state, booking, now_ms, arena, false}, proposal,
                       error);
}
