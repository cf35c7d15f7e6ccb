#include "client/cli/catalog.h"

#include <string.h>

static const struct cli_command *const groups[] = {
    submit_commands,       shell_commands,         queue_commands,          job_commands,
    control_commands,      reserve_commands,       booking_list_commands,   budget_commands,
    loan_commands,         what_if_commands,       budget_import_commands,  pool_commands,
    pool_scale_commands,   node_commands,          node_label_commands,     spot_commands,
    node_key_commands,     user_commands,          user_key_commands,       token_commands,
    cluster_init_commands, cluster_commands,       cluster_member_commands, doctor_commands,
    drill_commands,        drill_restore_commands, usage_commands,          report_commands,
    backup_commands,       upkeep_commands,        ledger_commands,         sim_import_commands,
    sim_commands,          dev_commands,           completion_commands,
};

static const struct {
    unsigned trait; /* 0 is every command. */
    struct option_row row;
} shared[] = {
    {CLI_DETACH, OPTION(shared_options, detach, "detach", OPTION_SWITCH, NULL,
                        "Only print the job's id, for `allot attach`", .letter = 'd')},
    {CLI_DRY_RUN, OPTION(shared_options, dry_run, "dry-run", OPTION_SWITCH, NULL,
                         "Say what would happen, and change nothing")},
    {CLI_JSON, OPTION(shared_options, json, "json", OPTION_SWITCH, NULL, "Print JSON")},
    {CLI_STALE, OPTION(shared_options, stale, "stale", OPTION_SWITCH, NULL,
                       "Read from any replica, with no need of a quorum")},
    {CLI_WRITES, OPTION(shared_options, request_id, "request-id", OPTION_TEXT, "KEY",
                        "Repeating the command with the same key does it only once")},
    {0, OPTION(shared_options, timeout_ms, "timeout", OPTION_DURATION, "T",
               "Give up after this long, with exit status 3", .positive = true)},
    {0, OPTION(shared_options, help, "help", OPTION_SWITCH, NULL, "Show this help", .letter = 'h')},
};

const struct cli_command *catalog_command(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct cli_command *command = groups[i]; command->name; command++)
            if (index-- == 0)
                return command;
    return NULL;
}

bool catalog_is_in_group(const struct cli_command *command, const char *group)
{
    size_t size = strlen(group);
    return strncmp(command->name, group, size) == 0 && command->name[size] == ' ';
}

const struct option_row *catalog_shared_options(unsigned traits, struct arena *arena)
{
    struct option_row *rows = ARENA_NEW(arena, struct option_row, COUNT_OF(shared) + 1);
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if (!shared[i].trait || shared[i].trait & traits)
            rows[count++] = shared[i].row;
    return rows;
}
