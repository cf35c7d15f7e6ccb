#include "slurm/budget_import.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "core/budget.h"
#include "slurm/associations.h"

/* A budget in the making: an account, or all of one user's associations in an account. */
struct branch {
    const struct association *first;
    const char *path;
    int64_t shares; /* SHARES_OF_PARENT until that is resolved. */
    bool inherits;  /* It has that for its shares. */
    bool has_children;
    int64_t gpu_limit;
    struct branch *parent;
    /* Of its children. */
    int64_t accounts, weighed, total, largest;
    UT_hash_handle hh; /* By path. */
};

struct importer {
    struct budget_import *import;
    struct associations tree;
    struct arena *arena;
    struct branch root, *by_path;
    struct branch **by_line; /* Of each association; NULL for one that is left out. */
    VECTOR(struct branch *) branches;
    bool merge_users;
};

#define NOTE(importer, ...)                                                                        \
    VECTOR_PUSH(&(importer)->import->notes, arena_printf((importer)->arena, __VA_ARGS__))

/* A job's account is found by its last name, so no user's budget may have an account's. */
static const char *last_name(struct importer *importer, const struct association *association)
{
    char *name = arena_copy_text(importer->arena, association->name);
    for (char *slash = strchr(name, '/'); slash; slash = strchr(slash, '/'))
        *slash = '-';
    while (association->is_user &&
           (!strcmp(name, "root") || associations_account(&importer->tree, name)))
        name = arena_printf(importer->arena, "%s.user", name);
    return name;
}

/* Slurm counts each of a user's partitions as a sibling of its own. */
static void add_partition(struct importer *importer, struct branch *branch,
                          const struct association *association)
{
    if (branch->shares == SHARES_OF_PARENT)
        branch->shares = association->shares;
    else if (association->shares != SHARES_OF_PARENT)
        branch->shares += association->shares;
    branch->gpu_limit = branch->gpu_limit < 0 || association->gpu_limit < 0
                            ? -1
                            : branch->gpu_limit + association->gpu_limit;
    NOTE(importer, "%s has shares for several partitions, which are added up", branch->path);
}

static bool grow(struct importer *importer, const struct association *association,
                 struct error *error)
{
    struct branch *parent =
        association->parent ? importer->by_line[association->parent->line] : &importer->root;
    const char *name = last_name(importer, association);
    const char *path =
        parent->path ? arena_printf(importer->arena, "%s/%s", parent->path, name) : name;
    if (!budget_check_path(path, error))
        return false;
    struct branch *branch;
    HASH_FIND_STR(importer->by_path, path, branch);
    if (branch && (!association->is_user || strcmp(branch->first->name, association->name) != 0))
        return REFUSE(error, "this and line %zu would both be the budget %s: rename one",
                      branch->first->line, path);
    if (branch) {
        add_partition(importer, branch, association);
    } else {
        branch = ARENA_NEW(importer->arena, struct branch, 1);
        *branch = (struct branch){association, path, association->shares,
                                  .gpu_limit = association->gpu_limit, .parent = parent};
        HASH_ADD_KEYPTR(hh, importer->by_path, path, strlen(path), branch);
        VECTOR_PUSH(&importer->branches, branch);
        parent->has_children = true;
        parent->accounts += !association->is_user;
        if (strcmp(name, association->name) != 0)
            NOTE(importer, "the %s %s becomes the budget %s, since %s",
                 association->is_user ? "user" : "account", association->name, path,
                 strchr(association->name, '/') ? "a slash divides budgets"
                                                : "an account has that name");
    }
    importer->by_line[association->line] = branch;
    return true;
}

static void count_in(struct branch *branch)
{
    branch->parent->weighed++;
    branch->parent->total += branch->shares;
    branch->parent->largest = max_i64(branch->parent->largest, branch->shares);
}

/* Slurm lets the children of an account with Fairshare=parent compete one level up, which gives
 * them the same shares as when the account has the sum of theirs. Children come first here. */
static void weigh(struct importer *importer)
{
    for (size_t i = importer->branches.count; i--;) {
        struct branch *branch = importer->branches.items[i];
        branch->inherits = branch->shares == SHARES_OF_PARENT;
        if (branch->inherits && !branch->first->is_user &&
            (branch->weighed || !branch->has_children)) {
            branch->shares = branch->total;
            branch->inherits = false;
        }
        if (!branch->inherits)
            count_in(branch);
    }
}

/* Whether a user's jobs go to the account itself. */
static bool is_merged(const struct importer *importer, const struct branch *branch)
{
    const struct branch *parent = branch->parent;
    return branch->first->is_user && parent->path && !parent->accounts &&
           (importer->merge_users || !parent->weighed);
}

static int64_t weight_of(struct importer *importer, const struct branch *branch)
{
    const struct branch *parent = branch->parent;
    int64_t shares = branch->shares, scale = WEIGHT_ONE;
    if (branch->inherits) {
        shares = parent->total ? divide_up(parent->total, parent->weighed) : 1;
        NOTE(importer, "%s has Fairshare=parent, and gets the mean of its siblings' weights",
             branch->path);
    }
    while (scale > 1 && parent->largest > WEIGHT_MAX / scale)
        scale /= 10;
    return min_i64(shares, WEIGHT_MAX / scale) * scale;
}

static void list_budgets(struct importer *importer)
{
    for (size_t i = 0; i < importer->branches.count; i++) {
        const struct branch *branch = importer->branches.items[i];
        bool has_limit = branch->gpu_limit >= 0;
        if (!branch->shares && (branch->has_children || branch->first->is_user) &&
            !is_merged(importer, branch))
            NOTE(importer,
                 "%s has no shares: Slurm runs its jobs last, but with a weight of 0 only those "
                 "with --min-runtime 0 run",
                 branch->path);
        if (!is_merged(importer, branch))
            VECTOR_PUSH(&importer->import->budgets,
                        (struct budget_weight){
                            branch->path, weight_of(importer, branch), .has_limit = has_limit,
                            .limit = has_limit ? branch->gpu_limit * WHOLE_GPU : -1});
        else if (has_limit)
            NOTE(importer, "%s shares the budget %s, and so loses a limit of %" PRId64 " GPUs",
                 branch->first->name, branch->parent->path, branch->gpu_limit);
    }
}

static int by_name_and_line(const void *left, const void *right)
{
    const struct association *const *a = left, *const *b = right;
    int order = strcmp((*a)->name, (*b)->name);
    return order ? order : ((*a)->line > (*b)->line) - ((*a)->line < (*b)->line);
}

static void add_roles(struct importer *importer, struct imported_user *user,
                      const struct association *association)
{
    const struct branch *branch = importer->by_line[association->line];
    const char *budget = is_merged(importer, branch) ? branch->parent->path : branch->path;
    if (branch->first == association)
        VECTOR_PUSH(&user->budgets, budget);
    if (association->default_account &&
        !strcasecmp(association->default_account,
                    association->parent ? association->parent->name : "root"))
        user->default_budget = budget;
    if (association->admin_level && strcasecmp(association->admin_level, "None") != 0)
        user->admin_level = association->admin_level;
    /* A dump repeats these on each of the user's lines. */
    if (!association->coordinates || user->manages.count)
        return;
    for (char *rest = arena_copy_text(importer->arena, association->coordinates); rest;) {
        const char *name = strsep(&rest, ",");
        const struct association *account = associations_account(&importer->tree, name);
        user->coordinates_root |= !strcasecmp(name, "root");
        if (account)
            VECTOR_PUSH(&user->manages, importer->by_line[account->line]->path);
    }
}

static void list_users(struct importer *importer)
{
    struct budget_import *import = importer->import;
    struct association **all = importer->tree.all.items;
    qsort(all, importer->tree.all.count, sizeof(struct association *), by_name_and_line);
    const char *name = NULL;
    for (size_t i = 0; i < importer->tree.all.count; i++) {
        if (!all[i]->is_user || !importer->by_line[all[i]->line])
            continue;
        if (!name || strcmp(name, all[i]->name) != 0) {
            name = all[i]->name;
            VECTOR_PUSH(&import->users, (struct imported_user){.name = name});
        }
        add_roles(importer, &import->users.items[import->users.count - 1], all[i]);
    }
}

static void note_ignored(struct importer *importer)
{
    struct buffer names = {0};
    for (size_t i = 0; i < importer->tree.ignored.count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", importer->tree.ignored.items[i]);
    if (importer->tree.ignored.count)
        NOTE(importer, "these settings are not carried over: %s", buffer_text(&names));
    buffer_close(&names);
}

static bool convert(struct importer *importer, const char *path, struct error *error)
{
    importer->by_line = ARENA_NEW(importer->arena, struct branch *, importer->tree.line + 1);
    for (size_t i = 0; i < importer->tree.all.count; i++) {
        const struct association *association = importer->tree.all.items[i];
        /* Every cluster has this one, and no work is meant to run under it. */
        if (association->is_user && !association->parent && !strcmp(association->name, "root"))
            continue;
        if (!grow(importer, association, error)) {
            error_wrap(error, "%s:%zu", path, association->line);
            return false;
        }
    }
    if (!importer->branches.count)
        return FAIL(error, ERROR_MALFORMED, "%s has no account or user but root", path);
    weigh(importer);
    list_budgets(importer);
    list_users(importer);
    note_ignored(importer);
    return true;
}

bool budget_import_read(struct budget_import *import, const char *path, bool merge_users,
                        struct arena *arena, struct error *error)
{
    struct importer importer = {import, {.arena = arena}, arena, .merge_users = merge_users};
    bool ok = associations_read(&importer.tree, path, error) && convert(&importer, path, error);
    HASH_CLEAR(hh, importer.by_path);
    free(importer.branches.items);
    associations_close(&importer.tree);
    return ok;
}

void budget_import_close(struct budget_import *import)
{
    for (size_t i = 0; i < import->users.count; i++) {
        free(import->users.items[i].budgets.items);
        free(import->users.items[i].manages.items);
    }
    free(import->users.items);
    free(import->budgets.items);
    free(import->notes.items);
}
