#include "sim/world.h"

#include <stdlib.h>

#include "core/attempt.h"
#include "core/rate.h"
#include "policy/heap.h"
#include "policy/round.h"
#include "sim/evictions.h"
#include "sim/output.h"
#include "sim/stage.h"

#define NEVER INT64_MAX
#define CONFIRM_INTERVAL_S (CONFIRM_INTERVAL_MS / SECOND_MS)

/* With no job finished in this many attempts of one, restarts are eating all the progress. */
enum { ATTEMPTS_MAX = 100000 };

/* With no job running while the provider refuses this many orders, it never will have enough. */
enum { REFUSALS_MAX = 1000 };

/* A job's processes, as their executors see them. */
struct process {
    int64_t left_s; /* Of its work, on its first size, as of the start of its attempt. */
    size_t run;     /* Its latest, in the schedule. */
    bool running;
    struct event *next; /* Any other event of this job has been overtaken. */
};

struct event {
    int64_t at_s;
    size_t job;
    struct event *spare;
};

struct world {
    const struct scenario *scenario;
    const struct world_rules *rules;
    struct schedule *schedule;
    struct error *error;
    struct stage stage;
    struct round round;
    uint64_t planned_revisions[POOLS_MAX]; /* These two by pool id - 1. */
    int64_t pool_wakes_s[POOLS_MAX];
    struct process *processes;
    struct heap *events;
    struct event *spare_events;
    struct arena arena;
    size_t submitted, absences;
    int64_t now_s, wake_s;
    struct sim_provider provider;
    int64_t failures; /* The provider's, when a job last ran. */
};

static bool event_before(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->at_s != b->at_s ? a->at_s < b->at_s : a->job < b->job;
}

static struct run *run_of(const struct world *world, size_t job)
{
    return &world->schedule->runs.items[world->processes[job].run];
}

/* Its end, or before that the next time that its executors confirm it. */
static void expect_next(struct world *world, size_t job)
{
    const struct run *run = run_of(world, job);
    int64_t at_s = min_i64(run->end_s, world->now_s + CONFIRM_INTERVAL_S);
    int64_t protected_until_s = run->start_s + world->scenario->jobs.items[job].min_runtime_s;
    if (protected_until_s > world->now_s)
        at_s = min_i64(at_s, protected_until_s);
    struct event *event =
        world->spare_events ? world->spare_events : ARENA_NEW(&world->arena, struct event, 1);
    world->spare_events = event->spare;
    *event = (struct event){at_s, job, NULL};
    world->processes[job].next = event;
    heap_push(world->events, event);
}

static bool report(struct world *world, const struct run *run, size_t rank, enum ending ending)
{
    int64_t ran_ms = (world->now_s - run->start_s) * SECOND_MS;
    struct report report = {
        .job = (int64_t)run->job + 1,
        .attempt = run->attempt,
        .started = true,
        .age_ms = ran_ms,
        .ran_ms = ran_ms,
        .noticed = ending && !run->completed,
        .notice_ms = run->completed ? 0 : (run->stop_s - run->start_s) * SECOND_MS,
        .ending = ending,
        .detail = "",
    };
    return stage_apply(&world->stage, STAGE_NODES + (int64_t)run->members[rank].node,
                       COMMAND_NODE_REPORT, &(struct node_report){&report, 1}, world->error);
}

static bool report_all(struct world *world, const struct run *run, enum ending ending)
{
    for (size_t rank = 0; rank < run->n_members; rank++)
        if (!report(world, run, rank, ending))
            return false;
    return true;
}

static int64_t restart_s(const struct world *world, const struct run *run)
{
    return run->attempt > 1 ? world->rules->restart_s : 0;
}

/* The rate that the job's duration is for. On another of its sizes it takes longer in proportion.
 */
static int64_t usual_rate(const struct world *world, const struct run *run)
{
    const struct scenario_job *job = &world->scenario->jobs.items[run->job];
    return job->shape.n_other_sizes ? scenario_job_rate(job) : run->rate;
}

static bool start(struct world *world, const struct job *job)
{
    size_t index = (size_t)job->id - 1;
    struct process *process = &world->processes[index];
    const struct attempt *attempt = job->attempt;
    if (attempt->number > ATTEMPTS_MAX)
        return REFUSE(world->error, "job %s is still unfinished after %d attempts",
                      world->scenario->jobs.items[index].name, ATTEMPTS_MAX);
    struct run_member *members =
        ARENA_NEW(&world->schedule->arena, struct run_member, attempt->n_members);
    for (size_t rank = 0; rank < attempt->n_members; rank++)
        members[rank] = (struct run_member){(size_t)attempt->members[rank].node - 1,
                                            attempt->members[rank].share.milli_gpus};
    struct run run = {index,   attempt->number,    world->now_s,           -1, 0, true,
                      members, attempt->n_members, terms_rate(&job->terms)};
    run.end_s = world->now_s + restart_s(world, &run) +
                divide_up(process->left_s * usual_rate(world, &run), run.rate);
    process->run = world->schedule->runs.count;
    process->running = true;
    VECTOR_PUSH(&world->schedule->runs, run);
    expect_next(world, index);
    return report_all(world, &run, ENDING_NONE);
}

static void notice(struct world *world, size_t job)
{
    struct run *run = run_of(world, job);
    run->stop_s = world->now_s;
    if (run->end_s <= world->now_s + world->rules->exit_delay_s)
        return;
    run->completed = false;
    run->end_s = world->now_s + world->rules->exit_delay_s;
    world->processes[job].left_s -= max_i64(run->stop_s - run->start_s - restart_s(world, run), 0) *
                                    run->rate / usual_rate(world, run);
    expect_next(world, job);
}

/* Does what the executors have been told. Their reports may bring more summonses. */
static bool obey(struct world *world)
{
    const struct state *state = &world->stage.state;
    for (size_t i = 0; i < state->summonses.count; i++) {
        struct summons summons = state->summonses.items[i];
        const struct job *job = job_table_get(&state->jobs, summons.job);
        size_t index = (size_t)summons.job - 1;
        if (summons.rank || !job || !job->attempt || !attempt_assigns(job->attempt, 0))
            continue;
        if (!world->processes[index].running && !start(world, job))
            return false;
        if (job->attempt->outcome && run_of(world, index)->stop_s < 0)
            notice(world, index);
    }
    return true;
}

static bool play_event(struct world *world)
{
    struct event *event = world->events->items[0];
    size_t job = event->job;
    struct process *process = &world->processes[job];
    bool overtaken = process->next != event;
    heap_pop(world->events);
    event->spare = world->spare_events;
    world->spare_events = event;
    if (overtaken)
        return true;
    const struct run *run = run_of(world, job);
    if (run->end_s > world->now_s) {
        expect_next(world, job);
        return report_all(world, run, ENDING_NONE);
    }
    *process = (struct process){.left_s = process->left_s};
    return report_all(world, run, ENDING_EXITED);
}

static int64_t next_event_s(const struct world *world)
{
    return world->events->count ? ((const struct event *)world->events->items[0])->at_s : NEVER;
}

static int64_t next_submit_s(const struct world *world)
{
    const struct scenario *scenario = world->scenario;
    return world->submitted < scenario->jobs.count ? scenario->jobs.items[world->submitted].submit_s
                                                   : NEVER;
}

/* The alternatives to Allot's policy reserve nothing. */
static int64_t next_booking_s(const struct world *world)
{
    size_t next = world->schedule->n_bookings;
    return next < world->scenario->bookings.count && world->rules->discipline == DISCIPLINE_ALLOT
               ? world->scenario->bookings.items[next].submit_s
               : NEVER;
}

static void follow_bookings(struct world *world)
{
    struct schedule *schedule = world->schedule;
    for (; next_booking_s(world) == world->now_s; schedule->n_bookings++)
        schedule->bookings[schedule->n_bookings] =
            sim_booking_make(&world->stage, &world->scenario->bookings.items[schedule->n_bookings],
                             &schedule->arena);
    for (size_t i = 0; i < schedule->n_bookings; i++)
        sim_booking_follow(&world->stage, &schedule->bookings[i]);
}

static int64_t next_absence_s(const struct world *world)
{
    const struct scenario *scenario = world->scenario;
    return world->absences < scenario->absences.count
               ? scenario->absences.items[world->absences].at_s
               : NEVER;
}

static int64_t next_due_s(const struct world *world)
{
    int64_t due_ms = state_due_ms(&world->stage.state);
    return due_ms ? divide_up(due_ms - STAGE_EPOCH_MS, SECOND_MS) : NEVER;
}

/* They have completed, or expired. */
static size_t jobs_ended(const struct world *world)
{
    return world->submitted - world->stage.state.jobs.count;
}

static bool submit_next(struct world *world)
{
    const struct scenario_job *job = &world->scenario->jobs.items[world->submitted];
    struct submit submit = stage_submission(job, world->rules->exit_delay_s);
    world->processes[world->submitted++].left_s = job->duration_s;
    bool asked = job->booking && job->booking <= world->schedule->n_bookings;
    struct shown booking =
        show_decimal(asked ? world->schedule->bookings[job->booking - 1].id : 0, 1);
    submit.reservation = *booking.text == '0' ? "" : booking.text;
    if (stage_apply(&world->stage, STAGE_USER, COMMAND_SUBMIT, &submit, world->error))
        return true;
    error_wrap(world->error, "job %s", job->name);
    return false;
}

static void plan_pool(const void *rules, struct plan *plan, const struct state *state,
                      const struct pool *pool, const struct outlook *outlook)
{
    discipline_plan(((const struct world_rules *)rules)->discipline, plan, state, pool, outlook);
}

/* As the leader does: a pool is planned when it has changed, or the time that the policy named has
 * come. */
static bool find_pools_due(struct world *world)
{
    const struct state *state = &world->stage.state;
    bool any = false;
    world->wake_s = NEVER;
    for (size_t i = 0; i < state->pools.count; i++) {
        uint64_t revision = state->pools.items[i]->revision;
        any |= world->round.due[i] =
            revision != world->planned_revisions[i] || world->pool_wakes_s[i] <= world->now_s;
        world->planned_revisions[i] = revision;
        world->wake_s = min_i64(world->wake_s, world->pool_wakes_s[i]);
    }
    return any;
}

static bool apply_plan(struct world *world, size_t pool)
{
    const struct plan *plan = &world->round.plans[pool];
    world->pool_wakes_s[pool] =
        plan->wake_ms ? divide_up(plan->wake_ms - STAGE_EPOCH_MS, SECOND_MS) : NEVER;
    for (size_t i = 0; i < plan->decisions.count; i++) {
        const struct decision *decision = &plan->decisions.items[i];
        if (!stage_apply(&world->stage, STAGE_LEADER, decision->type, &decision->body,
                         world->error)) {
            error_wrap(world->error,
                       "at %" PRId64 " s the state machine refused the policy's decision",
                       world->now_s);
            return false;
        }
    }
    return sim_provider_follow(&world->provider, world->scenario, &world->stage, plan,
                               world->error);
}

static bool decide(struct world *world)
{
    struct state *state = &world->stage.state;
    while (find_pools_due(world)) {
        round_plan(&world->round, state, &(struct outlook){.now_ms = state->cluster.now_ms});
        state_commit(state);
        state_begin(state, state->cluster.now_ms);
        for (size_t i = 0; i < state->pools.count; i++)
            if (world->round.due[i] && !apply_plan(world, i))
                return false;
        if (!obey(world))
            return false;
    }
    return true;
}

static bool play_second(struct world *world)
{
    world->now_s = min_i64(min_i64(next_event_s(world), next_submit_s(world)), world->wake_s);
    world->now_s = min_i64(world->now_s, next_booking_s(world));
    world->now_s = min_i64(world->now_s, sim_provider_next_s(world->scenario, &world->stage));
    world->now_s = min_i64(world->now_s, min_i64(next_absence_s(world), next_due_s(world)));
    bool is_stuck =
        next_event_s(world) == NEVER && next_submit_s(world) == NEVER &&
        state_pool(&world->stage.state, 1)->supply.failures - world->failures > REFUSALS_MAX;
    if (next_event_s(world) != NEVER)
        world->failures = state_pool(&world->stage.state, 1)->supply.failures;
    if (world->now_s == NEVER || is_stuck)
        return REFUSE(world->error, "%zu jobs would wait for ever",
                      world->scenario->jobs.count - jobs_ended(world));
    state_begin(&world->stage.state, STAGE_EPOCH_MS + world->now_s * SECOND_MS);
    sim_provider_count(&world->provider, world->now_s);
    bool ok = sim_provider_deliver(world->scenario, &world->stage, world->error);
    while (ok && next_event_s(world) == world->now_s)
        ok = play_event(world);
    follow_bookings(world);
    while (ok && next_absence_s(world) == world->now_s)
        ok = obey(world) &&
             absence_apply(&world->stage, &world->scenario->absences.items[world->absences++],
                           world->rules->exit_delay_s, world->error);
    while (ok && next_submit_s(world) == world->now_s)
        ok = submit_next(world);
    ok = ok && obey(world) && decide(world);
    follow_bookings(world);
    state_commit(&world->stage.state);
    return ok;
}

bool world_play(const struct scenario *scenario, const struct world_rules *rules,
                struct schedule *schedule, struct error *error)
{
    size_t jobs = scenario->jobs.count;
    int64_t slots = (int64_t)scenario->scaling.slots;
    /* The baselines do not scale, so they have every node all the time. */
    struct scenario fixed = *scenario;
    fixed.scaling.slots = 0;
    bool scales = rules->discipline == DISCIPLINE_ALLOT;
    scenario = scales ? scenario : &fixed;
    struct world world = {scenario,
                          rules,
                          schedule,
                          error,
                          .wake_s = scales && slots ? 0 : NEVER,
                          .provider.machines = scales ? 0 : slots};
    world.round.planner = plan_pool;
    world.round.context = rules;
    *schedule = (struct schedule){0};
    schedule->bookings =
        ARENA_NEW(&schedule->arena, struct booking_outcome, scenario->bookings.count);
    world.processes = ARENA_NEW(&world.arena, struct process, jobs);
    world.events = heap_new(&world.arena, jobs, event_before);
    bool ok = stage_open(&world.stage, scenario, rules->window_ms, error);
    while (ok && jobs_ended(&world) < jobs) {
        ok = play_second(&world);
        if (rules->progress)
            rules->progress(rules->context, jobs_ended(&world), jobs, world.now_s);
    }
    schedule->rented_node_s = slots ? world.provider.node_s : -1;
    stage_close(&world.stage);
    round_close(&world.round);
    arena_close(&world.arena);
    return ok;
}

void schedule_close(struct schedule *schedule)
{
    free(schedule->runs.items);
    arena_close(&schedule->arena);
    *schedule = (struct schedule){0};
}

bool schedule_save(const struct schedule *schedule, const struct scenario *scenario,
                   const char *path, struct error *error)
{
    struct buffer text = {0};
    buffer_add_text(&text, "job,attempt,node,gpus,start_s,stop_s,end_s,reason\n");
    for (size_t i = 0; i < schedule->runs.count; i++) {
        const struct run *run = &schedule->runs.items[i];
        for (size_t rank = 0; rank < run->n_members; rank++) {
            csv_add_text(&text, scenario->jobs.items[run->job].name);
            buffer_printf(&text, ",%" PRId64 ",", run->attempt);
            csv_add_text(&text, scenario->nodes.items[run->members[rank].node].name);
            buffer_printf(&text, ",%s,%" PRId64 ",",
                          show_decimal(run->members[rank].milli_gpus, WHOLE_GPU).text,
                          run->start_s);
            if (run->stop_s >= 0)
                buffer_add_int(&text, run->stop_s);
            buffer_printf(&text, ",%" PRId64 ",%s\n", run->end_s,
                          run->completed ? "completed" : "preempted");
        }
    }
    bool ok = output_save(path, buffer_bytes(&text), error);
    buffer_close(&text);
    return ok;
}
