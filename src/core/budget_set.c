#include "core/budget_set.h"

#include <stdlib.h>
#include <string.h>

#include "core/allowance.h"
#include "core/budget.h"
#include "core/check.h"
#include "core/pool.h"
#include "core/role.h"

static int compare_paths(const void *a, const void *b)
{
    return bytes_compare(*(const struct bytes *)a, *(const struct bytes *)b);
}

/* Sorts the paths, and returns how many differ. `repeated` gets one that does not, if any. */
static size_t count_distinct(struct bytes *paths, size_t count, struct bytes *repeated)
{
    size_t distinct = count;
    if (count)
        qsort(paths, count, sizeof *paths, compare_paths);
    for (size_t i = 1; i < count; i++)
        if (bytes_compare(paths[i - 1], paths[i]) == 0) {
            *repeated = paths[i];
            distinct--;
        }
    return distinct;
}

bool budget_set_check(const void *body, struct error *error)
{
    const struct budget_set *set = body;
    if (!check_range("the number of budgets given", (int64_t)set->n_budgets, 1, BUDGETS_MAX, error))
        return false;
    if (set->prune && *set->pool)
        return REFUSE(error,
                      "budgets are shared by every pool, so one pool's weights cannot prune them");
    for (size_t i = 0; i < set->n_budgets; i++) {
        const struct budget_weight *row = &set->budgets[i];
        if (!budget_check_path(row->budget, error) ||
            !budget_check_weight(row->budget, row->weight, error) || !allowances_check(row, error))
            return false;
    }
    struct bytes *paths = must_alloc(set->n_budgets * sizeof *paths), repeated = {0};
    for (size_t i = 0; i < set->n_budgets; i++)
        paths[i] = bytes_of_text(set->budgets[i].budget);
    count_distinct(paths, set->n_budgets, &repeated);
    free(paths);
    if (repeated.data)
        return REFUSE(error, "the budget \"%s\" is given twice", (const char *)repeated.data);
    return true;
}

/* The size of the path's next longer prefix that names a budget, or 0 after the whole path. */
static size_t next_prefix(const char *path, size_t size)
{
    return path[size] ? size + 1 + strcspn(path + size + 1, "/") : 0;
}

static bool may_change(struct call *call, const struct budget *parent, const char *verb,
                       struct bytes path)
{
    return role_manages(call->actor, parent) ||
           role_check_manages(call->actor, parent,
                              arena_printf(&call->state->scratch, "%s \"%.*s\"", verb,
                                           (int)path.size, (const char *)path.data),
                              call->error);
}

/* Of one budget_set, before it changes anything. */
struct survey {
    const struct pool *pool;
    bool *kept;                 /* By id: it is named, or is above one that is. */
    VECTOR(struct bytes) fresh; /* Paths that were never budgets. */
};

/* A row that changes nothing needs no role, so a manager can apply the whole tree's file. */
static bool survey_row(struct call *call, const struct budget_weight *row, struct survey *survey)
{
    const struct budget *above = state_budget(call->state, 0);
    for (size_t size = next_prefix(row->budget, 0); size; size = next_prefix(row->budget, size)) {
        struct bytes path = {(const uint8_t *)row->budget, size};
        const struct budget *budget = budget_find(call->state, path);
        if (budget)
            survey->kept[budget->id] = true;
        else
            VECTOR_PUSH(&survey->fresh, path);
        if (!budget || budget->removed) {
            if (!may_change(call, above, "create", path) ||
                !budget_check_divisible(above, call->error))
                return false;
            continue;
        }
        int64_t weight =
            survey->pool ? budget_plain_weight(budget, survey->pool->id) : budget->weight;
        if (!row->budget[size] && !row->keeps_weight && row->weight != weight &&
            !may_change(call, above, "set the weight of", path))
            return false;
        if (!row->budget[size] && allowances_differ(budget, survey->pool, row) &&
            !may_change(call, above, "set the guarantee or the limit of", path))
            return false;
        above = budget;
    }
    return true;
}

static bool is_pruned(const struct call *call, const struct survey *survey, size_t id)
{
    return !survey->kept[id] && role_manages(call->actor, call->state->budgets.items[id]->parent);
}

static bool survey_set(struct call *call, const struct budget_set *set, struct survey *survey)
{
    struct state *state = call->state;
    for (size_t i = 0; i < set->n_budgets; i++)
        if (!survey_row(call, &set->budgets[i], survey))
            return false;
    struct bytes repeated;
    size_t fresh = count_distinct(survey->fresh.items, survey->fresh.count, &repeated);
    size_t total = state->budgets.count - 1 + fresh, limit = role_limit(call->actor, BUDGETS_MAX);
    if (fresh && total > limit)
        return REFUSE(call->error,
                      "that makes %zu budgets, removed ones included; the limit is %zu", total,
                      limit);
    for (size_t id = state->budgets.count - 1; set->prune && id > 0; id--)
        if (state->budgets.items[id]->jobs && is_pruned(call, survey, id))
            return REFUSE(
                call->error,
                "the budget \"%s\" cannot be pruned while it has jobs: name it, or cancel them",
                state->budgets.items[id]->path);
    return true;
}

static void set_row(struct call *call, const struct budget_weight *row, const struct pool *pool)
{
    struct state *state = call->state;
    const char *path = row->budget;
    for (size_t size = next_prefix(path, 0); size; size = next_prefix(path, size)) {
        struct budget *budget = budget_find(state, (struct bytes){(const uint8_t *)path, size});
        if (!budget)
            budget = budget_insert(state,
                                   &(struct budget){.id = (int64_t)state->budgets.count,
                                                    .path = arena_copy(&state->scratch, path, size),
                                                    .removed = true});
        else if (budget->removed)
            call->receipt->note = "a budget that had been removed is back, with its usage, its "
                                  "members and its managers";
        if (budget->removed && (path[size] || pool || row->keeps_weight))
            budget_set_weight(call, budget, NULL, WEIGHT_ONE);
        if (path[size] || !role_manages(call->actor, budget->parent))
            continue;
        if (!row->keeps_weight)
            budget_set_weight(call, budget, pool, row->weight);
        allowances_set(call, budget, pool, row);
    }
}

bool budget_set_apply(struct call *call, const void *body)
{
    const struct budget_set *set = body;
    struct state *state = call->state;
    size_t count = state->budgets.count;
    struct survey survey = {
        .pool = *set->pool ? pool_lookup(state, set->pool, call->error) : NULL,
        .kept = ARENA_NEW(&state->scratch, bool, count),
    };
    bool ok = (!*set->pool || survey.pool) && survey_set(call, set, &survey) &&
              allowances_vet(call, COMMAND_BUDGET_SET, set);
    free(survey.fresh.items);
    if (!ok)
        return false;
    for (size_t i = 0; i < set->n_budgets; i++)
        set_row(call, &set->budgets[i], survey.pool);
    for (size_t id = count - 1; set->prune && id > 0; id--)
        if (is_pruned(call, &survey, id))
            budget_set_weight(call, state->budgets.items[id], NULL, -1);
    budget_tree_changed(state);
    return true;
}

static bool remove_override(struct call *call, struct budget *budget, const char *name)
{
    const struct pool *pool = pool_lookup(call->state, name, call->error);
    if (!pool)
        return false;
    if (pool_weight_get(budget->overrides, budget->n_overrides, pool->id) < 0)
        return REFUSE(call->error, "\"%s\" has no weight of its own in the pool \"%s\"",
                      budget->path, name);
    budget_set_weight(call, budget, pool, -1);
    return true;
}

static bool remove_subtree(struct call *call, const struct budget *budget, bool recursive)
{
    struct state *state = call->state;
    if (budget->jobs)
        return REFUSE(call->error,
                      "the budget \"%s\" cannot be removed while it has jobs (%" PRId64
                      " now): wait for them, cancel them, or move it instead",
                      budget->path, budget->jobs);
    if (budget->children && !recursive)
        return REFUSE(call->error,
                      "the budget \"%s\" has others below it: give --recursive to remove them too",
                      budget->path);
    for (size_t id = state->budgets.count - 1; id > 0; id--)
        if (budget_is_within(state->budgets.items[id], budget))
            budget_set_weight(call, state->budgets.items[id], NULL, -1);
    return true;
}

bool budget_remove_apply(struct call *call, const void *body)
{
    const struct budget_remove *removal = body;
    struct budget *budget = budget_lookup(call->state, removal->budget, call->error);
    if (!budget ||
        !may_change(call, budget->parent, *removal->pool ? "set the weight of" : "remove",
                    bytes_of_text(budget->path)) ||
        !(*removal->pool ? remove_override(call, budget, removal->pool)
                         : remove_subtree(call, budget, removal->recursive)))
        return false;
    budget_tree_changed(call->state);
    return true;
}
