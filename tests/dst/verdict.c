#include "tests/dst/verdict.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "core/chain.h"
#include "core/history.h"
#include "wire/codec.h"

#define ATTEMPT_FORMAT "job %" PRId64 " attempt %" PRId64

struct usage {
    int64_t job, attempt, from_ms, to_ms;
};

struct verdict {
    struct world *world;
    const struct state *state;
    struct chain chain;
    VECTOR(struct usage) usage;
    size_t usage_matched, launches_matched;
};

static int64_t number_in(const json_t *line, const char *key)
{
    return json_integer_value(json_object_get(line, key));
}

static bool read_ledger_line(void *context, struct bytes key, struct bytes value)
{
    (void)key;
    struct verdict *verdict = context;
    struct blob blob;
    struct error error;
    int64_t usage_lines = verdict->chain.usage_lines;
    REQUIRE(
        codec_decode(value, &blob_schema, CODEC_STRICT, &blob, &verdict->world->scratch, &error) &&
            chain_add(&verdict->chain, blob.data, &error),
        "the ledger is wrong: %s", error.message);
    if (verdict->chain.usage_lines == usage_lines)
        return true;
    json_t *line = json_loadb((const char *)blob.data.data, blob.data.size, 0, NULL);
    VECTOR_PUSH(&verdict->usage,
                (struct usage){number_in(line, "job"), number_in(line, "attempt"),
                               number_in(line, "from_ms"), number_in(line, "to_ms")});
    json_decref(line);
    return true;
}

static void check_tiling(struct verdict *verdict, int64_t job, const struct attempt *attempt)
{
    int64_t until_ms = attempt->start_ms;
    bool is_tiled = true;
    for (size_t i = 0; i < verdict->usage.count; i++) {
        const struct usage *usage = &verdict->usage.items[i];
        if (usage->job == job && usage->attempt == attempt->number) {
            is_tiled &= usage->from_ms == until_ms;
            until_ms = usage->to_ms;
            verdict->usage_matched++;
        }
    }
    REQUIRE(is_tiled && until_ms == (attempt->start_ms ? attempt->end_ms : 0),
            "the ledger is wrong: it does not tile " ATTEMPT_FORMAT, job, attempt->number);
}

static void check_member(struct verdict *verdict, int64_t job, const struct attempt *attempt,
                         size_t rank)
{
    const struct member *member = &attempt->members[rank];
    const struct run *run =
        executor_find_launch(&verdict->world->executors[member->node - 1], job, attempt->number);
    verdict->launches_matched += run != NULL;
    REQUIRE(run ? run->rank == (int64_t)rank : !member->start_ms,
            ATTEMPT_FORMAT " is on record with a member that never ran", job, attempt->number);
    if (!run)
        return;
    REQUIRE(!run->was_killed || member->ending == ENDING_LOST,
            ATTEMPT_FORMAT " was killed, and its node was not lost", job, attempt->number);
    /* Whatever the replicas' clocks did, the charge is the node's measure. */
    bool is_whole = member->ending == ENDING_EXITED;
    REQUIRE(is_whole ? member->ran_ms == run->ran_ms : member->ran_ms <= run->ran_ms,
            ATTEMPT_FORMAT " ran for %" PRId64 " ms, and is on record with %" PRId64, job,
            attempt->number, run->ran_ms, member->ran_ms);
    REQUIRE(!is_whole || attempt->n_members > 1 ||
                attempt->end_ms - attempt->start_ms == max_i64(run->ran_ms, 1),
            ATTEMPT_FORMAT " is not charged for as long as it ran", job, attempt->number);
    REQUIRE(attempt->outcome != OUTCOME_SUCCEEDED || (is_whole && !run->exit_code),
            ATTEMPT_FORMAT " is on record as a success, and was none", job, attempt->number);
}

static void check_job(struct verdict *verdict, int64_t id)
{
    struct arena *arena = &verdict->world->scratch;
    struct error error;
    const struct job *job = history_job(verdict->state, id, arena, &error);
    const struct submitted *submitted = clients_find_job(verdict->world, id);
    REQUIRE(job, "an acknowledged write is missing: %s", error.message);
    REQUIRE(submitted, "a retry made a second job: %" PRId64 ", called %s", id, job->name);
    REQUIRE(strcmp(job->name, submitted->name) == 0,
            "an acknowledged write is missing: job %" PRId64 " is another job", id);
    bool is_overdue = job->start_by_ms && !job->first_start_ms && job->end_ms >= job->start_by_ms;
    REQUIRE(job->state == JOB_CANCELLED ? submitted->may_be_cancelled || is_overdue
                                        : job->attempts > 0,
            "job %" PRId64 " ended for no reason", id);
    for (int64_t number = 1; number <= job->attempts; number++) {
        const struct attempt *attempt = history_attempt(verdict->state, job, number, arena);
        REQUIRE(attempt, ATTEMPT_FORMAT " has no record", id, number);
        verdict->world->counts[COUNT_LOSSES] += attempt->outcome == OUTCOME_LOST;
        check_tiling(verdict, id, attempt);
        for (size_t rank = 0; rank < attempt->n_members; rank++)
            check_member(verdict, id, attempt, rank);
    }
}

void verdict_check(struct world *world)
{
    static const uint8_t ledger = RECORD_LEDGER;
    const struct host *first = world->hosts;
    while (operator_has_retired(first))
        first++;
    const struct machine *machine = &first->machine;
    const struct cluster *cluster = &machine->state.cluster;
    struct verdict verdict = {.world = world, .state = &machine->state};
    for (const struct host *host = first + 1; host < world->hosts + world->n_hosts; host++)
        if (!operator_has_retired(host))
            history_compare(host, first);

    records_scan(machine->records, (struct bytes){&ledger, 1}, 1, read_ledger_line, &verdict);
    REQUIRE(verdict.chain.lines == cluster->ledger_seq &&
                memcmp(&verdict.chain.head_hash, &cluster->ledger_hash, DIGEST_BYTES) == 0,
            "the ledger is wrong: its last line is not its head");
    for (int64_t id = 1; id <= max_i64(cluster->last_job, world->counts[COUNT_JOBS]); id++)
        check_job(&verdict, id);
    REQUIRE(verdict.usage_matched == verdict.usage.count,
            "the ledger is wrong: it charges for an attempt that is not on record");
    REQUIRE((int64_t)verdict.launches_matched == world->counts[COUNT_LAUNCHES],
            "a node launched an attempt that is not on record");
    chain_close(&verdict.chain);
    free(verdict.usage.items);
}
