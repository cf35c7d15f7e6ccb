#include "client/cli/script.h"

#include <string.h>

#include "base/system.h"
#include "client/cli/flags.h"
#include "client/cli/print.h"

static const char byte_order_mark[] = "\xef\xbb\xbf", blanks[] = " \t";

/* Only a file whose first line ends in CRLF, or that has no LF, is changed: elsewhere a CR may be
 * data. */
static void clean(struct buffer *script)
{
    if (strncmp(buffer_text(script), byte_order_mark, strlen(byte_order_mark)) == 0)
        buffer_consume(script, strlen(byte_order_mark));
    const char *text = buffer_text(script), *end = strchr(text, '\n');
    for (size_t i = 0; !end && i < script->size; i++)
        script->data[i] = text[i] == '\r' ? '\n' : script->data[i];
    if (!end || end == text || end[-1] != '\r')
        return;
    size_t size = 0;
    for (size_t i = 0; i < script->size; i++)
        if (text[i] != '\r' || text[i + 1] != '\n')
            script->data[size++] = script->data[i];
    script->size = size;
}

/* Removes the quotes in place. */
static bool split_words(char *line, struct words *words, struct arena *arena, struct error *error)
{
    while (*(line += strspn(line, blanks)) && *line != '#') {
        char *out = line, quote = 0;
        words_add(words, out, arena);
        for (; *line && (quote || !strchr(blanks, *line)); line++) {
            if (*line == '\\' && quote != '\'' && line[1] && (!quote || strchr("\"\\", line[1])))
                *out++ = *++line;
            else if (quote ? *line == quote : *line == '"' || *line == '\'')
                quote = (char)(quote ? 0 : *line);
            else
                *out++ = *line;
        }
        if (quote)
            return FAIL(error, ERROR_USAGE, "a %c is never closed", quote);
        line += *line != 0;
        *out = 0;
    }
    return true;
}

static bool read_directive(char *line, struct draft *draft, struct arena *arena,
                           struct error *error)
{
    struct words words = {0};
    struct flags flags = {.tables = {{draft_options, draft}}, .arena = arena};
    return split_words(line, &words, arena, error) && flags_parse(&flags, words, error) &&
           (!flags.operands.count ||
            FAIL(error, ERROR_USAGE, "\"%s\" is not a flag", flags.operands.items[0]));
}

static bool is_directive(const char *line, const char *mark)
{
    size_t size = strlen(mark);
    return strncmp(line, mark, size) == 0 && strchr(blanks, line[size]);
}

static bool read_directives(const char *path, char *rest, struct draft *draft, struct arena *arena,
                            struct error *error)
{
    bool in_header = true;
    size_t number = 1;
    for (char *line; (line = strsep(&rest, "\n")); number++) {
        line += strspn(line, blanks);
        in_header &= !*line || *line == '#';
        if (!is_directive(line, "#ALLOT"))
            continue;
        if (!in_header) {
            print_note("%s:%zu: this #ALLOT line follows a command, so it is ignored", path,
                       number);
        } else if (!read_directive(line + strlen("#ALLOT"), draft, arena, error)) {
            error_wrap(error, "%s:%zu", path, number);
            return false;
        }
    }
    return true;
}

static bool load(const char *path, struct buffer *script, struct error *error)
{
    bool ok = file_read(path, LAUNCH_BYTES_MAX, script, error);
    const char *text = buffer_text(script);
    if (!ok && error->code == ERROR_NOT_FOUND)
        return FAIL(error, ERROR_NOT_FOUND, "there is no script %s: to run a program, write -- %s",
                    path, path);
    if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
        return REFUSE(error, "%s is UTF-16, which no interpreter runs: save it as UTF-8", path);
    if (strlen(text) < script->size)
        return REFUSE(error, "%s is not a script: to run a program, write -- %s", path, path);
    clean(script);
    return ok && (script->size || REFUSE(error, "the script %s is empty", path));
}

bool script_read(const char *path, struct draft *draft, struct arena *arena, struct error *error)
{
    struct buffer script = {0};
    struct draft directives = {0};
    bool ok = load(path, &script, error) &&
              read_directives(path, arena_copy(arena, script.data, script.size), &directives, arena,
                              error);
    if (ok) {
        draft->script_path = path;
        draft->script = (struct bytes){arena_copy(arena, script.data, script.size), script.size};
        draft_merge(draft, directives, arena);
    }
    buffer_close(&script);
    return ok;
}
