#include "policy/victims.h"

static double part_covered(int64_t amount, int64_t lacking)
{
    return lacking > 0 ? (double)min_i64(amount, lacking) / (double)lacking : 0;
}

/* The candidate that covers what is lacking at the least cost for each part of it; `count` if none
 * helps. */
static size_t best_value(const struct candidate *candidates, size_t count, struct resources lacking)
{
    size_t best = count;
    double best_price = 0;
    for (size_t i = 0; i < count; i++) {
        struct resources share = candidates[i].gives;
        double covered = part_covered(share.milli_gpus, lacking.milli_gpus) +
                         part_covered(share.milli_cpus, lacking.milli_cpus) +
                         part_covered(share.memory_mib, lacking.memory_mib);
        if (covered <= 0)
            continue;
        double price = candidates[i].cost / covered;
        if (best == count || price <= best_price) {
            best = i;
            best_price = price;
        }
    }
    return best;
}

static void swap(struct candidate *a, struct candidate *b)
{
    struct candidate held = *a;
    *a = *b;
    *b = held;
}

static bool is_covered(struct resources lacking)
{
    return resources_fit(lacking, (struct resources){0});
}

/* Moves the victims to the front, and lowers `lacking` by their shares. False if they cannot cover
 * it. */
static bool cover(struct candidate *candidates, size_t count, struct resources *lacking,
                  size_t *chosen)
{
    for (*chosen = 0; !is_covered(*lacking); ++*chosen) {
        size_t best = *chosen + best_value(candidates + *chosen, count - *chosen, *lacking);
        if (best == count)
            return false;
        swap(&candidates[*chosen], &candidates[best]);
        *lacking = resources_minus(*lacking, candidates[*chosen].gives);
    }
    for (size_t i = *chosen; i-- > 0;) {
        struct resources without = resources_plus(*lacking, candidates[i].gives);
        if (is_covered(without)) {
            *lacking = without;
            swap(&candidates[i], &candidates[--*chosen]);
        }
    }
    return true;
}

/* The GPU that a need would have: a shared one, or with NULL whole ones. */
struct aim {
    const struct room *room;
    struct resources need;
    const struct shared_gpu *gpu;
};

/* Makes the lot stand for all the tenants of its GPU, if all may be stopped. */
static bool bundle(const struct room *room, const struct candidate *candidates, size_t count,
                   struct candidate *lot)
{
    struct candidate all = {.member = lot->member, .for_all = true};
    for (size_t i = 0; i < count; i++) {
        if (candidates[i].member->shared != all.member->shared)
            continue;
        all.cost += candidates[i].cost;
        all.gives = resources_plus(all.gives, candidates[i].member->share);
    }
    if (all.gives.milli_gpus <
        shared_gpu_load(sharing_find(&room->sharing, all.member->shared), TENURE_LEAVING))
        return false;
    all.gives.milli_gpus = WHOLE_GPU;
    *lot = all;
    return true;
}

static bool is_in(const struct member *member, const struct candidate *lots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (lots[i].member == member ||
            (lots[i].for_all && lots[i].member->shared == member->shared))
            return true;
    return false;
}

/* What can be stopped, and what each gives towards the aim. A job on another GPU, or a tenant whose
 * fellows must stay, gives only its CPUs and memory. */
static size_t make_lots(struct aim aim, const struct candidate *candidates, size_t count,
                        struct candidate *lots)
{
    size_t n_lots = 0;
    for (size_t i = 0; i < count; i++) {
        const struct member *member = candidates[i].member;
        if (!aim.gpu && is_in(member, lots, n_lots))
            continue;
        struct candidate *lot = &lots[n_lots++];
        *lot = candidates[i];
        if (aim.gpu ? member->shared != aim.gpu->id
                    : member->shared && !bundle(aim.room, candidates, count, lot))
            lot->gives.milli_gpus = 0;
    }
    return n_lots;
}

/* Marks as tried a set that makes the need fit, and returns its cost; or -1. */
static double try_aim(struct aim aim, struct candidate *candidates, size_t count, int64_t *spare)
{
    struct resources lacking = resources_minus(aim.need, aim.room->soon);
    if (aim.gpu)
        lacking.milli_gpus = aim.need.milli_gpus - shared_gpu_gap(aim.gpu, TENURE_LEAVING);
    struct candidate *lots = candidates + count;
    size_t n_chosen;
    if (!cover(lots, make_lots(aim, candidates, count, lots), &lacking, &n_chosen))
        return -1;
    *spare = -lacking.milli_gpus;

    struct vacancy vacancy;
    vacancy_init(&vacancy, &aim.room->sharing, TENURE_LEAVING, aim.room->soon);
    for (size_t i = 0; i < count; i++) {
        const struct member *member = candidates[i].member;
        candidates[i].tried = is_in(member, lots, n_chosen);
        vacancy_release(&vacancy, member->share, member->shared, candidates[i].tried);
    }
    /* A whole GPU's tenants may have been taken for the CPUs of some of them. */
    double cost = 0;
    for (size_t i = 0; i < count; i++) {
        const struct member *member = candidates[i].member;
        if (!candidates[i].tried)
            continue;
        vacancy_release(&vacancy, member->share, member->shared, -1);
        candidates[i].tried = !vacancy_fits(&vacancy, aim.need);
        vacancy_release(&vacancy, member->share, member->shared, candidates[i].tried);
        cost += candidates[i].tried ? candidates[i].cost : 0;
    }
    return cost;
}

/* Tries whole GPUs and, for a fraction, each shared one. */
static bool choose_among_tenants(const struct room *room, struct resources need,
                                 struct candidate *candidates, size_t count,
                                 struct victims *victims)
{
    double best = -1;
    *victims = (struct victims){0};
    for (size_t next = 0; next <= (is_fraction(need.milli_gpus) ? room->sharing.count : 0);
         next++) {
        struct aim aim = {room, need, next ? &room->sharing.gpus[next - 1] : NULL};
        if (aim.gpu && !shared_gpu_load(aim.gpu, TENURE_LEAVING))
            continue;
        int64_t spare = 0;
        double cost = try_aim(aim, candidates, count, &spare);
        if (cost < 0 || (best >= 0 && (cost > best || (cost == best && spare >= victims->spare))))
            continue;
        best = cost;
        victims->spare = spare;
        for (size_t i = 0; i < count; i++)
            candidates[i].chosen = candidates[i].tried;
    }
    for (size_t i = 0; i < count; i++)
        if (candidates[i].chosen)
            swap(&candidates[victims->count++], &candidates[i]);
    return best >= 0;
}

bool victims_choose(const struct room *room, struct resources need, struct candidate *candidates,
                    size_t count, struct victims *victims)
{
    for (size_t i = 0; i < count; i++)
        candidates[i].gives = candidates[i].member->share;
    if (room->sharing.count)
        return choose_among_tenants(room, need, candidates, count, victims);
    struct resources lacking = resources_minus(need, room->soon);
    bool covered = cover(candidates, count, &lacking, &victims->count);
    victims->spare = -resources_rate(lacking, room->unit);
    return covered;
}
