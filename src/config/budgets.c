#include "config/budgets.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <uthash.h>

#include "base/csv_writer.h"
#include "base/text.h"
#include "config/document.h"
#include "config/encoding.h"
#include "config/number.h"
#include "config/table.h"

/* Where a budget was named, or, under its parent's path and a '/', the first of some siblings. */
struct mention {
    const char *key;
    size_t line;
    bool is_percent;
    UT_hash_handle hh;
};

struct reader {
    VECTOR(struct budget_weight) budgets;
    struct mention *mentions;
    struct arena *arena;
};

/* The earlier mention, or NULL after recording this one. */
static const struct mention *mention(struct reader *reader, struct mention this)
{
    struct mention *earlier;
    HASH_FIND_STR(reader->mentions, this.key, earlier);
    if (!earlier) {
        struct mention *copy = arena_copy(reader->arena, &this, sizeof this);
        HASH_ADD_KEYPTR(hh, reader->mentions, copy->key, strlen(copy->key), copy);
    }
    return earlier;
}

/* Drops the spaces beside each '/'. */
static const char *tidy_path(const char *typed, struct arena *arena)
{
    char *path = arena_copy_text(arena, typed), *out = path;
    for (const char *at = typed; *at; at++)
        if (*at != ' ' || (at[strspn(at, " ")] != '/' && (out == path || out[-1] != '/')))
            *out++ = *at;
    *out = 0;
    return path;
}

/* The errors of this and the next are for the caller to place. */
static bool add_budget(struct reader *reader, const char *typed, size_t line, struct error *error)
{
    if (strlen(typed) > BUDGET_PATH_BYTES_MAX)
        return REFUSE(error, "the path is over the limit of %d bytes", BUDGET_PATH_BYTES_MAX);
    const char *path = tidy_path(encoding_compose(typed, reader->arena), reader->arena);
    if (!*path)
        return REFUSE(error, "it is empty, and must be a path such as nlp/pretraining");
    if (*path == '/' || path[strlen(path) - 1] == '/' || strstr(path, "//"))
        return REFUSE(error, "\"%s\" needs a name on both sides of each '/'", path);
    if (!text_is_printable(path))
        return REFUSE(error, "\"%s\" has a control character", path);
    if (reader->budgets.count == BUDGETS_MAX)
        return REFUSE(error, "this is over the limit of %d budgets", BUDGETS_MAX);
    const struct mention *earlier = mention(reader, (struct mention){.key = path, .line = line});
    if (earlier)
        return REFUSE(error, "\"%s\" is already given on line %zu", path, earlier->line);
    VECTOR_PUSH(&reader->budgets, (struct budget_weight){.budget = path});
    return true;
}

/* Of the last budget. */
static bool set_weight(struct reader *reader, int64_t weight, bool is_percent, size_t line,
                       struct error *error)
{
    struct budget_weight *budget = &reader->budgets.items[reader->budgets.count - 1];
    if (weight > WEIGHT_MAX)
        return REFUSE(error, "this is over the limit of %" PRId64, WEIGHT_MAX / WEIGHT_ONE);
    budget->weight = weight;
    if (!weight)
        return true;
    const char *slash = strrchr(budget->budget, '/');
    const char *family = arena_printf(reader->arena, "%.*s/",
                                      slash ? (int)(slash - budget->budget) : 0, budget->budget);
    const struct mention *sibling =
        mention(reader, (struct mention){.key = family, .line = line, .is_percent = is_percent});
    /* Beside 50%, a 0.5 may mean the same or a hundredth of it. */
    return !sibling || sibling->is_percent == is_percent ||
           REFUSE(error, "this is%s a percentage, unlike its sibling on line %zu: write them alike",
                  is_percent ? "" : " not", sibling->line);
}

enum { COLUMN_BUDGET, COLUMN_WEIGHT, COLUMN_GUARANTEE, COLUMN_LIMIT, COLUMNS };
static const char *const columns[] = {"budget", "weight", "guarantee", "limit"};

/* Whether the text is a way to say that there is no guarantee, or no limit. */
static bool allowance_is_none(const char *text)
{
    return !*text || strcasecmp(text, "none") == 0 || strcmp(text, "null") == 0 ||
           strcmp(text, "-") == 0 || strcmp(text, "~") == 0;
}

/* Of the last budget. */
static void set_allowance(struct reader *reader, size_t column, int64_t rate)
{
    struct budget_weight *budget = &reader->budgets.items[reader->budgets.count - 1];
    *(column == COLUMN_LIMIT ? &budget->has_limit : &budget->has_guarantee) = true;
    *(column == COLUMN_LIMIT ? &budget->limit : &budget->guarantee) = rate;
}

static bool take_allowance_cells(struct reader *reader, const struct table *table,
                                 struct error *error)
{
    for (size_t column = COLUMN_GUARANTEE; column < COLUMNS; column++) {
        int64_t rate = -1;
        if (!allowance_is_none(table_text(table, column)) &&
            !table_number(table, column, WHOLE_GPU, &rate, NULL, error))
            return false;
        if (table_has(table, column))
            set_allowance(reader, column, rate);
    }
    return true;
}

/* Whether it is the sum of all the rows above, or of the top-level ones, give or take rounding. */
static bool is_sum(const struct reader *reader, int64_t weight)
{
    __int128 all = 0, top = 0, slack = weight / 100;
    for (size_t i = 0; i < reader->budgets.count; i++) {
        const struct budget_weight *budget = &reader->budgets.items[i];
        all += budget->weight;
        top += strchr(budget->budget, '/') ? 0 : budget->weight;
    }
    return (all >= weight - slack && all <= weight + slack) ||
           (top >= weight - slack && top <= weight + slack);
}

static bool take_row(void *context, const struct table *table, struct error *error)
{
    struct reader *reader = context;
    int64_t weight = 0;
    bool is_percent = false;
    const char *path = table_text(table, COLUMN_BUDGET);
    bool keeps_weight = !*table_text(table, COLUMN_WEIGHT) &&
                        (*table_text(table, COLUMN_GUARANTEE) || *table_text(table, COLUMN_LIMIT));
    if (!keeps_weight &&
        !table_number(table, COLUMN_WEIGHT, WEIGHT_ONE, &weight, &is_percent, error))
        return false;
    /* Taken for a budget, a spreadsheet's total would halve everyone's share. */
    if (table_names_total(path))
        return keeps_weight || is_sum(reader, weight) ||
               TABLE_FAIL(table, COLUMN_BUDGET, error,
                          "\"%s\" is not the sum of the rows above: correct it, or remove the row",
                          path);
    /* An apostrophe keeps a name from being taken for a formula, or for such a total. */
    path = table_names_total(path + strspn(path, "'")) ? path + 1 : csv_unguard(path);
    if (!add_budget(reader, path, table_line(table), error))
        return table_blame(table, COLUMN_BUDGET, error);
    reader->budgets.items[reader->budgets.count - 1].keeps_weight = keeps_weight;
    if (!set_weight(reader, weight, is_percent, table_line(table), error))
        return table_blame(table, COLUMN_WEIGHT, error);
    return take_allowance_cells(reader, table, error);
}

static bool take_weight(struct reader *reader, const char *path, const struct part *value,
                        struct error *error)
{
    int64_t weight;
    bool is_percent;
    return (number_parse(value->text, WEIGHT_ONE, false, &weight, &is_percent, error) &&
            set_weight(reader, weight, is_percent, value->line, error)) ||
           PART_FAIL(value, error, "the weight of %s: %s", path, error->message);
}

static bool take_pair(struct reader *reader, const char *path, const struct part *name,
                      const struct part *value, struct error *error)
{
    return (add_budget(reader, path, name->line, error) || part_blame(name, error)) &&
           take_weight(reader, path, value, error);
}

/* A map's value for one of the columns after the first, or NULL. A guarantee or a limit that has
 * more under it is a budget of that name. */
static const struct part *setting_of(const struct part *map, size_t column)
{
    const struct part *value = part_under(map, columns[column]);
    return value != map && (column == COLUMN_WEIGHT || value->kind <= PART_SCALAR) ? value : NULL;
}

static const struct part *first_setting(const struct part *map)
{
    for (size_t column = COLUMN_WEIGHT; column < COLUMNS; column++)
        if (setting_of(map, column))
            return setting_of(map, column);
    return NULL;
}

static bool take_settings(struct reader *reader, const char *path, const struct part *name,
                          const struct part *map, struct error *error)
{
    const struct part *weight = setting_of(map, COLUMN_WEIGHT);
    if (!add_budget(reader, path, name->line, error))
        return part_blame(name, error);
    reader->budgets.items[reader->budgets.count - 1].keeps_weight = !weight;
    for (size_t column = COLUMN_GUARANTEE; column < COLUMNS; column++) {
        const struct part *value = setting_of(map, column);
        int64_t rate = -1;
        if (value && !allowance_is_none(value->text) &&
            !number_parse(value->text, WHOLE_GPU, false, &rate, NULL, error))
            return PART_FAIL(value, error, "the %s of %s: %s", columns[column], path,
                             error->message);
        if (value)
            set_allowance(reader, column, rate);
    }
    return !weight || take_weight(reader, path, weight, error);
}

static bool is_key(const struct part *value, const char *key)
{
    return value->key && strcmp(value->key->text, key) == 0;
}

static bool take_group(struct reader *reader, const char *parent, const struct part *group,
                       struct error *error);

static const char *child_path(struct reader *reader, const char *parent, const struct part *name)
{
    return arena_printf(reader->arena, "%s%s%s", parent, *parent ? "/" : "", name->text);
}

/* {budget: PATH, weight: N}, which may have other keys, as `budget tree --json` does. */
static bool take_record(struct reader *reader, const char *parent, const struct part *record,
                        struct error *error)
{
    const struct part *name = part_under(record, "budget");
    if (name == record || !first_setting(record))
        return PART_FAIL(record, error, "each item of a list needs \"budget:\" and \"weight:\"");
    const char *path = child_path(reader, parent, name);
    if (!take_settings(reader, path, name, record, error))
        return false;
    for (const struct part *value = record->first; value; value = value->next)
        if ((value->kind == PART_LIST || value->kind == PART_MAP) &&
            !(is_key(value, "children")
                  ? take_group(reader, path, value, error)
                  : PART_FAIL(value->key, error,
                              "unknown key \"%s\": budgets below this one go under \"children\"",
                              value->key->text)))
            return false;
    return true;
}

/* A list of records, or a map from names to weights and to more groups. */
static bool take_group(struct reader *reader, const char *parent, const struct part *group,
                       struct error *error)
{
    if (group->kind == PART_SCALAR)
        return PART_FAIL(group, error, "expected lines such as \"nlp/pretraining: 3\"");
    for (const struct part *value = group->first; value; value = value->next) {
        bool nested = value->kind == PART_MAP || value->kind == PART_LIST, ok;
        if (!value->key)
            ok = take_record(reader, parent, value, error);
        else if (*parent && value == first_setting(group))
            ok = take_settings(reader, parent, value->key, group, error);
        else if (*parent && !nested && (is_key(value, "guarantee") || is_key(value, "limit")))
            ok = true;
        else if (nested && is_key(value, *parent ? "children" : "budgets"))
            ok = take_group(reader, parent, value, error);
        else if (nested)
            ok = take_group(reader, child_path(reader, parent, value->key), value, error);
        else
            ok =
                take_pair(reader, child_path(reader, parent, value->key), value->key, value, error);
        if (!ok)
            return false;
    }
    return true;
}

static bool has_extension(const char *path, const char *extension)
{
    const char *point = strrchr(path, '.');
    return point && strcasecmp(point + 1, extension) == 0;
}

static bool read_file(struct reader *reader, const char *path, struct error *error)
{
    if (has_extension(path, "yaml") || has_extension(path, "yml") || has_extension(path, "json")) {
        const struct part *root = document_read(path, reader->arena, error);
        return root && take_group(reader, "", root, error);
    }
    struct table *table = table_open_with_optional(path, columns, COLUMN_GUARANTEE, COLUMNS, error);
    if (table) {
        bool ok = table_read(table, take_row, reader, error);
        table_close(table);
        return ok;
    }
    /* With no header, a file whose name does not say what it is may yet be YAML. */
    if (has_extension(path, "csv") || has_extension(path, "tsv"))
        return false;
    struct stat status;
    const struct part *root = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                                  ? document_read(path, reader->arena, &(struct error){0})
                                  : NULL;
    return root && root->first && take_group(reader, "", root, error);
}

bool budgets_read(const char *path, const struct budget_weight **budgets, size_t *count,
                  struct arena *arena, struct error *error)
{
    struct reader reader = {.arena = arena};
    bool ok = read_file(&reader, path, error) &&
              (reader.budgets.count || FAIL(error, ERROR_MALFORMED, "%s names no budget", path));
    *count = reader.budgets.count;
    *budgets = arena_copy(arena, reader.budgets.items, *count * sizeof **budgets);
    HASH_CLEAR(hh, reader.mentions);
    free(reader.budgets.items);
    return ok;
}
