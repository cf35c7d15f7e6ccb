/* Labels and constraints in the property test. It keeps its own record of the labels, and holds
 * every launch, promise and pinned room to that. */
#include <stdlib.h>

#include "tests/unit/core/trial.h"
#include "tests/unit/unit.h"

static const char *racks[] = {"rack=r1", "rack=r2", "rack=r3"}, *kinds[] = {"gpu=a", "gpu=b"};

struct memory {
    const char *own[LAB_NODES_MAX + 1][2]; /* By node id: its kind, and its rack if it has one. */
    const char *set_rack[LAB_NODES_MAX + 1];
    int64_t nodes;
    bool relabels;
    VECTOR(int64_t) launched; /* By job id - 1: the last attempt that was checked. */
};

static void join(struct trial *trial, void *context, struct node_join *join)
{
    struct memory *memory = context;
    join->labels = memory->own[++memory->nodes];
    join->labels[0] = kinds[chance(trial, 30)];
    join->labels[1] = chance(trial, 90) ? PICK(trial, racks) : NULL;
    join->n_labels = join->labels[1] ? 2 : 1;
}

static void set_up(struct trial *trial, void *context)
{
    static const char *levels[] = {"gpu", "rack"};
    ((struct memory *)context)->relabels = chance(trial, 50);
    if (chance(trial, 30))
        lab_do(&trial->lab, LAB_ADMIN, COMMAND_POOL_SET,
               &(struct pool_set){"default", "", .topology = levels, COUNT_OF(levels)});
}

static void submit(struct trial *trial, void *context, struct submit *submit)
{
    static const char *wishes[][2] = {
        {"gpu=a", "rack=r1|r2"}, {"gpu=b", "rack=r3"}, {"rack=r1", "gpu=a|b"}};
    (void)context;
    if (chance(trial, 20)) {
        submit->require = PICK(trial, wishes);
        submit->n_require = 1 + chance(trial, 25);
    }
    if (chance(trial, submit->milli_gpus > 8 * WHOLE_GPU || submit->nodes > 1 ? 50 : 5))
        submit->within = "rack";
}

static const char *rack_of(const struct memory *memory, int64_t node)
{
    return memory->set_rack[node] ? memory->set_rack[node] : memory->own[node][1];
}

/* No value here is part of another, or of a key that it could be taken for. */
static bool has(const char *label, const char *wish)
{
    return label && strstr(strchr(wish, '='), strchr(label, '=') + 1);
}

static bool suits(const struct memory *memory, const struct job *job)
{
    const char *first = NULL;
    for (int64_t rank = 0; rank < job->terms.nodes; rank++) {
        int64_t node = job->pledge ? job->pledge->nodes[rank] : job->attempt->members[rank].node;
        const char *rack = rack_of(memory, node);
        first = rank ? first : rack;
        if (*job->constraint->within && (!rack || rack != first))
            return false;
        for (size_t i = 0; i < job->constraint->n_require; i++) {
            const char *wish = job->constraint->require[i];
            if (!has(*wish == 'g' ? memory->own[node][0] : rack, wish))
                return false;
        }
    }
    return true;
}

static bool has_room_set_aside(const struct job *job)
{
    return job->pledge || (job->attempt && !job->attempt->launch_ms);
}

static void move(struct trial *trial, void *context)
{
    struct memory *memory = context;
    const struct state *state = trial->lab.state;
    int64_t node = roll(trial, 1, memory->nodes);
    if (!memory->relabels || (trial->is_calm && !chance(trial, 30)) ||
        state_node(state, node)->removed)
        return;
    static const char *keys[] = {"rack"};
    struct node_label label = {(const char **)&state_node(state, node)->name, .n_names = 1};
    if (memory->set_rack[node] && chance(trial, 40)) {
        memory->set_rack[node] = NULL;
        label.unset = keys;
        label.n_unset = 1;
    } else {
        memory->set_rack[node] = PICK(trial, racks);
        label.set = &memory->set_rack[node];
        label.n_set = 1;
    }
    for (const struct job *job = job_table_next(&state->jobs, 0); job;
         job = job_table_next(&state->jobs, job->id))
        if (job->constraint && has_room_set_aside(job) && !suits(memory, job))
            *vow_of(trial, job->id) = (struct vow){0};
    lab_do(&trial->lab, LAB_ADMIN, COMMAND_NODE_LABEL, &label);
}

static void check(struct trial *trial, void *context)
{
    struct memory *memory = context;
    const struct state *state = trial->lab.state;
    for (const struct job *job = job_table_next(&state->jobs, 0); job;
         job = job_table_next(&state->jobs, job->id)) {
        if (!job->constraint)
            continue;
        while (memory->launched.count < (size_t)job->id)
            VECTOR_PUSH(&memory->launched, 0);
        bool is_new = job->attempt && memory->launched.items[job->id - 1] != job->attempts;
        memory->launched.items[job->id - 1] = job->attempts;
        if ((is_new || has_room_set_aside(job)) && !suits(memory, job))
            fail_msg("job %" PRId64 " has nodes whose labels do not suit it", job->id);
    }
}

/* A job may by now ask for what no node has. */
static void wind_down(struct trial *trial, void *context)
{
    const struct state *state = trial->lab.state;
    for (int64_t id = 1; ((struct memory *)context)->relabels && id <= state->cluster.last_job;
         id++) {
        const struct job *job = job_table_get(&state->jobs, id);
        if (!job || !job->constraint)
            continue;
        *vow_of(trial, id) = (struct vow){0};
        lab_do(&trial->lab, LAB_ADMIN, COMMAND_CANCEL, &(struct cancel){&id, 1, true, "a test"});
    }
}

static void forget(struct trial *trial, void *context)
{
    (void)trial;
    free(((struct memory *)context)->launched.items);
}

const struct trial_part trial_labels = {
    sizeof(struct memory), join, set_up, submit, move, check, wind_down, forget};
