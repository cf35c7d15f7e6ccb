#include "policy/constraints.h"

#include "core/constraint.h"
#include "core/job.h"
#include "core/node.h"
#include "core/occupancy.h"
#include "core/rate.h"

static bool in_use(const struct state *state, const struct pool *pool)
{
    (void)state;
    return pool->has_labels;
}

enum { SUITABILITIES = 32 };
enum { UNKNOWN, SUITS, DOES_NOT_SUIT };

/* What a pass has found out about one constraint, since labels are slow to compare. */
struct suitability {
    int64_t constraint;
    uint8_t *rooms; /* One of the above for each. */
};

void constraints_init(struct rooms *rooms)
{
    rooms->suitabilities = ARENA_NEW(rooms->arena, struct suitability, SUITABILITIES);
}

static int64_t opens_ms(const struct rooms *rooms, const struct room *room, const struct job *job,
                        int64_t room_by_ms)
{
    const struct constraint *constraint = job_constraint(job);
    if (!constraint)
        return room_by_ms;
    struct suitability *known = rooms->suitabilities, *end = known + SUITABILITIES;
    while (known < end && known->rooms && known->constraint != job->terms.constraint)
        known++;
    if (known == end)
        return constraint_admits_node(constraint, room->node) ? room_by_ms : FILTER_NEVER;
    if (!known->rooms)
        *known = (struct suitability){job->terms.constraint,
                                      ARENA_NEW(rooms->arena, uint8_t, rooms->count)};
    ALLOT_ASSERT(known->rooms);
    size_t index = (size_t)(room - rooms->all);
    if (known->rooms[index] == UNKNOWN)
        known->rooms[index] =
            constraint_admits_node(constraint, room->node) ? SUITS : DOES_NOT_SUIT;
    return known->rooms[index] == SUITS ? room_by_ms : FILTER_NEVER;
}

bool node_could_hold(const struct node *node, const void *terms)
{
    return node_takes_work(node) && node_suits_terms(node, terms);
}

static bool has_room(const struct node *node, const void *terms)
{
    return node_could_hold(node, terms) &&
           resources_fit(terms_share(terms, node->capacity, 0), node_free_now(node));
}

static void say(struct buffer *text, const struct state *state, const struct room *room,
                const struct job *job)
{
    (void)room;
    const struct pool *pool = state_pool(state, job->pool);
    int64_t usable = constraint_most_nodes(job->constraint, pool, node_could_hold, &job->terms);
    buffer_printf(text, "the pool %s has %s%" PRId64 " such node%s in service", pool->name,
                  job_within(job) ? "at most " : "", usable, usable == 1 ? "" : "s");
    if (usable >= job->terms.nodes)
        buffer_printf(text, ", and %" PRId64 " with that room free",
                      constraint_most_nodes(job->constraint, pool, has_room, &job->terms));
}

const struct filter constraint_filter = {"constraint", in_use, opens_ms, say};
