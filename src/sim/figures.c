#include "sim/figures.h"

#include <stdio.h>
#include <string.h>

struct shown show_percent(double percent)
{
    struct shown shown = {""};
    if (percent >= 0)
        snprintf(shown.text, sizeof shown.text, "%.2f%%", percent);
    return shown;
}

struct shown show_wait(int64_t seconds)
{
    return seconds < 0 ? (struct shown){""} : show_rough_duration(seconds * SECOND_MS);
}

void figures_of(const struct score *score, struct figure figures[FIGURES])
{
    const struct figure all[FIGURES] = {
        {"Occupancy", show_percent(score->occupancy_pct)},
        {"Goodput", show_percent(score->goodput_pct)},
        {"Unallocated", show_percent(score->unallocated_pct)},
        {"Owed time delivered", show_percent(score->owed_delivered_pct)},
        {"Owed time delivered, worst team", show_percent(score->worst_team_pct)},
        {"Wait, median", show_wait(score->waits.p50_s)},
        {"Wait, p90", show_wait(score->waits.p90_s)},
        {"Wait, p99", show_wait(score->waits.p99_s)},
        {"Debug wait, p90", show_wait(score->debug_waits.p90_s)},
        {"Longest half-pool wait", show_wait(score->half_pool_waits.max_s)},
        {"All jobs done after", show_wait(score->last_end_s)},
        {"Preemptions", show_decimal(score->preemptions, 1)},
    };
    memcpy(figures, all, sizeof all);
}
