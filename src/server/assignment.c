#include "server/assignment.h"

#include "core/recipe.h"
#include "core/sizing.h"
#include "core/spot.h"

static void list_fellows(const struct state *state, const struct attempt *attempt,
                         struct assignment *assignment, struct arena *arena)
{
    struct fellow *fellows = ARENA_NEW(arena, struct fellow, attempt->n_members);
    for (size_t rank = 0; rank < attempt->n_members; rank++) {
        const struct member *member = &attempt->members[rank];
        const struct node *node = state_node(state, member->node);
        fellows[rank] = (struct fellow){node->name, node->host, member->share.milli_gpus,
                                        member->share.milli_cpus};
    }
    assignment->fellows = fellows;
    assignment->n_fellows = attempt->n_members;
}

void assignment_send(struct session *session, const struct machine *machine, const struct job *job,
                     size_t rank, struct arena *arena)
{
    const struct state *state = &machine->state;
    const struct attempt *attempt = job->attempt;
    const struct member *member = &attempt->members[rank];
    const struct identity *user = state_identity(state, job->user);
    struct assignment assignment = {
        .job = job->id,
        .attempt = attempt->number,
        .index = machine->index,
        .rank = (int64_t)rank,
        .nodes = job->terms.nodes,
        .devices = member->devices,
        .n_devices = member->n_devices,
        .milli_gpus = member->share.milli_gpus,
        .milli_cpus = member->share.milli_cpus,
        .memory_mib = member->share.memory_mib,
        .gpu_memory_mib =
            terms_allowance_mib(&job->terms, state_node(state, member->node)->gpu_memory_mib),
        .min_runtime_ms = job->terms.min_runtime_ms,
        .grace_ms = job->terms.grace_ms,
        .time_limit_ms = job->time_limit_ms,
        .stop = attempt->outcome,
        .started = member->start_ms != 0,
        .master_host = state_node(state, attempt->members[0].node)->host,
        .master_port = rank ? attempt->port : 0,
        .name = job->name,
        .pool = state_pool(state, job->pool)->name,
        .job_milli_gpus = job->terms.milli_gpus,
        .option = job->option,
        .budget = state_budget(state, job->budget)->path,
        .user = user->name,
        .unix_user = user->unix_user,
        .first_ended = job->runs_once && attempt->members[0].ending,
        .array = job->array,
        .array_index = job->array_index,
        .kill_in_ms = spot_kill_in_ms(state_node(state, member->node), state->cluster.now_ms),
    };
    /* One that has started, or never will, is not going to be launched. */
    if (!assignment.started && !assignment.stop) {
        struct recipe recipe = recipe_read(state, job, arena);
        assignment.launch = recipe.launch;
        assignment.environment = recipe_environment(state, &recipe, arena);
        assignment.script = blob_read(state->archive, &recipe.script, arena);
        if (job->runs_once && rank == 0)
            list_fellows(state, attempt, &assignment, arena);
    }
    session_push(session, MESSAGE_ASSIGN, &assignment_schema, &assignment);
}
