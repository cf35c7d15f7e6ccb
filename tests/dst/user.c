#include <string.h>

#include "tests/dst/world.h"

enum { JOBS_MAX = 6, LARGE_SCRIPT_BYTES = 100 * 1024 };

static void note_job(struct client *client, struct bytes reply)
{
    struct world *world = client->terminal.world;
    struct receipt receipt;
    terminal_decode(&client->terminal, reply, &receipt_schema, &receipt);
    REQUIRE(!clients_find_job(world, receipt.id),
            "an acknowledged write is missing: job %" PRId64 " was given out twice", receipt.id);
    const struct submit *submit = client->body;
    VECTOR_PUSH(&client->jobs, (struct submitted){receipt.id, submit->name, false});
    world->counts[COUNT_JOBS]++;
}

static void submit_job(struct client *client)
{
    struct world *world = client->terminal.world;
    const char **arguments = ARENA_NEW(&world->arena, const char *, 1);
    struct submit *submit =
        KEEP(client, struct submit,
             arena_printf(&world->arena, "%s-%" PRId64, client->name, client->requests),
             client->budget, .has_grace = true, .launch = {.arguments = arguments, 1, "/"});
    int64_t nodes = chance(world, 15) ? roll(world, 2, (int64_t)world->n_executors) : 1;
    int64_t gpus = nodes > 1 ? nodes * world->node_gpus : roll(world, 1, world->node_gpus);
    submit->milli_gpus = gpus * WHOLE_GPU;
    submit->min_runtime_ms = chance(world, 25) ? 0 : roll(world, 10, 200);
    arguments[0] = arena_printf(&world->arena, "%" PRId64, submit->min_runtime_ms);
    submit->grace_ms = roll(world, 0, 40);
    submit->priority = roll(world, 0, 2);
    submit->no_resume = chance(world, 15);
    if (world->has_large_jobs && client->jobs.count < 2) {
        char *script =
            memset(arena_alloc(&world->arena, LARGE_SCRIPT_BYTES), '#', LARGE_SCRIPT_BYTES);
        memcpy(script + 1, submit->name, strnlen(submit->name, NAME_BYTES_MAX));
        submit->script = (struct bytes){(const uint8_t *)script, LARGE_SCRIPT_BYTES};
    }
    abilities_submit(client, submit);
    client_begin(client, COMMAND_SUBMIT, submit, note_job);
}

static void note_weight(struct client *client, struct bytes reply)
{
    (void)reply;
    client->weight_known = client->weight_written;
}

static void write_weight(struct client *client)
{
    client->weight_written++;
    struct budget_weight *weight =
        KEEP(client, struct budget_weight, client->budget, .weight = client->weight_written);
    client_begin(client, COMMAND_BUDGET_SET,
                 KEEP(client, struct budget_set, weight, .n_budgets = 1), note_weight);
}

static int64_t weight_in(const struct budgets_view *view, const char *budget)
{
    for (size_t i = 0; i < view->n_budgets; i++)
        if (strcmp(view->budgets[i].budget, budget) == 0)
            return view->budgets[i].weight;
    return 0;
}

static void check_weights(struct client *client, struct bytes reply)
{
    struct budgets_view view;
    terminal_decode(&client->terminal, reply, &budgets_view_schema, &view);
    for (size_t i = 0; i < USERS; i++) {
        struct client *writer = &client->terminal.world->users[i];
        int64_t weight = weight_in(&view, writer->budget);
        REQUIRE(weight >= client->floors[i] && weight <= writer->weight_written,
                "a stale read: %s has the weight %" PRId64 ", which was known to be %" PRId64,
                writer->budget, weight, client->floors[i]);
        writer->weight_known = max_i64(writer->weight_known, weight);
    }
}

static void read_weights(struct client *client)
{
    struct world *world = client->terminal.world;
    client->floors = ARENA_NEW(&world->arena, int64_t, USERS);
    for (size_t i = 0; i < USERS; i++)
        client->floors[i] = world->users[i].weight_known;
    client_begin(client, QUERY_BUDGETS, KEEP(client, struct budgets_query, ""), check_weights);
}

static void check_job(struct client *client, struct bytes reply)
{
    const struct job_query *query = client->body;
    struct job_view view;
    terminal_decode(&client->terminal, reply, &job_view_schema, &view);
    REQUIRE(strcmp(view.name, clients_find_job(client->terminal.world, query->job)->name) == 0,
            "an acknowledged write is missing: job %" PRId64 " is another job", query->job);
    REQUIRE(!query->until_ended || job_state_is_final(view.state),
            "the wait for job %" PRId64 " ended before it did", query->job);
}

static void read_job(struct client *client, const struct submitted *job, bool until_ended)
{
    client_begin(client, QUERY_JOB, KEEP(client, struct job_query, job->id, until_ended, 0),
                 check_job);
}

static void cancel_job(struct client *client, struct submitted *job)
{
    job->may_be_cancelled = true;
    const int64_t *id = KEEP(client, int64_t, job->id);
    client_begin(client, COMMAND_CANCEL, KEEP(client, struct cancel, id, .n_jobs = 1),
                 client_ignore_reply);
}

static void wait_for_last_job(struct client *client, struct bytes reply)
{
    check_weights(client, reply);
    if (client->jobs.count)
        read_job(client, &client->jobs.items[client->jobs.count - 1], true);
}

void user_act(struct client *client)
{
    struct world *world = client->terminal.world;
    const struct client *other = &world->users[pick(world, USERS)];
    int64_t choice = roll(world, 1, 100);
    if (world->is_calm) {
        client->is_finished = true;
        read_weights(client);
        client->done = wait_for_last_job;
    } else if (choice <= 35 && clients_can_submit(world) && client->jobs.count < JOBS_MAX) {
        submit_job(client);
    } else if (choice > 97 && client->jobs.count) {
        cancel_job(client, &client->jobs.items[pick(world, client->jobs.count)]);
    } else if (choice > 87 && other->jobs.count) {
        read_job(client, &other->jobs.items[other->jobs.count - 1], false);
    } else if (choice % 2) {
        write_weight(client);
    } else {
        read_weights(client);
    }
}

void onlooker_act(struct client *client)
{
    struct world *world = client->terminal.world;
    size_t leaders = 0;
    for (size_t i = 0; i < world->n_hosts; i++)
        leaders += world->hosts[i].leader != NULL;
    if (leaders > 1 && world->users[0].name) {
        terminal_hang_up(&client->terminal);
        read_weights(client);
    }
}
