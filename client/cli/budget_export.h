/* Prints a budget tree as a file that `budget apply` reads. */
#ifndef ALLOT_CLI_BUDGET_EXPORT_H
#define ALLOT_CLI_BUDGET_EXPORT_H

#include "client/cli/cli.h"

/* With `is_pools_own`, only what was set with --pool. */
bool budget_export(struct cli *cli, const struct budgets_view *view, bool is_pools_own,
                   bool as_csv);

#endif
