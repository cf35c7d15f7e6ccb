#include "core/sharing.h"

struct shared_gpu *sharing_find(const struct sharing *sharing, int64_t id)
{
    for (size_t i = 0; i < sharing->count; i++)
        if (sharing->gpus[i].id == id)
            return &sharing->gpus[i];
    return NULL;
}

int64_t sharing_next_id(const struct sharing *sharing)
{
    int64_t last = 0;
    for (size_t i = 0; i < sharing->count; i++)
        last = max_i64(last, sharing->gpus[i].id);
    return last + 1;
}

int64_t shared_gpu_load(const struct shared_gpu *gpu, enum tenure gone)
{
    int64_t load = 0;
    for (enum tenure tenure = TENURE_PINNED; tenure < gone; tenure++)
        load += gpu->parts[tenure];
    return load;
}

static struct footprint footprint_of(const struct shared_gpu *gpu)
{
    enum tenure firmest = TENURE_PINNED;
    while (firmest < TENURES && !gpu->parts[firmest])
        firmest++;
    return (struct footprint){
        WHOLE_GPU * (firmest < TENURES), WHOLE_GPU * (firmest < TENURE_LEAVING),
        WHOLE_GPU * (firmest == TENURE_UNALLOCATED), WHOLE_GPU * (firmest == TENURE_EXPOSED)};
}

struct footprint shared_gpu_count(struct shared_gpu *gpu, enum tenure tenure, int64_t part)
{
    struct footprint before = footprint_of(gpu);
    gpu->parts[tenure] += part;
    ALLOT_ASSERT(gpu->parts[tenure] >= 0);
    struct footprint after = footprint_of(gpu);
    return (struct footprint){after.now - before.now, after.soon - before.soon,
                              after.unallocated - before.unallocated,
                              after.exposed - before.exposed};
}

int64_t shared_gpu_gap(const struct shared_gpu *gpu, enum tenure gone)
{
    if (gone == TENURES && (!shared_gpu_is_launched(gpu) || !shared_gpu_load(gpu, TENURE_LEAVING)))
        return 0;
    int64_t load = shared_gpu_load(gpu, gone);
    return load ? max_i64(WHOLE_GPU - load, 0) : 0;
}

static const struct shared_gpu *fullest(const struct sharing *sharing, enum tenure gone,
                                        int64_t part)
{
    const struct shared_gpu *best = NULL;
    int64_t best_gap = 0;
    for (size_t i = 0; i < sharing->count; i++) {
        const struct shared_gpu *gpu = &sharing->gpus[i];
        int64_t gap = shared_gpu_gap(gpu, gone);
        if (gap >= part && (!best || gap < best_gap || (gap == best_gap && gpu->id < best->id))) {
            best = gpu;
            best_gap = gap;
        }
    }
    return best;
}

int64_t sharing_choose(const struct sharing *sharing, int64_t part, int64_t whole_free_now)
{
    const struct shared_gpu *gpu = fullest(sharing, TENURES, part);
    if (!gpu && whole_free_now < WHOLE_GPU)
        gpu = fullest(sharing, TENURE_LEAVING, part);
    return gpu ? gpu->id : sharing_next_id(sharing);
}

bool sharing_fits(const struct sharing *sharing, enum tenure gone, struct resources need,
                  struct resources room)
{
    if (is_fraction(need.milli_gpus) && fullest(sharing, gone, need.milli_gpus))
        room.milli_gpus = need.milli_gpus;
    return resources_fit(need, room);
}

void vacancy_init(struct vacancy *vacancy, const struct sharing *sharing, enum tenure gone,
                  struct resources room)
{
    ALLOT_ASSERT(sharing->count <= SHARED_GPUS_MAX);
    vacancy->room = room;
    vacancy->sharing = sharing;
    for (size_t i = 0; i < sharing->count; i++)
        vacancy->loads[i] = (int16_t)shared_gpu_load(&sharing->gpus[i], gone);
}

void vacancy_release(struct vacancy *vacancy, struct resources share, int64_t shared, int64_t sign)
{
    struct resources freed = resources_times(share, sign);
    if (shared) {
        int16_t *load =
            &vacancy->loads[sharing_find(vacancy->sharing, shared) - vacancy->sharing->gpus];
        bool was_empty = !*load;
        *load = (int16_t)(*load - freed.milli_gpus);
        freed.milli_gpus = WHOLE_GPU * (!*load - was_empty);
    }
    vacancy->room = resources_plus(vacancy->room, freed);
}

bool vacancy_fits(const struct vacancy *vacancy, struct resources need)
{
    struct resources room = vacancy->room;
    for (size_t i = 0; is_fraction(need.milli_gpus) && i < vacancy->sharing->count; i++)
        if (vacancy->loads[i] && vacancy->loads[i] + need.milli_gpus <= WHOLE_GPU)
            room.milli_gpus = need.milli_gpus;
    return resources_fit(need, room);
}
