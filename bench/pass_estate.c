#include "pass_estate.h"

#include <stdlib.h>

#include "base/log.h"

#define EPOCH_MS (100 * DAY_MS)
#define BOOKED_BUDGET "campaigns" /* The administrator's. */

enum {
    ADMINISTRATOR = 1,
    SIBLINGS = 10, /* Projects in a team, and teams in a division. */
    USERS_OF_PROJECT = 3,
    NODE_GPUS = 8,
    NODE_CPUS = 128,
    NODE_GIB = 1024,
    RACK_NODES = 32,
    ZONES = 4,
    TEAMS_PER_ALLOWANCE = 5,
    NODES_PER_BOOKED = 200,
};

struct odds {
    int percent;
    int64_t value;
};

static const struct odds sizes[] = {{50, 1}, {12, 2}, {12, 4}, {18, 8},
                                    {4, 16}, {2, 32}, {1, 64}, {1, 256}};
static const struct odds minutes[] = {{20, 5}, {20, 20}, {25, 60}, {20, 180}, {10, 480}, {5, 1440}};
static const struct odds protected_minutes[] = {
    {15, 30}, {35, 60}, {20, 120}, {15, 240}, {15, 480}};

static int64_t draw(struct estate *estate, const struct odds *odds)
{
    for (int64_t roll = dice_between(&estate->dice, 0, 99); roll >= odds->percent; odds++)
        roll -= odds->percent;
    return odds->value;
}

static void put_nothing(struct archive *archive, const struct record_key *key,
                        const struct schema *schema, const void *object)
{
    (void)archive, (void)key, (void)schema, (void)object;
}

static void remove_nothing(struct archive *archive, const struct record_key *key)
{
    (void)archive, (void)key;
}

int64_t estate_apply(struct estate *estate, int64_t actor, enum command_type type, const void *body)
{
    struct receipt receipt;
    struct error error;
    if (!command_apply(&estate->state,
                       &(struct command){.type = type, .actor = actor, .body = body}, &receipt,
                       &error))
        log_fatal("could not %s: %s", command_rule(type)->name, error.message);
    return receipt.id;
}

static const char *team_path(struct estate *estate, int64_t team)
{
    return arena_printf(&estate->state.scratch, "division-%" PRId64 "/team-%" PRId64,
                        team / SIBLINGS, team % SIBLINGS);
}

static const char *project_path(struct estate *estate, int64_t project)
{
    return arena_printf(&estate->state.scratch, "%s/project-%" PRId64,
                        team_path(estate, project / SIBLINGS), project % SIBLINGS);
}

static void add_node(struct estate *estate, int64_t number)
{
    struct arena *scratch = &estate->state.scratch;
    const char *labels[] = {arena_printf(scratch, "rack=r%" PRId64, number / RACK_NODES),
                            arena_printf(scratch, "zone=z%" PRId64, number / RACK_NODES % ZONES)};
    int64_t identity =
        estate_apply(estate, ADMINISTRATOR, COMMAND_NODE_ADD,
                     &(struct node_add){arena_printf(scratch, "n%" PRId64, number), ""});
    estate_apply(estate, identity, COMMAND_NODE_JOIN,
                 &(struct node_join){.gpus = NODE_GPUS,
                                     .milli_cpus = NODE_CPUS * THOUSAND,
                                     .memory_mib = NODE_GIB * INT64_C(1024),
                                     .host = "",
                                     .labels = labels,
                                     .n_labels = estate->features & FEATURE_LABELS ? 2 : 0});
    estate->first_node = number ? estate->first_node : identity;
}

static void set_budget(struct estate *estate, struct budget_weight budget)
{
    budget.weight = dice_between(&estate->dice, 1, 5) * WEIGHT_ONE;
    estate_apply(estate, ADMINISTRATOR, COMMAND_BUDGET_SET,
                 &(struct budget_set){.budgets = &budget, .n_budgets = 1, .pool = ""});
}

static void add_team(struct estate *estate, int64_t team)
{
    int64_t average_gpus = estate->nodes * NODE_GPUS / divide_up(estate->budgets, SIBLINGS);
    if (team % SIBLINGS == 0)
        set_budget(estate, (struct budget_weight){.budget = arena_printf(&estate->state.scratch,
                                                                         "division-%" PRId64,
                                                                         team / SIBLINGS)});
    set_budget(estate,
               (struct budget_weight){team_path(estate, team),
                                      .has_guarantee = estate->features & FEATURE_GUARANTEES &&
                                                       team % TEAMS_PER_ALLOWANCE == 0,
                                      .has_limit = estate->features & FEATURE_LIMITS &&
                                                   team % TEAMS_PER_ALLOWANCE == 1,
                                      .guarantee = average_gpus / 2 * WHOLE_GPU,
                                      .limit = max_i64(average_gpus / 2, 256) * WHOLE_GPU});
}

static void add_project(struct estate *estate, int64_t project)
{
    const char *path = project_path(estate, project);
    if (project % SIBLINGS == 0)
        add_team(estate, project / SIBLINGS);
    set_budget(estate, (struct budget_weight){.budget = path});
    for (int64_t i = 0; i < USERS_OF_PROJECT; i++) {
        const char *name =
            arena_printf(&estate->state.scratch, "user-%" PRId64, project * USERS_OF_PROJECT + i);
        int64_t identity = estate_apply(
            estate, ADMINISTRATOR, COMMAND_USER_ADD,
            &(struct user_add){name, .unix_user = "nobody", .budgets = &path, .n_budgets = 1});
        estate->first_user = project || i ? estate->first_user : identity;
    }
}

void estate_open(struct estate *estate)
{
    /* With no request ids, environments or expiry, the core reads nothing back. */
    estate->archive = (struct archive){.put = put_nothing, .remove = remove_nothing};
    state_init(&estate->state, &estate->archive);
    state_begin(&estate->state, EPOCH_MS);
    estate_apply(estate, 0, COMMAND_CLUSTER_INIT, &(struct cluster_init){"admin", 0, "nobody"});
    for (int64_t i = 0; i < estate->nodes; i++)
        add_node(estate, i);
    for (int64_t i = 0; i < estate->budgets; i++)
        add_project(estate, i);
    if (estate->features & FEATURE_BOOKINGS)
        set_budget(estate, (struct budget_weight){.budget = BOOKED_BUDGET});
}

void estate_close(struct estate *estate)
{
    state_close(&estate->state);
    free(estate->work_ms.items);
}

/* The first in each project submits most. */
static int64_t draw_user(struct estate *estate)
{
    static const struct odds users[] = {{60, 0}, {30, 1}, {10, 2}};
    int64_t project = dice_between(&estate->dice, 0, estate->budgets - 1);
    return project * USERS_OF_PROJECT + draw(estate, users);
}

/* One user in five asks for memory by the gibibyte, and one in seven uses priorities. */
static void add_habits(struct estate *estate, int64_t user, struct submit *job)
{
    if (user % 5 == 0)
        job->memory_mib =
            min_i64(job->milli_gpus / WHOLE_GPU, NODE_GPUS) * (32 + user / 5 % 96) * 1024;
    if (user % 7 == 0 && dice_chance(&estate->dice, 20))
        job->priority = dice_chance(&estate->dice, 50) ? 10 : -10;
}

static void add_features(struct estate *estate, int64_t user, struct submit *job)
{
    static const char *zones[ZONES] = {"zone=z0", "zone=z1", "zone=z2", "zone=z3"};
    static const struct odds parts[] = {{20, 100}, {40, 250}, {40, 500}};
    int64_t nodes = job->milli_gpus / WHOLE_GPU / NODE_GPUS;
    if (estate->features & FEATURE_LABELS && user % 4 == 0) {
        job->require = &zones[user / 4 % ZONES];
        job->n_require = 1;
    }
    if (estate->features & FEATURE_LABELS && user % 2 == 0 && nodes > 1 && nodes < RACK_NODES)
        job->within = "rack";
    if (estate->features & FEATURE_SHARING && job->milli_gpus == WHOLE_GPU &&
        dice_chance(&estate->dice, 30)) {
        job->milli_gpus = draw(estate, parts);
        job->memory_mib = 0;
    }
}

static void submit_as(struct estate *estate, int64_t user, const char *booking)
{
    static const char *command[] = {"train"};
    int64_t work_ms = draw(estate, minutes) * MINUTE_MS;
    struct submit job = {
        .name = "",
        .budget = *booking ? BOOKED_BUDGET : project_path(estate, user / USERS_OF_PROJECT),
        .milli_gpus =
            min_i64(draw(estate, sizes), *booking ? NODE_GPUS : estate->nodes) * WHOLE_GPU,
        .pool = "",
        .reservation = booking,
        .launch = {.arguments = command, .n_arguments = 1, .directory = "/"},
    };
    if (dice_chance(&estate->dice, 75))
        job.min_runtime_ms = work_ms < DEBUG_MIN_RUNTIME_MAX_MS
                                 ? DEBUG_MIN_RUNTIME_MAX_MS
                                 : draw(estate, protected_minutes) * MINUTE_MS;
    add_habits(estate, user, &job);
    if (!*booking)
        add_features(estate, user, &job);
    estate_apply(estate, *booking ? ADMINISTRATOR : estate->first_user + user, COMMAND_SUBMIT,
                 &job);
    VECTOR_PUSH(&estate->work_ms, dice_between(&estate->dice, work_ms / 2, work_ms * 3 / 2));
}

void estate_submit(struct estate *estate)
{
    submit_as(estate, draw_user(estate), "");
}

void estate_book(struct estate *estate, int64_t in_ms, int64_t for_ms)
{
    int64_t user = draw_user(estate), nodes = divide_up(estate->nodes, NODES_PER_BOOKED);
    struct reserve reserve = {.name = "",
                              .budget = BOOKED_BUDGET,
                              .pool = "",
                              .milli_gpus = nodes * NODE_GPUS * WHOLE_GPU,
                              .in_ms = in_ms,
                              .for_ms = for_ms,
                              .reason = "",
                              .within = ""};
    struct shown id =
        show_decimal(estate_apply(estate, ADMINISTRATOR, COMMAND_RESERVE, &reserve), 1);
    for (int64_t i = 0; i < nodes * NODE_GPUS; i++)
        submit_as(estate, user, id.text);
}
