/* The simulator's files. */
#ifndef ALLOT_SIM_OUTPUT_H
#define ALLOT_SIM_OUTPUT_H

#include "base/buffer.h"
#include "base/error.h"

/* One cell. Text that a spreadsheet would take for a formula gets an apostrophe before it. */
void csv_add_text(struct buffer *out, const char *text);

/* Writes in place, so that the path may be a pipe or /dev/null. */
bool output_save(const char *path, struct bytes contents, struct error *error);

#endif
