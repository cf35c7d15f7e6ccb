/* --begin and --start-by. */
#include "tests/unit/core/trial.h"
#include "tests/unit/unit.h"

static void submit(struct trial *trial, void *memory, struct submit *submission)
{
    (void)memory;
    if (chance(trial, 15))
        submission->begin.in_ms = roll(trial, 1, 4 * HOUR_MS);
    if (chance(trial, 15))
        submission->start_by.at_ms = trial->lab.now_ms + roll(trial, 0, 6 * HOUR_MS);
}

static void check(struct trial *trial, void *memory)
{
    (void)memory;
    const struct state *state = trial->lab.state;
    for (size_t i = 0; i < state->changes.count; i++) {
        if (state->changes.items[i].kind != RECORD_JOB)
            continue;
        const struct job *job = lab_job(&trial->lab, state->changes.items[i].id);
        if (strncmp(job->reason, "expired", strlen("expired")) == 0) {
            assert_true(job->start_by_ms && !job->first_start_ms);
            assert_in_range(job->end_ms, job->start_by_ms,
                            trial->is_calm ? job->start_by_ms + MINUTE_MS : INT64_MAX);
        }
        /* What depended on one that expired is cancelled too. */
        if (job->state == JOB_CANCELLED)
            *vow_of(trial, job->id) = (struct vow){0};
        if (!job->attempt || job->attempt->turn != state->cluster.last_turn ||
            job->attempt->start_ms)
            continue;
        assert_true(state->cluster.now_ms >= job->begin_ms);
        if (trial->is_calm && job->start_by_ms && !job->first_start_ms)
            assert_true(job->attempt->launch_ms <= job->start_by_ms + 2 * SECOND_MS);
    }
}

const struct trial_part trial_timetable = {.submit = submit, .check = check};
