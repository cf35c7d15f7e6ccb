/* Every command, and the flags that they share. */
#ifndef ALLOT_CLI_CATALOG_H
#define ALLOT_CLI_CATALOG_H

#include "client/cli/cli.h"

extern const struct cli_command submit_commands[], shell_commands[], queue_commands[],
    job_commands[], control_commands[], budget_commands[], loan_commands[], reserve_commands[],
    booking_list_commands[], what_if_commands[], budget_import_commands[], pool_commands[],
    pool_scale_commands[], node_commands[], node_label_commands[], spot_commands[], user_commands[],
    node_key_commands[], user_key_commands[], token_commands[], cluster_init_commands[],
    cluster_commands[], cluster_member_commands[], doctor_commands[], drill_commands[],
    drill_restore_commands[], usage_commands[], report_commands[], backup_commands[],
    upkeep_commands[], ledger_commands[], sim_commands[], sim_import_commands[], dev_commands[],
    completion_commands[];

/* In the order that help lists them; NULL after the last. */
const struct cli_command *catalog_command(size_t index);

/* Whether the command's name is this word and one more. */
bool catalog_is_in_group(const struct cli_command *command, const char *group);

/* The table of struct shared_options for a command with these traits. */
const struct option_row *catalog_shared_options(unsigned traits, struct arena *arena);

#endif
