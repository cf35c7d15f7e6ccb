/* The query about nodes. */
#include "server/queries.h"

#include <stdlib.h>
#include <string.h>

#include "core/care.h"
#include "core/contract.h"
#include "core/labels.h"
#include "core/loss.h"
#include "core/node.h"
#include "core/pool.h"
#include "server/heartbeat.h"
#include "server/scaling_views.h"

static bool has_work(const struct node *node)
{
    for (size_t i = 0; i < node->members.count; i++)
        if (!node->members.items[i]->ending)
            return true;
    return false;
}

enum node_status node_status_of(const struct outlook *outlook, const struct node *node)
{
    if (node->maintenances && !has_work(node))
        return NODE_STATUS_MAINTENANCE;
    if (node->lost)
        return NODE_STATUS_LOST;
    if (node->evicted_ms)
        return NODE_STATUS_EVICTED;
    if (node->care.repairing)
        return NODE_STATUS_REPAIRING;
    if (node->draining || node->maintenances)
        return has_work(node) ? NODE_STATUS_DRAINING : NODE_STATUS_DRAINED;
    if (!node->joined)
        return NODE_STATUS_NEW;
    if (outlook->reachable && !outlook->reachable(outlook->context, node))
        return NODE_STATUS_UNREACHABLE;
    return node_takes_work(node) ? NODE_STATUS_UP : NODE_STATUS_FAULTY;
}

static const char *tell_automatic_drain(struct asking *asking, const struct node *node)
{
    struct care_plan next = care_next(asking->state, node);
    struct shown left = show_rough_duration(max_i64(next.due_ms - asking->outlook.now_ms, 0));
    if (next.step)
        return arena_printf(asking->arena,
                            next.step == CARE_RETURN ? "healthy again; returns to service in %s"
                                                     : "its repair starts in %s",
                            left.text);
    if (!node->care.ailment.repairable)
        return "it has no repair_command; it returns once healthy, or after `allot node resume`";
    if (node->care.repairs >= CARE_REPAIRS_MAX)
        return arena_printf(asking->arena, "%d repairs did not help, so it needs a person",
                            CARE_REPAIRS_MAX);
    return "it is repaired once it is empty";
}

/* What happens to the node next, or what it waits for. */
static const char *tell_outlook(struct asking *asking, const struct node *node,
                                const struct node_view *view)
{
    const struct pool *pool = state_pool(asking->state, node->pool);
    if (view->suspected_until_ms)
        return arena_printf(
            asking->arena, "many nodes went silent together, so the leader waits up to %s more",
            show_rough_duration(max_i64(view->suspected_until_ms - asking->outlook.now_ms, 0))
                .text);
    if (view->waiting_jobs)
        return arena_printf(asking->arena, "%" PRId64 " %s for its return or `allot node give-up`",
                            view->waiting_jobs,
                            view->waiting_jobs == 1 ? "job waits" : "jobs wait");
    if (node->lost || node->care.repairing)
        return "";
    if (node->evicted_ms > asking->outlook.now_ms)
        return arena_printf(asking->arena, "it goes in %s",
                            show_rough_duration(node->evicted_ms - asking->outlook.now_ms).text);
    if (node->evicted_ms)
        return "it was to have gone; `allot node resume` puts it back in service";
    if (node->care.order_ms)
        return "it is being checked again";
    if (node->care.automatic)
        return tell_automatic_drain(asking, node);
    if (node->draining || !care_has_fault(&node->care))
        return "";
    if (!pool->auto_drain)
        return "not drained, since its pool has --auto-drain 0";
    return pool->auto_drained < care_drain_limit(pool)
               ? ""
               : arena_printf(asking->arena,
                              "not drained, since its pool is at its limit of %" PRId64
                              " drained automatically",
                              care_drain_limit(pool));
}

static void sum_up_gpus(const struct fleet *fleet, const struct node *node, struct node_view *view)
{
    int64_t total = 0, sampled = 0;
    view->gpu_memory_mib = node->gpu_memory_mib;
    for (size_t i = 0; i < node->n_devices; i++) {
        const struct gpu_info *gpu = &node->devices[i];
        const struct gpu_sample *sample = heartbeat_sample(fleet, node->id, (int64_t)i);
        if (sample && sample->utilisation >= 0) {
            total += sample->utilisation;
            sampled++;
        }
        if (!*gpu->uuid)
            continue;
        bool first = !view->gpu_model;
        view->gpu_model = first || strcmp(view->gpu_model, gpu->model) == 0 ? gpu->model : "mixed";
    }
    view->gpu_utilisation = sampled ? (total + sampled / 2) / sampled : -1;
}

static void list_jobs(struct arena *arena, const struct node *node, struct gpu_view *gpu)
{
    int64_t *jobs = ARENA_NEW(arena, int64_t, node->members.count);
    for (size_t i = 0; i < node->members.count; i++)
        for (size_t j = 0; j < node->members.items[i]->n_devices; j++)
            if (node->members.items[i]->devices[j] == gpu->number)
                jobs[gpu->n_jobs++] = node->members.items[i]->job->id;
    gpu->jobs = jobs;
}

static void list_gpus(struct asking *asking, const struct node *node, struct node_view *view)
{
    view->n_devices = (size_t)(node->capacity.milli_gpus / WHOLE_GPU);
    struct gpu_view *gpus = ARENA_NEW(asking->arena, struct gpu_view, view->n_devices);
    for (size_t i = 0; i < view->n_devices; i++) {
        struct gpu_info info = node->n_devices
                                   ? node->devices[i]
                                   : (struct gpu_info){.memory_mib = node->gpu_memory_mib};
        const struct gpu_sample *sample =
            heartbeat_sample(asking_fleet(asking), node->id, (int64_t)i);
        bool sampled = sample && sample->utilisation >= 0;
        gpus[i] = (struct gpu_view){
            .number = (int64_t)i,
            .uuid = info.uuid,
            .model = info.model,
            .memory_mib = info.memory_mib,
            .memory_mib_used = sample ? sample->memory_mib_used : -1,
            .utilisation = sampled ? sample->utilisation : -1,
            .idle_ms = sampled ? sample->idle_ms : -1,
            .milli_held = node->device_use[i],
            .broken = sample && sample->broken,
        };
        list_jobs(asking->arena, node, &gpus[i]);
    }
    view->devices = gpus;
}

static struct node_view view_node(struct asking *asking, const struct node *node)
{
    const struct fleet *fleet = asking_fleet(asking);
    const struct contact *contact = fleet ? fleet_contact(fleet, node->id) : NULL;
    int64_t now_ms = asking->outlook.now_ms;
    enum node_status status = node_status_of(&asking->outlook, node);
    const struct berth *berth = node->berths.count ? node->berths.items[0] : NULL;
    struct node_view view = {
        .name = node->name,
        .pool = state_pool(asking->state, node->pool)->name,
        .state = status,
        .milli_gpus = node->capacity.milli_gpus,
        .milli_gpus_used = node->held.milli_gpus,
        .milli_cpus = node->capacity.milli_cpus,
        .milli_cpus_used = node->held.milli_cpus,
        .memory_mib = node->capacity.memory_mib,
        .memory_mib_used = node->held.memory_mib,
        .host = node->host,
        .reason = node->reason,
        .empty_by_ms = status == NODE_STATUS_DRAINING
                           ? contract_node_empty_by_ms(asking->state, node, now_ms)
                           : 0,
        .promised_to = node->promised ? node->promised->id : 0,
        .booking = berth ? berth->booking->id : 0,
        .booked_from_ms = berth ? berth->from_ms : 0,
        .booked_until_ms = berth ? berth->booking->until_ms : 0,
        .limits_enforced = node->joined && !*node->unenforced,
        .unenforced = node->unenforced,
        .fault = node->care.ailment.fault,
        .auto_drained = node->care.automatic,
        .suspected_until_ms = contact && contact->excused_until_ms
                                  ? now_ms + contact->excused_until_ms - fleet->worked_ms
                                  : 0,
        .interruptible = node_is_interruptible(node),
        .evicted_ms = node->evicted_ms,
        .waiting_jobs = loss_waiting_jobs(asking->state, node),
    };
    for (size_t i = 0; i < node->members.count; i++)
        view.jobs += node->members.items[i]->job->attempt->launch_ms != 0;
    view.labels = node_labels(node, &view.n_labels, asking->arena);
    sum_up_gpus(fleet, node, &view);
    view.outlook = tell_outlook(asking, node, &view);
    if (node->rental.stage) {
        view.provider = state_pool(asking->state, node->pool)->scaling.provider;
        view.outlook = *view.outlook ? view.outlook : tell_rental(asking, node);
    }
    return view;
}

static int compare_nodes(const void *a, const void *b)
{
    return strverscmp((*(const struct node *const *)a)->name,
                      (*(const struct node *const *)b)->name);
}

static bool list_nodes(struct asking *asking, const struct nodes_query *query,
                       struct nodes_view *view)
{
    const struct state *state = asking->state;
    const struct pool *pool = *query->pool ? pool_lookup(state, query->pool, asking->error) : NULL;
    if (*query->pool && !pool)
        return false;
    const struct node **chosen = ARENA_NEW(asking->arena, const struct node *, state->nodes.count);
    size_t count = 0;
    for (size_t i = 0; i < state->nodes.count; i++) {
        const struct node *node = state->nodes.items[i];
        if (!node->removed && (!pool || node->pool == pool->id) &&
            (!*query->after || strverscmp(node->name, query->after) > 0))
            chosen[count++] = node;
    }
    qsort(chosen, count, sizeof(const struct node *), compare_nodes);
    if (query->limit > 0 && (size_t)query->limit < count) {
        count = (size_t)query->limit;
        view->next = chosen[count - 1]->name;
    }
    struct node_view *rows = ARENA_NEW(asking->arena, struct node_view, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = view_node(asking, chosen[i]);
    view->nodes = rows;
    view->n_nodes = count;
    return true;
}

bool answer_nodes(struct asking *asking, const void *query, void *view)
{
    const char *name = ((const struct nodes_query *)query)->name;
    struct nodes_view *page = view;
    *page = (struct nodes_view){.now_ms = asking->outlook.now_ms, .next = ""};
    if (!*name)
        return list_nodes(asking, query, page);
    const struct node *node = node_lookup(asking->state, name, asking->error);
    if (!node)
        return false;
    struct node_view *row = ARENA_NEW(asking->arena, struct node_view, 1);
    *row = view_node(asking, node);
    list_gpus(asking, node, row);
    page->nodes = row;
    page->n_nodes = 1;
    return true;
}
