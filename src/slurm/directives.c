#include "slurm/directives.h"

#include <string.h>

#define MARK "#SBATCH"
#define BLANKS " \t\r\v\f"

/* Not a shell's rules: a # begins a comment even within a word, and a backslash works in quotes. */
static bool split(char *line, struct words *words, struct arena *arena)
{
    bool more = true;
    while (more && *(line += strspn(line, BLANKS)) && *line != '#') {
        char *out = line, quote = 0;
        words_add(words, out, arena);
        for (; *line && (quote || !strchr(BLANKS "#", *line)); line++) {
            if (*line == '\\' && line[1])
                *out++ = *++line;
            else if (quote ? *line == quote : *line == '"' || *line == '\'')
                quote = (char)(quote ? 0 : *line);
            else
                *out++ = *line;
        }
        if (quote)
            return false;
        more = *line && *line++ != '#';
        *out = 0;
    }
    return true;
}

static bool read_line(char *text, const char *line, struct slurm_options *options,
                      struct error *error)
{
    struct words words = {0};
    if (!split(text, &words, options->arena))
        return FAIL(error, ERROR_USAGE, "%sa quote is never closed", line);
    if (!slurm_options_read(options, &words, line, error))
        return false;
    if (words.count && (!strcmp(words.items[0], "hetjob") || !strcmp(words.items[0], "packjob")))
        return FAIL(error, ERROR_USAGE, "%s%s is not supported: submit each part as a job", line,
                    words.items[0]);
    return !words.count ||
           FAIL(error, ERROR_USAGE, "%s\"%.64s\" is not an option; quote a value that has spaces",
                line, words.items[0]);
}

bool slurm_read_directives(const char *path, const char *script, struct slurm_options *options,
                           bool *found, struct error *error)
{
    struct arena *arena = options->arena;
    char *rest = arena_copy_text(arena, script);
    bool in_header = true;
    size_t number = 1;
    *found = false;
    for (char *text; (text = strsep(&rest, "\n")); number++) {
        const char *first = text + strspn(text, BLANKS);
        in_header &= !*first || *first == '#';
        if (strncmp(first, MARK, strlen(MARK)) != 0)
            continue;
        const char *line = arena_printf(arena, "%s:%zu: ", path, number);
        *found |= in_header;
        if (in_header && first == text) {
            if (!read_line(text + strlen(MARK), line, options, error))
                return false;
            continue;
        }
        words_add(&options->warnings,
                  arena_printf(arena, "%sthis " MARK " line %s, so it is ignored, as in Slurm",
                               line, in_header ? "is indented" : "follows a command"),
                  arena);
        /* The rest is likely a script that this one writes. */
        if (!in_header)
            break;
    }
    return true;
}
