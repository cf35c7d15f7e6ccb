/* --begin and --start-by, through failovers and clocks that jump. */
#include "tests/dst/world.h"

static void submit(struct client *client, void *memory, struct submit *job)
{
    (void)memory;
    struct world *world = client->terminal.world;
    job->begin.in_ms = chance(world, 25) ? roll(world, 1, 600) : 0;
    job->start_by.in_ms = chance(world, 25) ? job->begin.in_ms + roll(world, 1, 600) : 0;
}

static void check(const struct host *host, void *untyped)
{
    const struct state *state = &host->machine.state;
    int64_t *turn = untyped, now_ms = state->cluster.now_ms;
    for (const struct job *job = job_table_next(&state->jobs, 0); job;
         job = job_table_next(&state->jobs, job->id)) {
        if (!job->attempt || job->attempt->turn <= *turn)
            continue;
        REQUIRE(now_ms >= job->begin_ms, "job %" PRId64 " was placed before its --begin", job->id);
        REQUIRE(!job->start_by_ms || job->first_start_ms || now_ms < job->start_by_ms,
                "job %" PRId64 " was placed after its --start-by", job->id);
    }
    *turn = state->cluster.last_turn;
}

const struct ability ability_timetable = {sizeof(int64_t), submit, .check = check};
