#include "core/budget.h"

#include <stdlib.h>
#include <string.h>

#include "core/account.h"
#include "core/allowance.h"
#include "core/check.h"
#include "core/ledger.h"
#include "core/loan.h"
#include "core/pool.h"

struct budget *budget_find(const struct state *state, struct bytes path)
{
    struct budget *budget;
    HASH_FIND(hh, state->budget_paths, path.data, path.size, budget);
    return budget;
}

struct bytes budget_parent_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    return (struct bytes){(const uint8_t *)path, slash ? (size_t)(slash - path) : 0};
}

static void index_path(struct state *state, struct budget *budget)
{
    HASH_ADD_KEYPTR(hh, state->budget_paths, budget->path, strlen(budget->path), budget);
}

/* Records come in order of id, and a budget that was moved may come before its parent. So a place
 * in the tree can be made before the record that fills it. */
static struct budget *place_of(struct state *state, struct bytes path)
{
    struct budget *budget = budget_find(state, path);
    if (budget)
        return budget;
    budget = must_alloc(sizeof *budget);
    budget->path = memcpy(must_alloc(path.size + 1), path.data, path.size);
    budget->parent = path.size ? place_of(state, budget_parent_path(budget->path)) : NULL;
    index_path(state, budget);
    for (size_t i = 0; i < state->pools.count; i++)
        account_open(state, state->pools.items[i], budget);
    return budget;
}

void budget_note_loan(struct state *state, const struct loan *loan)
{
    if (!state->loans_due_ms || loan->until_ms < state->loans_due_ms)
        state->loans_due_ms = loan->until_ms;
}

struct budget *budget_insert(struct state *state, const struct budget *record)
{
    ALLOT_ASSERT((size_t)record->id == state->budgets.count);
    struct budget *budget = place_of(state, bytes_of_text(record->path ? record->path : ""));
    char *indexed_path = budget->path;
    memcpy(budget, record, offsetof(struct budget, changed));
    schema_adopt(&budget_schema, budget);
    free(budget->path);
    budget->path = indexed_path;
    VECTOR_PUSH(&state->budgets, budget);
    if (budget->n_limits)
        VECTOR_PUSH(&state->limited, budget);
    if (budget->parent)
        budget->parent->children += !budget->removed;
    for (size_t i = 0; i < budget->accounts.count; i++)
        budget->accounts.items[i]->budget = budget->id;
    account_reweigh(budget);
    for (size_t i = 0; i < budget->n_loans; i++)
        budget_note_loan(state, &budget->loans[i]);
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
    struct budget *budget = budget_find(state, bytes_of_text(path));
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

int64_t pool_weight_get(const struct pool_weight *weights, size_t count, int64_t pool)
{
    for (size_t i = 0; i < count; i++)
        if (weights[i].pool == pool)
            return weights[i].weight;
    return -1;
}

void pool_weight_put(struct pool_weight **weights, size_t *count, int64_t pool, int64_t weight)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if ((*weights)[i].pool != pool)
            (*weights)[kept++] = (*weights)[i];
    *count = kept;
    if (weight < 0)
        return;
    *weights = must_resize(*weights, ++*count * sizeof **weights);
    (*weights)[kept] = (struct pool_weight){pool, weight};
}

int64_t budget_plain_weight(const struct budget *budget, int64_t pool)
{
    int64_t override = pool_weight_get(budget->overrides, budget->n_overrides, pool);
    return budget->removed ? 0 : override >= 0 ? override : budget->weight;
}

int64_t budget_weight(const struct budget *budget, int64_t pool)
{
    int64_t loaned = pool_weight_get(budget->loaned, budget->n_loaned, pool);
    return loaned >= 0 ? loaned : budget_plain_weight(budget, pool);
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

bool budget_check_weight(const char *path, int64_t weight, struct error *error)
{
    return (weight >= 0 && weight <= WEIGHT_MAX) ||
           REFUSE(error, "the weight of \"%s\" is %s; it must be from 0 to %s", path,
                  show_decimal(weight, WEIGHT_ONE).text, show_decimal(WEIGHT_MAX, WEIGHT_ONE).text);
}

bool budget_check_divisible(const struct budget *budget, struct error *error)
{
    return !budget->jobs || budget->children ||
           REFUSE(error,
                  "the budget \"%s\" cannot be divided while it has jobs (%" PRId64
                  " now), because only leaves take jobs: wait for them or cancel them",
                  budget->path, budget->jobs);
}

bool budget_begin_line(struct state *state, const char *kind, const struct identity *actor,
                       const struct budget *budget)
{
    if (!state->archive)
        return false;
    ledger_begin(state, kind, actor);
    ledger_text(state, "budget", budget->path);
    ledger_int(state, "budget_id", budget->id);
    return true;
}

void budget_set_weight(struct call *call, struct budget *budget, const struct pool *pool,
                       int64_t weight)
{
    struct state *state = call->state;
    int64_t override =
        pool ? pool_weight_get(budget->overrides, budget->n_overrides, pool->id) : -1;
    int64_t before = budget->removed ? -1 : override >= 0 ? override : budget->weight;
    if (weight == (pool ? override : before))
        return;
    if (!pool && weight < 0)
        allowances_clear(call, budget);
    if (pool) {
        pool_weight_put(&budget->overrides, &budget->n_overrides, pool->id, weight);
    } else {
        budget->parent->children += (weight >= 0) - (before >= 0);
        budget->removed = weight < 0;
        budget->weight = budget->removed ? budget->weight : weight;
        budget->n_overrides = budget->removed ? 0 : budget->n_overrides;
    }
    account_reweigh(budget);
    state_touch(state, RECORD_BUDGET, budget->id, &budget->changed);

    if (!budget_begin_line(state, "budget", call->actor, budget))
        return;
    if (pool)
        ledger_text(state, "pool", pool->name);
    ledger_decimal(state, "before", before, WEIGHT_ONE);
    ledger_decimal(state, "after", weight, WEIGHT_ONE);
    ledger_end(state);
}

void budget_rename(struct state *state, struct budget *budget, const char *path)
{
    HASH_DEL(state->budget_paths, budget);
    replace_text(&budget->path, path);
    index_path(state, budget);
    state_touch(state, RECORD_BUDGET, budget->id, &budget->changed);
}

void budget_tree_changed(struct state *state)
{
    loans_settle(state);
    allowances_index(state);
    pools_revise(state);
}
