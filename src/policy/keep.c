#include "policy/keep.h"

#include <string.h>

#include "core/guarantee.h"
#include "policy/guarantees.h"
#include "policy/kept_why.h"

enum verdict { UNKNOWN, ALLOWED, ALLOWED_IN_GAPS, BARRED };

/* What is idle. Each array here is by whole GPUs, from 0 to the largest node's. */
struct demand {
    int64_t rate;
    int64_t *pieces;
    int64_t *others; /* The pieces of the guarantees that the job in hand is not under. */
};

/* What would be idle once an owner had placed a job of this rate. */
struct remembered_demand {
    const struct account *owner;
    int64_t rate;
    struct demand demand;
};

enum { REMEMBERED_DEMANDS = 37 };

struct keep {
    struct pass *pass;
    enum keep_mode mode;
    int64_t until_ms;     /* Nodes that are booked by then do not count. */
    struct keep *further; /* The same, looking further ahead, if that makes a difference. */
    size_t sizes;         /* Of the arrays. */
    int64_t *spare_rooms, *spare_pieces; /* Working memory. */

    /* As of this many decisions. */
    size_t decisions;
    const struct room_change *counted; /* The latest. */
    int32_t *loose_by_room;
    uint64_t *sets;            /* Of the rooms of each size, one after another. */
    int64_t *loose;            /* Rooms. */
    int64_t loose_rate, whole; /* The second is the size of the largest of them. */
    struct demand before;
    int64_t shortfall;
    struct remembered_demand remembered[REMEMBERED_DEMANDS]; /* By the rate's remainder. */

    /* Of the job in hand. */
    const struct account *account;
    struct terms terms;
    bool is_pledged, is_wasteful;
    struct demand after, *filling;
    enum verdict *verdicts;
    int64_t *unclaimed, claimed_rate; /* For keep_spares, */
    int64_t awaited; /* and what must yet come loose on the first rooms that it is asked about. */
};

static int64_t *new_array(struct keep *keep)
{
    return ARENA_NEW(keep->pass->arena, int64_t, keep->sizes);
}

static void copy_array(const struct keep *keep, int64_t *to, const int64_t *from)
{
    memcpy(to, from, keep->sizes * sizeof *to);
}

static struct keep *keep_new(struct pass *pass, int64_t until_ms)
{
    struct keep *keep = ARENA_NEW(pass->arena, struct keep, 1);
    *keep = (struct keep){pass, .until_ms = until_ms, .sizes = (size_t)pass->rooms.largest + 1,
                          .decisions = SIZE_MAX};
    int64_t **arrays[] = {&keep->spare_rooms,  &keep->spare_pieces,  &keep->loose,
                          &keep->unclaimed,    &keep->before.pieces, &keep->before.others,
                          &keep->after.pieces, &keep->after.others};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        *arrays[i] = new_array(keep);
    keep->verdicts = ARENA_NEW(pass->arena, enum verdict, keep->sizes);
    return keep;
}

void keep_init(struct pass *pass)
{
    if (!pool_has_guarantees(pass->pool))
        return;
    int64_t reach_ms = guarantee_reach_ms(pass->state);
    struct keep *keep = pass->rooms.keep = keep_new(pass, pass->now_ms + reach_ms);
    for (size_t i = 0; i < pass->pool->bookings.count; i++) {
        const struct booking *booking = pass->pool->bookings.items[i];
        for (size_t j = 0; j < booking->n_berths; j++) {
            int64_t from_ms = booking->berths[j].from_ms;
            if (from_ms > keep->until_ms)
                pass_wake_at(pass, from_ms - reach_ms);
            if (from_ms > keep->until_ms && from_ms <= keep->until_ms + reach_ms && !keep->further)
                keep->further = keep_new(pass, keep->until_ms + reach_ms);
        }
    }
}

static int64_t loose_in(const struct keep *keep, const struct room *room)
{
    return room->open && !room->promised && node_backs_guarantees(room->node, keep->until_ms)
               ? (room_offer(room, REACH_EXPOSED) + node_pinned_unallocated(room->node)) / WHOLE_GPU
               : 0;
}

/* The size of the tightest room that holds the piece; failing that, of the loosest; or 0. */
static int64_t room_for(const struct keep *keep, const int64_t *rooms, int64_t piece)
{
    for (int64_t size = piece; size <= keep->whole; size++)
        if (rooms[size])
            return size;
    while (piece && !rooms[piece])
        piece--;
    return piece;
}

/* By how many GPUs the rooms are too tight for the pieces, when the largest choose first. One that
 * fits nowhere takes the loosest room, which is thereby kept from getting any tighter. */
static int64_t shortfall_of(struct keep *keep, const int64_t *loose, const int64_t *wanted)
{
    int64_t *rooms = keep->spare_rooms, *pieces = keep->spare_pieces, shortfall = 0;
    if (loose != rooms)
        copy_array(keep, rooms, loose);
    copy_array(keep, pieces, wanted);
    for (int64_t piece = keep->whole; piece > 0; piece--)
        while (pieces[piece]) {
            int64_t size = room_for(keep, rooms, piece);
            int64_t count = size ? min_i64(pieces[piece], rooms[size]) : pieces[piece];
            pieces[piece] -= count;
            rooms[size] -= count;
            if (size >= piece) {
                rooms[size - piece] += count;
                continue;
            }
            shortfall += count * (piece - size);
            pieces[piece - size] += size ? count : 0;
        }
    return shortfall;
}

static int64_t added_firm(void *context, const struct account *account)
{
    return pass_tally(((struct keep *)context)->pass, account)->added_firm;
}

static void add_pieces(const struct keep *keep, int64_t *pieces, int64_t rate)
{
    pieces[keep->whole] += rate / WHOLE_GPU / keep->whole;
    pieces[rate / WHOLE_GPU % keep->whole]++;
}

static void note_idle(void *context, const struct account *account, int64_t idle)
{
    struct keep *keep = context;
    add_pieces(keep, keep->filling->pieces, idle);
    if (!keep->account || !account_is_within(keep->account, account))
        add_pieces(keep, keep->filling->others, idle);
}

static void find_demand(struct keep *keep, struct demand *demand, const struct job *newcomer)
{
    memset(demand->pieces, 0, keep->sizes * sizeof *demand->pieces);
    memset(demand->others, 0, keep->sizes * sizeof *demand->others);
    keep->filling = demand;
    demand->rate = guarantees_idle(&(struct idle_walk){keep->pass->pool, newcomer, added_firm,
                                                       keep->whole ? note_idle : NULL, keep});
}

static uint64_t *set_of(const struct keep *keep, int64_t size)
{
    return keep->sets + (size_t)size * room_set_words(&keep->pass->rooms);
}

static void count_room(struct keep *keep, const struct room *room)
{
    int32_t *counted = &keep->loose_by_room[room - keep->pass->rooms.all];
    int64_t size = loose_in(keep, room);
    room_set_remove(&keep->pass->rooms, set_of(keep, *counted), room);
    room_set_add(&keep->pass->rooms, set_of(keep, size), room);
    keep->loose[*counted]--;
    keep->loose[size]++;
    keep->loose_rate += (size - *counted) * WHOLE_GPU;
    *counted = (int32_t)size;
}

static void count_rooms(struct keep *keep)
{
    const struct rooms *rooms = &keep->pass->rooms;
    keep->loose_by_room = ARENA_NEW(rooms->arena, int32_t, rooms->count);
    keep->sets = ARENA_NEW(rooms->arena, uint64_t, keep->sizes * room_set_words(rooms));
    keep->loose_rate = keep->whole = 0;
    memset(keep->loose, 0, keep->sizes * sizeof *keep->loose);
    keep->loose[0] = (int64_t)rooms->count;
    for (const struct room *room = rooms->all; room < rooms->all + rooms->count; room++) {
        count_room(keep, room);
        if (keep->whole < rooms->largest && room->open &&
            node_backs_guarantees(room->node, keep->until_ms))
            keep->whole = max_i64(keep->whole, room_size(room) / WHOLE_GPU);
    }
}

/* Stopping a job that may be stopped makes nothing looser. */
static void survey(struct keep *keep)
{
    const struct room_change *latest = keep->pass->rooms.changes;
    if (!keep->loose_by_room || keep->pass->plan->is_exhaustive)
        count_rooms(keep);
    for (const struct room_change *change = latest; change != keep->counted; change = change->next)
        count_room(keep, change->room);
    keep->counted = latest;
    keep->decisions = keep->pass->plan->decisions.count;
    keep->account = NULL;
    for (size_t i = 0; i < REMEMBERED_DEMANDS; i++)
        keep->remembered[i].owner = NULL;
    find_demand(keep, &keep->before, NULL);
    keep->shortfall = shortfall_of(keep, keep->loose, keep->before.pieces);
}

struct below {
    const struct account *owner;
    int64_t idle;
};

static void note_below(void *context, const struct account *account, int64_t idle)
{
    struct below *below = context;
    below->idle += account != below->owner && account_is_within(account, below->owner) ? idle : 0;
}

/* Whether its owner's fractions, each on a GPU of its own, would take more of the guarantee than
 * those below it leave. */
static bool is_wasteful(struct pass *pass, const struct account *owner, const struct job *job)
{
    const struct tally *tally = pass_tally(pass, owner);
    int64_t rounding =
        owner->holdings.firm_rounding + tally->added_rounding + terms_rounding(&job->terms);
    struct below below = {owner, 0};
    if (rounding && owner->guaranteed_below)
        guarantees_idle(&(struct idle_walk){pass->pool, .visit = note_below, .context = &below});
    return rounding && !job->pledge &&
           guarantee_firm(pass->pool, owner) + tally->added_firm + terms_rate(&job->terms) +
                   rounding >
               owner->guarantee - below.idle;
}

/* A survey of demand changes rooms and tallies with no decision. */
static bool may_remember(const struct pass *pass)
{
    return !pass->survey && !pass->plan->is_exhaustive;
}

static void find_demand_after(struct keep *keep, const struct account *owner, const struct job *job)
{
    int64_t rate = job->pledge ? 0 : terms_rate(&job->terms);
    struct remembered_demand *known = &keep->remembered[rate % REMEMBERED_DEMANDS];
    if (!known->demand.pieces)
        known->demand = (struct demand){.pieces = new_array(keep), .others = new_array(keep)};
    if (known->owner != owner || known->rate != rate || !may_remember(keep->pass))
        find_demand(keep, &known->demand, job);
    known->owner = owner;
    known->rate = rate;
    keep->after.rate = known->demand.rate;
    copy_array(keep, keep->after.pieces, known->demand.pieces);
    copy_array(keep, keep->after.others, known->demand.others);
}

static void take_in_hand(struct keep *keep, const struct job *job)
{
    if (keep->decisions != keep->pass->plan->decisions.count)
        survey(keep);
    if (keep->account == job->account && keep->is_pledged == (job->pledge != NULL) &&
        memcmp(&keep->terms, &job->terms, sizeof job->terms) == 0)
        return;
    keep->account = job->account;
    keep->terms = job->terms;
    keep->is_pledged = job->pledge;
    memset(keep->verdicts, 0, keep->sizes * sizeof *keep->verdicts);
    copy_array(keep, keep->unclaimed, keep->loose);
    keep->claimed_rate = 0;
    keep->awaited = -1;
    const struct account *owner = guarantee_owner(job->account);
    keep->is_wasteful = owner && is_wasteful(keep->pass, owner, job);
    if (owner) {
        find_demand_after(keep, owner, job);
    } else {
        keep->after.rate = keep->before.rate;
        copy_array(keep, keep->after.pieces, keep->before.pieces);
    }
}

void keep_choose(struct pass *pass, enum keep_mode mode)
{
    for (struct keep *keep = pass->rooms.keep; keep; keep = keep->further) {
        keep->mode = mode;
        keep->account = NULL;
    }
}

static bool count_survives(const struct keep *keep, int64_t taken)
{
    return guarantees_survive(keep->loose_rate, taken, keep->before.rate, keep->after.rate);
}

/* As if all its members went to rooms that are this loose. */
static int64_t shortfall_with_job(struct keep *keep, int64_t size, const int64_t *pieces)
{
    int64_t *rooms = keep->spare_rooms, count = min_i64(keep->terms.nodes, keep->loose[size]);
    copy_array(keep, rooms, keep->loose);
    rooms[size] -= count;
    rooms[max_i64(size - member_units(&keep->terms), 0)] += count;
    return shortfall_of(keep, rooms, pieces);
}

static bool harms_others(struct keep *keep, int64_t size)
{
    return shortfall_with_job(keep, size, keep->after.others) >
           shortfall_of(keep, keep->loose, keep->after.others);
}

static bool allows(struct keep *keep, int64_t size)
{
    if (!count_survives(keep, terms_rate(&keep->terms)))
        return false;
    if (shortfall_with_job(keep, size, keep->after.pieces) <= keep->shortfall)
        return true;
    /* While there is too little for them all, owners would otherwise keep each other out. */
    return keep->mode == KEEP_OTHERS &&
           (keep->loose_rate < keep->before.rate || !harms_others(keep, size));
}

/* By count alone. Where pieces fit nowhere, a shortfall need not rise with each GPU taken. */
static bool leaves_others_short(const struct keep *keep, int64_t taken)
{
    int64_t left = keep->loose_rate / WHOLE_GPU - taken;
    for (int64_t piece = 1; piece <= keep->whole; piece++)
        left -= piece * keep->after.others[piece];
    return left < 0;
}

/* The gaps that an owner's fractions leave come out of its own guarantee, never another's. */
static enum verdict judge(struct keep *keep, int64_t size)
{
    if (!allows(keep, size))
        return BARRED;
    int64_t taken = keep->terms.nodes * member_units(&keep->terms);
    return keep->is_wasteful && (leaves_others_short(keep, taken) || harms_others(keep, size))
               ? ALLOWED_IN_GAPS
               : ALLOWED;
}

/* Whether the job would join a shared GPU that is not loose anyway. */
static bool takes_firm_gap(const struct room *room, const struct job *job)
{
    if (!is_fraction(job->terms.milli_gpus))
        return false;
    const struct shared_gpu *gpu =
        sharing_find(&room->sharing,
                     sharing_choose(&room->sharing, job->terms.milli_gpus, room->now.milli_gpus));
    return gpu && shared_gpu_load(gpu, TENURE_EXPOSED);
}

static bool spares(struct keep *keep, const struct job *job, const struct room *room)
{
    int64_t size = loose_in(keep, room);
    if (!node_backs_guarantees(room->node, keep->until_ms))
        return true;
    take_in_hand(keep, job);
    /* Otherwise one promise after another could keep a guarantee from ever coming into force. */
    if (keep->awaited < 0)
        keep->awaited = max_i64(keep->after.rate - keep->loose_rate,
                                shortfall_of(keep, keep->loose, keep->after.pieces) * WHOLE_GPU);
    if (keep->awaited) {
        keep->awaited = max_i64(keep->awaited - (room_size(room) - size * WHOLE_GPU), 0);
        return false;
    }
    if (!size)
        return true;
    if (keep->verdicts[size] == BARRED)
        return false;
    keep->unclaimed[size]--;
    if (count_survives(keep, keep->claimed_rate + size * WHOLE_GPU) &&
        !(keep->is_wasteful && leaves_others_short(keep, keep->claimed_rate / WHOLE_GPU + size)) &&
        shortfall_of(keep, keep->unclaimed, keep->after.pieces) <= keep->shortfall) {
        keep->claimed_rate += size * WHOLE_GPU;
        return true;
    }
    keep->unclaimed[size]++;
    keep->verdicts[size] = BARRED;
    return false;
}

bool keep_spares(struct pass *pass, const struct job *job, const struct room *room)
{
    struct keep *keep = pass->rooms.keep;
    while (keep && spares(keep, job, room))
        keep = keep->further;
    return !keep;
}

static enum verdict verdict_on(struct keep *keep, int64_t size)
{
    if (keep->verdicts[size] == UNKNOWN)
        keep->verdicts[size] = judge(keep, size);
    return keep->verdicts[size];
}

void keep_narrow(struct pass *pass, const struct job *job, uint64_t *set)
{
    struct keep *keep = pass->rooms.keep;
    if (!keep || keep->mode == KEEP_NOTHING || !terms_allocated(&job->terms) || !may_remember(pass))
        return;
    take_in_hand(keep, job);
    for (int64_t size = max_i64(member_units(&job->terms), 1); size < (int64_t)keep->sizes;
         size++) {
        if (!keep->loose[size] || verdict_on(keep, size) != BARRED)
            continue;
        const uint64_t *barred = set_of(keep, size);
        for (size_t i = 0; i < room_set_words(&pass->rooms); i++)
            set[i] &= ~barred[i];
    }
}

static bool in_use(const struct state *state, const struct pool *pool)
{
    (void)state;
    return pool_has_guarantees(pool);
}

static int64_t opens_ms(const struct rooms *rooms, const struct room *room, const struct job *job,
                        int64_t room_by_ms)
{
    if (!terms_allocated(&job->terms) || rooms->keep->mode == KEEP_NOTHING)
        return room_by_ms;
    /* An owner's need now comes before what will be needed when a booking draws near. */
    for (struct keep *keep = rooms->keep; keep;
         keep = keep->mode == KEEP_ALL ? keep->further : NULL) {
        int64_t size = loose_in(keep, room);
        /* A room that is too tight for the job is not kept from it by any guarantee. */
        if (!size || size < member_units(&job->terms))
            continue;
        take_in_hand(keep, job);
        enum verdict verdict = verdict_on(keep, size);
        if (verdict == BARRED || (verdict == ALLOWED_IN_GAPS && !takes_firm_gap(room, job)))
            return FILTER_NEVER;
    }
    return room_by_ms;
}

const struct filter guarantee_filter = {"guarantee", in_use, opens_ms, kept_why_say};
