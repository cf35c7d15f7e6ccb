/* Guarantees and limits. */
#include "core/budget.h"
#include "tests/support/allowance_model.h"
#include "tests/unit/core/trial.h"
#include "tests/unit/unit.h"

static const char *const paths[] = {"a", "a/x", "a/y", "a/y/p", "b", "c", "c/y"};

static void set(struct trial *trial, const char *path, const char *pool, struct budget_weight row)
{
    row.budget = path;
    row.keeps_weight = true;
    if (budget_lookup(trial->lab.state, path, &(struct error){0}))
        lab_try(&trial->lab, LAB_ADMIN, COMMAND_BUDGET_SET,
                &(struct budget_set){&row, 1, pool, false});
}

static void move(struct trial *trial, void *memory)
{
    (void)memory;
    static const int64_t gpus[] = {0, 1, 4, 8, 8, 12, 16, 24};
    const char *path = PICK(trial, paths), *pool = chance(trial, 30) ? "default" : "";
    int64_t rate = chance(trial, 25) ? -1 : PICK(trial, gpus) * WHOLE_GPU;
    bool is_limit = chance(trial, 50);
    if (chance(trial, 50))
        set(trial, path, pool,
            (struct budget_weight){.has_guarantee = !is_limit,
                                   .has_limit = is_limit,
                                   .guarantee = rate,
                                   .limit = rate});
}

static void set_up(struct trial *trial, void *memory)
{
    for (int i = 0; i < 6; i++)
        move(trial, memory);
}

static void wind_down(struct trial *trial, void *memory)
{
    (void)memory;
    for (size_t i = COUNT_OF(paths); i-- > 0;) {
        struct budget_weight none = {
            .has_guarantee = true, .has_limit = true, .guarantee = -1, .limit = -1};
        set(trial, paths[i], "", none);
        set(trial, paths[i], "default", none);
    }
}

static void check(struct trial *trial, void *model)
{
    struct error error;
    if (!allowance_model_check(model, trial->lab.state, &error))
        fail_msg("%s", error.message);
}

const struct trial_part trial_allowances = {sizeof(struct allowance_model), .set_up = set_up,
                                            .move = move, .check = check, .wind_down = wind_down};
