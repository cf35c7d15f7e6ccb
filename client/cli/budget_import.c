/* `allot budget import-slurm`: prints what slurm/budget_import.h makes of a file. */
#include <string.h>

#include "client/cli/budget_export.h"
#include "client/cli/catalog.h"
#include "client/cli/print.h"
#include "slurm/budget_import.h"

struct import_options {
    const char *format;
    bool merge_users, users;
};

static const struct option_row import_options[] = {
    OPTION(import_options, format, "format", OPTION_TEXT, "yaml|csv", "The format (default: yaml)"),
    OPTION(import_options, merge_users, "merge-users", OPTION_SWITCH, NULL,
           "Make one budget of an account that holds only users"),
    OPTION(import_options, users, "users", OPTION_SWITCH, NULL,
           "Print the commands that add the users, in place of the budgets"),
    {0},
};

/* With `=`, since a value may start with a dash. */
static void add_flags(struct buffer *out, const char *flag, const char *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, " %s=", flag);
        add_shell_word(out, values[i]);
    }
}

/* `user add` writes that setting only for a user with one budget. */
static void add_default(struct buffer *line, const char *budget)
{
    struct buffer setting = {0};
    buffer_add_text(&setting, "budget: \"");
    for (const char *at = budget; *at; at++)
        buffer_printf(&setting, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    buffer_add_byte(&setting, '"');
    buffer_add_text(line, " && printf '%s\\n' ");
    add_shell_word(line, buffer_text(&setting));
    buffer_add_byte(line, ')');
    buffer_close(&setting);
}

static void print_user(const struct imported_user *user, struct arena *arena)
{
    struct buffer line = {0};
    bool has_default = user->default_budget && user->budgets.count > 1;
    buffer_printf(&line, "%sallot user add", has_default ? "(" : "");
    add_flags(&line, "--unix-user", &user->name, 1);
    add_flags(&line, "--budget", user->budgets.items, user->budgets.count);
    add_flags(&line, "--manager", user->manages.items, user->manages.count);
    buffer_add_text(&line, *user->name == '-' ? " -- " : " ");
    add_shell_word(&line, user->name);
    if (has_default)
        add_default(&line, user->default_budget);
    char *file = arena_printf(arena, "client-%s.yaml", user->name);
    for (char *slash = strchr(file, '/'); slash; slash = strchr(slash, '/'))
        *slash = '-';
    buffer_add_text(&line, " > ");
    add_shell_word(&line, file);
    buffer_add_byte(&line, '\n');
    print_bytes(buffer_bytes(&line));
    buffer_close(&line);
    if (user->coordinates_root)
        print_note("%s coordinates every account in Slurm: add --manager for each top-level "
                   "budget, or --administrator",
                   user->name);
    if (user->admin_level)
        print_note("%s has AdminLevel=%s in Slurm: add --administrator if they should have it here",
                   user->name, user->admin_level);
}

static void print_users(const struct budget_import *import, struct arena *arena)
{
    /* Run twice, the script would otherwise empty the files that hold the keys. */
    print_line("set -o noclobber");
    for (size_t i = 0; i < import->users.count; i++)
        print_user(&import->users.items[i], arena);
}

static bool print_budgets(struct cli *cli, struct budget_import *import, bool as_csv)
{
    bool has_limits = false;
    for (size_t i = 0; i < import->budgets.count; i++)
        has_limits |= import->budgets.items[i].has_limit;
    for (size_t i = 0; as_csv && i < import->budgets.count; i++)
        import->budgets.items[i].has_limit = has_limits;
    if (!budget_file_print(cli, import->budgets.items, import->budgets.count, as_csv))
        return false;
    for (size_t i = 0; i < import->notes.count; i++)
        print_note("%s", import->notes.items[i]);
    return true;
}

static bool run_import(struct cli *cli)
{
    const struct import_options *options = cli->options;
    if (options->users && (options->format || cli->shared.json))
        return FAIL(&cli->error, ERROR_USAGE,
                    "--users prints commands: give no --format or --json");
    const char *path = cli->operands.items[0];
    struct budget_import import = {0};
    bool as_csv;
    bool ok = budget_file_format(cli, options->format, &as_csv) &&
              budget_import_read(&import, strcmp(path, "-") == 0 ? "/dev/stdin" : path,
                                 options->merge_users, &cli->arena, &cli->error);
    if (ok && options->users)
        print_users(&import, &cli->arena);
    else if (ok)
        ok = print_budgets(cli, &import, as_csv);
    if (ok && !import.users.count)
        print_note("the file has no users; `sshare` lists them only with -a");
    budget_import_close(&import);
    return ok;
}

const struct cli_command budget_import_commands[] = {
    {
        .name = "budget import-slurm",
        CLI_OPERANDS("FILE", 1, 1),
        .summary = "Turn Slurm's accounts into a budget file to review",
        .details = "It reads a file from `sacctmgr dump`, or the output of `sshare -a -P`; - is\n"
                   "standard input. It needs no cluster, and changes nothing.",
        .examples = "allot budget import-slurm cluster.cfg > budgets.yaml\n"
                    "allot budget import-slurm cluster.cfg --users > add-users.sh",
        .traits = CLI_JSON,
        CLI_OPTIONS(import_options, import_options),
        .run = run_import,
    },
    {0},
};
