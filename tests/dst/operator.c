#include "tests/dst/operator.h"

#include "tests/dst/world.h"

void operator_init(struct world *world)
{
    world->operations.hosts_asked_for = world->n_hosts;
    if (chance(world, 40))
        world->operations.client = world->administrator;
    world->operations.client.insists = true;
    /* Its request ids must differ from those of the administrator, whose key it has. */
    world->operations.client.requests = THOUSAND * THOUSAND;
}

static int64_t count_stage(const struct seats *seats, enum stage stage)
{
    int64_t count = 0;
    for (size_t i = 0; i < seats->n_all; i++)
        count += seats->all[i].stage == stage;
    return count;
}

void operator_watch(const struct host *host)
{
    struct world *world = host->world;
    struct operations *operations = &world->operations;
    const struct state *state = &host->machine.state;
    if (state->cluster.seats_revision <= operations->revision)
        return;
    struct seats old = operations->seats;
    operations->revision = state->cluster.seats_revision;
    operations->seats = seats_read(state, &world->arena);
    for (size_t i = 0; i < old.n_all; i++) {
        const struct seat *seat = &old.all[i];
        const struct seat *now = seats_find(&operations->seats, seat->id);
        REQUIRE(now ? now->stage >= seat->stage : seat->stage == STAGE_LEAVING,
                "replica %" PRId64 " lost its seat, and nobody asked for that", seat->id);
        world->counts[COUNT_JOINS] +=
            now && seat->stage == STAGE_JOINING && now->stage == STAGE_VOTING;
        world->counts[COUNT_REMOVALS] += !now;
    }
}

bool operator_has_retired(const struct host *host)
{
    return seats_have_retired(&host->world->operations.seats, host->id);
}

void operator_step(struct world *world)
{
    const struct seat *seat = seats_find(&world->operations.seats, (int64_t)world->n_hosts + 1);
    if (!seat)
        return;
    struct host *host = &world->hosts[world->n_hosts];
    world->members[world->n_hosts++] =
        (struct replica_member){seat->id, seat->name, seat->address, .site = seat->site};
    host_init(host, world, seat->id);
    host_start(host);
}

static void rest(struct client *client, struct bytes reply)
{
    (void)reply;
    client->due_ms = client->terminal.world->now_ms + roll(client->terminal.world, 1, 300);
}

/* One that votes and is not about to be replaced, or NULL. */
static const struct seat *choose_voter(struct world *world)
{
    const struct seats *seats = &world->operations.seats;
    const struct seat *seat = &seats->all[pick(world, seats->n_all)];
    for (size_t i = 0; i < seats->n_all; i++)
        if (seats->all[i].replaces == seat->id)
            return NULL;
    return seat->stage == STAGE_VOTING ? seat : NULL;
}

static void add(struct client *client, const char *replaces, bool is_in_place)
{
    struct world *world = client->terminal.world;
    size_t number = ++world->operations.hosts_asked_for;
    const char *name = arena_printf(&world->arena, "r%zu", number);
    const char *address = is_in_place ? "" : arena_printf(&world->arena, "%s:1", name);
    client_begin(client, COMMAND_REPLICA_ADD,
                 KEEP(client, struct replica_add, name, address, "far", replaces), rest);
}

void operator_act(struct client *client)
{
    struct world *world = client->terminal.world;
    const struct seats *seats = &world->operations.seats;
    const struct seat *seat = seats->n_all && !world->is_calm ? choose_voter(world) : NULL;
    int64_t voting = count_stage(seats, STAGE_VOTING), choice = roll(world, 0, 5);
    bool has_room = world->operations.hosts_asked_for < HOSTS_MAX;
    if (seat && choice <= 1 && has_room) {
        add(client, choice ? seat->name : "", false);
    } else if (seat && choice == 2 && has_room && voting >= 3 && voting == (int64_t)seats->n_all) {
        host_wipe(&world->hosts[seat->id - 1]);
        add(client, seat->name, true);
    } else if (seat && choice == 3 && voting > 1) {
        client_begin(client, COMMAND_REPLICA_REMOVE,
                     KEEP(client, struct replica_choice, seat->name), rest);
    } else if (seat && choice == 4) {
        client_begin(client, COMMAND_LEADER_TRANSFER,
                     KEEP(client, struct replica_choice, seat->name), rest);
    } else {
        rest(client, (struct bytes){0});
    }
}

bool operator_is_finished(const struct world *world)
{
    const struct seats *seats = &world->operations.seats;
    return !world->operations.client.done &&
           count_stage(seats, STAGE_VOTING) == (int64_t)seats->n_all;
}
