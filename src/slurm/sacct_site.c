#include "slurm/sacct_site.h"

#include <stdlib.h>
#include <string.h>

#include <uthash.h>

#include "base/text.h"
#include "config/budgets.h"
#include "slurm/hostlist.h"

enum { NODE_GPUS_DEFAULT = 8 };

/* A name's place in one of the scenario's lists. */
struct entry {
    size_t index;
    bool has_children;
    UT_hash_handle hh;
};

static struct entry *find(struct entry *table, const char *name)
{
    struct entry *entry;
    HASH_FIND_STR(table, name, entry);
    return entry;
}

/* Borrows the name. */
static struct entry *add(struct entry **table, const char *name, size_t index, struct arena *arena)
{
    struct entry *entry = ARENA_NEW(arena, struct entry, 1);
    entry->index = index;
    HASH_ADD_KEYPTR(hh, *table, name, strlen(name), entry);
    return entry;
}

/* One that a table and a budget's path both take as it is. */
static const char *safe_name(const char *name, struct arena *arena)
{
    char *safe = arena_printf(arena, "%.*s%s", NAME_BYTES_MAX, *name ? name : "unknown",
                              table_names_total(name) ? "_" : "");
    bool is_printable = text_is_printable(safe);
    for (char *at = safe; *at; at++)
        if (strchr(at == safe ? "/ .=+-@'" : "/ ", *at) ||
            (!is_printable && (*at < ' ' || *at > '~')))
            *at = '_';
    return safe;
}

struct change {
    int64_t at_s;
    int32_t node, gpus;
};

typedef VECTOR(struct change) changes;

/* At one moment, those that leave come first. */
static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return a->at_s != b->at_s ? COMPARE(a->at_s, b->at_s) : COMPARE(a->gpus, b->gpus);
}

static void add_use(changes *uses, const struct sacct_run *run, size_t node, int64_t gpus)
{
    VECTOR_PUSH(uses, (struct change){run->start_s, (int32_t)node, (int32_t)gpus});
    VECTOR_PUSH(uses,
                (struct change){run->start_s + run->duration_s, (int32_t)node, (int32_t)-gpus});
}

/* Raises each node's GPUs to its peak, and frees the list. */
static void raise_to_peaks(changes *uses, struct scenario_node *nodes, size_t count)
{
    int64_t *held = must_alloc((count + 1) * sizeof *held);
    if (uses->count)
        qsort(uses->items, uses->count, sizeof *uses->items, compare_changes);
    for (size_t i = 0; i < uses->count; i++) {
        int32_t node = uses->items[i].node;
        held[node] += uses->items[i].gpus;
        nodes[node].gpus = max_i64(nodes[node].gpus, held[node]);
    }
    free(held);
    free(uses->items);
}

static void find_named_nodes(const struct sacct_run *runs, size_t count, struct scenario *scenario)
{
    struct arena arena = {0}, scratch = {0};
    struct entry *table = NULL;
    changes uses = {0};
    for (const struct sacct_run *run = runs; run < runs + count; run++) {
        struct words names = {0};
        arena_reset(&scratch);
        if (!hostlist_expand(run->nodes, &names, &scratch, &(struct error){0}))
            continue;
        for (size_t i = 0; i < names.count; i++) {
            const char *name = safe_name(names.items[i], &scratch);
            struct entry *entry = find(table, name);
            if (!entry) {
                name = arena_copy_text(&scenario->arena, name);
                entry = add(&table, name, scenario->nodes.count, &arena);
                VECTOR_PUSH(&scenario->nodes, (struct scenario_node){.name = name});
            }
            /* An export does not say how a job's GPUs were divided. */
            int64_t *gpus = &scenario->nodes.items[entry->index].gpus;
            *gpus = max_i64(*gpus, divide_up(run->gpus, (int64_t)names.count));
            add_use(&uses, run, entry->index, run->gpus / (int64_t)names.count);
        }
    }
    raise_to_peaks(&uses, scenario->nodes.items, scenario->nodes.count);
    HASH_CLEAR(hh, table);
    arena_close(&arena);
    arena_close(&scratch);
}

bool sacct_find_nodes(const struct sacct_run *runs, size_t count,
                      const struct sacct_choices *choices, struct scenario *scenario,
                      struct error *error)
{
    int64_t size = choices->gpus_per_node.given ? choices->gpus_per_node.value : NODE_GPUS_DEFAULT;
    int64_t nodes = choices->nodes.value;
    if (size > NODE_GPUS_MAX || nodes > NODES_MAX)
        return REFUSE(error, "a cluster has at most %d nodes of %d GPUs", NODES_MAX, NODE_GPUS_MAX);
    if (!nodes)
        find_named_nodes(runs, count, scenario);
    if (!nodes && !scenario->nodes.count) {
        struct scenario_node all = {0};
        changes uses = {0};
        for (size_t i = 0; i < count; i++)
            add_use(&uses, &runs[i], 0, runs[i].gpus);
        raise_to_peaks(&uses, &all, 1);
        nodes = min_i64(divide_up(all.gpus, size), NODES_MAX);
    }
    for (int64_t i = 1; i <= nodes; i++)
        VECTOR_PUSH(&scenario->nodes,
                    (struct scenario_node){.name = arena_printf(&scenario->arena, "n%" PRId64, i)});
    for (size_t i = 0; i < scenario->nodes.count; i++) {
        int64_t *gpus = &scenario->nodes.items[i].gpus;
        *gpus = nodes || choices->gpus_per_node.given ? size : min_i64(*gpus, NODE_GPUS_MAX);
    }
    return true;
}

struct tree {
    struct scenario *scenario;
    struct entry *paths, *last_names; /* Of a last name, the shallowest. */
    struct arena arena, scratch;
};

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* Its parents too, with weight 1, if they are missing. */
static struct entry *need_budget(struct tree *tree, const char *path)
{
    struct scenario *scenario = tree->scenario;
    struct entry *entry = find(tree->paths, path);
    if (entry)
        return entry;
    path = arena_copy_text(&scenario->arena, path);
    const char *slash = strrchr(path, '/');
    if (slash)
        need_budget(tree, arena_copy(&tree->arena, path, (size_t)(slash - path)))->has_children =
            true;
    VECTOR_PUSH(&scenario->budgets, (struct budget_weight){.budget = path, .weight = WEIGHT_ONE});
    return add(&tree->paths, path, scenario->budgets.count - 1, &tree->arena);
}

static bool read_tree(struct tree *tree, const char *file, struct error *error)
{
    struct scenario *scenario = tree->scenario;
    const struct budget_weight *given;
    size_t count;
    if (!budgets_read(file, &given, &count, &scenario->arena, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t index = need_budget(tree, given[i].budget)->index;
        scenario->budgets.items[index].weight = given[i].weight;
    }
    for (size_t i = 0; i < scenario->budgets.count; i++) {
        const char *path = scenario->budgets.items[i].budget, *name = basename(path);
        struct entry *entry = find(tree->last_names, name);
        if (!entry)
            add(&tree->last_names, name, i, &tree->arena);
        else if (depth_of(path) < depth_of(scenario->budgets.items[entry->index].budget))
            entry->index = i;
    }
    return true;
}

/* By the rule of `#SBATCH --account`, with a leaf added for a user who has none. */
static const char *place_run(struct tree *tree, const struct sacct_run *run)
{
    struct scenario *scenario = tree->scenario;
    const char *account = safe_name(run->account, &tree->scratch),
               *user = safe_name(run->user, &tree->scratch);
    const struct entry *named = find(tree->last_names, account), *leaf = NULL;
    if (named)
        account = scenario->budgets.items[named->index].budget;
    if (named && !find(tree->paths, account)->has_children)
        return account;
    const char *own = arena_printf(&tree->scratch, "%s/%s.user", account, user);
    if (!find(tree->paths, own)) {
        const char *plain = arena_printf(&tree->scratch, "%s/%s", account, user);
        leaf = find(tree->paths, plain);
        own = leaf && leaf->has_children ? own : plain;
    }
    leaf = need_budget(tree, own);
    return scenario->budgets.items[leaf->index].budget;
}

static void weigh_by_use(struct tree *tree, const struct sacct_run *runs, size_t count)
{
    struct scenario *scenario = tree->scenario;
    double *hours = ARENA_NEW(&tree->arena, double, scenario->budgets.count);
    for (const struct sacct_run *run = runs; run < runs + count; run++) {
        arena_reset(&tree->scratch);
        hours[need_budget(tree, safe_name(run->account, &tree->scratch))->index] +=
            (double)run->gpus * (double)run->duration_s / 3600;
    }
    for (size_t i = 0; i < scenario->budgets.count; i++)
        if (hours[i] >= 1)
            scenario->budgets.items[i].weight =
                hours[i] * WEIGHT_ONE < WEIGHT_MAX ? (int64_t)hours[i] * WEIGHT_ONE : WEIGHT_MAX;
}

bool sacct_find_budgets(const struct sacct_run *runs, size_t count, const char *file,
                        struct scenario *scenario, const char **paths, struct error *error)
{
    struct tree tree = {.scenario = scenario};
    bool ok = !file || read_tree(&tree, file, error);
    for (size_t i = 0; ok && i < count; i++) {
        arena_reset(&tree.scratch);
        paths[i] = place_run(&tree, &runs[i]);
    }
    if (!file)
        weigh_by_use(&tree, runs, count);
    HASH_CLEAR(hh, tree.paths);
    HASH_CLEAR(hh, tree.last_names);
    arena_close(&tree.arena);
    arena_close(&tree.scratch);
    return ok;
}
