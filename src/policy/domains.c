#include "policy/domains.h"

#include <stdlib.h>

#include "core/constraint.h"

/* The domains of one label, made on first use. A room that lacks the label is a domain by itself.
 */
struct domain_map {
    const char *key;
    size_t *of_room; /* By the room's index: that of the first room in its domain. */
    size_t *marks;   /* By domain, for whoever is counting; left as zeros. */
    bool is_used;    /* Some room has the label. */
    struct domain_map *next;
};

struct value_seen {
    size_t room;
    UT_hash_handle hh;
};

static struct domain_map *map_of(struct rooms *rooms, const char *key)
{
    struct domain_map *map = rooms->domains;
    while (map && strcmp(map->key, key) != 0)
        map = map->next;
    if (map)
        return map;
    map = ARENA_NEW(rooms->arena, struct domain_map, 1);
    *map =
        (struct domain_map){key, ARENA_NEW(rooms->arena, size_t, rooms->count),
                            ARENA_NEW(rooms->arena, size_t, rooms->count), false, rooms->domains};
    struct value_seen *values = NULL, *seen;
    for (size_t i = 0; i < rooms->count; i++) {
        const char *value = node_label_value(rooms->all[i].node, key);
        map->of_room[i] = i;
        if (!value)
            continue;
        HASH_FIND_STR(values, value, seen);
        if (!seen) {
            seen = ARENA_NEW(rooms->arena, struct value_seen, 1);
            seen->room = i;
            HASH_ADD_KEYPTR(hh, values, value, strlen(value), seen);
        }
        map->of_room[i] = seen->room;
        map->is_used = true;
    }
    HASH_CLEAR(hh, values);
    return rooms->domains = map;
}

/* One choice in the making. */
struct chooser {
    const struct spot *spots;
    struct domain_map *levels[TOPOLOGY_LEVELS_MAX]; /* Widest first. */
    size_t n_levels;
    struct arena arena;
};

/* Places among the spots, in order of preference. */
struct group {
    size_t *items;
    size_t count;
};

/* How good a choice is. Less is better, and each member counts for more than the next. */
struct merit {
    double price;
    size_t spans[TOPOLOGY_LEVELS_MAX];
    double cost;
    size_t size; /* Of the domain that it is taken from: the larger are kept for larger gangs. */
};

static void find_levels(struct rooms *rooms, const struct job *job, struct chooser *chooser)
{
    struct labels keys = pool_topology(state_pool(rooms->state, job->pool));
    for (size_t i = 0; i < keys.count; i++)
        if (map_of(rooms, keys.items[i])->is_used)
            chooser->levels[chooser->n_levels++] = map_of(rooms, keys.items[i]);
}

bool domains_matter(struct rooms *rooms, const struct job *job)
{
    if (job->terms.nodes == 1 || !state_pool(rooms->state, job->pool)->has_labels)
        return false;
    struct chooser chooser = {0};
    find_levels(rooms, job, &chooser);
    return chooser.n_levels || job_within(job);
}

static size_t *mark_of(const struct chooser *chooser, const struct domain_map *map, size_t spot)
{
    return &map->marks[map->of_room[chooser->spots[spot].room->node->index]];
}

static void clear_marks(const struct chooser *chooser, const struct domain_map *map,
                        struct group group)
{
    for (size_t i = 0; i < group.count; i++)
        *mark_of(chooser, map, group.items[i]) = 0;
}

/* Numbers the group's domains from 1 in their marks, and returns how many there are. */
static size_t mark_domains(const struct chooser *chooser, const struct domain_map *map,
                           struct group group)
{
    size_t count = 0;
    for (size_t i = 0; i < group.count; i++)
        if (!*mark_of(chooser, map, group.items[i]))
            *mark_of(chooser, map, group.items[i]) = ++count;
    return count;
}

static struct group new_group(struct chooser *chooser, size_t capacity)
{
    return (struct group){ARENA_NEW(&chooser->arena, size_t, capacity), 0};
}

static struct group *split(struct chooser *chooser, const struct domain_map *map,
                           struct group whole, size_t *count)
{
    *count = mark_domains(chooser, map, whole);
    struct group *parts = ARENA_NEW(&chooser->arena, struct group, *count);
    for (size_t i = 0; i < whole.count; i++)
        parts[*mark_of(chooser, map, whole.items[i]) - 1].count++;
    for (size_t i = 0; i < *count; i++)
        parts[i] = new_group(chooser, parts[i].count);
    for (size_t i = 0; i < whole.count; i++) {
        struct group *part = &parts[*mark_of(chooser, map, whole.items[i]) - 1];
        part->items[part->count++] = whole.items[i];
    }
    clear_marks(chooser, map, whole);
    return parts;
}

static struct merit merit_of(const struct chooser *chooser, struct group chosen, size_t size)
{
    struct merit merit = {.size = size};
    for (size_t level = 0; level < chooser->n_levels; level++) {
        merit.spans[level] = mark_domains(chooser, chooser->levels[level], chosen);
        clear_marks(chooser, chooser->levels[level], chosen);
    }
    for (size_t i = 0; i < chosen.count; i++)
        merit.cost += chooser->spots[chosen.items[i]].cost;
    return merit;
}

static bool is_better(const struct merit *a, const struct merit *b)
{
    if (a->price != b->price)
        return a->price < b->price;
    for (size_t level = 0; level < TOPOLOGY_LEVELS_MAX; level++)
        if (a->spans[level] != b->spans[level])
            return a->spans[level] < b->spans[level];
    return a->cost != b->cost ? a->cost < b->cost : a->size < b->size;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->items[0], b->items[0]);
}

static void add_first(struct group *to, struct group from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to->items[to->count++] = from.items[i];
}

/* Adds `need` of the group to `chosen`: the largest domains whole, until one can give the rest. No
 * choice spans fewer at this level. */
static void take(struct chooser *chooser, struct group from, size_t need, size_t level,
                 struct group *chosen)
{
    if (level == chooser->n_levels || !need) {
        add_first(chosen, from, need);
        return;
    }
    size_t count, next = 0;
    struct group *parts = split(chooser, chooser->levels[level], from, &count), best = {0};
    qsort(parts, count, sizeof *parts, compare_sizes);
    for (; parts[next].count < need; need -= parts[next++].count)
        take(chooser, parts[next], parts[next].count, level + 1, chosen);
    struct merit best_merit = {0};
    for (; next < count && parts[next].count >= need; next++) {
        struct group rest = new_group(chooser, need);
        take(chooser, parts[next], need, level + 1, &rest);
        struct merit merit = merit_of(chooser, rest, parts[next].count);
        if (!best.count || is_better(&merit, &best_merit)) {
            best = rest;
            best_merit = merit;
        }
    }
    add_first(chosen, best, best.count);
}

/* Adds up to `need` in all to `chosen`, from those of `spare` that lie in its domains at this
 * level, and leaves the others there. */
static void take_neighbours(struct chooser *chooser, struct group *spare, size_t need, size_t level,
                            struct group *chosen)
{
    const struct domain_map *map = chooser->levels[level];
    struct group near = new_group(chooser, spare->count), far = new_group(chooser, spare->count);
    mark_domains(chooser, map, *chosen);
    for (size_t i = 0; i < spare->count; i++) {
        struct group *side = *mark_of(chooser, map, spare->items[i]) ? &near : &far;
        side->items[side->count++] = spare->items[i];
    }
    clear_marks(chooser, map, *chosen);
    need -= chosen->count;
    take(chooser, near, near.count < need ? near.count : need, 0, chosen);
    *spare = far;
}

/* The choice that spans least, among those of the lowest price. */
static struct merit choose_in(struct chooser *chooser, struct group from, size_t need,
                              enum pricing pricing, struct group *chosen)
{
    double highest = chooser->spots[from.items[need - 1]].price, price = highest;
    struct group spare = new_group(chooser, from.count);
    for (size_t i = 0; i < from.count && chooser->spots[from.items[i]].price <= highest; i++) {
        double own = chooser->spots[from.items[i]].price;
        struct group *side = pricing == PRICE_SUM && own < highest ? chosen : &spare;
        side->items[side->count++] = from.items[i];
        price += pricing == PRICE_SUM && i + 1 < need ? own : 0;
    }
    for (size_t level = chooser->n_levels; chosen->count && level--;)
        take_neighbours(chooser, &spare, need, level, chosen);
    take(chooser, spare, need - chosen->count, 0, chosen);
    struct merit merit = merit_of(chooser, *chosen, from.count);
    merit.price = price;
    return merit;
}

bool domains_choose(struct rooms *rooms, const struct job *job, const struct spot *spots,
                    size_t count, enum pricing pricing, size_t *chosen)
{
    size_t need = (size_t)job->terms.nodes, n_domains = 1;
    struct chooser chooser = {.spots = spots};
    struct group all = new_group(&chooser, count), *domains = &all, best = {0};
    struct merit best_merit = {0};
    find_levels(rooms, job, &chooser);
    for (; all.count < count; all.count++)
        all.items[all.count] = all.count;
    if (job_within(job))
        domains = split(&chooser, map_of(rooms, job_within(job)), all, &n_domains);
    for (size_t i = 0; i < n_domains; i++) {
        if (domains[i].count < need)
            continue;
        struct group choice = new_group(&chooser, need);
        struct merit merit = choose_in(&chooser, domains[i], need, pricing, &choice);
        if (!best.count || is_better(&merit, &best_merit)) {
            best = choice;
            best_merit = merit;
        }
    }
    /* Neighbouring ranks talk most, so those of one domain go together. */
    take(&chooser, best, best.count, 0, &(struct group){chosen, 0});
    arena_close(&chooser.arena);
    return best.count > 0;
}

bool domains_gather(struct rooms *rooms, const struct job *job, struct room **candidates,
                    size_t count)
{
    struct spot *spots = must_alloc((count + 1) * sizeof *spots);
    size_t *chosen = ARENA_NEW(rooms->arena, size_t, job->terms.nodes);
    for (size_t i = 0; i < count; i++)
        spots[i].room = candidates[i];
    bool enough = domains_choose(rooms, job, spots, count, PRICE_SUM, chosen);
    for (int64_t rank = 0; enough && rank < job->terms.nodes; rank++)
        candidates[rank] = spots[chosen[rank]].room;
    free(spots);
    return enough;
}

bool domains_share(struct rooms *rooms, const struct job *job, const struct room *a,
                   const struct room *b)
{
    const struct domain_map *map = job_within(job) ? map_of(rooms, job_within(job)) : NULL;
    return !map || map->of_room[a->node->index] == map->of_room[b->node->index];
}

int64_t domains_most(struct rooms *rooms, const struct job *job, const bool *marked)
{
    const struct domain_map *map = job_within(job) ? map_of(rooms, job_within(job)) : NULL;
    int64_t *counts = must_alloc((rooms->count + 1) * sizeof *counts), most = 0;
    for (size_t i = 0; i < rooms->count; i++)
        if (marked[i])
            most = max_i64(most, ++counts[map ? map->of_room[i] : 0]);
    free(counts);
    return most;
}
