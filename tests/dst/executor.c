#include "tests/dst/executor.h"

#include <stdlib.h>
#include <string.h>

#include "tests/dst/plants.h"
#include "tests/dst/world.h"

enum {
    PATIENCE_MS = 300, /* Past a heartbeat's interval. */
    REDIAL_MS_MAX = 60,
    CONFIRM_MS = 1100, /* In place of an hour, so that some attempts have several usage lines. */
    EXIT_TERMINATED = 143,
    PORT = 29500,
};

#define RUN_FORMAT "job %" PRId64 " attempt %" PRId64 " on %s"
#define RUN_ARGUMENTS(executor, run) (run)->job, (run)->attempt, (executor)->name

static int64_t read_clock(const struct executor *executor)
{
    return drifted_ms(executor->terminal.world, executor->drift);
}

static bool is_running(const struct run *run)
{
    return run->started && !run->ending;
}

static void end_run(struct executor *executor, struct run *run, enum ending ending)
{
    trace(executor->terminal.world, RUN_FORMAT " ends", RUN_ARGUMENTS(executor, run));
    run->ending = ending;
    run->ran_ms = run->started ? read_clock(executor) - run->start_ms : 0;
    run->is_unreported = true;
}

const struct run *executor_find_launch(const struct executor *executor, int64_t job,
                                       int64_t attempt)
{
    for (size_t i = 0; i < executor->launched.count; i++)
        if (executor->launched.items[i]->job == job &&
            executor->launched.items[i]->attempt == attempt)
            return executor->launched.items[i];
    return NULL;
}

static void launch(struct executor *executor, struct run *run)
{
    struct world *world = executor->terminal.world;
    trace(world, RUN_FORMAT " starts", RUN_ARGUMENTS(executor, run));
    for (size_t i = 0; i < world->n_executors; i++) {
        const struct run *twin = executor_find_launch(&world->executors[i], run->job, run->attempt);
        REQUIRE(!twin || (twin->rank != run->rank && &world->executors[i] != executor),
                RUN_FORMAT " was launched twice", RUN_ARGUMENTS(executor, run));
    }
    int64_t on_its_gpus = min_i64(run->milli_gpus, WHOLE_GPU), milli_cpus = run->milli_cpus;
    for (size_t i = 0; i < executor->held.count; i++) {
        const struct run *other = executor->held.items[i];
        if (!is_running(other))
            continue;
        on_its_gpus += other->devices & run->devices ? other->milli_gpus : 0;
        milli_cpus += other->milli_cpus;
        REQUIRE(on_its_gpus <= WHOLE_GPU,
                "a GPU is held twice: by job %" PRId64 ", and by " RUN_FORMAT, other->job,
                RUN_ARGUMENTS(executor, run));
    }
    REQUIRE(milli_cpus <= NODE_MILLI_CPUS, "a core is held twice, by " RUN_FORMAT,
            RUN_ARGUMENTS(executor, run));
    run->started = run->is_unreported = true;
    run->start_ms = read_clock(executor);
    run->report_ms = run->start_ms + (run->min_runtime_ms ? run->min_runtime_ms : CONFIRM_MS);
    run->exit_ms = run->start_ms + roll(world, 1, chance(world, 4) ? 1800 : 300);
    run->exit_code = chance(world, 10);
    VECTOR_PUSH(&executor->launched, run);
    world->counts[COUNT_LAUNCHES]++;
}

static void give_notice(struct executor *executor, struct run *run, int64_t outcome)
{
    struct world *world = executor->terminal.world;
    int64_t now_ms = read_clock(executor), age_ms = now_ms - run->start_ms;
    trace(world, RUN_FORMAT " is %s", RUN_ARGUMENTS(executor, run),
          label_of(outcome_labels, outcome));
    REQUIRE(!outcome_awaits_protection(outcome) || age_ms >= run->promised_ms,
            RUN_FORMAT " was stopped inside its protection, after %" PRId64 " of %" PRId64 " ms",
            RUN_ARGUMENTS(executor, run), age_ms, run->promised_ms);
    world->counts[COUNT_PREEMPTIONS] += outcome == OUTCOME_PREEMPTED;
    run->noticed = true;
    run->notice_ms = age_ms;
    run->exit_ms = now_ms + roll(world, 0, run->grace_ms);
    run->exit_code = chance(world, 50) ? 0 : EXIT_TERMINATED;
}

/* Its place among those held, or their count. */
static size_t find_held(const struct executor *executor, const struct assignment *assignment)
{
    size_t i = 0;
    while (i < executor->held.count && (executor->held.items[i]->job != assignment->job ||
                                        executor->held.items[i]->attempt != assignment->attempt))
        i++;
    return i;
}

static void let_go(struct executor *executor, size_t place)
{
    struct run *run = executor->held.items[place];
    if (is_running(run)) {
        run->was_killed = true;
        end_run(executor, run, ENDING_LOST);
    }
    executor->held.items[place] = executor->held.items[--executor->held.count];
}

static void hold(struct executor *executor, const struct assignment *assignment)
{
    struct world *world = executor->terminal.world;
    struct run *run = ARENA_NEW(&world->arena, struct run, 1);
    *run = (struct run){assignment->job,
                        assignment->attempt,
                        assignment->rank,
                        .min_runtime_ms = assignment->min_runtime_ms,
                        .milli_gpus = assignment->milli_gpus,
                        .milli_cpus = assignment->milli_cpus,
                        .grace_ms = assignment->grace_ms};
    if (assignment->launch.n_arguments)
        run->promised_ms = strtoll(assignment->launch.arguments[0], NULL, 10);
    for (size_t i = 0; i < assignment->n_devices; i++)
        run->devices |= UINT64_C(1) << assignment->devices[i];
    REQUIRE(run->devices >> world->node_gpus == 0 &&
                __builtin_popcountll(run->devices) == divide_up(assignment->milli_gpus, WHOLE_GPU),
            RUN_FORMAT " was not given the GPUs that it pays for", RUN_ARGUMENTS(executor, run));
    VECTOR_PUSH(&executor->held, run);
}

static void take_assignment(struct executor *executor, const struct message *message)
{
    struct assignment assignment;
    terminal_decode(&executor->terminal, message->body, &assignment_schema, &assignment);
    /* One connection keeps its order, and a welcome follows an entry that came after the hello. */
    REQUIRE(assignment.index >= executor->index, "%s was told of an older log", executor->name);
    executor->index = assignment.index;
    size_t place = find_held(executor, &assignment);
    if (message->kind == MESSAGE_RELEASE) {
        if (place < executor->held.count)
            let_go(executor, place);
        return;
    }
    if (place == executor->held.count)
        hold(executor, &assignment);
    struct run *run = executor->held.items[place];
    run->is_listed = true;
    if (run->ending)
        return;
    if (!run->started && (executor->has_rebooted || assignment.started) &&
        plant != PLANT_UNNOTICED_REBOOT)
        end_run(executor, run, ENDING_LOST);
    else if (!run->started && assignment.stop)
        end_run(executor, run, ENDING_SKIPPED);
    else if (assignment.stop && !run->noticed)
        give_notice(executor, run, assignment.stop);
}

static void take_welcome(struct executor *executor, const struct message *message)
{
    struct welcome welcome;
    terminal_decode(&executor->terminal, message->body, &welcome_schema, &welcome);
    trace(executor->terminal.world, "%s is welcomed", executor->name);
    REQUIRE(welcome.index >= executor->index, "%s was told of an older log", executor->name);
    executor->index = welcome.index;
    executor->heartbeat_ms = welcome.heartbeat_ms;
    executor->due_ms = read_clock(executor) + welcome.heartbeat_ms;
    executor->is_welcome = executor->has_joined = true;
    executor->has_rebooted = false;
    for (size_t i = executor->held.count; i--;) {
        executor->held.items[i]->is_unreported = true;
        if (!executor->held.items[i]->is_listed)
            let_go(executor, i);
    }
}

static void say_hello(struct executor *executor)
{
    struct world *world = executor->terminal.world;
    const char *pool = abilities_pool_of(world, (size_t)(executor - world->executors));
    struct node_join join = {.gpus = strcmp(pool, CPU_POOL) == 0 ? 0 : world->node_gpus,
                             .milli_cpus = NODE_MILLI_CPUS,
                             .gpu_memory_mib = NODE_GPU_MEMORY_MIB,
                             .memory_mib = 8192,
                             .host = executor->name};
    for (size_t i = 0; i < executor->held.count; i++)
        executor->held.items[i]->is_listed = false;
    executor->is_welcome = false;
    executor->heard_ms = read_clock(executor);
    executor->hello_call =
        terminal_send(&executor->terminal, MESSAGE_HELLO, "", &node_join_schema, &join);
}

static void move_on(struct executor *executor)
{
    terminal_hang_up(&executor->terminal);
    executor->is_welcome = false;
    executor->due_ms = read_clock(executor) + roll(executor->terminal.world, 1, REDIAL_MS_MAX);
}

static void receive(struct terminal *terminal, const struct message *message)
{
    struct executor *executor = CONTAINER_OF(terminal, struct executor, terminal);
    executor->heard_ms = read_clock(executor);
    if (message->kind == MESSAGE_REPLY && message->call < executor->hello_call)
        return;
    if (message->kind == MESSAGE_ASSIGN || message->kind == MESSAGE_RELEASE)
        take_assignment(executor, message);
    else if (message->kind == MESSAGE_RESET || strstr(message->text, "say hello again"))
        say_hello(executor);
    else if (message->code == ERROR_UNAVAILABLE || message->code == ERROR_BUSY)
        move_on(executor);
    else if (message->code)
        anomaly("%s was refused: %s", executor->name, message->text);
    else if (message->call == executor->hello_call)
        take_welcome(executor, message);
}

static void send_reports(struct executor *executor, int64_t now_ms)
{
    VECTOR(struct report) reports = {0};
    for (size_t i = 0; i < executor->held.count; i++) {
        struct run *run = executor->held.items[i];
        int64_t age_ms = run->started ? now_ms - run->start_ms : 0;
        if (run->is_unreported && (run->started || run->ending))
            VECTOR_PUSH(&reports,
                        (struct report){run->job, run->attempt, run->started, age_ms,
                                        run->ending ? run->ran_ms : age_ms, run->noticed,
                                        run->notice_ms, run->ending,
                                        run->ending ? run->exit_code : 0, "", .port = PORT});
        run->is_unreported = false;
    }
    if (reports.count)
        terminal_send(&executor->terminal, COMMAND_NODE_REPORT, "", &node_report_schema,
                      &(struct node_report){reports.items, reports.count});
    free(reports.items);
}

void executor_step(struct executor *executor)
{
    int64_t now_ms = read_clock(executor);
    for (size_t i = 0; i < executor->held.count; i++) {
        struct run *run = executor->held.items[i];
        if (executor->is_welcome && !run->started && !run->ending)
            launch(executor, run);
        if (is_running(run) && now_ms >= run->exit_ms)
            end_run(executor, run, ENDING_EXITED);
        if (is_running(run) && now_ms >= run->report_ms) {
            run->is_unreported = true;
            run->report_ms = now_ms + CONFIRM_MS;
        }
    }
    if (!executor->name || executor->is_down)
        return;
    int64_t patience_ms = PATIENCE_MS + (executor->is_welcome ? executor->heartbeat_ms : 0);
    if (executor->terminal.connection && now_ms - executor->heard_ms > patience_ms)
        move_on(executor);
    if (!executor->terminal.connection && now_ms >= executor->due_ms)
        say_hello(executor);
    if (!executor->is_welcome)
        return;
    send_reports(executor, now_ms);
    if (now_ms >= executor->due_ms) {
        executor->due_ms = now_ms + executor->heartbeat_ms;
        terminal_send(&executor->terminal, MESSAGE_HEARTBEAT, "", NULL, NULL);
    }
}

void executor_kill(struct executor *executor)
{
    move_on(executor);
    executor->is_down = true;
    /* An assignment is recorded only when it is launched or ended. */
    for (size_t i = executor->held.count; i--;)
        if (!executor->held.items[i]->started && !executor->held.items[i]->ending)
            let_go(executor, i);
}

void executor_reboot(struct executor *executor)
{
    executor_kill(executor);
    for (size_t i = 0; i < executor->held.count; i++)
        if (is_running(executor->held.items[i]))
            end_run(executor, executor->held.items[i], ENDING_LOST);
    executor->held.count = 0;
    executor->has_rebooted = true;
}

void executor_init(struct executor *executor, struct world *world)
{
    *executor =
        (struct executor){.terminal = {world, .receive = receive}, .drift = drift_choose(world)};
}

void executor_close(struct executor *executor)
{
    free(executor->held.items);
    free(executor->launched.items);
}
