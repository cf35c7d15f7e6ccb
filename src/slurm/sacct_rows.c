#include "slurm/sacct_rows.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <uthash.h>

#include "client/option.h"
#include "config/encoding.h"
#include "config/table.h"

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS CAPITALS "abcdefghijklmnopqrstuvwxyz"

enum {
    OTHER = SACCT_COLUMNS, /* A column that is not read, and has one cell. */
    NUMBER,    /* The same, and it is a count or a length of time, which helps to find the rest. */
    FREE_TEXT, /* One that is not read, and may have been cut into several. */
    HEADER_COLUMNS_MAX = 512,
    SURPLUS_MAX = 255,
    ROW_LINES_MAX = 64,
};

static const char *const column_names[SACCT_COLUMNS] = {
    "JobID",      "JobIDRaw",  "Submit",       "Eligible", "Start",     "End",     "Elapsed",
    "ElapsedRaw", "Timelimit", "TimelimitRaw", "State",    "AllocTRES", "ReqTRES", "NodeList",
    "Account",    "User",      "Partition",    "QOS",      "Cluster"};
static const char *const number_names[] = {
    "AllocCPUS", "AllocNodes", "AssocID",  "CPUTime", "CPUTimeRAW", "DBIndex", "DerivedExitCode",
    "ExitCode",  "GID",        "NCPUS",    "NNodes",  "Priority",   "ReqCPUS", "ReqNodes",
    "Suspended", "SystemCPU",  "TotalCPU", "UID",     "UserCPU",    "WCKeyID"};
static const char *const free_names[] = {
    "JobName", "Comment", "AdminComment", "SystemComment", "Constraints", "SubmitLine", "WorkDir",
    "WCKey",   "Extra",   "Container",    "StdIn",         "StdOut",      "StdErr",     "Licenses"};

struct header {
    const char *separator;
    size_t count;
    uint8_t columns[HEADER_COLUMNS_MAX];
    bool has[FREE_TEXT + 1];
};

/* Of an account, user or the like, in a row that left no doubt; after a letter for its column. */
struct known_name {
    UT_hash_handle hh;
};

struct doubt {
    const struct header *header;
    const char *text;
    size_t size, line;
};

struct reader {
    const struct header *header;
    struct known_name *known;
    VECTOR(struct doubt) doubts;
    struct arena arena, scratch;
};

static struct words split(const char *text, size_t size, const char *separator, struct arena *arena)
{
    struct words cells = {0};
    for (char *cell = arena_copy(arena, text, size), *next; cell; cell = next) {
        char *end = strstr(cell, separator);
        next = end ? end + strlen(separator) : NULL;
        for (end = end ? end : cell + strlen(cell); end > cell && strchr(" \t", end[-1]);)
            end--;
        *end = 0;
        words_add(&cells, cell + strspn(cell, " \t"), arena);
    }
    return cells;
}

static uint8_t find_column(const char *name)
{
    for (size_t i = 0; i < SACCT_COLUMNS; i++)
        if (strcasecmp(name, column_names[i]) == 0)
            return (uint8_t)i;
    for (size_t i = 0; i < COUNT_OF(free_names); i++)
        if (strcasecmp(name, free_names[i]) == 0)
            return FREE_TEXT;
    for (size_t i = 0; i < COUNT_OF(number_names); i++)
        if (strcasecmp(name, number_names[i]) == 0)
            return NUMBER;
    return OTHER;
}

/* The separator, which sacct's --delimiter may have changed, is what follows the first name. */
static bool read_header(const char *line, size_t size, struct header *header, struct arena *arena)
{
    const char *text = arena_copy(arena, line, size), *gap = text + strspn(text, " ");
    gap += strspn(gap, LETTERS);
    gap += strspn(gap, " ");
    size_t gap_size = strcspn(gap, LETTERS " ");
    *header = (struct header){.separator = arena_copy(arena, gap, gap_size)};
    struct words names = gap_size ? split(line, size, header->separator, arena) : (struct words){0};
    for (; header->count < names.count && names.count <= HEADER_COLUMNS_MAX; header->count++) {
        header->columns[header->count] = find_column(names.items[header->count]);
        header->has[header->columns[header->count]] = true;
    }
    return header->has[SACCT_ID] || header->has[SACCT_RAW_ID];
}

static const char *find_missing(const bool *has)
{
    return !has[SACCT_SUBMIT]                                                  ? "Submit"
           : !has[SACCT_START]                                                 ? "Start"
           : !has[SACCT_END] && !has[SACCT_ELAPSED] && !has[SACCT_RAW_ELAPSED] ? "End"
           : !has[SACCT_ALLOCATED] && !has[SACCT_REQUESTED]                    ? "AllocTRES"
                                                                               : NULL;
}

const char *sacct_row_id(const struct sacct_row *row)
{
    return row->cells[*row->cells[SACCT_ID] ? SACCT_ID : SACCT_RAW_ID];
}

/* A long list of an array's pending indexes is cut short with dots. */
bool sacct_row_is_step(const struct sacct_row *row)
{
    return strchr(sacct_row_id(row), '.') && !strchr(sacct_row_id(row), '[');
}

static bool is_only(const char *text, const char *allowed)
{
    return !text[strspn(text, allowed)];
}

static bool has_form(size_t column, const char *text)
{
    switch (column) {
    case SACCT_ID:
    case SACCT_RAW_ID:
        return strspn(text, DIGITS) && is_only(text, DIGITS LETTERS "._+-[],%:");
    case SACCT_SUBMIT:
    case SACCT_ELIGIBLE:
    case SACCT_START:
    case SACCT_END:
        return !*text || !strcmp(text, "Unknown") || !strcmp(text, "None") ||
               (strlen(text) >= 9 && is_only(text, DIGITS "-T :"));
    case SACCT_ELAPSED:
    case SACCT_LIMIT:
        return !*text || strchr(CAPITALS, *text) ||
               (strchr(text, ':') && is_only(text, DIGITS "-:"));
    case SACCT_RAW_ELAPSED:
    case SACCT_RAW_LIMIT:
        return is_only(text, DIGITS) || strchr(CAPITALS, *text);
    case SACCT_STATE:
        return strspn(text, CAPITALS "_") >= strlen("OOM");
    case SACCT_ALLOCATED:
    case SACCT_REQUESTED:
        return !*text || strchr(text, '=');
    default:
        return column >= OTHER || !strchr(text, '\n');
    }
}

static struct known_name *find_name(struct reader *reader, size_t column, const char *text,
                                    bool adds)
{
    const char *key = arena_printf(&reader->scratch, "%c%s", (char)('A' + column), text);
    struct known_name *name;
    HASH_FIND_STR(reader->known, key, name);
    if (!name && adds) {
        key = arena_copy_text(&reader->arena, key);
        name = ARENA_NEW(&reader->arena, struct known_name, 1);
        HASH_ADD_KEYPTR(hh, reader->known, key, strlen(key), name);
    }
    return name;
}

/* A way of giving the surplus cells to the columns of free text. */
struct fitting {
    struct reader *reader;
    const struct header *header;
    struct words cells;
    size_t surplus;
    bool eager;                   /* The first such columns take as many as they can, not as few. */
    bool disputed[SACCT_COLUMNS]; /* Names that must be ones seen elsewhere. */
    bool *failed;                 /* By column and cells used up. */
    struct sacct_row *row;
};

static bool fit(struct fitting *fitting, size_t at, size_t used)
{
    if (at == fitting->header->count)
        return used == fitting->surplus;
    size_t column = fitting->header->columns[at], left = fitting->surplus - used;
    bool *failed = &fitting->failed[at * (fitting->surplus + 1) + used];
    const char *text = fitting->cells.items[at + used];
    if (*failed || !has_form(column, text) ||
        (column == NUMBER && fitting->surplus && !is_only(text, DIGITS "-:.KM")) ||
        (column < OTHER && fitting->disputed[column] &&
         !find_name(fitting->reader, column, text, false)))
        return false;
    if (column < OTHER)
        fitting->row->cells[column] = text;
    for (size_t more = 0; more <= (column == FREE_TEXT ? left : 0); more++)
        if (fit(fitting, at + 1,
                used + (column == FREE_TEXT && fitting->eager ? left - more : more)))
            return true;
    *failed = true;
    return false;
}

/* Tries the two extreme ways, and marks the names on which they differ. */
static enum sacct_fault fit_both_ways(struct fitting *fitting, struct sacct_row *row)
{
    struct sacct_row other = *row;
    fitting->failed =
        ARENA_NEW(&fitting->reader->scratch, bool, (fitting->surplus + 1) * fitting->header->count);
    fitting->eager = false;
    fitting->row = row;
    if (!fit(fitting, 0, 0))
        return SACCT_UNREADABLE;
    fitting->eager = true;
    fitting->row = &other;
    enum sacct_fault fault = SACCT_SOUND;
    size_t compared = fitting->surplus && fit(fitting, 0, 0) ? SACCT_COLUMNS : 0;
    for (size_t i = 0; i < compared; i++) {
        if (strcmp(row->cells[i], other.cells[i]) == 0)
            continue;
        fault = SACCT_AMBIGUOUS;
        fitting->disputed[i] = i >= SACCT_ACCOUNT;
        if (i > SACCT_RAW_ID && sacct_row_is_step(row) && sacct_row_is_step(&other))
            fault = SACCT_SOUND;
    }
    fitting->row = row;
    return fault;
}

static enum sacct_fault cut(struct reader *reader, struct doubt text, bool by_known_names,
                            struct sacct_row *row)
{
    const struct header *header = text.header;
    struct words cells = split(text.text, text.size, header->separator, &reader->scratch);
    if (cells.count < header->count || cells.count > header->count + SURPLUS_MAX)
        return SACCT_UNREADABLE;
    struct fitting fitting = {reader, header, cells, .surplus = cells.count - header->count};
    for (size_t i = 0; i < SACCT_COLUMNS; i++)
        row->cells[i] = "";
    enum sacct_fault fault = fit_both_ways(&fitting, row);
    return by_known_names && fault == SACCT_AMBIGUOUS ? fit_both_ways(&fitting, row) : fault;
}

/* Reads the row that begins the text, and returns where it ends. It takes more lines only while
 * they are no rows by themselves, so that one cut short does not spoil the next. */
static const char *read_row(struct reader *reader, const char *text, struct sacct_row *row)
{
    const char *first_end = strchrnul(text, '\n'), *end = first_end;
    for (int lines = 1;; lines++) {
        struct doubt whole = {reader->header, text, (size_t)(end - text), row->line};
        row->fault = cut(reader, whole, false, row);
        if (row->fault == SACCT_AMBIGUOUS)
            VECTOR_PUSH(&reader->doubts, whole);
        if (row->fault != SACCT_UNREADABLE)
            return end;
        arena_reset(&reader->scratch);
        if (!*end || lines == ROW_LINES_MAX)
            return first_end;
        const char *next = end + 1;
        end = strchrnul(next, '\n');
        if (cut(reader, (struct doubt){reader->header, next, (size_t)(end - next), 0}, false,
                row) != SACCT_UNREADABLE)
            return first_end;
    }
}

/* Exports that were joined together each bring their own. */
static bool take_header(struct reader *reader, const char *line, const char **missing)
{
    struct header header;
    size_t size = strcspn(line, "\n");
    if (!strcasestr(arena_copy(&reader->scratch, line, size), "JobID") ||
        !read_header(line, size, &header, &reader->scratch) ||
        (*missing = find_missing(header.has)))
        return false;
    header.separator = arena_copy_text(&reader->arena, header.separator);
    reader->header = arena_copy(&reader->arena, &header, sizeof header);
    return true;
}

static void settle_doubts(struct reader *reader,
                          void (*take)(void *context, const struct sacct_row *row), void *context)
{
    for (size_t i = 0; i < reader->doubts.count; i++) {
        struct sacct_row row = {.line = reader->doubts.items[i].line};
        arena_reset(&reader->scratch);
        row.fault =
            cut(reader, reader->doubts.items[i], true, &row) ? SACCT_AMBIGUOUS : SACCT_SOUND;
        take(context, &row);
    }
}

bool sacct_read_rows(const char *path, void (*take)(void *context, const struct sacct_row *row),
                     void *context, struct error *error)
{
    struct buffer file = {0};
    struct reader reader = {0};
    const char *missing = NULL;
    bool ok = encoding_read_file(path, TABLE_BYTES_MAX, &file, error);
    size_t line = 1;
    for (const char *at = ok ? buffer_text(&file) : "", *end; *at; at = end + (*end != 0), line++) {
        struct sacct_row row = {.line = line, .fault = SACCT_HEADER};
        bool had_header = reader.header;
        arena_reset(&reader.scratch);
        end = strchrnul(at, '\n');
        bool is_header = take_header(&reader, at, &missing);
        if (at + strspn(at, " \t") == end || !had_header)
            continue;
        if (!is_header)
            end = read_row(&reader, at, &row);
        for (size_t i = SACCT_ACCOUNT;
             row.fault == SACCT_SOUND && !sacct_row_is_step(&row) && i < SACCT_COLUMNS; i++)
            find_name(&reader, i, row.cells[i], true);
        if (row.fault != SACCT_AMBIGUOUS)
            take(context, &row);
        for (; at < end; at++)
            line += *at == '\n';
    }
    settle_doubts(&reader, take, context);
    if (ok && !reader.header)
        ok = FAIL(
            error, ERROR_MALFORMED,
            "%s has no %s%s: export with sacct --allusers --duplicates --parsable2 --format ALL",
            path, missing ? "column " : "header with JobID between separators",
            missing ? missing : "");
    HASH_CLEAR(hh, reader.known);
    free(reader.doubts.items);
    arena_close(&reader.arena);
    arena_close(&reader.scratch);
    buffer_close(&file);
    return ok;
}
