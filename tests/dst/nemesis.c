#include "tests/dst/nemesis.h"

#include <stdlib.h>

/* Two wrong clocks are less than a day apart, so no request id expires during its retries. */
#define WALL_ERROR_MS_MAX (10 * HOUR_MS)

enum kind {
    CRASH,
    ISOLATE,
    SPLIT,
    PAUSE,
    SLOW_DISK,
    CRASH_IN_WAIT,
    CUT_ONE_WAY,
    CRASH_ALL,
    LOSE_PACKETS,
    JUMBLE_PACKETS,
    CONGEST,
    TROUBLE_CONNECTIONS,
    JUMP_CLOCK,
    JUMP_ALL_CLOCKS,
    KILL_EXECUTOR,
    REBOOT_NODE,
    CUT_OFF_NODE,
    KINDS
};

/* The kinds up to this one can befall a leader that has just been elected. */
enum { LAST_AMBUSH = SLOW_DISK };

static const char *const names[KINDS] = {
    [CRASH] = "crash",
    [ISOLATE] = "isolate",
    [SPLIT] = "split",
    [PAUSE] = "pause",
    [SLOW_DISK] = "slow disk",
    [CRASH_IN_WAIT] = "crash while blocked on the disk",
    [CUT_ONE_WAY] = "cut one way",
    [CRASH_ALL] = "crash all",
    [LOSE_PACKETS] = "lose packets",
    [JUMBLE_PACKETS] = "delay and repeat packets",
    [CONGEST] = "congest",
    [TROUBLE_CONNECTIONS] = "stall and break connections",
    [JUMP_CLOCK] = "jump a clock",
    [JUMP_ALL_CLOCKS] = "jump all clocks",
    [KILL_EXECUTOR] = "kill an executor",
    [REBOOT_NODE] = "reboot a node",
    [CUT_OFF_NODE] = "cut off a node",
};

/* Each kind uses the members that it needs. */
struct fault {
    enum kind kind;
    struct host *host;
    struct executor *executor;
    uint64_t others; /* A bit for each replica, by id. */
    int64_t amount;  /* From 1 to 100. */
    int64_t until_ms;
};

static void cut(struct world *world, const struct fault *fault)
{
    uint64_t own = UINT64_C(1) << fault->host->id;
    uint64_t side = fault->kind == SPLIT ? fault->others | own : own;
    for (size_t from = 1; from <= world->n_hosts; from++)
        for (size_t to = 1; to <= world->n_hosts; to++) {
            bool is_outward = side >> from & 1;
            if (is_outward != (side >> to & 1))
                world->network.weather.is_cut[from][to] |=
                    fault->kind != CUT_ONE_WAY || (is_outward == fault->amount % 2 &&
                                                   fault->others >> (is_outward ? to : from) & 1);
        }
}

static void impose(struct world *world, const struct fault *fault, bool *stays_down)
{
    struct weather *weather = &world->network.weather;
    switch (fault->kind) {
    case CRASH:
    case CRASH_IN_WAIT:
        stays_down[fault->host->id - 1] = true;
        break;
    case CRASH_ALL:
        for (size_t i = 0; i < world->n_hosts; i++)
            stays_down[i] = true;
        break;
    case ISOLATE:
    case SPLIT:
    case CUT_ONE_WAY:
        cut(world, fault);
        break;
    case PAUSE:
        fault->host->is_paused = fault->host->consensus != NULL;
        break;
    case SLOW_DISK:
        fault->host->sync_ms = fault->amount;
        break;
    case LOSE_PACKETS:
        weather->loss_percent = fault->amount / 2;
        break;
    case JUMBLE_PACKETS:
        weather->extra_delay_ms_max = fault->amount / 3;
        weather->repeat_percent = weather->straggler_percent = fault->amount % 20;
        break;
    case CONGEST:
        weather->congestion_percent = fault->amount;
        break;
    case TROUBLE_CONNECTIONS:
        weather->connection_trouble_percent = fault->amount / 3;
        break;
    case KILL_EXECUTOR:
    case REBOOT_NODE:
        fault->executor->is_down = true;
        break;
    case CUT_OFF_NODE:
        fault->executor->terminal.is_cut_off = true;
        break;
    default:
        break;
    }
}

/* Faults overlap, so the world is healed and those in force are imposed afresh. */
static void reimpose(const struct nemesis *nemesis, struct world *world)
{
    bool stays_down[HOSTS_MAX] = {0};
    world->network.weather = (struct weather){0};
    for (size_t i = 0; i < world->n_hosts; i++) {
        world->hosts[i].is_paused = false;
        world->hosts[i].sync_ms = max_i64(nemesis->sync_ms[i], 1);
    }
    for (size_t i = 0; i < world->n_executors; i++)
        world->executors[i].is_down = world->executors[i].terminal.is_cut_off = false;
    for (size_t i = 0; i < nemesis->faults.count; i++)
        impose(world, &nemesis->faults.items[i], stays_down);
    for (size_t i = 0; i < world->n_hosts; i++) {
        world->hosts[i].fails_in_wait &= stays_down[i];
        if (!stays_down[i])
            host_start(&world->hosts[i]);
    }
}

/* What happens once, as the fault begins. */
static void strike(struct world *world, const struct fault *fault)
{
    int64_t error_ms = chance(world, 50) ? 2 * SECOND_MS : WALL_ERROR_MS_MAX;
    error_ms = roll(world, -error_ms, error_ms);
    for (size_t i = 0; i < world->n_hosts; i++) {
        struct host *host = &world->hosts[i];
        if (fault->kind == CRASH_ALL || (fault->kind == CRASH && host == fault->host))
            host_crash(host);
        if (fault->kind == JUMP_ALL_CLOCKS || (fault->kind == JUMP_CLOCK && host == fault->host))
            host->wall_error_ms = error_ms;
    }
    if (fault->kind == CRASH_IN_WAIT)
        fault->host->fails_in_wait = true;
    else if (fault->kind == KILL_EXECUTOR)
        executor_kill(fault->executor);
    else if (fault->kind == REBOOT_NODE)
        executor_reboot(fault->executor);
}

static struct host *newest_leader(struct world *world)
{
    const struct history *history = &world->history;
    return &world->hosts[history->leaders.count
                             ? history->leaders.items[history->leaders.count - 1] - 1
                             : 0];
}

static void begin(struct nemesis *nemesis, struct world *world, enum kind kind, struct host *host)
{
    struct fault fault = {.kind = kind, .host = host};
    fault.executor = &world->executors[pick(world, world->n_executors)];
    fault.others = dice_roll(&world->dice);
    fault.amount = roll(world, 1, 100);
    /* Some must outlast a node's silence. */
    bool is_long = kind >= KILL_EXECUTOR ? chance(world, 40) : chance(world, 3);
    fault.until_ms = world->now_ms + roll(world, 1, is_long ? 2500 : nemesis->length_ms_max);
    trace(world, "fault: %s (replica %" PRId64 ", n%td, %" PRId64 "), until %" PRId64, names[kind],
          host->id, fault.executor - world->executors, fault.amount, fault.until_ms);
    VECTOR_PUSH(&nemesis->faults, fault);
    world->counts[COUNT_FAULTS]++;
    strike(world, &fault);
    reimpose(nemesis, world);
}

void nemesis_init(struct nemesis *nemesis, struct world *world)
{
    int64_t timeout_ms = world->options.election_timeout_ms;
    *nemesis = (struct nemesis){.allowed = dice_roll(&world->dice)};
    /* A third have only faults that unseat leaders. */
    if (chance(world, 33))
        nemesis->allowed &= (UINT64_C(1) << CRASH_ALL) - 1;
    nemesis->allowed |= UINT64_C(1) << pick(world, LAST_AMBUSH);
    nemesis->gap_ms_max = roll(world, timeout_ms, 4 * timeout_ms);
    nemesis->length_ms_max = roll(world, 2 * timeout_ms, 6 * timeout_ms);
    nemesis->ambush_percent = chance(world, 50) ? roll(world, 50, 100) : 0;
    for (size_t i = 0, uneven = chance(world, 40); uneven && i < world->n_hosts; i++)
        nemesis->sync_ms[i] = chance(world, 50) ? roll(world, 1, timeout_ms / 4) : 1;
    nemesis->elections_seen = world->counts[COUNT_ELECTIONS];
}

static enum kind choose_kind(const struct nemesis *nemesis, struct world *world, size_t count)
{
    size_t kind = pick(world, count);
    while (!(nemesis->allowed >> kind & 1))
        kind = pick(world, count);
    return (enum kind)kind;
}

static void ambush(struct nemesis *nemesis, struct world *world)
{
    if (nemesis->elections_seen < world->counts[COUNT_ELECTIONS] &&
        chance(world, nemesis->ambush_percent)) {
        nemesis->ambush_ms = world->now_ms + (chance(world, 50) ? 0 : roll(world, 1, 40));
        nemesis->ambush_after_index = world->history.last_index;
    }
    nemesis->elections_seen = world->counts[COUNT_ELECTIONS];
    if (nemesis->ambush_ms && (world->now_ms >= nemesis->ambush_ms ||
                               world->history.last_index > nemesis->ambush_after_index)) {
        nemesis->ambush_ms = 0;
        begin(nemesis, world, choose_kind(nemesis, world, LAST_AMBUSH + 1), newest_leader(world));
    }
}

void nemesis_step(struct nemesis *nemesis, struct world *world)
{
    size_t kept = 0, count = nemesis->faults.count;
    for (size_t i = 0; i < count; i++)
        if (nemesis->faults.items[i].until_ms > world->now_ms)
            nemesis->faults.items[kept++] = nemesis->faults.items[i];
    nemesis->faults.count = kept;
    if (kept < count)
        reimpose(nemesis, world);

    ambush(nemesis, world);
    if (world->now_ms >= nemesis->due_ms) {
        nemesis->due_ms = world->now_ms + roll(world, 1, nemesis->gap_ms_max);
        struct host *host =
            chance(world, 50) ? newest_leader(world) : &world->hosts[pick(world, world->n_hosts)];
        begin(nemesis, world, choose_kind(nemesis, world, KINDS), host);
    }
}

void nemesis_close(struct nemesis *nemesis, struct world *world)
{
    reimpose(&(struct nemesis){0}, world);
    free(nemesis->faults.items);
}
