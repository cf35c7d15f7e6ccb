#include "core/stay.h"

#include "core/rate.h"

static const struct field stay_fields[] = {
    FIELD(1, stay, job),       FIELD(2, stay, attempt),  FIELD(3, stay, budget),
    FIELD(4, stay, allocated), FIELD(5, stay, start_ms), FIELD(6, stay, protected_until_ms),
    FIELD(7, stay, end_ms),    FIELD(8, stay, outcome),  FIELD(9, stay, rate),
    LIST(10, stay, devices),
};
SCHEMA(stay);

static struct record_key key_of(int64_t job, const struct attempt *attempt, size_t rank)
{
    struct record_key key =
        record_key2(RECORD_STAY, attempt->members[rank].node, INT64_MAX - attempt->end_ms);
    record_key_add_id(&key, job);
    record_key_add_id(&key, attempt->number);
    return key;
}

struct stay stay_of(const struct job *job, const struct member *member)
{
    const struct attempt *attempt = job->attempt;
    return (struct stay){
        .job = job->id,
        .attempt = attempt->number,
        .budget = job->budget,
        .allocated = terms_allocated(&job->terms),
        .start_ms = attempt->start_ms,
        .protected_until_ms = attempt->protected_until_ms,
        .end_ms = attempt->end_ms,
        .outcome = attempt->outcome,
        .rate = share_rate(member->share),
        .devices = member->devices,
        .n_devices = member->n_devices,
    };
}

void stays_add(struct state *state, const struct job *job)
{
    const struct attempt *attempt = job->attempt;
    for (size_t rank = 0; attempt->start_ms && rank < attempt->n_members; rank++) {
        struct record_key key = key_of(job->id, attempt, rank);
        struct stay stay = stay_of(job, &attempt->members[rank]);
        state->archive->put(state->archive, &key, &stay_schema, &stay);
    }
}

void stays_remove(struct state *state, int64_t job, const struct attempt *attempt)
{
    for (size_t rank = 0; attempt->start_ms && rank < attempt->n_members; rank++) {
        struct record_key key = key_of(job, attempt, rank);
        state->archive->remove(state->archive, &key);
    }
}

bool stays_are_kept(const struct state *state, int64_t job, const struct attempt *attempt,
                    struct arena *arena)
{
    for (size_t rank = 0; attempt->start_ms && rank < attempt->n_members; rank++) {
        struct record_key key = key_of(job, attempt, rank);
        struct stay stay;
        if (!state->archive->get(state->archive, &key, &stay_schema, &stay, arena) ||
            stay.start_ms != attempt->start_ms || stay.outcome != attempt->outcome)
            return false;
    }
    return true;
}
