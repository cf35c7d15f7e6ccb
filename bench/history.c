/* Writes a replica's data directory with a long history behind it. Every line comes from commands
 * applied by the real state machine; only the choice of where jobs run is made here.
 *
 *   allot-history SERVER_YAML LINES DAYS */
#include <stdio.h>
#include <stdlib.h>

#include "base/dice.h"
#include "base/log.h"
#include "base/system.h"
#include "config/config.h"
#include "policy/heap.h"
#include "server/machine.h"
#include "storage/solo.h"
#include "storage/store.h"
#include "wire/keys.h"

#define POOL "history"

enum {
    TEAMS = 25,
    PROJECTS = 10, /* In each team. */
    USERS = 1000,
    NODE_GPUS = 8,
    REPORT_MIN_S = 600,
    REPORT_MAX_S = 3600,
    CHECKPOINT_BYTES = 128 << 20,
};

/* One GPU, with the job that runs on it and the one that will next. */
struct slot {
    int64_t node, node_identity;
    int64_t job, next_job;
    int64_t start_ms, due_ms;
    int64_t reports_left;
};

struct history {
    struct solo solo;
    struct machine machine;
    struct dice dice;
    int64_t administrator, users[USERS];
    struct arena arena;
};

static int64_t apply(struct history *history, int64_t actor, enum command_type type,
                     const void *body)
{
    struct state *state = &history->machine.state;
    struct command command = {.type = type, .actor = actor, .entropy = 1, .body = body};
    struct receipt receipt;
    struct error error;
    command.nonce = actor ? state_identity(state, actor)->nonce : 0;
    if (!command_apply(state, &command, &receipt, &error))
        log_fatal("could not %s: %s", command_rule(type)->name, error.message);
    return receipt.id;
}

static const char *budget_of(struct history *history, int64_t user)
{
    return arena_printf(&history->machine.state.scratch, "team-%" PRId64 "/project-%" PRId64,
                        user % TEAMS, user / TEAMS % PROJECTS);
}

static void found(struct history *history, const struct server_config *config)
{
    struct principal first;
    struct error error;
    if (!principal_parse(config->administrator, &first, &error))
        log_fatal("%s", error.message);
    apply(history, 0, COMMAND_CLUSTER_INIT,
          &(struct cluster_init){.administrator = first.name,
                                 .nonce = first.nonce,
                                 .unix_user = config->administrator_unix_user});
    int64_t administrator = history->administrator = 1;
    apply(history, administrator, COMMAND_CLUSTER_SET,
          &(struct cluster_settings){.job_retention_ms = HOUR_MS});
    apply(history, administrator, COMMAND_POOL_SET, &(struct pool_set){.name = POOL, .site = ""});
    for (int64_t user = 0; user < USERS; user++) {
        const char *budget = budget_of(history, user);
        struct budget_weight weight = {budget,
                                       .weight = dice_between(&history->dice, 1, 5) * WEIGHT_ONE};
        if (user < TEAMS * PROJECTS)
            apply(history, administrator, COMMAND_BUDGET_SET,
                  &(struct budget_set){.budgets = &weight, .n_budgets = 1, .pool = ""});
        history->users[user] =
            apply(history, administrator, COMMAND_USER_ADD,
                  &(struct user_add){.name = arena_printf(&history->arena, "user-%" PRId64, user),
                                     .unix_user = "nobody",
                                     .budgets = &budget,
                                     .n_budgets = 1});
    }
}

static int64_t add_node(struct history *history, int64_t number)
{
    struct node_add add = {.name = arena_printf(&history->arena, "old-%" PRId64, number),
                           .pool = POOL};
    int64_t identity = apply(history, history->administrator, COMMAND_NODE_ADD, &add);
    apply(history, identity, COMMAND_NODE_JOIN, &(struct node_join){.gpus = NODE_GPUS, .host = ""});
    return identity;
}

static int64_t submit(struct history *history)
{
    static const char *command[] = {"train"};
    static const int64_t min_runtimes_ms[] = {0, 5 * MINUTE_MS, HOUR_MS, HOUR_MS, HOUR_MS};
    int64_t user = dice_between(&history->dice, 0, USERS - 1);
    struct submit job = {.name = "",
                         .budget = budget_of(history, user),
                         .pool = POOL,
                         .milli_gpus = WHOLE_GPU,
                         .min_runtime_ms =
                             min_runtimes_ms[dice_roll(&history->dice) % COUNT_OF(min_runtimes_ms)],
                         .launch = {.arguments = command, .n_arguments = 1, .directory = "/"}};
    return apply(history, history->users[user], COMMAND_SUBMIT, &job);
}

static void report(struct history *history, const struct slot *slot, enum ending ending)
{
    int64_t ran_ms = history->machine.state.cluster.now_ms - slot->start_ms;
    struct report report = {.job = slot->job,
                            .attempt = 1,
                            .started = true,
                            .age_ms = ran_ms,
                            .ran_ms = ran_ms,
                            .ending = ending,
                            .detail = ""};
    apply(history, slot->node_identity, COMMAND_NODE_REPORT, &(struct node_report){&report, 1});
}

/* Each turn but a slot's first writes one usage line. */
static void take_turn(struct history *history, struct slot *slot)
{
    int64_t now_ms = history->machine.state.cluster.now_ms;
    if (slot->job)
        report(history, slot, --slot->reports_left ? ENDING_NONE : ENDING_EXITED);
    if (!slot->reports_left) {
        slot->job = slot->next_job ? slot->next_job : submit(history);
        slot->next_job = 0;
        slot->start_ms = now_ms;
        slot->reports_left = dice_between(&history->dice, 1, 5);
        apply(history, 0, COMMAND_PLACE,
              &(struct place){.job = slot->job, .nodes = &slot->node, .n_nodes = 1});
        report(history, slot, ENDING_NONE);
    }
    if (slot->reports_left == 1)
        slot->next_job = submit(history);
    slot->due_ms = now_ms + dice_between(&history->dice, REPORT_MIN_S, REPORT_MAX_S) * SECOND_MS;
}

static bool is_due_before(const void *a, const void *b)
{
    return ((const struct slot *)a)->due_ms < ((const struct slot *)b)->due_ms;
}

static void play(struct history *history, int64_t lines, int64_t gpus, int64_t end_ms)
{
    int64_t nodes = divide_up(gpus, NODE_GPUS);
    struct state *state = &history->machine.state;
    struct heap *due = heap_new(&history->arena, (size_t)gpus, is_due_before);
    for (int64_t node = 1; node <= nodes; node++) {
        int64_t identity = add_node(history, node);
        for (int gpu = 0; gpu < NODE_GPUS && due->count < (size_t)gpus; gpu++) {
            struct slot slot = {.node = node, .node_identity = identity};
            heap_push(due, arena_copy(&history->arena, &slot, sizeof slot));
        }
    }
    for (struct slot *slot = due->items[0];
         state->cluster.ledger_seq < lines && slot->due_ms < end_ms; slot = due->items[0]) {
        if (slot->due_ms > state->cluster.now_ms) {
            state_commit(state);
            if (records_changed_bytes(history->solo.records) > CHECKPOINT_BYTES)
                solo_checkpoint(&history->solo);
            state_begin(state, slot->due_ms);
        }
        take_turn(history, slot);
        heap_sink(due);
    }
    /* No executor will ever connect for these nodes. */
    for (size_t i = 0; i < due->count; i++) {
        const struct slot *slot = due->items[i];
        const int64_t jobs[] = {slot->job, slot->next_job};
        for (size_t j = 0; j < COUNT_OF(jobs) && jobs[j]; j++)
            apply(history, job_table_get(&state->jobs, jobs[j])->user, COMMAND_CANCEL,
                  &(struct cancel){.jobs = &jobs[j], .n_jobs = 1, .reason = ""});
        if (slot->job)
            report(history, slot, ENDING_EXITED);
    }
    for (int64_t node = 1; node <= nodes; node++)
        apply(history, 0, COMMAND_NODE_LOST, &(struct node_lost){.node = node});
}

static bool open_data(struct history *history, const struct server_config *config,
                      struct error *error)
{
    struct store_options options = {
        .directory = config->data, .cluster = config->cluster, .member = config->replicas[0].id};
    history->solo.store = store_open(&options, error);
    if (!history->solo.store)
        return false;
    history->solo.records = records_open(store_disk(history->solo.store));
    return machine_restore(&history->machine, history->solo.records, error) &&
           ((config->n_replicas == 1 && !state_is_founded(&history->machine.state)) ||
            REFUSE(error, "it needs the empty data directory of a cluster with one replica"));
}

int main(int argc, char **argv)
{
    static struct history history = {.dice = {1}};
    struct server_config config;
    struct error error;
    int64_t lines, days, now_ms = wall_ms();
    if (argc != 4) {
        fputs("usage: allot-history SERVER_YAML LINES DAYS\n", stderr);
        return 2;
    }
    if (!parse_integer(argv[2], 2000, 200000000, &lines, &error) ||
        !parse_integer(argv[3], 1, 3000, &days, &error) ||
        !server_config_load(argv[1], &config, &history.arena, &error) ||
        !open_data(&history, &config, &error))
        log_fatal("%s", error.message);

    struct state *state = &history.machine.state;
    int64_t lines_of_gpu = days * DAY_MS / SECOND_MS * 2 / (REPORT_MIN_S + REPORT_MAX_S);
    state_begin(state, now_ms - days * DAY_MS);
    found(&history, &config);
    play(&history, lines, divide_up(lines, lines_of_gpu), now_ms);
    state_commit(state);
    solo_checkpoint(&history.solo);
    printf("%" PRId64 "\n", state->cluster.ledger_seq);
    machine_close(&history.machine);
    solo_close(&history.solo);
    arena_close(&history.arena);
    return 0;
}
