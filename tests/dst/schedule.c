#include "tests/dst/schedule.h"

#include <string.h>

#include "tests/dst/nemesis.h"
#include "tests/dst/verdict.h"

enum {
    SET_UP_MS_MAX = 5000,
    STORM_MS_MIN = 500,
    STORM_MS_MAX = 1500,
    LONG_STORM_MS_MAX = 5000, /* Of a few, since losing a node takes a second or two. */
    RECOVERY_MS_MAX = 2000,
    FINISH_MS_MAX = 60000,
};

static void open_world(struct world *world)
{
    static const char *const names[HOSTS_MAX] = {"a", "b", "c", "d", "e"};
    world->n_hosts = chance(world, 60) ? 3 : 5;
    world->n_executors = (size_t)roll(world, 2, EXECUTORS_MAX);
    world->node_gpus = roll(world, 2, 4);
    world->pause_ms_max = roll(world, 20, 200);
    world->has_large_jobs = chance(world, 2);
    world->options.members = world->members;
    world->options.n_members = world->n_hosts;
    world->options.election_timeout_ms = roll(world, 40, 100);
    /* Small, so that a replica that was away needs a copy; or else so large that it never does. */
    world->options.checkpoint_entries = roll(world, 1, chance(world, 80) ? 20 : 1000);
    world->options.trailing_entries = roll(world, 1, chance(world, 70) ? 10 : 100);
    for (size_t i = 0; i < world->n_hosts; i++) {
        world->members[i] = (struct replica_member){(int64_t)i + 1, names[i], names[i], .site = ""};
        host_init(&world->hosts[i], world, (int64_t)i + 1);
    }
    for (size_t i = 0; i < world->n_hosts; i++)
        host_start(&world->hosts[i]);
    for (size_t i = 0; i < world->n_executors; i++)
        executor_init(&world->executors[i], world);
    clients_init(world);
    abilities_draw(world);
}

static void close_world(struct world *world)
{
    world->is_traced = false;
    for (size_t i = 0; i < world->n_hosts; i++)
        host_close(&world->hosts[i]);
    for (size_t i = 0; i < world->n_executors; i++)
        executor_close(&world->executors[i]);
    clients_close(world);
    network_discard(world);
    history_close(&world->history);
    arena_close(&world->scratch);
    arena_close(&world->arena);
}

static void step(struct world *world)
{
    world->now_ms++;
    arena_reset(&world->scratch);
    network_step(world);
    for (size_t i = 0; i < world->n_hosts; i++)
        host_step(&world->hosts[i]);
    for (size_t i = 0; i < world->n_executors; i++)
        executor_step(&world->executors[i]);
    clients_step(world);
}

/* What is still to happen, or NULL. */
static const char *unfinished(const struct world *world)
{
    for (size_t i = 0; i < world->n_hosts; i++) {
        const struct host *host = &world->hosts[i];
        const struct cluster *cluster = &host->machine.state.cluster;
        if (operator_has_retired(host) || host->is_wiped)
            continue;
        if (consensus_status(host->consensus).applied_index < world->history.last_index)
            return "a replica has not caught up";
        if (cluster->jobs_ended < cluster->last_job)
            return "a job has not ended";
    }
    for (size_t i = 0; i < world->n_executors; i++)
        if (!world->executors[i].is_welcome || world->executors[i].held.count)
            return "an executor has not been welcomed, or not released from an attempt";
    return clients_are_finished(world) ? NULL : "a client has not been answered";
}

static void run_storm(struct world *world)
{
    struct nemesis nemesis;
    nemesis_init(&nemesis, world);
    int64_t most_ms = chance(world, 10) ? LONG_STORM_MS_MAX : STORM_MS_MAX;
    for (int64_t left_ms = roll(world, STORM_MS_MIN, most_ms); left_ms; left_ms--) {
        nemesis_step(&nemesis, world);
        step(world);
    }
    trace(world, "the faults end");
    nemesis_close(&nemesis, world);
}

static void run_calm(struct world *world)
{
    int64_t since_ms = world->now_ms;
    world->is_calm = true;
    for (const char *left = unfinished(world); left; left = unfinished(world)) {
        int64_t calm_ms = world->now_ms - since_ms;
        /* Each user has a last read to make, so there is something to commit. */
        REQUIRE(calm_ms < RECOVERY_MS_MAX || world->history.advanced_ms > since_ms,
                "no progress: nothing was committed for %d ms after the faults", RECOVERY_MS_MAX);
        REQUIRE(calm_ms < FINISH_MS_MAX, "no progress: %s", left);
        step(world);
    }
}

void schedule_run(struct world *world, uint64_t seed, bool is_traced)
{
    memset(world, 0, sizeof *world);
    world->seed = world->dice.state = seed;
    world->is_traced = is_traced;
    open_world(world);
    /* A few meet their first faults while the cluster is being founded. */
    for (bool waits = chance(world, 90); waits && !clients_can_submit(world); step(world))
        REQUIRE(world->now_ms < SET_UP_MS_MAX, "no progress: the cluster was not set up");
    run_storm(world);
    run_calm(world);
    verdict_check(world);
    close_world(world);
}
