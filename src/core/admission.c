#include "core/admission.h"

#include "core/booked_job.h"
#include "core/constraint.h"
#include "core/guarantee.h"
#include "core/limit.h"
#include "core/promise.h"
#include "core/sizing.h"
#include "core/spot.h"
#include "core/timetable.h"

static admission_rule *const rules[] = {
    constraints_admit, promises_admit,    timetable_admits, spot_admits,
    bookings_admit,    gpu_memory_admits, limits_admit,     guarantees_admit,
};

bool admission_check(const struct state *state, const struct admission *admission,
                     struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (!rules[i](state, admission, error))
            return false;
    return true;
}
