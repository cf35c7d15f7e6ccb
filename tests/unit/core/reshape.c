#include "tests/unit/core/reshape.h"

#define BODY(type, tag, ...)                                                                       \
    ((struct reshaping){(type), arena_copy(arena, &(struct tag){__VA_ARGS__}, sizeof(struct tag))})

static const char *old_path(const struct state *state, struct dice *dice, struct arena *arena)
{
    int64_t id = dice_between(dice, 0, (int64_t)state->budgets.count - 1);
    return arena_copy_text(arena, state_budget(state, id)->path);
}

static const char *new_path(const struct state *state, struct dice *dice, struct arena *arena)
{
    const char *parent = old_path(state, dice, arena);
    return arena_printf(arena, "%s%s%c", parent, *parent ? "/" : "",
                        (int)dice_between(dice, 'a', 'e'));
}

static int64_t some_weight(struct dice *dice)
{
    static const int64_t extremes[] = {0, 1, WEIGHT_MAX};
    return dice_chance(dice, 20) ? extremes[dice_between(dice, 0, 2)]
                                 : dice_between(dice, 1, 5) * WEIGHT_ONE;
}

struct reshaping reshape_tree(const struct state *state, struct dice *dice, struct arena *arena)
{
    const char *old = old_path(state, dice, arena);
    const char *other = old_path(state, dice, arena);
    const char *fresh = new_path(state, dice, arena);
    const char *pool = dice_chance(dice, 25) ? "default" : "";
    bool flag = dice_chance(dice, 30);
    int64_t weight = some_weight(dice);
    int64_t share = flag ? MILLION : dice_between(dice, 1, 6) * MILLION / 10;
    struct budget_weight *rows = ARENA_NEW(arena, struct budget_weight, 2);
    rows[0] = (struct budget_weight){dice_chance(dice, 50) ? fresh : old, .weight = weight};
    rows[1] = (struct budget_weight){other, .weight = some_weight(dice)};
    switch (dice_between(dice, 0, 9)) {
    case 0:
    case 1:
    case 2:
        return BODY(COMMAND_BUDGET_SET, budget_set, rows, 1 + flag, pool, dice_chance(dice, 5));
    case 3:
    case 4:
        return BODY(COMMAND_BUDGET_MOVE, budget_move, old, fresh, flag, weight);
    case 5:
        return BODY(COMMAND_BUDGET_REMOVE, budget_remove, old, pool, flag);
    case 6:
        return BODY(COMMAND_LOAN_END, loan_end,
                    state->cluster.last_loan - dice_between(dice, 0, 3));
    default:
        return BODY(COMMAND_LOAN_START, loan_start, old, other, pool, share, 0,
                    dice_between(dice, 1, 6 * HOUR_MS));
    }
}

struct reshaping reshape_users(const struct state *state, struct dice *dice, struct arena *arena)
{
    const char *name = arena_printf(arena, "m%" PRId64, dice_between(dice, 1, 3));
    struct grant *grant = ARENA_NEW(arena, struct grant, 1);
    grant->budget = old_path(state, dice, arena);
    grant->manager = dice_chance(dice, 50);
    grant->withdraw = dice_chance(dice, 30);
    const char *unix_user = dice_chance(dice, 20) ? "nobody" : "";
    bool rare = dice_chance(dice, 15), flag = dice_chance(dice, 50);
    switch (dice_between(dice, 0, 6)) {
    case 0:
    case 1:
        return BODY(COMMAND_USER_ADD, user_add, name, unix_user, &grant->budget, 1, rare, false,
                    &grant->budget, flag);
    case 2:
        return BODY(COMMAND_USER_REVOKE, user_revoke, name, "");
    case 3:
        return BODY(COMMAND_KEY_ROTATE, key_rotate, IDENTITY_USER, name, rare, flag);
    case 4:
        return BODY(COMMAND_LIMITS_SET, limits_set, name, flag, {dice_between(dice, 0, 5), 1, 1});
    default:
        return BODY(COMMAND_USER_SET, user_set, name, grant, 1, rare ? 1 + flag : 0,
                    dice_chance(dice, 10), *unix_user, unix_user, flag);
    }
}
