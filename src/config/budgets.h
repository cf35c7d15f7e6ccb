/* Budget files: a table with the columns budget and weight, and perhaps guarantee and limit; or
 * YAML. docs/budgets.md shows both.
 */
#ifndef ALLOT_CONFIG_BUDGETS_H
#define ALLOT_CONFIG_BUDGETS_H

#include "base/arena.h"
#include "core/commands.h"

/* Gives one or more budgets in the file's order, with their paths in the arena. A budget that is
 * named twice, and a weight that is negative or ambiguous, are errors that give their line. */
bool budgets_read(const char *path, const struct budget_weight **budgets, size_t *count,
                  struct arena *arena, struct error *error);

#endif
