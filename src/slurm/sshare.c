/* The output of `sshare`: columns between bars, or of fixed width under a row of dashes. The tree
 * is in the indentation of the Account column, where a user's row repeats the user's account. */
#include <string.h>
#include <strings.h>

#include "slurm/associations.h"

enum { COLUMNS_MAX = 64 };
enum field { ACCOUNT, USER, PARTITION, SHARES, FIELDS };
static const char *const headings[FIELDS] = {"Account", "User", "Partition", "RawShares"};

#define ADVICE "use the output of `sshare -a -P`"

struct sheet {
    const char *ruler; /* The dashes, or NULL for bars. */
    size_t n_columns;
    size_t columns[FIELDS];      /* COLUMNS_MAX for one that is not there. */
    struct association *account; /* The last, or NULL for root. */
    int64_t root_depth;          /* -1 unless root has a row. */
};

/* Older releases write "Raw Shares". */
bool sshare_is_header(const char *line)
{
    return strcasestr(line, "Account") &&
           (strcasestr(line, "RawShares") || strcasestr(line, "Raw Shares"));
}

/* The cells keep their spaces. Those that a row lacks, and the spare one at the end, are "". */
static size_t split(struct arena *arena, const char *ruler, char *line,
                    char *cells[COLUMNS_MAX + 1])
{
    size_t count = 0, size = strlen(line);
    for (size_t from = 0; ruler && ruler[from] && from < size && count < COLUMNS_MAX;) {
        size_t width = strcspn(ruler + from, " ");
        cells[count++] = arena_copy(arena, line + from, strnlen(line + from, width));
        from += width + strspn(ruler + from + width, " ");
    }
    while (!ruler && line && count < COLUMNS_MAX)
        cells[count++] = strsep(&line, "|");
    char *empty = arena_copy_text(arena, "");
    for (size_t i = count; i <= COLUMNS_MAX; i++)
        cells[i] = empty;
    return count;
}

static bool take_header(struct associations *tree, struct sheet *sheet, char *line,
                        struct error *error)
{
    char *cells[COLUMNS_MAX + 1];
    sheet->n_columns = split(tree->arena, sheet->ruler, line, cells);
    for (size_t field = 0; field < FIELDS; field++) {
        sheet->columns[field] = COLUMNS_MAX;
        for (size_t i = 0; i < sheet->n_columns; i++) {
            const char *heading = without_outer_blanks(cells[i]);
            if (strcasecmp(heading, headings[field]) == 0 ||
                (field == SHARES && strcasecmp(heading, "Raw Shares") == 0))
                sheet->columns[field] = i;
        }
    }
    return (sheet->columns[ACCOUNT] < COLUMNS_MAX && sheet->columns[SHARES] < COLUMNS_MAX) ||
           FAIL(error, ERROR_MALFORMED, "the columns cannot be told apart: " ADVICE);
}

static bool check_whole(const struct sheet *sheet, const char *name, struct error *error)
{
    return !sheet->ruler || !*name || name[strlen(name) - 1] != '+' ||
           FAIL(error, ERROR_MALFORMED, "sshare has cut the name %s short: " ADVICE, name);
}

static bool take_row(struct associations *tree, struct sheet *sheet, char *line,
                     struct error *error)
{
    char *cells[COLUMNS_MAX + 1], *values[FIELDS];
    size_t count = split(tree->arena, sheet->ruler, line, cells);
    if (!sheet->ruler && count != sheet->n_columns)
        return FAIL(error, ERROR_MALFORMED, "this row has %zu columns, and the header %zu", count,
                    sheet->n_columns);
    int64_t depth = (int64_t)strspn(cells[sheet->columns[ACCOUNT]], " ");
    for (size_t field = 0; field < FIELDS; field++)
        values[field] = without_outer_blanks(cells[sheet->columns[field]]);
    const char *account = values[ACCOUNT], *user = values[USER];
    if (!check_whole(sheet, account, error) || !check_whole(sheet, user, error))
        return false;

    struct association *parent = sheet->account;
    while (parent && parent->depth >= depth)
        parent = parent->parent;
    bool is_root = strcasecmp(account, "root") == 0;
    if (is_root && !*user) {
        if (tree->all.count)
            return FAIL(error, ERROR_MALFORMED, "this is a second cluster: import one at a time");
        sheet->root_depth = depth;
        return true;
    }
    if (depth <= sheet->root_depth ||
        (*user && strcasecmp(account, parent ? parent->name : "root") != 0))
        return FAIL(error, ERROR_MALFORMED,
                    "the indentation does not show where %s is in the tree: " ADVICE
                    ", with its spaces",
                    account);
    struct association *added =
        associations_add(tree, parent, *user ? user : account, *user != '\0', error);
    if (!added)
        return false;
    added->depth = depth;
    added->partition = *values[PARTITION] ? values[PARTITION] : NULL;
    sheet->account = *user ? parent : added;
    return associations_parse_shares(values[SHARES], &added->shares, error);
}

bool sshare_read(struct associations *tree, struct lines lines, struct error *error)
{
    struct sheet sheet = {.root_depth = -1};
    bool is_ruled = lines.count > 1 && strncmp(lines.items[1], "--", 2) == 0;
    sheet.ruler = is_ruled ? lines.items[1] : NULL;
    if (!take_header(tree, &sheet, lines.items[0], error))
        return false;
    tree->line += 1 + is_ruled;
    for (size_t i = 1 + is_ruled; i < lines.count; i++, tree->line++) {
        char *line = lines.items[i];
        if (line[strspn(line, " \t")] && !take_row(tree, &sheet, line, error))
            return false;
    }
    return true;
}
