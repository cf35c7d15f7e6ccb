#include "sim/generate.h"

#include <math.h>

#include "base/dice.h"
#include "core/check.h"
#include "sim/generate_shapes.h"

enum {
    HOUR_S = 3600,
    DAY_S = 24 * HOUR_S,
    USERS_PER_TEAM = 4,
    JOBS_MAX = 5000000,
    PIECES_MAX = 64,
    DEBUG_S = DEBUG_MIN_RUNTIME_MAX_MS / SECOND_MS,
    FULL_RUNTIME_S = MIN_RUNTIME_MAX_MS / SECOND_MS,
    GIANT_EVERY_DAYS = 7,
};

const char *const gaming_labels[] = {"priority", "placeholders", "full-runtime", "split", NULL};

struct team {
    struct scenario *scenario;
    const struct recipe *recipe;
    struct dice dice;
    const char *name;
    const char *users[USERS_PER_TEAM];
    int64_t weight;
    double gpus; /* Its share of the pool. */
    int gaming;  /* An enum gaming, or -1. */
    int64_t jobs;
};

static double uniform(struct dice *dice)
{
    return ((double)(dice_roll(dice) >> 11) + 0.5) / (double)(INT64_C(1) << 53);
}

/* Evenly spread over the logarithm. */
static int64_t draw_between(struct dice *dice, double low, double high)
{
    return (int64_t)(low * pow(high / low, uniform(dice)));
}

static int64_t draw_gpus(struct team *team)
{
    /* Per cent of jobs, by size: a part of a node first, and then whole nodes. */
    static const int chances[] = {50, 8, 10, 22, 5, 3, 2};
    const struct recipe *recipe = team->recipe;
    int64_t roll = dice_between(&team->dice, 0, 99), size = 0;
    while ((roll -= chances[size]) >= 0)
        size++;
    if (size < 3)
        return min_i64(INT64_C(1) << size, recipe->gpus_per_node);
    return min_i64(INT64_C(1) << (size - 3), divide_up(recipe_pool_nodes(recipe), 4)) *
           recipe->gpus_per_node;
}

static struct scenario_job draw_job(struct team *team)
{
    struct dice *dice = &team->dice;
    struct scenario_job job = {.budget = team->users[dice_between(dice, 0, USERS_PER_TEAM - 1)]};
    job.milli_gpus = draw_gpus(team) * WHOLE_GPU;
    bool brief = dice_chance(dice, 55);
    job.duration_s =
        brief ? draw_between(dice, 20, DEBUG_S) : draw_between(dice, DEBUG_S, 2 * DAY_S);
    job.min_runtime_s = brief ? DEBUG_S : HOUR_S << dice_between(dice, 0, 3);
    if (dice_chance(dice, 25))
        job.min_runtime_s = 0;
    return job;
}

static void add_job(struct team *team, struct scenario_job job)
{
    job.name = arena_printf(&team->scenario->arena, "%s-%" PRId64, team->name, ++team->jobs);
    VECTOR_PUSH(&team->scenario->jobs, job);
}

static void add_pieces(struct team *team, struct scenario_job job)
{
    int64_t work_s = job.milli_gpus * job.duration_s;
    job.milli_gpus = min_i64(job.milli_gpus, team->recipe->gpus_per_node * WHOLE_GPU);
    int64_t pieces = min_i64(divide_up(work_s, job.milli_gpus * DEBUG_S), PIECES_MAX);
    job.duration_s = divide_up(work_s, job.milli_gpus * pieces);
    job.min_runtime_s = DEBUG_S;
    for (int64_t i = 0; i < pieces; i++)
        add_job(team, job);
}

static void submit(struct team *team, struct scenario_job job)
{
    if (team->gaming == GAMING_PRIORITY)
        job.priority = PRIORITY_MAX;
    if (team->gaming == GAMING_FULL_RUNTIME)
        job.min_runtime_s = FULL_RUNTIME_S;
    (team->gaming == GAMING_SPLIT ? add_pieces : add_job)(team, job);
}

static void add_placeholders(struct team *team)
{
    const struct recipe *recipe = team->recipe;
    int64_t nodes = (int64_t)ceil(2 * team->gpus / (double)recipe->gpus_per_node);
    for (int64_t i = 0; i < nodes; i++)
        add_job(team, (struct scenario_job){.budget = team->users[0],
                                            .milli_gpus = recipe->gpus_per_node * WHOLE_GPU,
                                            .duration_s = recipe->days * DAY_S,
                                            .min_runtime_s = FULL_RUNTIME_S});
}

/* Returns its work on a GPU of its own, so that sharing or not makes the same jobs. */
static double make_small(struct team *team, struct scenario_job *job)
{
    static const int64_t parts[] = {100, 250, 250, 500, 500};
    const struct recipe *recipe = team->recipe;
    int64_t part = parts[dice_between(&team->dice, 0, COUNT_OF(parts) - 1)],
            alone_s = job->duration_s;
    job->milli_gpus = recipe->is_control ? WHOLE_GPU : part;
    job->duration_s += recipe->is_control ? 0 : alone_s * recipe->slowdown_pct / 100;
    return (double)alone_s;
}

/* Each day brings between a fifth and nine fifths of the team's usual work. */
static void add_days(struct team *team)
{
    const struct recipe *recipe = team->recipe;
    double work_s = 0;
    for (int64_t day = 0; day < recipe->days && team->scenario->jobs.count <= JOBS_MAX; day++) {
        work_s += (0.2 + 1.6 * uniform(&team->dice)) * team->gpus * DAY_S *
                  (double)recipe->milli_load / THOUSAND;
        while (work_s > 0) {
            struct scenario_job job = draw_job(team);
            job.submit_s = day * DAY_S + dice_between(&team->dice, 0, DAY_S - 1);
            work_s -= recipe->small_pct && dice_chance(&team->dice, (int)recipe->small_pct)
                          ? make_small(team, &job)
                          : (double)(job.milli_gpus * job.duration_s) / WHOLE_GPU;
            submit(team, job);
        }
    }
}

/* Once a week, a job that needs half the pool for a working day. */
static void add_giants(struct team *team)
{
    const struct recipe *recipe = team->recipe;
    for (int64_t day = GIANT_EVERY_DAYS / 2; day < recipe->days; day += GIANT_EVERY_DAYS)
        add_job(team, (struct scenario_job){.budget = team->users[0],
                                            .submit_s = day * DAY_S +
                                                        dice_between(&team->dice, 0, DAY_S - 1),
                                            .milli_gpus = divide_up(recipe_pool_nodes(recipe), 2) *
                                                          recipe->gpus_per_node * WHOLE_GPU,
                                            .duration_s = FULL_RUNTIME_S,
                                            .min_runtime_s = FULL_RUNTIME_S});
}

static struct team open_team(struct scenario *scenario, const struct recipe *recipe,
                             const char *name, int64_t number)
{
    struct team team = {scenario, recipe, {(uint64_t)recipe->seed}, name, .gaming = -1};
    team.dice.state = dice_roll(&team.dice) + (uint64_t)number;
    team.dice.state = dice_roll(&team.dice);
    team.weight = dice_between(&team.dice, 1, 4);
    VECTOR_PUSH(&scenario->budgets,
                (struct budget_weight){name, .weight = team.weight * WEIGHT_ONE});
    for (int i = 0; i < USERS_PER_TEAM; i++) {
        team.users[i] = arena_printf(&scenario->arena, "%s/u%d", name, i + 1);
        VECTOR_PUSH(&scenario->budgets,
                    (struct budget_weight){team.users[i], .weight = WEIGHT_ONE});
    }
    return team;
}

static bool check_recipe(const struct recipe *recipe, struct error *error)
{
    return check_range("the number of days", recipe->days, 1, 1000, error) &&
           check_range("the number of teams", recipe->teams, 1, 1000, error) &&
           check_range("the number of nodes", recipe->nodes, 1, 2 * GANG_NODES_MAX, error) &&
           check_range("the number of GPUs on a node", recipe->gpus_per_node, 1, NODE_GPUS_MAX,
                       error) &&
           check_range("the pool's number of GPUs", recipe->nodes * recipe->gpus_per_node, 1,
                       POOL_GPUS_MAX, error) &&
           check_range("the per cent of small jobs", recipe->small_pct, 0, 100, error) &&
           check_range("their slowdown, in per cent,", recipe->slowdown_pct, 0, 1000, error) &&
           check_range("the load, in thousandths,", recipe->milli_load, 1, 10 * THOUSAND, error);
}

bool scenario_generate(struct scenario *scenario, const struct recipe *recipe, struct error *error)
{
    *scenario = (struct scenario){0};
    if (!check_recipe(recipe, error) || !recipe_check_shapes(recipe, error))
        return false;
    struct arena *arena = &scenario->arena;
    for (int64_t i = 0; i < recipe->nodes; i++)
        VECTOR_PUSH(&scenario->nodes,
                    (struct scenario_node){arena_printf(arena, "n%" PRId64, i + 1),
                                           .gpus = recipe->gpus_per_node});

    struct team *teams = ARENA_NEW(arena, struct team, recipe->teams + GAMING_COUNT + 1);
    size_t count = 0;
    teams[count++] = open_team(scenario, recipe, "pretraining", 0);
    for (int64_t i = 1; i <= recipe->teams; i++)
        teams[count++] = open_team(scenario, recipe, arena_printf(arena, "team%" PRId64, i), i);
    for (int gaming = 0; gaming < GAMING_COUNT; gaming++) {
        if (!recipe->gamers[gaming])
            continue;
        teams[count] = open_team(scenario, recipe, gaming_labels[gaming], -1 - gaming);
        teams[count++].gaming = recipe->is_control ? -1 : gaming;
    }

    int64_t weights = 0;
    for (size_t i = 1; i < count; i++)
        weights += teams[i].weight;
    add_giants(&teams[0]);
    for (size_t i = 1; i < count; i++) {
        teams[i].gpus = (double)(teams[i].weight * scenario_gpus(scenario)) / (double)weights;
        add_days(&teams[i]);
        if (teams[i].gaming == GAMING_PLACEHOLDERS)
            add_placeholders(&teams[i]);
    }
    if (scenario->jobs.count > JOBS_MAX)
        return REFUSE(error, "that makes over %d jobs: ask for fewer days or nodes", JOBS_MAX);
    scenario_sort_jobs(scenario);
    scenario_add_shapes(scenario, recipe);
    return true;
}
