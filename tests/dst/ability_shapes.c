/* A second pool, several options, labels and constraints. Nodes are put in racks, and moved, while
 * the jobs run. */
#include <string.h>

#include "core/pool.h"
#include "core/rate.h"
#include "tests/dst/world.h"

static const char *racks[] = {"rack=a", "rack=b"};

struct memory {
    int64_t seen_turn; /* Of the newest placement that has been checked. */
    bool is_one_rack;
};

static const char *pool_of(struct world *world, void *memory, size_t executor)
{
    (void)memory;
    return executor + 1 == world->n_executors ? OTHER_POOL : NULL;
}

static void submit(struct client *client, void *memory, struct submit *submit)
{
    static const char *const pools[] = {"", DEFAULT_POOL "," OTHER_POOL,
                                        OTHER_POOL "," DEFAULT_POOL};
    (void)memory;
    struct world *world = client->terminal.world;
    bool is_gang = submit->milli_gpus > world->node_gpus * WHOLE_GPU;
    submit->pool = pools[pick(world, COUNT_OF(pools))];
    if (submit->milli_gpus > WHOLE_GPU && chance(world, 40)) {
        submit->other_sizes = KEEP(client, struct job_size, WHOLE_GPU, 0);
        submit->n_other_sizes = 1;
    }
    submit->require = racks;
    submit->n_require = chance(world, 20);
    submit->within = is_gang && chance(world, 50) ? "rack" : "";
    client->may_be_refused |= is_gang || submit->n_require || submit->n_other_sizes;
}

static void label(struct client *client, size_t first, size_t count, size_t rack)
{
    struct world *world = client->terminal.world;
    const char **names = ARENA_NEW(&world->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = world->executors[first + i].name;
    client_begin(client, COMMAND_NODE_LABEL,
                 KEEP(client, struct node_label, names, count, &racks[rack], .n_set = 1),
                 client_ignore_reply);
}

static void move(struct client *client, void *memory)
{
    (void)memory;
    struct world *world = client->terminal.world;
    size_t first = pick(world, world->n_executors);
    label(client, first, 1 + pick(world, world->n_executors - first), chance(world, 35));
}

static void wind_down(struct client *client, void *context)
{
    struct memory *memory = context;
    if (!memory->is_one_rack)
        label(client, 0, client->terminal.world->n_executors, 0);
    memory->is_one_rack = true;
}

static const char *rack_of(const struct state *state, int64_t id)
{
    const struct node *node = state_node(state, id);
    return node->n_set_labels ? node->set_labels[0] : "";
}

/* Nodes that are promised or pinned must suit the job, so its launch on them does too. */
static void check_nodes(const struct state *state, const struct job *job)
{
    const char *first = NULL;
    for (int64_t rank = 0; rank < job->terms.nodes; rank++) {
        int64_t node = job->pledge ? job->pledge->nodes[rank] : job->attempt->members[rank].node;
        const char *rack = rack_of(state, node);
        first = rank ? first : rack;
        REQUIRE((!job->constraint->n_require || strcmp(rack, racks[0]) == 0) &&
                    (!*job->constraint->within || (*rack && strcmp(rack, first) == 0)),
                "job %" PRId64 " was given nodes whose labels do not suit it", job->id);
    }
}

static void check(const struct host *host, void *context)
{
    struct memory *memory = context;
    const struct state *state = &host->machine.state;
    int64_t wanted = 0, counted = 0;
    /* One entry may launch a job and then relabel its node. */
    bool has_changed_a_node = false;
    for (size_t i = 0; i < state->changes.count; i++)
        has_changed_a_node |= state->changes.items[i].kind == RECORD_NODE;
    for (const struct job *job = job_table_next(&state->jobs, 0); job;
         job = job_table_next(&state->jobs, job->id)) {
        bool is_waiting = job->pledge || (job->attempt && !job->attempt->launch_ms);
        bool is_new = job->attempt && job->attempt->turn > memory->seen_turn;
        if (job->constraint && (is_waiting || (is_new && !has_changed_a_node)))
            check_nodes(state, job);
        wanted += (job->attempt || job->queue) && !job->terms.booking ? terms_rate(&job->terms) : 0;
    }
    /* A booking is the demand of the jobs in it. */
    for (size_t i = 0; i < state->bookings.count; i++)
        wanted += state->bookings.items[i]->rate;
    for (size_t i = 0; i < state->accounts.count; i++)
        counted += state->accounts.items[i]->wanted[0] + state->accounts.items[i]->wanted[1];
    REQUIRE(counted == wanted, "the demand of a job with options is not counted once");
    memory->seen_turn = state->cluster.last_turn;
}

const struct ability ability_shapes = {sizeof(struct memory), submit, move, wind_down, check,
                                       .pool_of = pool_of};
