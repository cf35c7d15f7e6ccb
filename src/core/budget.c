#include "core/budget.h"

#include <stdlib.h>
#include <string.h>

#include "core/account.h"
#include "core/check.h"
#include "core/ledger.h"
#include "core/pool.h"

/* The budget, removed or not, whose path is these bytes. */
static struct budget *find(const struct state *state, const char *path, size_t size)
{
    struct budget *budget;
    HASH_FIND(hh, state->budget_paths, path, size, budget);
    return budget;
}

struct budget *budget_insert(struct state *state, const struct budget *record)
{
    struct budget *budget = must_copy(record, sizeof *record);
    schema_adopt(&budget_schema, budget);
    ALLOT_ASSERT((size_t)budget->id == state->budgets.count);
    if (budget->id) {
        const char *slash = strrchr(budget->path, '/');
        budget->parent = find(state, budget->path, slash ? (size_t)(slash - budget->path) : 0);
        ALLOT_ASSERT(budget->parent);
        budget->parent->children += !budget->removed;
    }
    VECTOR_PUSH(&state->budgets, budget);
    HASH_ADD_KEYPTR(hh, state->budget_paths, budget->path, strlen(budget->path), budget);
    for (size_t i = 0; i < state->pools.count; i++)
        account_open(state, state->pools.items[i], budget);
    return budget;
}

void budgets_close(struct state *state)
{
    HASH_CLEAR(hh, state->budget_paths);
    for (size_t i = 0; i < state->budgets.count; i++) {
        struct budget *budget = state->budgets.items[i];
        schema_release(&budget_schema, budget);
        free(budget->accounts.items);
        free(budget);
    }
    free(state->budgets.items);
}

struct budget *budget_lookup(const struct state *state, const char *path, struct error *error)
{
    struct budget *budget = find(state, path, strlen(path));
    if (budget && budget->id && !budget->removed)
        return budget;
    struct nearest nearest = {.word = path};
    for (size_t i = 1; i < state->budgets.count; i++) {
        const struct budget *other = state->budgets.items[i];
        const char *slash = strrchr(other->path, '/');
        if (other->removed)
            continue;
        nearest_offer(&nearest, other->path);
        if (slash)
            nearest_offer_as(&nearest, slash + 1, other->path);
    }
    refuse_unknown("budget", &nearest, "allot budget tree", error);
    return NULL;
}

static struct pool_weight *find_override(const struct budget *budget, int64_t pool)
{
    for (size_t i = 0; i < budget->n_overrides; i++)
        if (budget->overrides[i].pool == pool)
            return &budget->overrides[i];
    return NULL;
}

int64_t budget_weight(const struct budget *budget, int64_t pool)
{
    const struct pool_weight *override = find_override(budget, pool);
    return budget->removed ? 0 : override ? override->weight : budget->weight;
}

bool budget_is_within(const struct budget *budget, const struct budget *ancestor)
{
    while (budget && budget != ancestor)
        budget = budget->parent;
    return budget;
}

bool budget_check_path(const char *path, struct error *error)
{
    if (!check_size("a budget's path", path, BUDGET_PATH_BYTES_MAX, error))
        return false;
    if (!text_is_printable(path))
        return REFUSE(error, "the budget \"%s\" has a control character or is not UTF-8", path);
    int depth = 0;
    for (const char *part = path;; part++) {
        size_t size = strcspn(part, "/");
        if (size <= 2 && strspn(part, ".") == size)
            return REFUSE(
                error,
                "the budget \"%s\" has a part that is empty, . or ..: write it as team/project",
                path);
        if (part[0] == ' ' || part[size - 1] == ' ')
            return REFUSE(error, "the budget \"%s\" has a part that starts or ends with a space",
                          path);
        depth++;
        part += size;
        if (!*part)
            break;
    }
    if (depth > BUDGET_DEPTH_MAX)
        return REFUSE(error, "the budget \"%s\" is %d levels deep; the limit on depth is %d", path,
                      depth, BUDGET_DEPTH_MAX);
    return true;
}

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
        if (!budget_check_path(row->budget, error))
            return false;
        if (row->weight < 0 || row->weight > WEIGHT_MAX)
            return REFUSE(error, "the weight of \"%s\" is %s; it must be from 0 to %s", row->budget,
                          show_decimal(row->weight, WEIGHT_ONE).text,
                          show_decimal(WEIGHT_MAX, WEIGHT_ONE).text);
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

/* Checks that the tree can take the change, and marks in `kept` the budgets that it names or
 * implies. */
static bool survey(struct call *call, const struct budget_set *set, bool *kept)
{
    struct state *state = call->state;
    VECTOR(struct bytes) fresh = {0};
    const struct budget *busy_leaf = NULL;
    for (size_t i = 0; i < set->n_budgets; i++) {
        const char *path = set->budgets[i].budget;
        for (size_t size = next_prefix(path, 0); size; size = next_prefix(path, size)) {
            const struct budget *budget = find(state, path, size);
            if (!budget) {
                VECTOR_PUSH(&fresh, (struct bytes){(const uint8_t *)path, size});
                continue;
            }
            kept[budget->id] = true;
            if (path[size] && budget->jobs && !budget->children)
                busy_leaf = budget;
        }
    }
    struct bytes repeated;
    size_t total = state->budgets.count - 1 + count_distinct(fresh.items, fresh.count, &repeated);
    free(fresh.items);
    if (busy_leaf)
        return REFUSE(call->error,
                      "the budget \"%s\" cannot be divided while it has jobs (%" PRId64
                      " now), because only leaves take jobs: wait for them or cancel them",
                      busy_leaf->path, busy_leaf->jobs);
    if (total > BUDGETS_MAX)
        return REFUSE(call->error, "that makes %zu budgets, removed ones included; the limit is %d",
                      total, BUDGETS_MAX);
    for (size_t id = state->budgets.count - 1; set->prune && id > 0; id--)
        if (!kept[id] && state->budgets.items[id]->jobs)
            return REFUSE(
                call->error,
                "the budget \"%s\" cannot be pruned while it has jobs: name it, or cancel them",
                state->budgets.items[id]->path);
    return true;
}

/* Sets the usual weight, or one pool's. A weight of -1 removes the budget. */
static void set_weight(struct call *call, struct budget *budget, const struct pool *pool,
                       int64_t weight)
{
    struct state *state = call->state;
    struct pool_weight *override = pool ? find_override(budget, pool->id) : NULL;
    int64_t before = budget->removed ? -1 : override ? override->weight : budget->weight;
    if (weight == before && (override || !pool))
        return;
    budget->parent->children += (weight >= 0) - (before >= 0);
    budget->removed = weight < 0;
    if (budget->removed) {
        budget->n_overrides = 0;
    } else if (!pool) {
        budget->weight = weight;
    } else if (override) {
        override->weight = weight;
    } else {
        budget->overrides =
            must_resize(budget->overrides, ++budget->n_overrides * sizeof *override);
        budget->overrides[budget->n_overrides - 1] = (struct pool_weight){pool->id, weight};
    }
    account_reweigh(budget);
    state_touch(state, RECORD_BUDGET, budget->id, &budget->changed);

    ledger_begin(state, "budget", call->actor);
    ledger_text(state, "budget", budget->path);
    if (pool)
        ledger_text(state, "pool", pool->name);
    ledger_decimal(state, "before", before, WEIGHT_ONE);
    ledger_decimal(state, "after", weight, WEIGHT_ONE);
    ledger_end(state);
}

static void set_row(struct call *call, const struct budget_weight *row, const struct pool *pool)
{
    struct state *state = call->state;
    const char *path = row->budget;
    for (size_t size = next_prefix(path, 0); size; size = next_prefix(path, size)) {
        struct budget *budget = find(state, path, size);
        if (!budget)
            budget = budget_insert(state,
                                   &(struct budget){.id = (int64_t)state->budgets.count,
                                                    .path = arena_copy(&state->scratch, path, size),
                                                    .removed = true});
        if (budget->removed && (path[size] || pool))
            set_weight(call, budget, NULL, WEIGHT_ONE);
        if (!path[size])
            set_weight(call, budget, pool, row->weight);
    }
}

bool budget_set_apply(struct call *call, const void *body)
{
    const struct budget_set *set = body;
    struct state *state = call->state;
    const struct pool *pool = *set->pool ? pool_lookup(state, set->pool, call->error) : NULL;
    size_t count = state->budgets.count;
    bool *kept = ARENA_NEW(&state->scratch, bool, count);
    if ((*set->pool && !pool) || !survey(call, set, kept))
        return false;
    for (size_t i = 0; i < set->n_budgets; i++)
        set_row(call, &set->budgets[i], pool);
    for (size_t id = count - 1; set->prune && id > 0; id--)
        if (!kept[id])
            set_weight(call, state->budgets.items[id], NULL, -1);
    pools_revise(state);
    return true;
}
