#include "core/hindrance.h"

#include <stdlib.h>

#include "core/ceiling.h"
#include "core/earnings.h"
#include "core/guarantee.h"

static struct shown gpu_hours(int64_t amount)
{
    return show_decimal(divide_up(amount, HOUR_MS), THOUSAND);
}

static const char *tell_overdraft(const struct state *state, const struct booking *booking,
                                  struct overdraft overdraft, struct arena *arena)
{
    const struct pool *pool = state_pool(state, booking->pool);
    int64_t least_ms = earnings_least_ms(pool);
    const char *least = booking->length_ms < least_ms
                            ? arena_printf(arena, " (each booking counts as at least %s)",
                                           show_rough_duration(least_ms).text)
                            : "";
    return arena_printf(
        arena,
        "\"%s\" would have booked %s GPU-hours within %s%s, and its share of the pool "
        "%s earns %s in that time%s",
        overdraft.budget->path, gpu_hours(overdraft.booked).text,
        show_duration(pool->window_ms).text, least, pool->name, gpu_hours(overdraft.earned).text,
        state->loans_due_ms ? ", with only those loans that outlast the booking" : "");
}

static const char *tell_ceiling(const struct opening_search *search, struct ceiling ceiling)
{
    const struct pool *pool = state_pool(search->state, search->booking->pool);
    const char *rule =
        ceiling.limit.budget
            ? limit_describe(search->state, ceiling.limit, search->arena)
            : arena_printf(search->arena, "the guarantees in the pool %s leave %s", pool->name,
                           show_decimal(ceiling.limit.rate, WHOLE_GPU).text);
    const char *how =
        !ceiling.is_indirect ? "booked at once"
        : ceiling.limit.budget
            ? "booked or held by a job's protection at once"
            : arena_printf(search->arena, "booked within %s of each other",
                           show_rough_duration(2 * guarantee_reach_ms(search->state)).text);
    return arena_printf(search->arena, "%s GPUs would be %s, and %s",
                        show_decimal(ceiling.booked, WHOLE_GPU).text, how, rule);
}

/* How the nodes that it could use stand at the time that it asked for. */
struct headcount {
    int64_t vacant, booked, promised, protected, guaranteed;
};

static struct headcount count_nodes(const struct opening_search *search)
{
    const struct booking *booking = search->booking;
    int64_t from_ms = booking->not_before_ms;
    struct headcount nodes = {0};
    size_t count;
    struct offer *offers = offers_gather(search, &count);
    for (size_t i = 0; i < count; i++) {
        const struct node *node = offers[i].node;
        bool booked = false;
        for (size_t j = 0; j < node->berths.count; j++)
            booked |= node->berths.items[j]->from_ms < from_ms + booking->length_ms &&
                      node->berths.items[j]->booking->until_ms > from_ms;
        ++*(booked                          ? &nodes.booked
            : offers[i].clear_ms <= from_ms ? &nodes.vacant
            : offers[i].guaranteed          ? &nodes.guaranteed
            : node->promised                ? &nodes.promised
                                            : &nodes.protected);
    }
    free(offers);
    return nodes;
}

const char *hindrance_now(const struct opening_search *search)
{
    const struct booking *booking = search->booking;
    struct headcount nodes = count_nodes(search);
    struct overdraft overdraft = earnings_overdraft(search->state, booking, booking->not_before_ms);
    if (overdraft.budget)
        return tell_overdraft(search->state, booking, overdraft, search->arena);
    struct ceiling ceiling;
    struct slot slot = opening_find(search, booking->not_before_ms);
    if (slot.from_ms == booking->not_before_ms && ceiling_passed(search, slot, &ceiling))
        return tell_ceiling(search, ceiling);
    const struct {
        int64_t count;
        const char *how;
    } parts[] = {{nodes.booked, "booked"},
                 {nodes.guaranteed, "kept for a guarantee"},
                 {nodes.promised, "promised to a job"},
                 {nodes.protected, "held by a job's protection or grace"}};
    const char *text = arena_printf(
        search->arena, "it needs %" PRId64 " node%s, and at that time %" PRId64 " can be had",
        booking->nodes, booking->nodes == 1 ? "" : "s", nodes.vacant);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].count)
            text = arena_printf(search->arena, "%s, %" PRId64 " %s %s", text, parts[i].count,
                                parts[i].count == 1 ? "is" : "are", parts[i].how);
    return nodes.vacant >= booking->nodes && *booking->within
               ? arena_printf(search->arena, "%s, but too few in any one %s", text, booking->within)
               : text;
}

bool hindrance_check(const struct opening_search *search, struct error *error)
{
    struct ceiling ceiling;
    if (ceiling_passed(search, (struct slot){0}, &ceiling))
        return REFUSE(error, "%s: book fewer", tell_ceiling(search, ceiling));
    struct overdraft overdraft = earnings_overdraft(search->state, search->booking, 0);
    return !overdraft.budget ||
           REFUSE(error, "%s: book fewer GPUs%s",
                  tell_overdraft(search->state, search->booking, overdraft, search->arena),
                  search->booking->length_ms >
                          earnings_least_ms(state_pool(search->state, search->booking->pool))
                      ? ", or for less time"
                      : "");
}
