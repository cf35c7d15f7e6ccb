/* Guarantees, limits and bookings in the pools that other parts make, so that they meet options and
 * cores. The lab requires that the core accepts every decision, and the trial that every job ends.
 */
#include "core/reserve.h"
#include "tests/unit/core/trial.h"

static const char *const paths[] = {"a", "a/x", "b", "c"}, *const pools[] = {"east", "cpu"};

static void allow(struct trial *trial, const char *pool, struct budget_weight row)
{
    row.keeps_weight = true;
    lab_try(&trial->lab, LAB_ADMIN, COMMAND_BUDGET_SET, &(struct budget_set){&row, 1, pool, false});
}

static void move(struct trial *trial, void *memory)
{
    (void)memory;
    static const int64_t rates[] = {-1, 1000, 4000, 8000, 12000, 16000};
    int64_t kind = roll(trial, 0, 5), rate = PICK(trial, rates);
    const char *path = PICK(trial, paths), *pool = PICK(trial, pools);
    struct reserve reserve = {.budget = path, .pool = "east", .milli_gpus = 8 * WHOLE_GPU};
    reserve.in_ms = roll(trial, 0, 12 * HOUR_MS);
    reserve.for_ms = roll(trial, SECOND_MS, 4 * HOUR_MS);
    if (kind < 2)
        allow(trial, pool, (struct budget_weight){path, 0, true, kind, !kind, rate, rate});
    else if (kind == 2)
        lab_try(&trial->lab, LAB_ADMIN, COMMAND_RESERVE, &reserve);
}

static void wind_down(struct trial *trial, void *memory)
{
    (void)memory;
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        for (size_t j = COUNT_OF(paths); j-- > 0;)
            allow(trial, pools[i], (struct budget_weight){paths[j], 0, true, true, true, -1, -1});
}

const struct trial_part trial_other_pools = {.move = move, .wind_down = wind_down};
