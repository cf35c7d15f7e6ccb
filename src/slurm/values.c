#include "slurm/values.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"

#define DIGITS "0123456789"

static bool is_not(const struct slurm_options *options, enum slurm_option option, const char *what,
                   struct error *error)
{
    error_set(error, ERROR_USAGE, "\"%.64s\" is not %s", slurm_value(options, option), what);
    return slurm_blame(options, option, error);
}

/* Moves past it. */
static bool read_digits(const char **at, int64_t *number)
{
    size_t digits = strspn(*at, DIGITS);
    *number = digits && digits < 10 ? strtol(*at, NULL, 10) : -1;
    *at += digits;
    return *number >= 0;
}

bool slurm_read_count(const struct slurm_options *options, enum slurm_option option, int64_t least,
                      int64_t *count, struct error *error)
{
    const char *text = slurm_value(options, option);
    *count = 0;
    return !text || parse_integer(text, least, SLURM_COUNT_MAX, count, error) ||
           slurm_blame(options, option, error);
}

static bool read_node_count(const char **at, int64_t *count)
{
    bool ok = read_digits(at, count);
    if (tolower((unsigned char)**at) == 'k' && ++*at)
        *count *= 1024;
    return ok && *count && *count <= SLURM_COUNT_MAX;
}

bool slurm_read_nodes(const struct slurm_options *options, int64_t *least, int64_t *most,
                      struct error *error)
{
    const char *at = slurm_value(options, SLURM_NODES);
    *least = *most = 0;
    if (!at)
        return true;
    bool ok = read_node_count(&at, least);
    *most = *least;
    if (ok && *at == '-' && at++)
        ok = read_node_count(&at, most) && *most >= *least;
    return (ok && !*at) || is_not(options, SLURM_NODES, "a number of nodes, as 2 or 2-4", error);
}

bool slurm_read_time(const struct slurm_options *options, enum slurm_option option, int64_t *ms,
                     struct error *error)
{
    static const int64_t units[] = {HOUR_MS, MINUTE_MS, SECOND_MS};
    const char *at = slurm_value(options, option);
    *ms = 0;
    if (!at || !strcasecmp(at, "UNLIMITED") || !strcasecmp(at, "INFINITE") || !strcmp(at, "-1"))
        return true;
    int64_t days = 0, parts[COUNT_OF(units)];
    size_t count = 0;
    bool has_days = strchr(at, '-'), ok = !has_days || (read_digits(&at, &days) && *at++ == '-');
    do
        ok = ok && count < COUNT_OF(parts) && read_digits(&at, &parts[count++]);
    while (ok && *at == ':' && at++);
    size_t first = has_days || count == COUNT_OF(parts) ? 0 : 1;
    *ms = days * DAY_MS;
    for (size_t i = 0; ok && i < count; i++)
        *ms += parts[i] * units[first + i];
    if (!ok || *at || *ms > DURATION_MAX_MS)
        return is_not(options, option, "a time, as 15 (minutes), 2:30:00 or 1-12 (days-hours)",
                      error);
    *ms = divide_up(*ms, MINUTE_MS) * MINUTE_MS;
    return true;
}

bool slurm_read_memory(const struct slurm_options *options, enum slurm_option option, int64_t *mib,
                       struct error *error)
{
    static const char letters[] = "KMGT";
    const char *at = slurm_value(options, option), *letter = letters + 1;
    *mib = 0;
    if (!at)
        return true;
    bool ok = read_digits(&at, mib);
    if (ok && *at) {
        letter = strchr(letters, toupper((unsigned char)*at++));
        ok = letter && (!*at || strcasecmp(at, "B") == 0);
    }
    if (ok)
        *mib = divide_up(*mib << (10 * (letter - letters)), 1024);
    return ok || is_not(options, option, "a size, as 500 (megabytes) or 20G", error);
}

bool slurm_read_gpus(struct slurm_options *options, enum slurm_option option, int64_t *gpus,
                     struct error *error)
{
    const char *text = slurm_value(options, option);
    *gpus = 0;
    if (!text || (option == SLURM_GRES && strcasecmp(text, "none") == 0))
        return true;
    char *rest = arena_copy_text(options->arena, text);
    for (char *item; (item = strsep(&rest, ","));) {
        if (option == SLURM_GRES && strncmp(item, "gres:", strlen("gres:")) == 0)
            item += strlen("gres:");
        const char *resource = option == SLURM_GRES ? strsep(&item, ":") : "gpu";
        if (strcmp(resource, "gpu") != 0) {
            error_set(error, ERROR_USAGE, "\"%.64s\" is not supported: the one resource is gpu",
                      resource);
            return slurm_blame(options, option, error);
        }
        const char *type = item && item[strspn(item, DIGITS)] ? strsep(&item, ":") : NULL;
        int64_t count = 1;
        if (item ? !parse_integer(item, 0, SLURM_COUNT_MAX, &count, error)
                 : option != SLURM_GRES || (type && !isalnum((unsigned char)*type)) ||
                       (type && !type[strspn(type, DIGITS ".")]))
            return is_not(options, option,
                          option == SLURM_GRES ? "gpu[:TYPE][:COUNT]" : "[TYPE:]COUNT", error);
        if (type && options->command == COMMAND_SBATCH)
            slurm_warn(options, option,
                       arena_printf(options->arena,
                                    "the type \"%.64s\" is ignored: choose GPUs by their pool",
                                    type));
        *gpus = min_i64(*gpus + count, SLURM_COUNT_MAX);
    }
    return true;
}

bool slurm_read_distribution(const struct slurm_options *options, bool *cyclic, struct error *error)
{
    /* What follows the first word concerns sockets and cores. */
    const char *text = slurm_value(options, SLURM_DISTRIBUTION);
    const char *first = text ? arena_copy(options->arena, text, strcspn(text, ":,")) : "*";
    *cyclic = strcmp(first, "cyclic") == 0;
    return *cyclic || !strcmp(first, "block") || !strcmp(first, "*") ||
           is_not(options, SLURM_DISTRIBUTION, "supported: use block or cyclic", error);
}

bool slurm_read_open_mode(const struct slurm_options *options, char *mode, struct error *error)
{
    const char *text = slurm_value(options, SLURM_OPEN_MODE);
    *mode = (char)(text ? tolower((unsigned char)*text) : 0);
    return !text || *mode == 'a' || *mode == 't' ||
           is_not(options, SLURM_OPEN_MODE, "append or truncate", error);
}

bool slurm_read_export(const struct slurm_options *options, struct words *settings, bool *all,
                       struct error *error)
{
    const char *at = slurm_value(options, SLURM_EXPORT);
    *all = !at;
    for (const char *end; at && *at; at = end + (*end == ',')) {
        char quote = 0;
        for (end = at; *end && (quote || *end != ','); end++)
            if (quote ? *end == quote : *end == '"' || *end == '\'')
                quote = (char)(quote ? 0 : *end);
        const char *item = arena_copy(options->arena, at, (size_t)(end - at));
        if (*item == '=')
            return is_not(options, SLURM_EXPORT, "ALL, NONE or a list of NAME[=VALUE]", error);
        if (strcasecmp(item, "ALL") == 0)
            *all = true;
        else if (strchr(item, '='))
            words_add(settings, item, options->arena);
        else if (strcasecmp(item, "NONE") != 0 && getenv(item))
            words_add(settings, arena_printf(options->arena, "%s=%s", item, getenv(item)),
                      options->arena);
    }
    return true;
}
