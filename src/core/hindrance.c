#include "core/hindrance.h"

#include "core/earnings.h"

static struct shown gpu_hours(int64_t amount)
{
    return show_decimal(divide_up(amount, HOUR_MS), THOUSAND);
}

static const char *tell_overdraft(const struct state *state, const struct booking *booking,
                                  struct overdraft overdraft, struct arena *arena)
{
    const struct pool *pool = state_pool(state, booking->pool);
    return arena_printf(
        arena,
        "\"%s\" would have booked %s GPU-hours within %s, and its share of the pool "
        "%s earns %s in that time",
        overdraft.budget->path, gpu_hours(overdraft.booked).text,
        show_duration(pool->window_ms).text, pool->name, gpu_hours(overdraft.earned).text);
}

/* How the nodes that it could use stand at the time that it asked for. */
struct headcount {
    int64_t vacant, booked, promised, protected;
};

static struct headcount count_nodes(const struct opening_search *search)
{
    const struct booking *booking = search->booking;
    const struct pool *pool = state_pool(search->state, booking->pool);
    int64_t from_ms = booking->not_before_ms;
    struct headcount nodes = {0};
    for (size_t i = 0; i < (booking->maintenance ? booking->n_berths : pool->nodes.count); i++) {
        const struct node *node = booking->maintenance
                                      ? state_node(search->state, booking->berths[i].node)
                                      : pool->nodes.items[i];
        if (!booking->maintenance && !opening_suits(booking, node))
            continue;
        bool booked = false;
        for (size_t j = 0; j < node->berths.count; j++)
            booked |= node->berths.items[j]->from_ms < from_ms + booking->length_ms &&
                      node->berths.items[j]->booking->until_ms > from_ms;
        ++*(booked                                      ? &nodes.booked
            : opening_clear_ms(search, node) <= from_ms ? &nodes.vacant
            : node->promised                            ? &nodes.promised
                                                        : &nodes.protected);
    }
    return nodes;
}

const char *hindrance_now(const struct opening_search *search)
{
    const struct booking *booking = search->booking;
    struct headcount nodes = count_nodes(search);
    struct overdraft overdraft = earnings_overdraft(search->state, booking, booking->not_before_ms);
    if (overdraft.budget)
        return tell_overdraft(search->state, booking, overdraft, search->arena);
    const struct {
        int64_t count;
        const char *how;
    } parts[] = {{nodes.booked, "booked"},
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
    struct overdraft overdraft = earnings_overdraft(search->state, search->booking, 0);
    return !overdraft.budget ||
           REFUSE(error, "%s: book fewer GPUs, or for less time",
                  tell_overdraft(search->state, search->booking, overdraft, search->arena));
}
