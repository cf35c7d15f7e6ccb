/* The query for a page of nodes against time: what ran there, what runs, and what is due. */
#include "server/queries.h"

#include <string.h>

#include "core/contract.h"
#include "core/history.h"
#include "core/pool.h"
#include "core/rate.h"
#include "core/stay.h"
#include "server/reading.h"
#include "wire/board_views.h"

/* A node of shared GPUs can hold a great many. */
enum { LIVE_BARS_MAX = 256 };

struct drawing {
    struct asking *asking;
    int64_t since_ms, now_ms;
    size_t past_bars_max; /* Of one node. */
    struct timeline_row *row;
    struct timeline_bar *bars;
};

static struct timeline_bar *add_bar(struct drawing *drawing, enum bar_kind kind,
                                    const struct job *job, const struct stay *stay)
{
    const struct state *state = drawing->asking->state;
    struct timeline_bar *bar = &drawing->bars[drawing->row->n_bars++];
    *bar = (struct timeline_bar){
        .kind = kind,
        .job = job->id,
        .attempt = stay->attempt,
        .name = job->name,
        .budget = state_budget(state, stay->budget)->path,
        .user = state_identity(state, job->user)->name,
        .milli_size = stay->rate,
        .devices = stay->devices,
        .n_devices = stay->n_devices,
        .allocated = stay->allocated,
        .start_ms = stay->start_ms,
        .protected_until_ms = stay->allocated ? stay->protected_until_ms : 0,
        .end_ms = stay->end_ms,
        .outcome = stay->outcome,
    };
    return bar;
}

static bool take_stay(void *context, struct bytes key, const void *record)
{
    (void)key;
    struct drawing *drawing = context;
    struct asking *asking = drawing->asking;
    const struct stay *stay = record;
    if (stay->end_ms < drawing->since_ms)
        return false;
    if (drawing->row->n_bars == drawing->past_bars_max) {
        drawing->row->cut_ms = stay->end_ms;
        return false;
    }
    const struct job *job = history_job(asking->state, stay->job, asking->arena, asking->error);
    if (job)
        add_bar(drawing, BAR_ENDED, job, stay);
    return true;
}

static void add_future(struct drawing *drawing, enum bar_kind kind, const struct job *job,
                       struct stay stay)
{
    stay.protected_until_ms = stay.start_ms + job->terms.min_runtime_ms;
    stay.end_ms = job->time_limit_ms ? stay.start_ms + job->time_limit_ms : 0;
    add_bar(drawing, kind, job, &stay);
}

static void add_member(struct drawing *drawing, const struct node *node,
                       const struct member *member)
{
    const struct job *job = member->job;
    const struct attempt *attempt = job->attempt;
    const struct state *state = drawing->asking->state;
    struct stay stay = stay_of(job, member);
    if (!attempt->launch_ms) {
        stay.attempt = 0;
        stay.start_ms = max_i64(attempt->room_by_ms, drawing->now_ms);
        add_future(drawing, BAR_PINNED, job, stay);
        return;
    }
    if (!stay.start_ms)
        stay.start_ms = attempt->launch_ms;
    if (job->time_limit_ms)
        stay.end_ms = stay.start_ms + job->time_limit_ms + job->terms.grace_ms;
    if (attempt->outcome || node->draining) {
        int64_t gone_ms = contract_gone_by_ms(state, job, drawing->now_ms);
        stay.end_ms = stay.end_ms ? min_i64(stay.end_ms, gone_ms) : gone_ms;
    }
    add_bar(drawing, BAR_LIVE, job, &stay);
}

static void draw_node(struct drawing *drawing, const struct node *node, struct timeline_row *row)
{
    struct asking *asking = drawing->asking;
    size_t live = (size_t)min_i64((int64_t)node->members.count, LIVE_BARS_MAX);
    enum node_status status = node_status_of(&asking->outlook, node);
    drawing->row = row;
    drawing->bars =
        ARENA_NEW(asking->arena, struct timeline_bar, drawing->past_bars_max + live + 1);
    *row = (struct timeline_row){
        .name = node->name,
        .state = status,
        .milli_size = resources_rate(node->capacity, state_pool(asking->state, node->pool)->unit),
        .reason = node->draining ? node->reason : node->care.ailment.fault,
        .empty_by_ms = status == NODE_STATUS_DRAINING
                           ? contract_node_empty_by_ms(asking->state, node, drawing->now_ms)
                           : 0,
        .interruptible = node_is_interruptible(node),
        .bars = drawing->bars,
    };
    if (node->evicted_ms > drawing->now_ms)
        row->empty_by_ms = node->evicted_ms;
    struct reading stays = {record_key(RECORD_STAY, node->id), 1, &stay_schema, false};
    reading_step(&stays, asking, (int64_t)drawing->past_bars_max + 1, take_stay, drawing);
    for (size_t i = 0; i < live; i++)
        add_member(drawing, node, node->members.items[i]);
    const struct job *job = node->promised;
    if (job)
        add_future(drawing, BAR_PROMISED, job,
                   (struct stay){.budget = job->budget,
                                 .allocated = terms_allocated(&job->terms),
                                 .rate = terms_rate(&job->terms) / job->terms.nodes,
                                 .start_ms = max_i64(job->pledge->start_ms, drawing->now_ms)});
}

struct berthing {
    struct timeline_row *row; /* NULL for a node that is not on the page. */
    struct timeline_berth *berths;
};

static void add_berth(const struct state *state, struct berthing *node, const struct berth *berth,
                      const struct booking *booking)
{
    if (node->row && node->row->n_bookings < TIMELINE_BERTHS_MAX &&
        berth->from_ms < booking->until_ms)
        node->berths[node->row->n_bookings++] = (struct timeline_berth){
            booking->id,
            booking->name,
            booking->maintenance ? "" : state_budget(state, booking->budget)->path,
            booking->reason,
            berth->from_ms,
            booking->until_ms};
}

/* Those that are open come first, soonest first, and then the latest of those that are over. */
static void draw_bookings(const struct drawing *drawing, const struct pool *pool,
                          const struct node **nodes, struct timeline_row *rows, size_t count)
{
    const struct state *state = drawing->asking->state;
    struct arena *arena = drawing->asking->arena;
    struct berthing *by_id = ARENA_NEW(arena, struct berthing, state->nodes.count + 1);
    for (size_t i = 0; i < count; i++) {
        struct berthing *node = &by_id[nodes[i]->id];
        *node = (struct berthing){&rows[i],
                                  ARENA_NEW(arena, struct timeline_berth, TIMELINE_BERTHS_MAX)};
        rows[i].bookings = node->berths;
        for (size_t j = 0; j < nodes[i]->berths.count; j++)
            add_berth(state, node, nodes[i]->berths.items[j], nodes[i]->berths.items[j]->booking);
    }
    for (size_t i = state->bookings.count; i--;) {
        const struct booking *booking = state->bookings.items[i];
        if (booking->pool != pool->id || !booking_is_over(booking) || !booking->from_ms ||
            booking->until_ms < drawing->since_ms)
            continue;
        for (size_t j = 0; j < booking->n_berths; j++)
            add_berth(state, &by_id[booking->berths[j].node], &booking->berths[j], booking);
    }
}

/* Keeps the first few in order as it goes, which costs less than sorting a large pool. */
static void choose_nodes(const struct pool *pool, const struct timeline_query *query, size_t limit,
                         const struct node **chosen, struct timeline_view *view)
{
    for (size_t i = 0; i < pool->nodes.count; i++) {
        const struct node *node = pool->nodes.items[i];
        if (!strcasestr(node->name, query->search))
            continue;
        view->matching++;
        if (*query->after && strverscmp(node->name, query->after) <= 0) {
            view->skipped++;
            continue;
        }
        size_t place = view->n_nodes;
        for (; place && strverscmp(node->name, chosen[place - 1]->name) < 0; place--)
            chosen[place] = chosen[place - 1];
        chosen[place] = node;
        view->n_nodes += view->n_nodes < limit;
    }
}

bool answer_timeline(struct asking *asking, const void *query, void *view)
{
    const struct timeline_query *asked = query;
    const struct pool *pool = pool_lookup(asking->state, asked->pool, asking->error);
    if (!pool)
        return false;
    struct timeline_view *page = view;
    *page = (struct timeline_view){
        .pool = pool->name,
        .unit = pool->unit,
        .now_ms = max_i64(asking->outlook.now_ms, asking->state->cluster.now_ms),
        .began_ms = pool->first_capacity_ms};
    const struct node *chosen[TIMELINE_NODES_MAX + 1];
    int64_t limit =
        asked->limit > 0 ? min_i64(asked->limit, TIMELINE_NODES_MAX) : TIMELINE_NODES_MAX;
    choose_nodes(pool, asked, (size_t)limit, chosen, page);

    struct timeline_row *rows = ARENA_NEW(asking->arena, struct timeline_row, page->n_nodes);
    struct drawing drawing = {
        .asking = asking, .since_ms = asked->since_ms, .now_ms = page->now_ms};
    for (size_t i = 0; i < page->n_nodes; i++) {
        drawing.past_bars_max = TIMELINE_PAST_BARS_MAX / page->n_nodes;
        draw_node(&drawing, chosen[i], &rows[i]);
        if (page->skipped + (int64_t)page->n_nodes < page->matching)
            page->next = rows[i].name;
    }
    if (asking->state->bookings.count)
        draw_bookings(&drawing, pool, chosen, rows, page->n_nodes);
    page->nodes = rows;
    return true;
}
