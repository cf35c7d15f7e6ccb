/* Budget files that budgets_read gives back exactly. All the rows or none give a guarantee, and
 * likewise a limit. */
#ifndef ALLOT_CONFIG_BUDGETS_WRITER_H
#define ALLOT_CONFIG_BUDGETS_WRITER_H

#include "base/buffer.h"
#include "core/commands.h"

void budgets_write_yaml(struct buffer *out, const struct budget_weight *budgets, size_t count);

/* No name is a formula when a spreadsheet opens it. Fails on a path that begins or ends with some
 * kind of space, which a table cannot keep. */
bool budgets_write_csv(struct buffer *out, const struct budget_weight *budgets, size_t count,
                       struct error *error);

#endif
