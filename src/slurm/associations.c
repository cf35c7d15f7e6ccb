#include "slurm/associations.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"
#include "config/encoding.h"

static char *in_lower_case(struct arena *arena, const char *name)
{
    char *lower = arena_copy_text(arena, name);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lower;
}

char *without_outer_blanks(char *text)
{
    text += strspn(text, " \t");
    for (size_t size = strlen(text); size && strchr(" \t", text[size - 1]);)
        text[--size] = '\0';
    return text;
}

struct association *associations_account(const struct associations *tree, const char *name)
{
    struct association *found;
    const char *key = in_lower_case(tree->arena, name);
    HASH_FIND_STR(tree->accounts, key, found);
    return found;
}

static bool check_name(const struct associations *tree, const char *name, bool is_user,
                       struct error *error)
{
    if (!*name || !text_is_printable(name))
        return FAIL(error, ERROR_MALFORMED, "a name is empty, or has a control character");
    const struct association *twin = is_user ? NULL : associations_account(tree, name);
    return !twin || FAIL(error, ERROR_MALFORMED,
                         "the account %s is on line %zu too: import one cluster at a time", name,
                         twin->line);
}

struct association *associations_add(struct associations *tree, struct association *parent,
                                     const char *name, bool is_user, struct error *error)
{
    if (!check_name(tree, name, is_user, error))
        return NULL;
    struct association *added = ARENA_NEW(tree->arena, struct association, 1);
    *added = (struct association){.name = is_user ? arena_copy_text(tree->arena, name)
                                                  : in_lower_case(tree->arena, name),
                                  .is_user = is_user,
                                  .line = tree->line,
                                  .shares = 1,
                                  .gpu_limit = -1,
                                  .parent = parent};
    if (!is_user)
        HASH_ADD_KEYPTR(hh, tree->accounts, added->name, strlen(added->name), added);
    VECTOR_PUSH(&tree->all, added);
    return added;
}

bool associations_parse_shares(const char *text, int64_t *shares, struct error *error)
{
    *shares = SHARES_OF_PARENT;
    if (strcasecmp(text, "parent") == 0)
        return true;
    if (!parse_integer(text, -1, UINT32_MAX, shares, error))
        return FAIL(error, ERROR_MALFORMED,
                    "\"%s\" is not a number of shares: give a whole number, or parent", text);
    /* That is how `sacctmgr` is told to use the default. */
    if (*shares == -1)
        *shares = 1;
    return true;
}

static struct lines split_lines(struct arena *arena, struct bytes text)
{
    char *rest = arena_copy(arena, text.data, text.size);
    size_t most = 1;
    for (const char *at = rest; *at; at++)
        most += *at == '\n';
    struct lines lines = {ARENA_NEW(arena, char *, most), 0};
    while (rest)
        lines.items[lines.count++] = strsep(&rest, "\n");
    return lines;
}

/* What comes before the first line of either kind, such as a prompt, is passed over. */
static bool read_lines(struct associations *tree, struct lines lines, struct error *error)
{
    for (size_t i = 0; i < lines.count; i++) {
        tree->line = i + 1;
        struct lines rest = {lines.items + i, lines.count - i};
        if (dump_has_title(lines.items[i]))
            return dump_read(tree, rest, error);
        if (sshare_is_header(lines.items[i]))
            return sshare_read(tree, rest, error);
    }
    tree->line = 0;
    return FAIL(error, ERROR_MALFORMED,
                "it is neither a file from `sacctmgr dump CLUSTER` nor the output of `sshare -a "
                "-P`, which has a header with Account and RawShares");
}

bool associations_read(struct associations *tree, const char *path, struct error *error)
{
    struct buffer text = {0};
    bool ok = encoding_read_file(path, ASSOCIATIONS_BYTES_MAX, &text, error);
    if (ok && !read_lines(tree, split_lines(tree->arena, buffer_bytes(&text)), error)) {
        if (tree->line)
            error_wrap(error, "%s:%zu", path, tree->line);
        else
            error_wrap(error, "%s", path);
        ok = false;
    }
    buffer_close(&text);
    return ok;
}

void associations_close(struct associations *tree)
{
    HASH_CLEAR(hh, tree->accounts);
    free(tree->all.items);
    free(tree->ignored.items);
}
