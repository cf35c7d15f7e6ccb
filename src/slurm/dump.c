/* The file that `sacctmgr dump` writes and `sacctmgr load` reads. Each line is a title, a dash, a
 * name and settings:  Account - 'physics':Description='a: b':Fairshare=30 */
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "slurm/associations.h"

enum { IGNORED_MAX = 32 };

enum title { CLUSTER, PARENT, ACCOUNT, USER, QOS, TITLES };
static const char *const titles[TITLES] = {"Cluster", "Parent", "Account", "User", "QOS"};

#define GPUS "gres/gpu"

/* Also gives how much of the line the title and its dash take. */
static enum title title_of(const char *line, size_t *size)
{
    const char *start = line + strspn(line, " \t");
    for (enum title title = 0; title < TITLES; title++) {
        if (strncasecmp(start, titles[title], strlen(titles[title])) != 0)
            continue;
        const char *at = start + strlen(titles[title]);
        at += strspn(at, " \t");
        *size = (size_t)(at - line) + 1;
        if (*at == '-')
            return title;
    }
    return TITLES;
}

bool dump_has_title(const char *line)
{
    size_t size;
    return title_of(line, &size) != TITLES;
}

/* Slurm does not escape a quote inside a value, so only one that ends a field closes it. */
static char *closing_quote(char *quote)
{
    for (char *at = strchr(quote + 1, *quote); at; at = strchr(at + 1, *quote))
        if (!at[1] || at[1] == ':')
            return at;
    return NULL;
}

/* Takes text up to the next colon that is neither quoted nor in a type such as gres/gpu:a100. */
static char *take_value(char **rest, struct error *error)
{
    char *value = *rest + strspn(*rest, " \t");
    char *end;
    if (*value == '\'' || *value == '"') {
        end = closing_quote(value++);
        if (!end) {
            error_set(error, ERROR_MALFORMED, "a quote is not closed");
            return NULL;
        }
        *end++ = '\0';
    } else {
        size_t prefix = strlen(GPUS);
        end = strchrnul(value, ':');
        while (*end && (size_t)(end - value) >= prefix && strncmp(end - prefix, GPUS, prefix) == 0)
            end = strchrnul(end + 1, ':');
    }
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return without_outer_blanks(value);
}

static void ignore(struct associations *tree, const char *setting)
{
    for (size_t i = 0; i < tree->ignored.count; i++)
        if (strcasecmp(tree->ignored.items[i], setting) == 0)
            return;
    if (tree->ignored.count < IGNORED_MAX)
        VECTOR_PUSH(&tree->ignored, setting);
}

static bool take_group_limits(struct associations *tree, struct association *association,
                              char *limits, struct error *error)
{
    while (limits) {
        char *amount = strsep(&limits, ",");
        const char *resource = without_outer_blanks(strsep(&amount, "="));
        if (strcasecmp(resource, GPUS) != 0)
            ignore(tree, arena_printf(tree->arena, "GrpTRES=%s", resource));
        else if (!parse_integer(amount ? without_outer_blanks(amount) : "", -1, INT32_MAX,
                                &association->gpu_limit, error))
            return FAIL(error, ERROR_MALFORMED, "GrpTRES must give " GPUS " a whole number");
    }
    return true;
}

static bool is_any_of(const char *key, const char *const *names)
{
    while (*names && strcasecmp(key, *names) != 0)
        names++;
    return *names;
}

/* The association is NULL for what is no budget, such as the cluster. */
static bool take_setting(struct associations *tree, struct association *association,
                         const char *key, char *value, struct error *error)
{
    static const char *const shares[] = {"Fairshare", "Share", "Shares", NULL};
    static const char *const idle[] = {"Description", "Organization", NULL};
    if (is_any_of(key, shares))
        return !association || associations_parse_shares(value, &association->shares, error);
    if (association && strcasecmp(key, "GrpTRES") == 0)
        return take_group_limits(tree, association, value, error);
    if (association && strcasecmp(key, "Partition") == 0)
        association->partition = value;
    else if (association && strcasecmp(key, "Coordinator") == 0)
        association->coordinates = value;
    else if (association && strcasecmp(key, "DefaultAccount") == 0)
        association->default_account = value;
    else if (association && strcasecmp(key, "AdminLevel") == 0)
        association->admin_level = value;
    else if (!is_any_of(key, idle))
        ignore(tree, key);
    return true;
}

static bool take_settings(struct associations *tree, struct association *association, char *rest,
                          struct error *error)
{
    while (*rest) {
        char *key = rest;
        rest += strcspn(rest, "=:");
        bool has_value = *rest == '=';
        if (*rest)
            *rest++ = '\0';
        key = without_outer_blanks(key);
        if (!has_value && *key)
            return FAIL(error, ERROR_MALFORMED, "\"%s\" is not a setting such as Fairshare=10",
                        key);
        char *value = has_value ? take_value(&rest, error) : NULL;
        if (has_value && !(value && take_setting(tree, association, key, value, error)))
            return false;
    }
    return true;
}

struct place_in_dump {
    struct association *parent;
    size_t clusters;
};

static bool take_line(struct associations *tree, struct place_in_dump *place, char *line,
                      struct error *error)
{
    size_t size;
    enum title title = title_of(line, &size);
    if (title == TITLES)
        return FAIL(error, ERROR_MALFORMED,
                    "a line must start with Cluster, Parent, Account or User, and a dash");
    if (title == QOS) {
        ignore(tree, titles[QOS]);
        return true;
    }
    char *rest = line + size;
    const char *name = take_value(&rest, error);
    if (!name)
        return false;
    if (title == CLUSTER && place->clusters++)
        return FAIL(error, ERROR_MALFORMED, "this is a second cluster: import one at a time");
    bool is_root = title != USER && strcasecmp(name, "root") == 0;
    if (title == PARENT) {
        place->parent = is_root ? NULL : associations_account(tree, name);
        return is_root || place->parent ||
               FAIL(error, ERROR_MALFORMED, "the parent %s has no Account line above this", name);
    }
    if (title == CLUSTER || is_root)
        return take_settings(tree, NULL, rest, error);
    struct association *added = associations_add(tree, place->parent, name, title == USER, error);
    return added && take_settings(tree, added, rest, error);
}

bool dump_read(struct associations *tree, struct lines lines, struct error *error)
{
    struct place_in_dump place = {0};
    for (size_t i = 0; i < lines.count; i++, tree->line++) {
        char *line = without_outer_blanks(lines.items[i]);
        if (*line && *line != '#' && !take_line(tree, &place, line, error))
            return false;
    }
    return true;
}
