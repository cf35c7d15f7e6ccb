#include "policy/gates.h"

#include "policy/limits.h"

static const struct gate *const gates[] = {
    &limit_gate,
    NULL,
};

const struct gate *gate_against(struct pass *pass, const struct job *job)
{
    for (const struct gate *const *gate = gates; *gate && !job->pledge; gate++)
        if (!(*gate)->admits(pass, job))
            return *gate;
    return NULL;
}

bool gates_pass(struct pass *pass, const struct job *job)
{
    const struct gate *gate = gate_against(pass, job);
    if (gate && gate->make_way)
        gate->make_way(pass, job);
    return !gate;
}
