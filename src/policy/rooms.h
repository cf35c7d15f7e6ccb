/* A pass's view of a pool's nodes, indexed by how many GPUs each could offer. In a CPU pool, cores
 * stand for GPUs throughout the policy: core/rate.h. */
#ifndef ALLOT_POLICY_ROOMS_H
#define ALLOT_POLICY_ROOMS_H

#include "core/rate.h"
#include "policy/policy.h"

/* How much must give way for a node to offer some GPUs. */
enum reach {
    REACH_FREE,        /* Nothing. */
    REACH_UNALLOCATED, /* What is stopping already, and unallocated jobs. */
    REACH_EXPOSED,     /* Also allocated jobs past their protection. */
    REACH_COUNT,
};

struct room {
    const struct node *node;
    enum unit unit;               /* Its pool's. */
    bool open;                    /* It takes new work. */
    bool newly_allocated;         /* This pass has put an allocated job on it. */
    struct resources now, soon;   /* As node_free_now and node_free_soon. */
    int64_t unallocated, exposed; /* As the node's. */
    int64_t held_until_ms;        /* These two likewise. */
    const struct account *holder;
    /* How firmly allocated work has settled there: the sum of its jobs' ages and minimum runtimes,
     * since a job that has lasted tends to last. Small jobs that outlive their neighbours are what
     * leaves gaps, so they are best kept together, and the other nodes easy to clear. */
    int64_t anchor_ms;
    const struct job *promised;
    int64_t due_ms;           /* Of that promise. */
    int64_t settled_ms;       /* The jobs that this pass stops have gone by then. */
    int64_t newcomers_ms;     /* And those that it places could have. */
    struct taken *taken;      /* The former. */
    struct room *prev, *next; /* Among the open rooms with as many whole GPUs free. */
    struct sharing sharing;   /* The figures above count each of these as a whole GPU. */
    struct gap *gaps;         /* One for each: policy/gaps.h. */
};

/* A room that has been given a job, or has gained or lost a promise. */
struct room_change {
    const struct room *room;
    struct room_change *next;
};

struct rooms {
    const struct state *state;
    struct arena *arena;
    int64_t now_ms;
    struct room *all; /* By the node's index in its pool. */
    size_t count;
    int64_t largest;                   /* Whole GPUs on one node. */
    struct room **by_free;             /* These three by whole GPUs, from 0 to `largest`. */
    int64_t *offering[REACH_COUNT];    /* How many open rooms could offer just that many. */
    int64_t *sized;                    /* And how many have just that many in all. */
    int64_t idle;                      /* Thousandths of a GPU free now, in open rooms. */
    const struct filter **filters;     /* Those that the pool uses, and then NULL. */
    struct domain_map *domains;        /* For policy/domains.h. */
    int64_t idle_in_gaps;              /* The part of `idle` that is on shared GPUs. */
    struct gaps *gaps;                 /* NULL until there is such a GPU. */
    enum placement placement;          /* The pool's. */
    struct keep *keep;                 /* For policy/keep.h; NULL in a pool without guarantees. */
    struct suitability *suitabilities; /* For policy/constraints.h. */
    struct room_change *changes;       /* The latest first. */
    /* Sets of open rooms: those that could offer anything, and those that could offer at least
     * `largest` GPUs. */
    uint64_t *some[REACH_COUNT], *most[REACH_COUNT];
};

/* A set of rooms has a bit for each, by index. */
static inline size_t room_set_words(const struct rooms *rooms)
{
    return rooms->count / 64 + 1;
}

static inline void room_set_add(const struct rooms *rooms, uint64_t *set, const struct room *room)
{
    size_t index = (size_t)(room - rooms->all);
    set[index / 64] |= UINT64_C(1) << index % 64;
}

static inline void room_set_remove(const struct rooms *rooms, uint64_t *set,
                                   const struct room *room)
{
    size_t index = (size_t)(room - rooms->all);
    set[index / 64] &= ~(UINT64_C(1) << index % 64);
}

/* The first of the set whose index is at least `index`, or NULL. */
static inline struct room *room_set_next(const struct rooms *rooms, const uint64_t *set,
                                         size_t index)
{
    size_t word = index / 64;
    uint64_t bits = set[word] & ~UINT64_C(0) << index % 64;
    while (!bits && ++word < room_set_words(rooms))
        bits = set[word];
    return bits ? &rooms->all[word * 64 + (size_t)__builtin_ctzll(bits)] : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared. */
#define FOR_ROOMS(name, rooms, set)                                                                \
    for (struct room *name = room_set_next(rooms, set, 0); name;                                   \
         name = room_set_next(rooms, set, (size_t)(name - (rooms)->all) + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

void rooms_init(struct rooms *rooms, struct arena *arena, const struct state *state,
                const struct pool *pool, const struct outlook *outlook);

static inline struct room *room_of(const struct rooms *rooms, int64_t node)
{
    return &rooms->all[state_node(rooms->state, node)->index];
}

/* The rate of the whole node. */
static inline int64_t room_size(const struct room *room)
{
    return resources_rate(room->node->capacity, room->unit);
}

/* The whole GPUs or cores that a room must offer the job's largest member. */
int64_t member_units(const struct terms *terms);

static inline bool room_fits_now(const struct room *room, struct resources need)
{
    return room->sharing.count ? sharing_fits(&room->sharing, TENURES, need, room->now)
                               : resources_fit(need, room->now);
}

/* The rate that one job could have: whole GPUs or, failing any, the most of a shared one. */
int64_t room_offer(const struct room *room, enum reach reach);

/* How many open rooms could offer the GPUs of the job's largest member. Other resources, promises
 * and standings can only make it fewer. */
int64_t rooms_offering(const struct rooms *rooms, const struct terms *terms, enum reach reach);

/* A set that has all of those, and maybe others. */
static inline const uint64_t *rooms_reaching(const struct rooms *rooms, const struct terms *terms,
                                             enum reach reach)
{
    bool fills = terms_rate(terms) >= terms->nodes * rooms->largest * WHOLE_GPU;
    return (fills ? rooms->most : rooms->some)[reach];
}

/* How many open rooms would have those GPUs when empty. */
int64_t rooms_large_enough(const struct rooms *rooms, const struct terms *terms);

/* Whether any open room has just this many GPUs. */
bool rooms_have_size(const struct rooms *rooms, int64_t milli_gpus);

/* When everything that is stopping there will have gone. */
int64_t room_settled_ms(const struct rooms *rooms, const struct room *room);

/* When it would be empty, were everything stopped as soon as it may be. */
int64_t room_empty_ms(const struct rooms *rooms, const struct room *room);

void room_admit(struct rooms *rooms, struct room *room, const struct terms *terms, int64_t rank,
                int64_t room_by_ms);

/* NULL for no job. */
void room_promise(struct rooms *rooms, struct room *room, const struct job *job, int64_t due_ms);

/* Counts a running job as told to stop, in all of its rooms. */
void rooms_take(struct rooms *rooms, const struct job *job);
/* Undoes the last rooms_take that still stands. */
void rooms_give_back(struct rooms *rooms, const struct job *job);

bool room_has_taken(const struct room *room, const struct job *job);

#endif
