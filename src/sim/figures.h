/* The headline figures as people read them, for the terminal and for the report. */
#ifndef ALLOT_SIM_FIGURES_H
#define ALLOT_SIM_FIGURES_H

#include "sim/score.h"

enum { FIGURES = 12 };

struct figure {
    const char *name;
    struct shown value; /* "" if there was nothing to measure. */
};

void figures_of(const struct score *score, struct figure figures[FIGURES]);

struct shown show_percent(double percent);
struct shown show_wait(int64_t seconds);

#endif
