/* Requests, commands and log entries, applied in turn to a busy cluster with its policy running. An
 * entry that crashed the core would crash every replica, and again at each restart. */
#include <string.h>

#include "base/log.h"
#include "core/audit.h"
#include "core/chain.h"
#include "core/claim.h"
#include "core/drill.h"
#include "core/launch_options.h"
#include "core/request.h"
#include "core/seats.h"
#include "core/spot.h"
#include "core/timetable.h"
#include "core/upkeep.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/rig.h"
#include "wire/board_views.h"
#include "wire/codec.h"
#include "wire/ledger_views.h"
#include "wire/role_views.h"
#include "wire/tokens.h"
#include "wire/views.h"

enum { STEPS_MAX = 24 };

struct script {
    struct step *steps;
    size_t n_steps;
};

static const struct field step_fields[] = {
    FIELD(1, step, actor),      FIELD(2, step, kind),    FIELD(3, step, body),
    FIELD(4, step, request_id), FIELD(5, step, wait_ms), FIELD(6, step, is_unchecked),
};
static SCHEMA(step);

static const struct field script_fields[] = {LIST(1, script, steps, .schema = &step_schema)};
static SCHEMA(script);

/* One of each kind that is likely to be accepted: the seeds, and what the mutator inserts. */
static struct script examples(struct arena *arena)
{
    static const char *arguments[] = {"train"}, *budgets[] = {"b"};
    static const int64_t first[] = {1}, both[] = {1, 2}, second[] = {2};
    static const struct budget_weight weight = {"b", .weight = 9 * WEIGHT_ONE};
    static const struct seat voters[] = {{1, "r1", "a:1", .site = "x"},
                                         {2, "r2", "b:1", .site = "y"}};
    static const struct victim victim = {2, 1, GROUND_STANDING};
    static const struct report reports[] = {
        {2, 1, true, HOUR_MS, HOUR_MS, true, HOUR_MS, ENDING_EXITED, .detail = ""},
        {3, 1, true, HOUR_MS, HOUR_MS, .ending = ENDING_NONE},
        {4, 1, true, .port = 29500, .requeue = true},
    };
    const struct submit submit = {.name = "job",
                                  .budget = "b",
                                  .milli_gpus = 4 * WHOLE_GPU,
                                  .min_runtime_ms = HOUR_MS,
                                  .launch = {arguments, 1, .directory = "/"}};
    struct submit choosy = submit, array = submit;
    choosy.other_sizes = &(struct job_size){2 * WHOLE_GPU, 2};
    choosy.require = (const char *[]){"rack=a|b"};
    choosy.n_other_sizes = choosy.n_require = 1;
    choosy.within = "rack";
    array.after = &(struct dependency){2, AFTER_OK};
    array.array = both;
    array.n_array = COUNT_OF(both);
    array.n_after = 1;
    array.array_limit = array.retries = 1;
    array.exclusive = array.singleton = true;
    array.launch.launcher = LAUNCHER_ONCE;
    struct step lost = step_of(THE_LEADER, COMMAND_NODE_LOST, &(struct node_lost){1}, arena);
    struct entry_command command = {.type = lost.kind, .body = lost.body};
    struct step move =
        step_of(ROOT, COMMAND_BUDGET_MOVE, &(struct budget_move){"a/x", "c", true, 1}, arena);
    struct step steps[] = {
        lost,
        move,
        step_of(ROOT, QUERY_REHEARSAL, &(struct rehearsal_query){move.kind, move.body}, arena),
        step_of(ROOT, COMMAND_BUDGET_REMOVE, &(struct budget_remove){"a/y", "", true}, arena),
        step_of(ROOT, COMMAND_LOAN_START, &(struct loan_start){"a/y", "b", "", MILLION, 0, HOUR_MS},
                arena),
        step_of(ROOT, COMMAND_LOAN_END, &(struct loan_end){1}, arena),
        step_of(
            ROOT, COMMAND_RESERVE,
            &(struct reserve){"run", "b", .milli_gpus = WHOLE_GPU, .asap = true, .for_ms = HOUR_MS},
            arena),
        step_of(ROOT, COMMAND_RESERVE,
                &(struct reserve){.in_ms = DAY_MS,
                                  .for_ms = HOUR_MS,
                                  .maintenance = true,
                                  .nodes = (const char *[]){"n1"},
                                  .n_nodes = 1,
                                  .reason = "fans"},
                arena),
        step_of(ROOT, COMMAND_BOOKING_CANCEL, &(struct booking_cancel){"run"}, arena),
        step_of(ROOT, COMMAND_USER_SET,
                &(struct user_set){"bob", &(struct grant){"a", true, false}, .n_grants = 1}, arena),
        step_of(ROOT, COMMAND_USER_REVOKE, &(struct user_revoke){"alice", ""}, arena),
        step_of(ROOT, COMMAND_LIMITS_SET, &(struct limits_set){"bob", true, {1, 1, 1}}, arena),
        step_of(BOB, COMMAND_KEY_ROTATE, &(struct key_rotate){IDENTITY_USER, .name = "bob"}, arena),
        step_of(BOB, COMMAND_KEY_CONFIRM, NULL, arena),
        step_of(BOB, COMMAND_TOKEN_CREATE, &(struct token_create){TOKEN_LINK, .digest = {{1}}},
                arena),
        step_of(BOB, COMMAND_TOKEN_CREATE,
                &(struct token_create){TOKEN_SESSION, .digest = {{2}}, .from = 1}, arena),
        step_of(BOB, COMMAND_TOKEN_REVOKE, &(struct token_revoke){.all = true}, arena),
        step_of(BOB, QUERY_TOKENS, &(struct tokens_query){0}, arena),
        step_of(BOB, QUERY_USERS, &(struct users_query){0}, arena),
        step_of(THE_LEADER, 0, &(struct entry){ENTRY_FORMAT, 1, &command, 1}, arena),
        step_of(THE_LEADER, COMMAND_CLUSTER_INIT, &(struct cluster_init){"eve", 1, ""}, arena),
        step_of(THE_LEADER, COMMAND_PLACE, &(struct place){5, both, 2, &victim, 1, 0}, arena),
        step_of(THE_LEADER, COMMAND_PLACE, &(struct place){6, first, 1, &victim, 1, 0}, arena),
        step_of(THE_LEADER, COMMAND_STOP, &(struct stop){2, 1, OUTCOME_PREEMPTED, 5}, arena),
        step_of(THE_LEADER, COMMAND_PROMISE, &(struct promise){5, both, 2, INT64_C(1) << 41, 0},
                arena),
        step_of(ROOT, COMMAND_CLUSTER_SET, &(struct cluster_settings){SECOND_MS, 0, 0}, arena),
        step_of(ROOT, COMMAND_USER_ADD, &(struct user_add){"eve", "eve", budgets, .n_budgets = 1},
                arena),
        step_of(ROOT, COMMAND_NODE_ADD, &(struct node_add){"n4", ""}, arena),
        step_of(ROOT, COMMAND_POOL_SET, &(struct pool_set){"default", "", HOUR_MS, .grace_ms = 0},
                arena),
        step_of(ROOT, COMMAND_BUDGET_SET, &(struct budget_set){&weight, 1, "", false}, arena),
        step_of(ROOT, COMMAND_NODE_DRAIN, &(struct node_drain){"n1", "a fan"}, arena),
        step_of(ROOT, COMMAND_NODE_RESUME, &(struct node_drain){"n1", ""}, arena),
        step_of(BOB, COMMAND_SUBMIT, &submit, arena),
        step_of(ALICE, COMMAND_CANCEL, &(struct cancel){second, 1, false, ""}, arena),
        step_of(BOB, COMMAND_SUBMIT, &array, arena),
        step_of(ROOT, COMMAND_HOLD, &(struct cancel){(int64_t[]){5}, 1, false, ""}, arena),
        step_of(ROOT, COMMAND_RELEASE, &(struct cancel){(int64_t[]){5}, 1, false, ""}, arena),
        step_of(ALICE, COMMAND_REQUEUE, &(struct cancel){second, 1, false, ""}, arena),
        step_of(ROOT, COMMAND_UPDATE, &(struct update){5, UPDATE_SHAPE | UPDATE_BUDGET, submit},
                arena),
        step_of(ROOT, COMMAND_DRILL_BEGIN,
                &(struct drill_plan){DRILL_SITE, "east", budgets, 1, SECOND_MS}, arena),
        step_of(ROOT, COMMAND_DRILL_CANARY, &(struct drill_step){0, 9}, arena),
        step_of(ROOT, COMMAND_DRILL_END, &(struct drill_result){.problem = "slow"}, arena),
        step_of(THE_LEADER, COMMAND_REPLICA_NOTE, &(struct replica_note){voters, 1, NULL, 0, true},
                arena),
        step_of(ROOT, COMMAND_LEADER_SITE, &(struct replica_choice){"x"}, arena),
        step_of(ROOT, COMMAND_LEADER_TRANSFER, &(struct replica_choice){"r1"}, arena),
        step_of(ROOT, COMMAND_REPLICA_ADD, &(struct replica_add){"r2", "b:1", "y", "r1"}, arena),
        step_of(THE_LEADER, COMMAND_REPLICA_NOTE,
                &(struct replica_note){voters, 2, first, 1, false}, arena),
        step_of(ROOT, COMMAND_REPLICA_REMOVE, &(struct replica_choice){"r2"}, arena),
        step_of(BOB, QUERY_WHY, &(struct job_query){.job = 5}, arena),
        step_of(BOB, QUERY_DRY_RUN, &submit, arena),
        step_of(NODE_1, MESSAGE_HELLO, &(struct node_join){8, 16000, 65536, .host = "n1"}, arena),
        step_of(NODE_1, MESSAGE_HEARTBEAT, NULL, arena),
        step_of(NODE_2, MESSAGE_HEARTBEAT,
                &(struct heartbeat){{.ailment = {"a GPU", true, false, true}},
                                    &(struct gpu_sample){3, 80, HOUR_MS, true},
                                    1},
                arena),
        step_of(THE_LEADER, COMMAND_NODE_CHECKUP,
                &(struct node_checkup){1, {.ailment.fault = "a fan"}}, arena),
        step_of(THE_LEADER, COMMAND_NODE_TEND, &(struct node_tend){1, CARE_DRAIN}, arena),
        step_of(ROOT, COMMAND_NODE_LABEL,
                &(struct node_label){(const char *[]){"n1", "n2"}, 2, (const char *[]){"rack=a"}, 1,
                                     (const char *[]){"gpu"}, 1},
                arena),
        step_of(ROOT, COMMAND_BUDGET_SET,
                &(struct budget_set){
                    &(struct budget_weight){"kept", 0, true, true, true, WHOLE_GPU, 4 * WHOLE_GPU},
                    1, "", false},
                arena),
        step_of(THE_LEADER, COMMAND_EXPIRE, &(struct expiry){(int64_t[]){5}, 1, "no room"}, arena),
        step_of(ROOT, COMMAND_NODE_MARK, &(struct node_mark){"n2", true}, arena),
        step_of(NODE_2, COMMAND_NODE_EVICT, &(struct node_evict){"n2", MINUTE_MS, false, ""},
                arena),
        step_of(BOB, COMMAND_SUBMIT, &choosy, arena),
        step_of(ROOT, COMMAND_NODE_GIVE_UP,
                &(struct node_give_up){(const char *[]){"n1"}, 1, "off"}, arena),
        step_of(ROOT, COMMAND_NODE_REMOVE, &(struct node_remove){"n2", true, "sold"}, arena),
        step_of(ROOT, COMMAND_POOL_SCALE,
                &(struct pool_scale){"",
                                     SCALE_PROVIDER | SCALE_MAX | SCALE_GPUS,
                                     {"cloud", .max_nodes = 6, .node.milli_gpus = WHOLE_GPU}},
                arena),
        step_of(THE_LEADER, COMMAND_REFUSE,
                &(struct refusal){BOB, "once", 1, COPIES_UNANSWERED, ERROR_DENIED, "no"}, arena),
        step_of(THE_LEADER, COMMAND_RENT, &(struct rent){1, 2}, arena),
        step_of(THE_LEADER, COMMAND_RENTAL_STEP,
                &(struct rental_step){RENTAL_REFUSED, 1, 1, (int64_t[]){3, 4}, 2, "none left"},
                arena),
        step_of(BOB, QUERY_NODES, &(struct nodes_query){.name = "n2"}, arena),
        step_of(NODE_1, COMMAND_NODE_REPORT, &(struct node_report){reports, 3}, arena),
        step_of(NODE_2, COMMAND_NODE_REPORT, &(struct node_report){reports, 3}, arena),
        step_of(NODE_3, COMMAND_NODE_REPORT, &(struct node_report){reports, 3}, arena),
        step_of(BOB, QUERY_JOBS, &(struct jobs_query){.all = true}, arena),
        step_of(BOB, QUERY_JOB, &(struct job_query){.job = 2}, arena),
        step_of(BOB, QUERY_WHY, &(struct job_query){.job = 5}, arena),
        step_of(BOB, QUERY_DRY_RUN, &submit, arena),
        step_of(BOB, QUERY_BUDGETS, &(struct budgets_query){""}, arena),
        step_of(ROOT, COMMAND_UPKEEP, &(struct upkeep_step){.kind = UPKEEP_ROTATE}, arena),
        step_of(THE_LEADER, COMMAND_UPKEEP_STEP,
                &(struct upkeep_step){UPKEEP_SECRET_HELD, 7, "", first, 1}, arena),
        step_of(
            THE_LEADER, COMMAND_RECONCILE,
            &(struct reconcile){2, 1, false, &(struct claim){.report = reports[0], .node = 1}, 1},
            arena),
        step_of(BOB, QUERY_POOLS, NULL, arena),
        step_of(BOB, QUERY_NODES, &(struct nodes_query){.name = ""}, arena),
        step_of(ROOT, QUERY_LEDGER, &(struct ledger_query){.since_ms = 1}, arena),
        step_of(ROOT, COMMAND_REFUND, &(struct refund){2, 0, "a fan"}, arena),
        step_of(BOB, QUERY_USAGE, &(struct usage_query){.since_ms = 1, .by_user = true}, arena),
        step_of(BOB, QUERY_OWED, &(struct owed_query){.step_ms = HOUR_MS}, arena),
        step_of(BOB, QUERY_WORKLOAD, &(struct workload_query){.since_ms = 1}, arena),
        step_of(BOB, QUERY_ACTIVITY, &(struct activity_query){.since_ms = 1}, arena),
        step_of(BOB, QUERY_TIMELINE, &(struct timeline_query){.search = "n", .limit = 1}, arena),
        step_of(ROOT, QUERY_WINDOWS, NULL, arena),
        step_of(ALICE, MESSAGE_STREAM_OPEN, &(struct stream_dial){1, "a:1", {2, 1, .rank = 0}},
                arena),
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        steps[i].is_unchecked = steps[i].actor == THE_LEADER;
    return (struct script){arena_copy(arena, steps, sizeof steps), COUNT_OF(steps)};
}

void fuzz_make_seeds(struct arena *arena)
{
    struct script all = examples(arena);
    struct buffer encoded = {0};
    for (size_t i = 0; i < all.n_steps; i++, encoded.size = 0) {
        codec_encode(&encoded, &script_schema, &(struct script){&all.steps[i], 1});
        fuzz_seed(buffer_bytes(&encoded));
    }

    /* A leader must still write readable entries once cluster time has reached its limit. */
    struct step last_moment[] = {
        step_of(THE_LEADER, 0, &(struct entry){ENTRY_FORMAT, .time_ms = CLUSTER_TIME_MAX_MS},
                arena),
        step_of(BOB, QUERY_POOLS, NULL, arena),
    };
    last_moment[1].wait_ms = 1;
    codec_encode(&encoded, &script_schema, &(struct script){last_moment, COUNT_OF(last_moment)});
    fuzz_seed(buffer_bytes(&encoded));
    buffer_close(&encoded);
}

static void audit(const struct state *state)
{
    struct error error;
    if (!state_audit(state, &error))
        log_fatal("the state is inconsistent: %s", error.message);
}

static bool add_line(void *context, struct bytes key, struct bytes value)
{
    (void)key;
    struct chain *chain = context;
    struct blob line;
    struct error error;
    if (!codec_decode(value, &blob_schema, CODEC_STRICT, &line, &chain->arena, &error) ||
        !chain_add(chain, line.data, &error))
        log_fatal("the ledger is broken: %s", error.message);
    return true;
}

static void check_records(struct records *records)
{
    static const uint8_t ledger = RECORD_LEDGER;
    struct machine restarted = {0};
    struct chain chain = {0};
    struct error error;
    ALLOT_ASSERT(machine_restore(&restarted, records, &error));
    audit(&restarted.state);
    records_scan(records, (struct bytes){&ledger, 1}, 1, add_line, &chain);
    ALLOT_ASSERT(chain.lines == restarted.state.cluster.ledger_seq);
    chain_close(&chain);
    machine_close(&restarted);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    struct script script;
    struct error error;
    struct rig rig;
    if (!codec_decode(input, &script_schema, CODEC_STRICT, &script, arena, &error))
        return;
    rig_open(&rig, arena);
    for (size_t i = 0; i < script.n_steps && i < STEPS_MAX; i++) {
        rig_step(&rig, script.steps[i]);
        audit(&rig.machine.state);
    }
    check_records(rig.machine.records);
    rig_close(&rig);
}

static void insert_example(struct mutator *mutator, struct script *script)
{
    struct script all = examples(&mutator->arena);
    struct step *steps = ARENA_NEW(&mutator->arena, struct step, script->n_steps + 1);
    size_t at = dice_roll(&mutator->dice) % (script->n_steps + 1);
    for (size_t i = 0; i < script->n_steps; i++)
        steps[i + (i >= at)] = script->steps[i];
    steps[at] = all.steps[dice_roll(&mutator->dice) % all.n_steps];
    *script = (struct script){steps, script->n_steps + 1};
}

static void mutate_script(struct mutator *mutator, struct script *script)
{
    if (!script->n_steps || (script->n_steps < STEPS_MAX && dice_chance(&mutator->dice, 25))) {
        insert_example(mutator, script);
        return;
    }
    struct step *step = &script->steps[dice_roll(&mutator->dice) % script->n_steps];
    const struct schema *schema = step_body_schema(step->kind);
    if (schema && dice_chance(&mutator->dice, 60))
        step->body = mutate_encoded(mutator, schema, step->body);
    else
        mutate_object(mutator, &script_schema, script);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
    static const char *const words[] = {"",   "a",  "a/x", "a/y",     "a/x/z", "b",     "c",
                                        "n1", "n2", "n3",  "default", "other", "alice", "bob"};
    struct mutator mutator = {.dice = {seed}, .words = words, .n_words = COUNT_OF(words)};
    struct buffer encoded = {0};
    struct script script;
    struct error error;
    if (!codec_decode((struct bytes){data, size}, &script_schema, CODEC_STRICT, &script,
                      &mutator.arena, &error))
        script = (struct script){0};
    /* An input is far dearer to run than to change. */
    for (int64_t left = dice_between(&mutator.dice, 1, 3); left; left--)
        mutate_script(&mutator, &script);
    codec_encode(&encoded, &script_schema, &script);
    if (encoded.size <= size_max) {
        memcpy(data, encoded.data, encoded.size);
        size = encoded.size;
    }
    buffer_close(&encoded);
    arena_close(&mutator.arena);
    return size;
}
