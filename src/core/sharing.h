/* GPUs that fractions share. To every other job such a GPU is one whole GPU, which is as hard to
 * have as its most firmly settled tenant; so two that are half free never pass for one that is
 * free. A fraction is tied to its shared GPU when it is pinned, and that is tied to a device when
 * its first tenant is launched. Parts are thousandths of a GPU. */
#ifndef ALLOT_CORE_SHARING_H
#define ALLOT_CORE_SHARING_H

#include "core/resources.h"
#include "core/vocabulary.h"

enum { FRACTION_MIN = 10 }; /* So a GPU has at most 100 tenants. */

/* Each device may have one that is leaving and one that waits for it, and a restore tries one more.
 */
enum { SHARED_GPUS_MAX = 2 * NODE_GPUS_MAX + 1 };

/* From the hardest to move to the easiest. */
enum tenure {
    TENURE_PINNED,
    TENURE_PROTECTED,
    TENURE_EXPOSED,
    TENURE_UNALLOCATED,
    TENURE_LEAVING,
    TENURES,
};

struct shared_gpu {
    int64_t id;     /* Among its node's. */
    int64_t device; /* While a tenant is launched. */
    int64_t parts[TENURES];
};

/* In no particular order. */
struct sharing {
    struct shared_gpu *gpus;
    size_t count;
};

/* What shared GPUs take from their node's whole ones: now, and once those leaving have gone. Of the
 * second, what stopping unallocated jobs would give back, and what exposed ones would add to that.
 */
struct footprint {
    int64_t now, soon, unallocated, exposed;
};

static inline bool is_fraction(int64_t milli_gpus)
{
    return milli_gpus > 0 && milli_gpus < WHOLE_GPU;
}

/* NULL if there is none. */
struct shared_gpu *sharing_find(const struct sharing *sharing, int64_t id);

/* An id that none of them has. */
int64_t sharing_next_id(const struct sharing *sharing);

/* Adds a part, or takes a negative one away, and returns the change in the footprint. */
struct footprint shared_gpu_count(struct shared_gpu *gpu, enum tenure tenure, int64_t part);

/* The sum of the tenants that would be left if those of tenure `gone` and easier had gone. */
int64_t shared_gpu_load(const struct shared_gpu *gpu, enum tenure gone);

static inline bool shared_gpu_is_launched(const struct shared_gpu *gpu)
{
    return shared_gpu_load(gpu, TENURES) > gpu->parts[TENURE_PINNED];
}

/* What a newcomer could have beside those; with TENURES, at once. It is 0 if nobody would stay: the
 * GPU then counts as a whole one that is coming free, which another job may be waiting for. */
int64_t shared_gpu_gap(const struct shared_gpu *gpu, enum tenure gone);

/* The id of the GPU for a new fraction: the fullest with room now, else a whole one that is free
 * now, else the fullest that will have room, else a whole one that will be free. */
int64_t sharing_choose(const struct sharing *sharing, int64_t part, int64_t whole_free_now);

/* Whether a member fits in `room`, whose GPUs are whole ones, or in one of the gaps. */
bool sharing_fits(const struct sharing *sharing, enum tenure gone, struct resources need,
                  struct resources room);

/* A node's free room, for asking what would fit if some of its members left. */
struct vacancy {
    struct resources room;
    const struct sharing *sharing;
    int16_t loads[SHARED_GPUS_MAX];
};

/* `room` is what is free once tenants of tenure `gone` and easier have gone. */
void vacancy_init(struct vacancy *vacancy, const struct sharing *sharing, enum tenure gone,
                  struct resources room);

/* A member with this share, on this shared GPU or 0, leaves (sign 1) or stays after all (-1). */
void vacancy_release(struct vacancy *vacancy, struct resources share, int64_t shared, int64_t sign);

bool vacancy_fits(const struct vacancy *vacancy, struct resources need);

#endif
