/* Shell completion, worked out from the tables of commands and options. What a value may be follows
 * from its flag's name, its placeholder and its help, so a new row needs nothing here. */
#include <stdio.h>
#include <string.h>

#include "client/cli/candidates.h"
#include "client/cli/catalog.h"
#include "client/cli/help.h"
#include "client/cli/print.h"
#include "core/launch_options.h"

extern const char completion_bash_script[], completion_zsh_script[];

/* The first row that fits a value says what it is. An empty pattern fits anything. */
static const struct source {
    const char *commands;     /* Names or groups, each between bars. */
    const char *flags;        /* Likewise; "||" is an operand. */
    const char *placeholders; /* Likewise. */
    void (*live)(struct candidates *candidates);
    const char *const *labels;
    const char *by_shell; /* The shell completes these itself. */
} sources[] = {
    {"|node add|user add|cluster add|cluster init|", "||", "|NAME|", .live = NULL},
    {"|status|why|logs|wait|ledger|", "", "|JOB|", .live = candidates_of_recent_jobs},
    {"|attach|", "", "|JOB|NAME|", .live = candidates_of_live_jobs},
    {"", "", "|JOB|", .live = candidates_of_live_jobs},
    {"", "", "|FILE|SCRIPT|ARGUMENT|", .by_shell = "files"},
    {"", "", "|DIR|", .by_shell = "directories"},
    {"", "", "|COMMAND|", .by_shell = "programs"},
    {"", "", "|STATE|", .labels = job_state_labels},
    {"", "|signal|", "", .labels = stop_signal_labels},
    {"", "|launcher|", "", .labels = launcher_labels},
    {"", "|budget|", "", .live = candidates_of_budgets},
    {"", "", "|PATH|NEW-PATH|", .live = candidates_of_budgets},
    {"|budget|", "||", "|FROM|TO|", .live = candidates_of_budgets},
    {"", "|pool|", "", .live = candidates_of_pools},
    {"", "|node|", "", .live = candidates_of_nodes},
    {"", "|user|", "", .live = candidates_of_users},
    {"", "|site|leader-site|", "", .live = candidates_of_sites},
    {"|pool|", "||", "|NAME|", .live = candidates_of_pools},
    {"|node|", "||", "|NAME|", .live = candidates_of_nodes},
    {"|user|", "||", "|NAME|", .live = candidates_of_users},
    {"|cluster|", "||", "|NAME|OLD|", .live = candidates_of_replicas},
    {"|drill site|", "||", "|NAME|", .live = candidates_of_sites},
};

static const struct source conditions = {.labels = condition_labels};

static bool fits(const char *pattern, const char *text, size_t size, struct arena *arena)
{
    return !*pattern || strstr(pattern, arena_printf(arena, "|%.*s|", (int)size, text));
}

static const struct source *find_source(const char *command, const char *flag,
                                        const char *placeholder, struct arena *arena)
{
    for (const struct source *row = sources; row < sources + COUNT_OF(sources); row++)
        if ((fits(row->commands, command, strlen(command), arena) ||
             fits(row->commands, command, strcspn(command, " "), arena)) &&
            fits(row->flags, flag, strlen(flag), arena) &&
            fits(row->placeholders, placeholder, strcspn(placeholder, "[]).,= "), arena))
            return row;
    return NULL;
}

static void offer_source(struct candidates *candidates, const struct source *source)
{
    puts(source && source->by_shell ? source->by_shell : "words");
    if (source && source->live)
        source->live(candidates);
    for (size_t i = 0; source && source->labels && source->labels[i]; i++)
        candidates_offer(candidates, source->labels[i], "");
}

/* For a placeholder such as "csv|json", or help such as "How: one (the default), two or three". */
static void offer_choices(struct candidates *candidates, const struct option_row *row)
{
    struct arena *arena = &candidates->cli->arena;
    bool in_placeholder = strchr(row->placeholder, '|');
    char *text = arena_copy_text(arena, in_placeholder ? row->placeholder : row->help);
    for (char *aside; (aside = strchr(text, '('));)
        memset(aside, ' ', strcspn(aside, ")") + (strchr(aside, ')') != NULL));
    text = strchr(text, ':') ? strchr(text, ':') + 1 : text;
    text[strcspn(text, ";")] = 0;
    char *conjunction = strstr(text, " or ");
    if (conjunction) {
        conjunction[strcspn(conjunction, ",")] = 0;
        memset(conjunction, ',', strlen(" or"));
    }
    struct words choices = {0};
    for (char *item; (conjunction || in_placeholder) && (item = strsep(&text, ",|"));) {
        item += strspn(item, " ");
        size_t size = strspn(item, "abcdefghijklmnopqrstuvwxyz0123456789-");
        if (item[size + strspn(item + size, " ")] || (size && *item < 'a'))
            return;
        words_add(&choices, arena_copy(arena, item, size), arena);
    }
    for (size_t i = 0; i < choices.count; i++)
        candidates_offer(candidates, choices.items[i], "");
}

static void complete_value(struct candidates *candidates, const struct cli_command *command,
                           const struct option_row *row, size_t kept_bytes)
{
    struct arena *arena = &candidates->cli->arena;
    const char *word = candidates->typed, *comma = strrchr(word, ',');
    const struct source *source = find_source(command->name, row->name, row->placeholder, arena);
    if (comma && (!source || strchr(row->placeholder, ',')))
        kept_bytes = (size_t)(comma + 1 - word);
    const char *colon = strchr(word + kept_bytes, ':');
    if (colon && strstr(row->placeholder, "JOB[:")) {
        kept_bytes = (size_t)(colon + 1 - word);
        source = &conditions;
    }
    candidates->kept = arena_copy(arena, word, kept_bytes);
    candidates->typed = word + kept_bytes;
    offer_source(candidates, source);
    if (!source)
        offer_choices(candidates, row);
}

/* The placeholder of an operand, where a list of them such as "JOB..." goes on for ever. */
static const char *operand_at(const char *shown, size_t index, struct arena *arena)
{
    char *rest = arena_copy_text(arena, shown);
    rest = strstr(rest, "| ") ? strstr(rest, "| ") + 2 : rest;
    for (const char *word; (word = strsep(&rest, " ")) && !strstr(word, "--");)
        if (index-- == 0 || strstr(word, "..."))
            return word + strspn(word, "[(");
    return "";
}

/* What has been typed of one command, up to the word at the cursor. */
struct line {
    const struct cli_command *command;
    const struct option_row *tables[2];
    const struct option_row *awaiting; /* The word is this flag's value. */
    size_t operands, after_dashes;     /* The second counts the "--" too. */
};

static const struct option_row *find_flag(const struct line *line, const char *word)
{
    size_t size = strcspn(word, "=");
    for (size_t i = 0; i < COUNT_OF(line->tables); i++)
        for (const struct option_row *row = line->tables[i]; row && row->name; row++)
            if (word[1] == '-'
                    ? strlen(row->name) == size - 2 && !strncmp(row->name, word + 2, size - 2)
                    : size == 2 && word[1] == row->letter)
                return row;
    return NULL;
}

static void pass_word(struct line *line, const char *word)
{
    const struct option_row *awaited = line->awaiting;
    line->awaiting = NULL;
    if (line->after_dashes || strcmp(word, "--") == 0) {
        line->after_dashes++;
    } else if (!awaited && *word == '-' && word[1]) {
        const struct option_row *row = find_flag(line, word);
        line->awaiting = row && row->type != OPTION_SWITCH && !strchr(word, '=') ? row : NULL;
    } else {
        line->operands += !awaited;
    }
}

static void complete_flag(struct candidates *candidates, const struct line *line)
{
    const char *word = candidates->typed;
    const struct option_row *given = strchr(word, '=') ? find_flag(line, word) : NULL;
    if (given && given->type != OPTION_SWITCH) {
        complete_value(candidates, line->command, given, strcspn(word, "=") + 1);
        return;
    }
    puts("words");
    for (size_t i = 0; i < COUNT_OF(line->tables); i++)
        for (const struct option_row *row = line->tables[i]; row && row->name; row++)
            candidates_offer(candidates, arena_printf(&candidates->cli->arena, "--%s", row->name),
                             row->help);
}

static void complete_argument(struct candidates *candidates, const struct line *line)
{
    struct arena *arena = &candidates->cli->arena;
    const struct cli_command *command = line->command;
    const char *shown = command->operands ? command->operands : "";
    const char *operand = operand_at(shown, line->operands, arena);
    if (line->after_dashes) {
        bool is_script = line->operands && strstr(shown, "SCRIPT");
        operand =
            line->after_dashes == 1 && strstr(shown, "COMMAND") && !is_script ? "COMMAND" : "FILE";
    }
    if (line->awaiting)
        complete_value(candidates, command, line->awaiting, 0);
    else if (!line->after_dashes && (*candidates->typed == '-' || !*operand))
        complete_flag(candidates, line);
    else
        offer_source(candidates, find_source(command->name, "", operand, arena));
}

/* The first words of the commands, or the second words of a group's. Returns how many matched. */
static size_t offer_commands(struct candidates *candidates, const char *group, bool only_count)
{
    struct arena *arena = &candidates->cli->arena;
    const struct cli_command *command;
    struct buffer offered = {0};
    size_t count = 0;
    for (size_t i = 0; (command = catalog_command(i)); i++) {
        if (group && !catalog_is_in_group(command, group))
            continue;
        const char *rest = command->name + (group ? strlen(group) + 1 : 0);
        const char *word = arena_copy(arena, rest, strcspn(rest, " "));
        if (strstr(buffer_text(&offered), arena_printf(arena, "|%s|", word)))
            continue;
        buffer_printf(&offered, "|%s|", word);
        count += strncmp(word, candidates->typed, strlen(candidates->typed)) == 0;
        if (!only_count)
            candidates_offer(candidates, word,
                             strchr(rest, ' ') ? help_members(word, arena) : command->summary);
    }
    buffer_close(&offered);
    return count;
}

static const struct cli_command *find_command(const char *name)
{
    const struct cli_command *command;
    for (size_t i = 0; (command = catalog_command(i)) && strcmp(command->name, name) != 0; i++)
        continue;
    return command;
}

static bool run_words(struct cli *cli)
{
    struct arena *arena = &cli->arena;
    struct words words = cli->operands;
    struct candidates candidates = {cli, "", .typed = words.items[--words.count]};
    struct line line = {.tables = {NULL, catalog_shared_options(~0U, arena)}};
    const char *name = NULL;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        size_t before = line.operands;
        pass_word(&line, word);
        if (line.operands == before || line.operands > 1)
            continue;
        const char *longer = name ? arena_printf(arena, "%s %s", name, word) : word;
        if (name && line.command && !find_command(longer))
            continue;
        name = strcmp(longer, "help") ? longer : NULL;
        line.operands = 0;
        line.command = find_command(longer);
        line.tables[0] = line.command ? line.command->options : NULL;
    }
    /* `sim` is a command and a group. */
    bool names_one =
        !line.awaiting && !line.operands && *candidates.typed != '-' &&
        (!line.command || (*candidates.typed && offer_commands(&candidates, name, true)));
    if (line.command && !names_one) {
        line.tables[1] = catalog_shared_options(line.command->traits, arena);
        complete_argument(&candidates, &line);
        return true;
    }
    puts("words");
    if (names_one)
        offer_commands(&candidates, name, false);
    else if (!line.awaiting)
        candidates_offer(&candidates, "--help", "Show this help");
    return true;
}

static bool run_script(struct cli *cli)
{
    bool is_bash = strcmp(cli->command->name, "completion bash") == 0;
    print_bytes(bytes_of_text(is_bash ? completion_bash_script : completion_zsh_script));
    return true;
}

#define INSTALLED "An installed Allot has it in place already."

const struct cli_command completion_commands[] = {
    {
        .name = "completion bash",
        .summary = "Print the script that completes allot's words in bash",
        .details = INSTALLED,
        .examples = "source <(allot completion bash)",
        .run = run_script,
    },
    {
        .name = "completion zsh",
        .summary = "Print the script that completes allot's words in zsh",
        .details = INSTALLED " It needs compinit to have run.",
        .examples = "source <(allot completion zsh)",
        .run = run_script,
    },
    {
        .name = "completion words",
        CLI_OPERANDS("-- WORD...", 1, ANY_NUMBER),
        .summary = "List what the last word could become, for those scripts",
        .details = "The first line is `files`, `directories` or `programs` if the shell should\n"
                   "complete those. After `words`, each line is a word, a tab and a description.\n"
                   "It waits 500ms for the cluster; the scripts take ALLOT_COMPLETION_TIMEOUT.",
        .examples = "allot completion words -- logs 4",
        .run = run_words,
    },
    {0},
};
