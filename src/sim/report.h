/* One self-contained page of charts. They are SVG, so that it needs no script and survives being
 * mailed or printed. */
#ifndef ALLOT_SIM_REPORT_H
#define ALLOT_SIM_REPORT_H

#include "sim/score.h"

/* The charts are of the first score; the table of figures has them all. */
bool report_save(const char *path, const char *title, const struct score *scores, size_t count,
                 struct error *error);

#endif
