#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "client/cli/catalog.h"
#include "client/cli/flags.h"
#include "client/cli/help.h"
#include "client/cli/print.h"
#include "client/cli/renewal.h"
#include "slurm/stand_ins.h"

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2, EXIT_UNAVAILABLE = 3 };

/* Otherwise a socket could take a closed stream's number, and be sent our output. */
static void hold_standard_descriptors(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

/* Removes and returns the first word that is not a shared flag or its value, or NULL. */
static const char *take_name(struct cli *cli, struct words *words)
{
    const struct option_row *shared = catalog_shared_options(~0U, &cli->arena);
    for (size_t i = 0; i < words->count && strcmp(words->items[i], "--") != 0; i++) {
        const char *word = words->items[i];
        if (*word != '-') {
            memmove(words->items + i, words->items + i + 1, (--words->count - i) * sizeof word);
            return word;
        }
        const struct option_row *row = option_find(shared, word + strspn(word, "-"));
        i += row && row->type != OPTION_SWITCH;
    }
    return NULL;
}

/* A name that is a command too, as `sim` is, is a group only just before one of its own words. */
static bool is_group(const char *name, struct words rest)
{
    const struct cli_command *command;
    bool is_command = false, has_members = false;
    for (size_t i = 0; (command = catalog_command(i)); i++) {
        is_command |= strcmp(command->name, name) == 0;
        if (!catalog_is_in_group(command, name))
            continue;
        has_members = true;
        if (rest.count && strcmp(command->name + strlen(name) + 1, rest.items[0]) == 0)
            return true;
    }
    return has_members && !is_command;
}

static bool find_command(struct cli *cli, const char *group, const char *word)
{
    const char *name = group ? arena_printf(&cli->arena, "%s %s", group, word) : word;
    struct nearest nearest = {.word = word};
    const struct cli_command *command;
    for (size_t i = 0; (command = catalog_command(i)); i++) {
        if (strcmp(command->name, name) == 0) {
            cli->command = command;
            return true;
        }
        const char *space = strchr(command->name, ' ');
        if (!group)
            nearest_offer(&nearest,
                          arena_copy(&cli->arena, command->name, strcspn(command->name, " ")));
        if (space && (!group || catalog_is_in_group(command, group)))
            nearest_offer_as(&nearest, space + 1, command->name);
    }
    if (nearest.best)
        return FAIL(&cli->error, ERROR_USAGE, "unknown command \"%s\": did you mean \"%s\"?", name,
                    nearest.best);
    return FAIL(&cli->error, ERROR_USAGE, "unknown command \"%s\": `allot %s%s--help` lists them",
                name, group ? group : "", group ? " " : "");
}

/* There is no command among the words. */
static bool run_bare(struct cli *cli, const char *group, struct words words)
{
    if (!group && words.count == 1 && strcmp(words.items[0], "--version") == 0) {
        puts("allot " ALLOT_VERSION);
        return true;
    }
    struct flags flags = {.tables = {{catalog_shared_options(~0U, &cli->arena), &cli->shared}},
                          .arena = &cli->arena};
    if (!flags_parse(&flags, words, &cli->error))
        return false;
    help_list(cli->shared.help ? stdout : stderr, group);
    cli->exit_status = cli->shared.help ? 0 : EXIT_USAGE;
    return true;
}

static bool run_command(struct cli *cli, struct words words)
{
    const struct cli_command *command = cli->command;
    cli->options = arena_alloc(&cli->arena, command->options_size);
    struct flags flags = {
        .tables = {{command->options, cli->options},
                   {catalog_shared_options(command->traits, &cli->arena), &cli->shared}},
        .arena = &cli->arena,
    };
    bool parsed = flags_parse(&flags, words, &cli->error);
    if (cli->shared.help) {
        help_command(command, &cli->arena);
        return true;
    }
    if (!parsed)
        return false;
    cli->operands = flags.operands;
    cli->n_before_dashes = flags.n_before_dashes;
    if (cli->operands.count < command->operands_min)
        return FAIL(&cli->error, ERROR_USAGE, "%s needs %s", command->name, command->operands);
    if (cli->operands.count > command->operands_max)
        return FAIL(&cli->error, ERROR_USAGE, "%s does not expect \"%s\"", command->name,
                    cli->operands.items[command->operands_max]);
    return command->run(cli);
}

static bool run(struct cli *cli, struct words words)
{
    const char *group = NULL, *name = take_name(cli, &words);
    if (name && strcmp(name, "help") == 0) {
        cli->shared.help = true;
        name = take_name(cli, &words);
    }
    if (name && is_group(name, words)) {
        group = name;
        name = take_name(cli, &words);
    }
    if (!name)
        return run_bare(cli, group, words);
    return find_command(cli, group, name) && run_command(cli, words);
}

static int report(const struct cli *cli)
{
    print_note("%s", cli->error.message);
    if (cli->error.code == ERROR_USAGE && cli->command)
        fprintf(stderr, "See `allot %s --help`.\n", cli->command->name);
    return cli->error.code == ERROR_USAGE         ? EXIT_USAGE
           : cli->error.code == ERROR_UNAVAILABLE ? EXIT_UNAVAILABLE
                                                  : EXIT_REFUSED;
}

int main(int argc, char **argv)
{
    int status;
    hold_standard_descriptors();
    if (slurm_stand_in(argc, argv, &status))
        return status;
    struct cli cli = {.started_ms = monotonic_ms()};
    struct words words = {(const char **)argv + 1, argc > 0 ? (size_t)argc - 1 : 0};
    status = run(&cli, words) && print_flush(&cli.error) ? cli.exit_status : report(&cli);
    renewal_consider(&cli);
    cli_close(&cli);
    return status;
}
