#include "core/rate.h"

#include <stdio.h>
#include <string.h>

const char *unit_noun(int64_t unit)
{
    return unit == UNIT_CORES ? "core" : "GPU";
}

const char *unit_heading(int64_t unit)
{
    return unit == UNIT_CORES ? "CORE" : "GPU";
}

struct shown show_rate(int64_t rate, int64_t unit)
{
    struct shown shown = show_decimal(rate, THOUSAND);
    size_t size = strlen(shown.text);
    snprintf(shown.text + size, sizeof shown.text - size, " %s%s", unit_noun(unit),
             rate == THOUSAND ? "" : "s");
    return shown;
}
