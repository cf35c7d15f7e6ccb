#include "tests/unit/core/lab.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/attempt.h"
#include "core/audit.h"
#include "core/history.h"
#include "tests/unit/unit.h"
#include "wire/codec.h"

/* More rounds than this in one instant is a policy that never settles. */
enum { ROUNDS_MAX = 5000 };

static struct behaviour *behaviour_of(struct lab *lab, int64_t job)
{
    while (lab->behaviours.count < (size_t)job)
        VECTOR_PUSH(&lab->behaviours, (struct behaviour){0});
    return &lab->behaviours.items[job - 1];
}

static struct process *find_process(struct lab *lab, struct summons member)
{
    for (size_t i = 0; i < lab->processes.count; i++)
        if (memcmp(&lab->processes.items[i].member, &member, sizeof member) == 0)
            return &lab->processes.items[i];
    return NULL;
}

/* By the executors' own records: no GPU, and no node's CPUs or memory, is given out twice. */
static void check_room(const struct lab *lab, const struct process *process)
{
    struct resources all = process->share;
    int64_t on_its_gpus = min_i64(all.milli_gpus, WHOLE_GPU);
    for (size_t i = 0; i < lab->processes.count; i++) {
        const struct process *other = &lab->processes.items[i];
        if (other->member.node != process->member.node)
            continue;
        all = resources_plus(all, other->share);
        on_its_gpus += other->devices & process->devices ? other->share.milli_gpus : 0;
    }
    if (on_its_gpus > WHOLE_GPU)
        fail_msg("job %" PRId64 " was given a GPU that is in use", process->member.job);
    if (!resources_fit(all, state_node(lab->state, process->member.node)->capacity))
        fail_msg("job %" PRId64 " overfills its node", process->member.job);
}

static struct process *launch(struct lab *lab, const struct job *job, struct summons summons)
{
    const struct member *member = &job->attempt->members[summons.rank];
    const struct behaviour *behaviour = behaviour_of(lab, job->id);
    struct process process = {summons, lab->now_ms + behaviour->launch_ms, LAB_NEVER,
                              .min_runtime_ms = job->terms.min_runtime_ms,
                              .finishes = behaviour->work_ms};
    if (process.finishes)
        process.end_ms = process.start_ms + behaviour->work_ms;
    for (size_t i = 0; i < member->n_devices; i++)
        process.devices |= UINT64_C(1) << member->devices[i];
    process.share = member->share;
    assert_int_equal(__builtin_popcountll(process.devices),
                     divide_up(member->share.milli_gpus, WHOLE_GPU));
    check_room(lab, &process);
    VECTOR_PUSH(&lab->processes, process);
    return &lab->processes.items[lab->processes.count - 1];
}

static void give_notice(struct lab *lab, const struct job *job, struct process *process)
{
    struct behaviour *behaviour = behaviour_of(lab, job->id);
    for (size_t i = 0; outcome_awaits_protection(job->attempt->outcome) &&
                       job->terms.min_runtime_ms && i < lab->processes.count;
         i++) {
        const struct process *peer = &lab->processes.items[i];
        if (peer->member.job == job->id && lab->now_ms < peer->start_ms + job->terms.min_runtime_ms)
            fail_msg("job %" PRId64 " was stopped inside its protection", job->id);
    }
    process->notice_ms = lab->now_ms;
    process->skipped = !process->confirmed_ms;
    process->finishes = false;
    process->end_ms = process->skipped
                          ? lab->now_ms
                          : lab->now_ms + min_i64(behaviour->exit_ms, job->terms.grace_ms);
    if (behaviour->work_ms && !process->skipped && process->member.rank == 0)
        behaviour->work_ms = max_i64(behaviour->work_ms - (lab->now_ms - process->start_ms), 1);
}

static void obey(struct lab *lab, struct summons summons)
{
    const struct job *job = job_table_get(&lab->state->jobs, summons.job);
    struct process *process = find_process(lab, summons);
    if (!job || !job->attempt || job->attempt->number != summons.attempt ||
        !attempt_assigns(job->attempt, (size_t)summons.rank)) {
        if (process)
            *process = lab->processes.items[--lab->processes.count];
        return;
    }
    if (!process)
        process = launch(lab, job, summons);
    if (job->attempt->outcome && !process->notice_ms)
        give_notice(lab, job, process);
}

static void observe(void *context, size_t position, const struct receipt *receipt,
                    const struct error *error)
{
    (void)position;
    struct lab *lab = context;
    lab->receipt_id = receipt->id;
    lab->receipt_at_ms = receipt->at_ms;
    lab->error.code = ERROR_NONE;
    if (error)
        lab->error = *error;
}

bool lab_send(struct lab *lab, struct entry_command command, const void *body)
{
    struct buffer encoded = {0}, entry = {0};
    struct error error;
    codec_encode(&encoded, command_rule(command.type)->schema, body);
    command.body = buffer_bytes(&encoded);
    codec_encode(&entry, &entry_schema, &(struct entry){ENTRY_FORMAT, lab->now_ms, &command, 1});
    if (!machine_apply(&lab->machine, lab->machine.index + 1, buffer_bytes(&entry), observe, lab,
                       &error) ||
        !state_audit(lab->state, &error))
        fail_msg("%s", error.message);
    for (size_t i = 0; i < lab->state->summonses.count; i++)
        obey(lab, lab->state->summonses.items[i]);
    if (lab->on_entry)
        lab->on_entry(lab, buffer_bytes(&entry));
    buffer_close(&encoded);
    buffer_close(&entry);
    return !lab->error.code;
}

bool lab_try(struct lab *lab, int64_t actor, enum command_type type, const void *body)
{
    return lab_send(lab, (struct entry_command){.type = type, .actor = actor}, body);
}

int64_t lab_do(struct lab *lab, int64_t actor, enum command_type type, const void *body)
{
    if (!lab_try(lab, actor, type, body))
        fail_msg("could not %s: %s", command_rule(type)->name, lab->error.message);
    return lab->receipt_id;
}

void lab_open(struct lab *lab)
{
    lab->records = records_open(NULL);
    lab->state = &lab->machine.state;
    lab->now_ms = LAB_EPOCH_MS;
    lab->confirm_ms = CONFIRM_INTERVAL_MS;
    assert_true(machine_restore(&lab->machine, lab->records, &lab->error));
    lab_do(lab, LAB_LEADER, COMMAND_CLUSTER_INIT, &(struct cluster_init){"admin", 0, "nobody"});
}

void lab_close(struct lab *lab)
{
    machine_close(&lab->machine);
    records_close(lab->records);
    round_close(&lab->round);
    free(lab->behaviours.items);
    free(lab->processes.items);
    free(lab->provider.machines.items);
    free(lab->provider.results.items);
}

void lab_add_node(struct lab *lab, const char *pool, struct node_join join)
{
    size_t id = lab->state->nodes.count + 1;
    char name[32];
    assert_in_range(id, 1, LAB_NODES_MAX);
    snprintf(name, sizeof name, "n%zu", id);
    lab->node_identities[id] =
        lab_do(lab, LAB_ADMIN, COMMAND_NODE_ADD, &(struct node_add){name, pool});
    lab_do(lab, lab->node_identities[id], COMMAND_NODE_JOIN, &join);
}

void lab_set_budget(struct lab *lab, const char *path, int64_t weight)
{
    lab_do(lab, LAB_ADMIN, COMMAND_BUDGET_SET,
           &(struct budget_set){.budgets =
                                    &(struct budget_weight){path, .weight = weight * WEIGHT_ONE},
                                .n_budgets = 1});
}

struct submit lab_submission(const char *budget, int64_t gpus, int64_t min_runtime_ms)
{
    static const char *command[] = {"train"};
    return (struct submit){"",
                           budget,
                           "",
                           gpus * WHOLE_GPU,
                           .min_runtime_ms = min_runtime_ms,
                           .launch = {.arguments = command, 1, "/"}};
}

int64_t lab_submit(struct lab *lab, int64_t user, const struct submit *submit,
                   struct behaviour behaviour)
{
    if (!lab_try(lab, user, COMMAND_SUBMIT, submit))
        return 0;
    for (int64_t job = lab->receipt_id; job <= lab->state->cluster.last_job; job++)
        *behaviour_of(lab, job) = behaviour;
    return lab->receipt_id;
}

void lab_lose_node(struct lab *lab, int64_t node)
{
    lab->silent[node] = true;
    lab_try(lab, LAB_LEADER, COMMAND_NODE_LOST, &(struct node_lost){node});
}

void lab_return_node(struct lab *lab, int64_t node)
{
    struct resources capacity = state_node(lab->state, node)->capacity;
    lab->silent[node] = false;
    lab_do(lab, lab->node_identities[node], COMMAND_NODE_JOIN,
           &(struct node_join){capacity.milli_gpus / WHOLE_GPU, capacity.milli_cpus,
                               capacity.memory_mib, .host = "",
                               .gpu_memory_mib = state_node(lab->state, node)->gpu_memory_mib});
}

static int64_t next_report_ms(const struct lab *lab, const struct process *process)
{
    if (lab->silent[process->member.node])
        return LAB_NEVER;
    if (!process->confirmed_ms)
        return min_i64(process->start_ms, process->end_ms);
    int64_t at_ms = min_i64(process->end_ms, process->confirmed_ms + lab->confirm_ms);
    int64_t exposed_ms = process->start_ms + process->min_runtime_ms;
    return exposed_ms > process->confirmed_ms ? min_i64(at_ms, exposed_ms) : at_ms;
}

static void report(struct lab *lab, struct process *process)
{
    struct summons member = process->member;
    const struct job *job = job_table_get(&lab->state->jobs, member.job);
    struct report report = {member.job, member.attempt, !process->skipped, .detail = "",
                            .port = 29500};
    bool starting = job->state == JOB_STARTING;
    if (report.started) {
        report.age_ms = lab->now_ms - process->start_ms;
        report.ran_ms = min_i64(lab->now_ms, process->end_ms) - process->start_ms;
        report.noticed = process->notice_ms;
        report.notice_ms = report.noticed ? process->notice_ms - process->start_ms : 0;
    }
    if (process->end_ms <= lab->now_ms) {
        bool is_last = member.rank == job->terms.nodes - 1;
        report.ending = process->skipped ? ENDING_SKIPPED : ENDING_EXITED;
        report.exit_code = !process->finishes ? 143
                           : is_last          ? behaviour_of(lab, member.job)->exit_code
                                              : 0;
    }
    process->confirmed_ms = lab->now_ms;
    lab_do(lab, lab->node_identities[member.node], COMMAND_NODE_REPORT,
           &(struct node_report){&report, 1});
    job = job_table_get(&lab->state->jobs, member.job);
    if (starting && job && job->state == JOB_RUNNING && lab->on_start)
        lab->on_start(lab, job);
}

static bool is_reachable(const void *lab, const struct node *node)
{
    return !((const struct lab *)lab)->silent[node->id];
}

struct outlook lab_outlook(const struct lab *lab)
{
    return (struct outlook){lab->now_ms, is_reachable, lab};
}

/* Each of these three does one thing that is due, or lowers `wake_ms` to when one will be. */
static bool run_executors(struct lab *lab)
{
    for (size_t i = 0; i < lab->processes.count; i++) {
        int64_t at_ms = next_report_ms(lab, &lab->processes.items[i]);
        if (at_ms <= lab->now_ms) {
            report(lab, &lab->processes.items[i]);
            return true;
        }
        lab->wake_ms = min_i64(lab->wake_ms, at_ms);
    }
    return false;
}

static bool enforce_launch_deadline(struct lab *lab)
{
    for (size_t i = 0; i < lab->processes.count && !lab->manual; i++) {
        const struct job *job =
            job_table_get(&lab->state->jobs, lab->processes.items[i].member.job);
        int64_t at_ms = job->attempt->launch_ms + lab->state->cluster.settings.launch_deadline_ms;
        if (job->state != JOB_STARTING)
            continue;
        if (at_ms <= lab->now_ms) {
            lab_do(lab, LAB_LEADER, COMMAND_STOP,
                   &(struct stop){job->id, job->attempt->number, OUTCOME_NOT_LAUNCHED, 0});
            return true;
        }
        lab->wake_ms = min_i64(lab->wake_ms, at_ms);
    }
    return false;
}

/* Nothing comes between the plan and its decisions here, so the core must accept them all. */
static bool run_policy(struct lab *lab)
{
    struct outlook outlook = lab_outlook(lab);
    size_t decisions = 0;
    for (size_t i = 0; i < lab->state->pools.count; i++)
        lab->round.due[i] = !lab->manual;
    round_plan(&lab->round, lab->state, &outlook);
    for (size_t i = 0; i < lab->state->pools.count && !lab->manual; i++) {
        const struct plan *plan = &lab->round.plans[i];
        if (plan->wake_ms)
            lab->wake_ms = min_i64(lab->wake_ms, plan->wake_ms);
        for (size_t j = 0; j < plan->decisions.count; j++, decisions++) {
            const struct decision *decision = &plan->decisions.items[j];
            lab_do(lab, LAB_LEADER, decision->type, &decision->body);
            lab_provider_follow(lab, decision);
            if (lab->on_decision)
                lab->on_decision(lab, decision);
        }
    }
    return decisions > 0;
}

/* As the leader does, it makes an entry of no effect when something is due. */
static bool let_fall_due(struct lab *lab)
{
    int64_t due_ms = state_due_ms(lab->state);
    if (due_ms > lab->now_ms)
        lab->wake_ms = min_i64(lab->wake_ms, due_ms);
    return due_ms && due_ms <= lab->now_ms &&
           lab_try(lab, LAB_ADMIN, COMMAND_KEY_CONFIRM, &(struct loan_end){0});
}

void lab_wait(struct lab *lab, int64_t ms)
{
    for (int64_t until_ms = lab->now_ms + ms;; lab->now_ms = min_i64(lab->wake_ms, until_ms)) {
        int rounds = 0;
        do {
            lab->wake_ms = LAB_NEVER;
            assert_in_range(++rounds, 1, ROUNDS_MAX);
        } while (let_fall_due(lab) || run_executors(lab) || lab_provider_run(lab) ||
                 enforce_launch_deadline(lab) || run_policy(lab));
        if (lab->now_ms == until_ms)
            return;
    }
}

const struct job *lab_job(struct lab *lab, int64_t id)
{
    struct error error;
    const struct job *job = history_job(lab->state, id, &lab->state->scratch, &error);
    if (!job)
        fail_msg("%s", error.message);
    return job;
}

static bool add_record(void *context, struct bytes key, struct bytes value)
{
    buffer_printf(context, "%zu,%zu:", key.size, value.size);
    buffer_add(context, key.data, key.size);
    buffer_add(context, value.data, value.size);
    return true;
}

struct digest records_digest(struct records *records, bool with_cluster)
{
    struct buffer all = {0};
    uint8_t first = with_cluster ? RECORD_CLUSTER : RECORD_CLUSTER + 1;
    records_scan(records, (struct bytes){&first, 1}, 0, add_record, &all);
    struct digest digest = digest_of(buffer_bytes(&all));
    buffer_close(&all);
    return digest;
}
