/* A scenario's optional evictions.csv, with the columns node, at_s and perhaps back_s. */
#ifndef ALLOT_SIM_EVICTIONS_H
#define ALLOT_SIM_EVICTIONS_H

#include "sim/stage.h"

/* Needs the scenario's nodes, sorted. A file that is not there has no rows. */
bool evictions_read(struct scenario *scenario, const char *path, struct error *error);

bool absence_apply(struct stage *stage, const struct absence *absence, int64_t notice_s,
                   struct error *error);

#endif
