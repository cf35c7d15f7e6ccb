/* Writes the manual pages at build time, from what the programs and the docs already say: the
 * tables of commands and options, the daemons' --help, the configuration's schemas, and a few
 * sections of docs/. */
#include <stdio.h>
#include <string.h>

#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/help.h"
#include "client/cli/manual/roff.h"

enum { SOURCE_BYTES_MAX = 1 << 20 };

struct manual {
    const char *docs, *helps, *pages; /* Directories. */
    struct buffer page;
    const char *name;
    int section;
    struct arena arena;
    struct error error;
};

static const struct daemon {
    const char *name, *summary, *configuration;
} daemons[] = {
    {"allot-server", "Run one replica of an Allot cluster", "allot-server.yaml"},
    {"allot-executor", "Run an Allot cluster's jobs on this machine", "allot-executor.yaml"},
};

static const struct configuration {
    const char *name, *summary, *reader;
    const struct schema *schema;
    const char *document, *heading;
} configurations[] = {
    {"allot-client.yaml", "The configuration of the allot command", "`allot`(1)",
     &client_config_schema, "commands.md", "Client configuration"},
    {"allot-server.yaml", "The configuration of one replica", "`allot-server`(8)",
     &server_config_schema, "server.md", "Configuration"},
    {"allot-executor.yaml", "The configuration of one node", "`allot-executor`(8)",
     &executor_config_schema, "executor.md", "Configuration"},
};

static void begin(struct manual *manual, const char *name, int section, const char *summary)
{
    manual->page.size = 0;
    manual->name = name;
    manual->section = section;
    roff_begin(&manual->page, name, section, summary);
}

static bool finish(struct manual *manual, const char *see_also)
{
    const char *directory =
        arena_printf(&manual->arena, "%s/man%d", manual->pages, manual->section);
    roff_heading(&manual->page, "SEE ALSO");
    roff_paragraph(&manual->page, see_also);
    roff_paragraph(&manual->page, "The full manual, with the .md files named here, is installed in "
                                  "`share/doc/allot/docs`.");
    return directory_make(directory, 0755, &manual->error) &&
           file_replace(
               arena_printf(&manual->arena, "%s/%s.%d", directory, manual->name, manual->section),
               buffer_bytes(&manual->page), 0644, &manual->error);
}

static char *read_source(struct manual *manual, const char *directory, const char *name)
{
    struct buffer text = {0};
    char *copy = file_read(arena_printf(&manual->arena, "%s/%s", directory, name), SOURCE_BYTES_MAX,
                           &text, &manual->error)
                     ? arena_copy_text(&manual->arena, buffer_text(&text))
                     : NULL;
    buffer_close(&text);
    return copy;
}

static bool add_section(struct manual *manual, const char *title, const char *document,
                        const char *heading)
{
    const char *text = read_source(manual, manual->docs, document);
    roff_heading(&manual->page, title);
    if (text && !roff_markdown(&manual->page, text, heading))
        fprintf(stderr, "write-manual: warning: %s(%d) needs \"## %s\" in docs/%s\n", manual->name,
                manual->section, heading, document);
    return text;
}

static void add_options(struct manual *manual, const struct option_row *rows)
{
    struct arena *arena = &manual->arena;
    for (; rows && rows->name; rows++)
        roff_item(&manual->page,
                  arena_printf(arena, "%s`--%s`%s%s",
                               rows->letter ? arena_printf(arena, "`-%c`, ", rows->letter) : "",
                               rows->name, rows->placeholder ? " " : "",
                               rows->placeholder ? rows->placeholder : ""),
                  arena_printf(arena, "%s.", rows->help));
}

static const char *usage_of(const struct cli_command *command, struct arena *arena)
{
    return arena_printf(arena, "`allot %s` [OPTIONS]%s%s", command->name,
                        command->operands ? " " : "", command->operands ? command->operands : "");
}

/* A page has one command, or a whole group with a subsection for each. */
static void add_command(struct manual *manual, const struct cli_command *command, bool alone)
{
    struct buffer *page = &manual->page;
    if (!alone)
        roff_subheading(page, usage_of(command, &manual->arena));
    roff_paragraph(page, arena_printf(&manual->arena, "%s.", command->summary));
    if (command->details)
        roff_paragraph(page, command->details);
    if (alone)
        roff_heading(page, "OPTIONS");
    add_options(manual, command->options);
    add_options(manual, catalog_shared_options(command->traits, &manual->arena));
    if (alone)
        roff_heading(page, "EXAMPLES");
    else
        roff_paragraph(page, "Examples:");
    roff_example(page, command->examples);
}

static bool is_under(const struct cli_command *command, const char *word)
{
    return strcmp(command->name, word) == 0 || catalog_is_in_group(command, word);
}

static bool write_commands(struct manual *manual, const struct cli_command *first, const char *word)
{
    struct arena *arena = &manual->arena;
    const struct cli_command *command;
    const char *members = help_members(word, arena);
    begin(manual, arena_printf(arena, "allot-%s", word), 1,
          *members ? arena_printf(arena, "The %s commands: %s", word, members) : first->summary);
    roff_heading(&manual->page, "SYNOPSIS");
    for (size_t i = 0; (command = catalog_command(i)); i++)
        if (is_under(command, word))
            roff_paragraph(&manual->page, usage_of(command, arena));
    roff_heading(&manual->page, *members ? "COMMANDS" : "DESCRIPTION");
    for (size_t i = 0; (command = catalog_command(i)); i++)
        if (is_under(command, word))
            add_command(manual, command, !*members);
    return finish(manual, "`allot`(1)");
}

static bool write_all_commands(struct manual *manual)
{
    const struct cli_command *command;
    for (size_t i = 0; (command = catalog_command(i)); i++) {
        const char *word = arena_copy(&manual->arena, command->name, strcspn(command->name, " "));
        size_t first = 0;
        while (!is_under(catalog_command(first), word))
            first++;
        if (first == i && !write_commands(manual, command, word))
            return false;
    }
    return true;
}

static bool write_overview(struct manual *manual)
{
    struct buffer *page = &manual->page;
    const struct cli_command *command;
    begin(manual, "allot", 1, "Share a cluster's GPU time between budgets");
    roff_heading(page, "SYNOPSIS");
    roff_paragraph(page, "`allot` COMMAND [OPTIONS]");
    roff_heading(page, "COMMANDS");
    roff_paragraph(page, "Each first word has a page of its own, such as `allot-submit`(1) or "
                         "`allot-budget`(1).");
    for (size_t i = 0; (command = catalog_command(i)); i++)
        roff_item(page, arena_printf(&manual->arena, "`%s`", command->name),
                  arena_printf(&manual->arena, "%s.", command->summary));
    if (!add_section(manual, "CONVENTIONS", "commands.md", "Conventions") ||
        !add_section(manual, "DESCRIBING A JOB", "jobs.md", "Describing a job") ||
        !add_section(manual, "A JOB'S ENVIRONMENT", "jobs.md", "A job's environment"))
        return false;
    return finish(manual, "`allot-client.yaml`(5), `allot-server`(8), `allot-executor`(8)");
}

/* An option starts a line with its dash, and two spaces part it from its help. */
static void add_help_options(struct manual *manual, char *lines)
{
    const char *term = NULL, *text = "";
    for (char *line; (line = strsep(&lines, "\n"));) {
        line += strspn(line, " ");
        if (*line != '-') {
            text = arena_printf(&manual->arena, "%s %s", text, line);
            continue;
        }
        if (term)
            roff_item(&manual->page, term, text);
        const char *gap = strstr(line, "  ");
        text = gap ? gap : "";
        term = arena_printf(&manual->arena, "`%.*s`", (int)(strlen(line) - strlen(text)), line);
    }
    if (term)
        roff_item(&manual->page, term, text);
}

static void add_help_block(struct manual *manual, char *block, bool is_first)
{
    struct buffer *page = &manual->page;
    char *body = block + strcspn(block, "\n");
    if (is_first) {
        roff_heading(page, "SYNOPSIS");
        roff_example(page, block + strlen("Usage: "));
        roff_heading(page, "DESCRIPTION");
    } else if (strncmp(block, "Example", strlen("Example")) == 0) {
        roff_heading(page, "EXAMPLES");
        roff_example(page, body + (*body != 0));
    } else if (*block == ' ' || strncmp(block, "Options:", strlen("Options:")) == 0) {
        roff_heading(page, "OPTIONS");
        add_help_options(manual, *block == ' ' ? block : body);
    } else {
        roff_paragraph(page, block);
    }
}

static bool write_daemon(struct manual *manual, const struct daemon *daemon)
{
    char *help =
        read_source(manual, manual->helps, arena_printf(&manual->arena, "%s.help", daemon->name));
    if (!help)
        return false;
    begin(manual, daemon->name, 8, daemon->summary);
    for (char *block = help, *end; block; block = end ? end + 2 : NULL) {
        end = strstr(block, "\n\n");
        if (end)
            *end = 0;
        add_help_block(manual, block, block == help);
    }
    return finish(manual,
                  arena_printf(&manual->arena, "`%s`(5), `allot`(1)", daemon->configuration));
}

static void add_keys(struct buffer *out, const struct schema *schema, int indent)
{
    for (const struct field *field = schema->fields; field < schema->fields + schema->n_fields;
         field++) {
        bool is_duration = field->flags & DURATION;
        buffer_printf(out, "%*s%.*s: %s", indent, "",
                      (int)(strlen(field->name) - (is_duration ? strlen("_ms") : 0)), field->name,
                      field->is_list ? "a list of " : "");
        for (size_t i = 0; field->labels && field->labels[i]; i++)
            buffer_printf(out, "%s%s", i ? " | " : "", field->labels[i]);
        buffer_add_text(out, field->labels               ? ""
                             : is_duration               ? "DURATION"
                             : field->type == FIELD_INT  ? "NUMBER"
                             : field->type == FIELD_BOOL ? "true | false"
                             : field->schema             ? "these keys"
                                                         : "TEXT");
        buffer_add_text(out, field->flags & REQUIRED ? " (required)\n" : "\n");
        if (field->schema)
            add_keys(out, field->schema, indent + 4);
    }
}

static bool write_configuration(struct manual *manual, const struct configuration *file)
{
    struct buffer keys = {0};
    add_keys(&keys, file->schema, 0);
    begin(manual, file->name, 5, file->summary);
    roff_heading(&manual->page, "SYNOPSIS");
    roff_example(&manual->page, buffer_text(&keys));
    buffer_close(&keys);
    return add_section(manual, "DESCRIPTION", file->document, file->heading) &&
           finish(manual, file->reader);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("Usage: write-manual DOCS-DIR HELP-DIR PAGES-DIR\n", stderr);
        return ERROR_USAGE;
    }
    struct manual manual = {argv[1], argv[2], .pages = argv[3]};
    bool ok = write_all_commands(&manual);
    for (size_t i = 0; ok && i < COUNT_OF(daemons); i++)
        ok = write_daemon(&manual, &daemons[i]);
    for (size_t i = 0; ok && i < COUNT_OF(configurations); i++)
        ok = write_configuration(&manual, &configurations[i]);
    /* Last, since the build takes this page for all of them. */
    ok = ok && write_overview(&manual);
    if (!ok)
        fprintf(stderr, "write-manual: %s\n", manual.error.message);
    buffer_close(&manual.page);
    arena_close(&manual.arena);
    return !ok;
}
