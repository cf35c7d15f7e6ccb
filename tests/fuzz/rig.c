#include "tests/fuzz/rig.h"

#include <stdlib.h>
#include <string.h>

#include "core/level.h"
#include "core/upkeep.h"
#include "server/queries.h"
#include "wire/codec.h"

enum { NONCE = 7, ROUNDS_MAX = 64 };

#define START_MS INT64_C(1800000000000)
#define WAIT_MAX_MS (100 * DAY_MS)

static const char *const names[RIG_ACTORS] = {"stranger", "root", "alice", "bob", "n1", "n2", "n3"};

/* The records of the cluster that every rig starts as. */
static struct records *populated;

const struct schema *step_body_schema(int64_t kind)
{
    if (command_rule(kind))
        return command_rule(kind)->schema;
    if (query_rule(kind))
        return query_rule(kind)->schema;
    return kind == 0                     ? &entry_schema
           : kind == MESSAGE_HELLO       ? &node_join_schema
           : kind == MESSAGE_HEARTBEAT   ? &empty_schema
           : kind == MESSAGE_STREAM_OPEN ? &stream_dial_schema
                                         : NULL;
}

struct step step_of(int64_t actor, int64_t kind, const void *body, struct arena *arena)
{
    struct buffer encoded = {0};
    codec_encode(&encoded, step_body_schema(kind), body);
    struct bytes copy = {arena_copy(arena, encoded.data, encoded.size), encoded.size};
    buffer_close(&encoded);
    return (struct step){actor, kind, copy, .request_id = ""};
}

static int64_t propose(void *context, struct bytes entry)
{
    struct rig *rig = context;
    VECTOR_PUSH(&rig->log,
                (struct bytes){arena_copy(rig->arena, entry.data, entry.size), entry.size});
    return (int64_t)rig->log.count;
}

static int64_t read_clock(void *context)
{
    return ((struct rig *)context)->now_ms;
}

static int64_t same_nonce(void *context)
{
    (void)context;
    return NONCE;
}

static void ignore_kick(void *context)
{
    (void)context;
}

static void describe_nothing(void *context, struct pending pending)
{
    (void)context;
    pending_close(&pending);
}

static void check_frame(void *owner, struct bytes frame)
{
    struct message message;
    struct error error;
    ALLOT_ASSERT(codec_decode(frame, &message_schema, CODEC_STRICT, &message,
                              ((struct rig *)owner)->arena, &error));
    ALLOT_ASSERT(!message.code == !*message.text);
}

static void settle(struct rig *rig)
{
    struct error error;
    leader_work(rig->leader);
    for (int round = 0; rig->applied < rig->log.count; round++) {
        /* With time standing still, the policy must come to rest. */
        ALLOT_ASSERT(round < ROUNDS_MAX);
        while (rig->applied < rig->log.count) {
            struct bytes entry = rig->log.items[rig->applied++];
            ALLOT_ASSERT(leader_apply(rig->leader, (int64_t)rig->applied, entry, &error));
        }
        leader_work(rig->leader);
    }
}

static void elect(struct rig *rig)
{
    rig->leader = leader_open(&rig->machine, &rig->clock, &rig->host);
    settle(rig);
}

static void ignore_result(struct leader *leader, struct waiter *waiter,
                          const struct receipt *receipt, const struct error *error)
{
    (void)leader, (void)waiter, (void)receipt, (void)error;
}

/* A replica is meant to stop when its leader raises the feature level past its own. */
static bool stops_replicas(const struct step *step, const struct upkeep_step *body)
{
    return step->kind == COMMAND_UPKEEP_STEP && !step->actor && body->kind == UPKEEP_LEVEL &&
           !level_check_supported(body->value, "it", &(struct error){0});
}

static void force_command(struct rig *rig, const struct step *step)
{
    struct error error;
    const struct schema *schema = command_rule(step->kind)->schema;
    void *body = arena_alloc(rig->arena, schema->size);
    if (codec_decode(step->body, schema, CODEC_STRICT, body, rig->arena, &error) &&
        !stops_replicas(step, body))
        proposer_add_command(
            &rig->leader->proposer,
            (struct entry_command){step->kind, step->actor, NONCE, step->request_id,
                                   .entropy = NONCE},
            (struct waiter){.done = ignore_result, .kind = step->kind, .body = step->body});
}

/* An entry that this leader did not propose comes from another's term. */
static void force_entry(struct rig *rig, struct bytes entry)
{
    struct error error;
    leader_close(rig->leader);
    int64_t index = propose(rig, entry);
    rig->applied++;
    if (machine_apply(&rig->machine, index, entry, NULL, NULL, &error))
        clock_follow(&rig->clock, rig->machine.state.cluster.now_ms, rig->now_ms);
    elect(rig);
}

void rig_step(struct rig *rig, struct step step)
{
    rig->now_ms += min_i64(max_i64(step.wait_ms, 0), WAIT_MAX_MS);
    if (!step.kind)
        force_entry(rig, step.body);
    else if (step.is_unchecked && command_rule(step.kind))
        force_command(rig, &step);
    else
        leader_receive(rig->leader, rig->sessions[(uint64_t)step.actor % RIG_ACTORS],
                       &(struct message){step.kind, 1, step.body, .request_id = step.request_id});
    settle(rig);
}

static void send_request(struct rig *rig, int64_t actor, int64_t kind, const void *body)
{
    rig_step(rig, step_of(actor, kind, body, rig->arena));
}

static void greet(struct rig *rig)
{
    for (int64_t node = NODE_1; node <= NODE_3; node++)
        send_request(
            rig, node, MESSAGE_HELLO,
            &(struct node_join){node == NODE_3 ? 2 : 4, 16000, 65536, .host = names[node]});
}

static bool copy_record(void *records, struct bytes key, struct bytes value)
{
    records_put(records, key, value);
    return true;
}

static void start(struct rig *rig, struct arena *arena)
{
    static const struct digest secret = {{1}};
    struct error error;
    *rig = (struct rig){.clock.replicas = 1, .arena = arena};
    rig->host = (struct leader_host){propose,
                                     read_clock,
                                     read_clock,
                                     same_nonce,
                                     ignore_kick,
                                     describe_nothing,
                                     rig,
                                     &secret,
                                     {names[ROOT], NONCE, "nobody"},
                                     .consensus = NULL};
    struct records *records = records_open(NULL);
    if (populated)
        records_scan(populated, (struct bytes){0}, 0, copy_record, records);
    ALLOT_ASSERT(machine_restore(&rig->machine, records, &error));
    rig->now_ms = max_i64(START_MS, rig->machine.state.cluster.now_ms);
    for (size_t i = 0; i < RIG_ACTORS; i++) {
        struct principal principal = {i < NODE_1 ? IDENTITY_USER : IDENTITY_NODE, .nonce = NONCE};
        memcpy(principal.name, names[i], strlen(names[i]) + 1);
        rig->sessions[i] = session_open(&principal, check_frame, rig);
    }
    elect(rig);
}

static void submit(struct rig *rig, int64_t user, int64_t milli_gpus, int64_t min_runtime_ms)
{
    static const char *arguments[] = {"train"};
    send_request(rig, user, COMMAND_SUBMIT,
                 &(struct submit){.name = "job",
                                  .budget = user == ALICE ? "a/x" : "b",
                                  .milli_gpus = milli_gpus,
                                  .min_runtime_ms = min_runtime_ms,
                                  .launch = {arguments, 1, .directory = "/"},
                                  .environment = {(const uint8_t *)"A=b", 4}});
}

/* From every node, since those that do not have the job are ignored. */
static void report(struct rig *rig, int64_t job, int64_t ran_ms, enum ending ending)
{
    struct report running = {job, 1, true, ran_ms, ran_ms, .ending = ending};
    for (int64_t node = NODE_1; node <= NODE_3; node++)
        send_request(rig, node, COMMAND_NODE_REPORT, &(struct node_report){&running, 1});
}

/* Leaves jobs that have ended, are past their protection, are protected, are starting, and wait. */
static void populate(struct rig *rig)
{
    static const struct budget_weight weights[] = {{"a/x", .weight = WEIGHT_ONE},
                                                   {"a/y", .weight = 2 * WEIGHT_ONE},
                                                   {"b", .weight = WEIGHT_ONE}};
    static const char *budgets[] = {"a", "b"};
    send_request(rig, ROOT, COMMAND_CLUSTER_SET,
                 &(struct cluster_settings){.node_silence_ms = DAY_MS});
    send_request(rig, ROOT, COMMAND_BUDGET_SET,
                 &(struct budget_set){.budgets = weights, .n_budgets = COUNT_OF(weights)});
    for (int64_t id = ALICE; id <= BOB; id++)
        send_request(rig, ROOT, COMMAND_USER_ADD,
                     &(struct user_add){names[id], "nobody", budgets, 2, .administrator = false});
    for (int64_t id = NODE_1; id <= NODE_3; id++)
        send_request(rig, ROOT, COMMAND_NODE_ADD, &(struct node_add){names[id], ""});
    greet(rig);
    submit(rig, ALICE, WHOLE_GPU, MINUTE_MS);
    report(rig, 1, 10, ENDING_EXITED);
    submit(rig, ALICE, 6 * WHOLE_GPU, MINUTE_MS);
    submit(rig, ALICE, WHOLE_GPU, HOUR_MS);
    report(rig, 2, 0, ENDING_NONE);
    report(rig, 2, 0, ENDING_NONE);
    report(rig, 3, 0, ENDING_NONE);
    rig->now_ms += 2 * MINUTE_MS;
    greet(rig);
    report(rig, 2, 2 * MINUTE_MS, ENDING_NONE);
    submit(rig, BOB, WHOLE_GPU, 0);
    submit(rig, ALICE, 8 * WHOLE_GPU, HOUR_MS);
    const struct state *state = &rig->machine.state;
    ALLOT_ASSERT(state->cluster.last_job == 5 && state->cluster.jobs_ended == 1 &&
                 job_table_get(&state->jobs, 2)->attempt->exposed);
}

void rig_open(struct rig *rig, struct arena *arena)
{
    if (!populated) {
        start(rig, arena);
        populate(rig);
        populated = records_open(NULL);
        records_scan(rig->machine.records, (struct bytes){0}, 0, copy_record, populated);
        rig_close(rig);
    }
    start(rig, arena);
    greet(rig);
}

void rig_close(struct rig *rig)
{
    struct records *records = rig->machine.records;
    leader_close(rig->leader);
    for (size_t i = 0; i < RIG_ACTORS; i++)
        session_close(rig->sessions[i]);
    machine_close(&rig->machine);
    records_close(records);
    free(rig->log.items);
}
