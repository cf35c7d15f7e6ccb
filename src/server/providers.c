#include "server/providers.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "base/log.h"
#include "base/system.h"
#include "core/identity.h"
#include "core/labels.h"
#include "core/seats.h"
#include "server/hook.h"
#include "server/server.h"

enum { RUNNING_MAX = 16 };

struct provider_run {
    struct arena arena;
    bool grows;
    struct rental_step step;
    const char *title; /* As "the grow command of aws". */
    int64_t deadline_ms;
    struct hook hook;
    const char *refusal; /* Why it cannot be started, or NULL. */
    struct provider_run *prev, *next;
};

const struct provider_config *providers_find(const struct server_config *config, const char *name,
                                             struct error *error)
{
    for (size_t i = 0; i < config->n_providers; i++)
        if (strcmp(config->providers[i].name, name) == 0)
            return &config->providers[i];
    error_set(error, ERROR_NOT_FOUND,
              "the replica %s has no provider \"%.64s\": give its commands under `providers` in "
              "every replica's server.yaml, and restart them",
              config->name, name);
    return NULL;
}

static const char *list_replicas(const struct server *server, struct arena *arena)
{
    struct seats seats = seats_read(&server->machine.state, arena);
    const char *list = "";
    for (size_t i = 0; i < seats.n_all; i++)
        if (seats.all[i].stage == STAGE_VOTING)
            list = arena_printf(arena, "%s%s%s", list, *list ? " " : "", seats.all[i].address);
    return list;
}

static const char **describe(const struct server *server, const struct provider_task *task,
                             struct arena *arena)
{
    const struct scaling *scaling = &task->pool->scaling;
    const char *settings[] = {
        arena_printf(arena, "ALLOT_CLUSTER=%s", server->config->cluster),
        arena_printf(arena, "ALLOT_REPLICAS=%s", list_replicas(server, arena)),
        arena_printf(arena, "ALLOT_POOL=%s", task->pool->name),
        arena_printf(arena, "ALLOT_ORDER=%" PRId64, task->order),
        arena_printf(arena, "ALLOT_NODE_GPUS=%" PRId64, scaling->node.milli_gpus / WHOLE_GPU),
        arena_printf(arena, "ALLOT_NODE_CPUS=%" PRId64,
                     divide_up(scaling->node.milli_cpus, THOUSAND)),
        arena_printf(arena, "ALLOT_NODE_MEMORY_MIB=%" PRId64, scaling->node.memory_mib),
        arena_printf(arena, "ALLOT_NODE_GPU_MEMORY_MIB=%" PRId64, scaling->gpu_memory_mib),
        arena_printf(arena, "ALLOT_NODE_LABELS=%s", labels_text(LABELS_OF(scaling, labels), arena)),
        NULL,
    };
    return arena_copy(arena, (const void *)settings, sizeof settings);
}

/* The key is made here from the nonce, so the log never holds it. */
static void add_credential(struct buffer *input, const struct server *server, const char *node)
{
    const struct identity *identity = identity_find(&server->machine.state, IDENTITY_NODE, node);
    struct principal principal = {IDENTITY_NODE, .nonce = identity->nonce,
                                  .secret = server->host.secret_id};
    memcpy(principal.name, node, strlen(node) + 1);
    struct credential credential = credential_derive(server->host.secret, &principal);
    char key[DIGEST_HEX_SIZE];
    hex_encode(credential.key.bytes, DIGEST_BYTES, key);
    buffer_printf(input, "%s %s %s\n", node, principal_format(&principal).text, key);
    explicit_bzero(key, sizeof key);
    explicit_bzero(&credential, sizeof credential);
}

static void start(struct provider_run *run)
{
    struct error error;
    int64_t left_ms = run->deadline_ms - monotonic_ms();
    if (left_ms <= 0)
        run->refusal = "was not started in time";
    else if (!hook_start(&run->hook, left_ms, &error))
        run->refusal = arena_copy_text(&run->arena, error.message);
}

/* Otherwise a shrink would find nothing, and the machine that came after it would run for ever. */
static bool awaits_its_grow(const struct providers *providers, const struct provider_run *run)
{
    for (const struct provider_run *earlier = providers->runs; earlier != run;
         earlier = earlier->next)
        if (earlier->grows && earlier->step.pool == run->step.pool &&
            earlier->step.order == run->step.order)
            return true;
    return false;
}

static void start_runs(struct providers *providers)
{
    struct provider_run *run = providers->runs;
    for (int count = 0; run && count < RUNNING_MAX; run = run->next, count++)
        if (!run->hook.pid && !run->refusal && !awaits_its_grow(providers, run))
            start(run);
}

void providers_take(struct server *server, const struct provider_task *task)
{
    struct provider_run *run = must_alloc(sizeof *run);
    struct arena *arena = &run->arena;
    struct error error;
    const char *name = task->pool->scaling.provider;
    const struct provider_config *provider = providers_find(server->config, name, &error);
    const char **names = ARENA_NEW(arena, const char *, task->n_nodes + 1);
    run->grows = task->grows;
    run->step = (struct rental_step){
        .pool = task->pool->id,
        .order = task->order,
        .nodes = arena_copy(arena, task->nodes, task->n_nodes * sizeof *task->nodes),
        .n_nodes = task->n_nodes};
    run->title = arena_printf(arena, "the %s command of %s", task->grows ? "grow" : "shrink", name);
    run->deadline_ms = monotonic_ms() + task->patience_ms;
    for (size_t i = 0; i < task->n_nodes; i++) {
        names[i] = arena_copy_text(arena, state_node(&server->machine.state, task->nodes[i])->name);
        if (task->grows)
            add_credential(&run->hook.input, server, names[i]);
    }
    run->hook.arguments = names;
    run->hook.settings = describe(server, task, arena);
    if (provider)
        run->hook.command = task->grows ? provider->grow : provider->shrink;
    else
        run->refusal = arena_printf(arena, "cannot be run: %s", error.message);
    log_info("running %s for order %" PRId64 ": %s, of %zu in all", run->title, task->order,
             names[0], task->n_nodes);
    DL_APPEND(server->providers.runs, run);
    start_runs(&server->providers);
}

static void drop(struct providers *providers, struct provider_run *run)
{
    ALLOT_ASSERT(providers->runs);
    DL_DELETE(providers->runs, run);
    hook_close(&run->hook);
    arena_close(&run->arena);
    free(run);
}

/* A result that no leader hears is made up for by the nodes' deadline. */
void providers_pulse(struct server *server)
{
    struct provider_run *run, *following;
    DL_FOREACH_SAFE (server->providers.runs, run, following) {
        const char *failure = run->hook.pid ? hook_poll(&run->hook, &run->arena) : run->refusal;
        if (!failure)
            continue;
        run->step.failure = *failure ? arena_printf(&run->arena, "%s %s", run->title, failure) : "";
        if (*failure)
            log_warning("order %" PRId64 ": %s", run->step.order, run->step.failure);
        if (server->leader && leader_is_ready(server->leader))
            procurement_report(server->leader, run->grows, run->step);
        drop(&server->providers, run);
    }
    start_runs(&server->providers);
}

void providers_close(struct providers *providers)
{
    while (providers->runs)
        drop(providers, providers->runs);
}
