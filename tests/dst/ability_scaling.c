/* Autoscaling through failovers. The pool's machines never join, so its minimum is ordered, given
 * up on and ordered again. The provider keeps its own books. */
#include "tests/dst/ability_scaling.h"

#include "core/scaling.h"
#include "tests/dst/world.h"

enum { MACHINES_MAX = 3, ORDERS_MAX = 256 };

struct books {
    int64_t step;
    int64_t orders[ORDERS_MAX];
    size_t n_orders;
    struct {
        int64_t node, order;
    } machines[MACHINES_MAX];
    size_t n_machines;
};

static void grow(struct books *books, const struct provider_task *task)
{
    for (size_t i = 0; i < books->n_orders; i++)
        REQUIRE(books->orders[i] != task->order, "order %" PRId64 " was run twice", task->order);
    if (books->n_orders < ORDERS_MAX)
        books->orders[books->n_orders++] = task->order;
    for (size_t i = 0; i < task->n_nodes; i++) {
        REQUIRE(books->n_machines < MACHINES_MAX, "more machines were made than the maximum");
        books->machines[books->n_machines].node = task->nodes[i];
        books->machines[books->n_machines++].order = task->order;
    }
}

static void shrink(struct books *books, const struct provider_task *task)
{
    for (size_t i = 0; i < task->n_nodes; i++)
        for (size_t j = 0; j < books->n_machines; j++)
            if (books->machines[j].node == task->nodes[i] &&
                books->machines[j].order == task->order)
                books->machines[j] = books->machines[--books->n_machines];
}

void scaling_provide(void *context, const struct provider_task *task)
{
    struct host *host = context;
    bool fails = chance(host->world, 40);
    if (task->patience_ms <= 0)
        return;
    if (task->grows || !fails)
        (task->grows ? grow : shrink)(host->world->books, task);
    procurement_report(host->leader, task->grows,
                       (struct rental_step){0, task->pool->id, task->order, task->nodes,
                                            task->n_nodes, fails ? "failed" : ""});
}

static void scale(struct client *client, int64_t nodes)
{
    struct pool_scale *scale = KEEP(client, struct pool_scale, "cloud", .fields = SCALE_ALL);
    scale->values = (struct scaling){"acme",
                                     nodes,
                                     nodes,
                                     .node.milli_gpus = WHOLE_GPU,
                                     .shrink_after_ms = SECOND_MS,
                                     .deadline_ms = SECOND_MS,
                                     .retry_ms = SECOND_MS,
                                     .interruptible = true};
    client_begin(client, COMMAND_POOL_SCALE, scale, client_ignore_reply);
}

static void move(struct client *client, void *memory)
{
    struct world *world = client->terminal.world;
    struct books *books = world->books = memory;
    if (!books->step++)
        client_begin(client, COMMAND_POOL_SET, KEEP(client, struct pool_set, "cloud", .site = ""),
                     client_ignore_reply);
    else
        scale(client, roll(world, 1, MACHINES_MAX));
}

static void wind_down(struct client *client, void *memory)
{
    struct books *books = memory;
    if (books->step > 1)
        scale(client, 0);
    books->step = 0;
}

const struct ability ability_scaling = {sizeof(struct books), .move = move, .wind_down = wind_down};
