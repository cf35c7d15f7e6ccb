#include "policy/gates.h"

static const struct gate *const gates[] = {
    NULL,
};

const struct gate *gate_against(struct pass *pass, const struct job *job)
{
    for (const struct gate *const *gate = gates; *gate && !job->pledge; gate++)
        if (!(*gate)->admits(pass, job))
            return *gate;
    return NULL;
}
