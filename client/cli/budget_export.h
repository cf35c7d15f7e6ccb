/* Prints a budget tree as a file that `budget apply` reads. */
#ifndef ALLOT_CLI_BUDGET_EXPORT_H
#define ALLOT_CLI_BUDGET_EXPORT_H

#include "client/cli/cli.h"

/* Checks --format, which may be NULL, against --json. */
bool budget_file_format(struct cli *cli, const char *format, bool *as_csv);

bool budget_file_print(struct cli *cli, const struct budget_weight *rows, size_t count,
                       bool as_csv);

/* With `is_pools_own`, only what was set with --pool. */
bool budget_export(struct cli *cli, const struct budgets_view *view, bool is_pools_own,
                   bool as_csv);

#endif
