#include "tests/dst/world.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct drift drift_choose(struct world *world)
{
    struct drift drift = {roll(world, 1, DAY_MS), THOUSAND};
    if (chance(world, 40))
        drift.per_mille = roll(world, 800, 1250);
    return drift;
}

void trace(const struct world *world, const char *format, ...)
{
    if (!world->is_traced)
        return;
    va_list arguments;
    va_start(arguments, format);
    printf("%6" PRId64 " ", world->now_ms);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

_Noreturn void anomaly(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("anomaly: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}
