#include "slurm/sacct_runs.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"
#define DAY_S (DAY_MS / SECOND_MS)
#define EARLIEST_S INT64_C(946684800) /* 2000. What is before it stands for "never". */
#define LATEST_S INT64_C(4102444800)  /* 2100. */

/* Both are 0 if it has not happened, and they differ in an hour that the clocks showed twice. */
struct moments {
    int64_t first, last;
};

static int64_t offset_at(int64_t at_s)
{
    struct tm parts = {0};
    localtime_r(&(time_t){at_s}, &parts);
    return parts.tm_gmtoff;
}

/* As sacct writes it by default, or with SLURM_TIME_FORMAT=%s. */
static bool read_moments(const char *text, struct moments *moments)
{
    struct tm parts = {0};
    *moments = (struct moments){0};
    if (!strspn(text, DIGITS))
        return true;
    if (!text[strspn(text, DIGITS)]) {
        moments->first = moments->last = strtoll(text, NULL, 10);
    } else {
        const char *end = strptime(text, strchr(text, 'T') ? "%Y-%m-%dT%T" : "%Y-%m-%d %T", &parts);
        if (!end || *end)
            return false;
        int64_t clock_s = timegm(&parts);
        int64_t by_old = clock_s - offset_at(clock_s - DAY_S),
                by_new = clock_s - offset_at(clock_s + DAY_S);
        bool old_fits = by_old == by_new || by_old + offset_at(by_old) == clock_s;
        bool new_fits = by_old != by_new && by_new + offset_at(by_new) == clock_s;
        *moments =
            (struct moments){old_fits || !new_fits ? by_old : by_new, new_fits ? by_new : by_old};
    }
    if (moments->first < EARLIEST_S)
        *moments = (struct moments){0};
    return moments->last < LATEST_S;
}

/* [D-][HH:]MM:SS, or else a count of `unit_s` in the raw column. -1 if neither says. */
static int64_t read_span(const char *text, const char *raw, int64_t unit_s)
{
    struct error ignored;
    int64_t value;
    if (parse_integer(raw, 0, DURATION_MAX_MS / SECOND_MS / unit_s, &value, &ignored))
        return value * unit_s;
    char padded[16] = "00:";
    if (strlen(text) == strlen("MM:SS")) {
        memcpy(padded + strlen("00:"), text, sizeof "MM:SS");
        text = padded;
    }
    return strchr(text, ':') && parse_duration(text, &value, &ignored) ? value / SECOND_MS : -1;
}

/* gres/gpu is the sum of those with a type, which some sites record alone. -1 if unreadable. */
static int64_t count_gpus(const char *resources)
{
    static const char name[] = "gres/gpu";
    int64_t typed = 0;
    for (const char *at = resources; *at; at += strcspn(at, ","), at += *at != 0) {
        const char *rest = at + strlen(name);
        if (strncmp(at, name, strlen(name)) != 0 || (*rest != '=' && *rest != ':'))
            continue;
        const char *number = rest + strcspn(rest, "=,");
        if (*number != '=' || !strspn(number + 1, DIGITS))
            return -1;
        char *end;
        double count = strtod(number + 1, &end);
        if (count > POOL_GPUS_MAX)
            return -1;
        count *= *end == 'K' ? 1024 : 1;
        if (*rest == '=')
            return (int64_t)count;
        typed += (int64_t)count;
    }
    return typed;
}

static bool is_listed(struct words names, const char *name)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0)
            return true;
    return false;
}

static bool has_state(const char *state, const char *const *states)
{
    for (; *states; states++)
        if (strncmp(state, *states, strlen(*states)) == 0)
            return true;
    return false;
}

/* The last that is not after `limit_s`, or else the first. */
static int64_t latest_by(struct moments moments, int64_t limit_s)
{
    return moments.last <= limit_s ? moments.last : moments.first;
}

/* Where a time could be either of two, the elapsed time and the order of events usually say which.
 * Failing that, the reading with the shortest wait is taken. */
static enum sacct_verdict read_times(const char *const *cells, struct sacct_run *run)
{
    static const char *const unfinished[] = {"RUNNING", "SUSPENDED", "PENDING", "COMPLETING", NULL};
    struct moments submit, ready, start, end;
    if (!read_moments(cells[SACCT_SUBMIT], &submit) ||
        !read_moments(cells[SACCT_ELIGIBLE], &ready) || !read_moments(cells[SACCT_START], &start) ||
        !read_moments(cells[SACCT_END], &end) || !submit.first)
        return SACCT_BAD_TIMES;
    if (!start.first || !strcmp(cells[SACCT_NODES], "None assigned") ||
        !strcmp(cells[SACCT_STATE], "PENDING"))
        return SACCT_NEVER_STARTED;
    if ((*cells[SACCT_END] && !end.first) || has_state(cells[SACCT_STATE], unfinished))
        return SACCT_NOT_ENDED;

    int64_t elapsed_s = read_span(cells[SACCT_ELAPSED], cells[SACCT_RAW_ELAPSED], 1);
    bool first_fits = elapsed_s < 0 || start.first + elapsed_s == end.first ||
                      start.first + elapsed_s == end.last;
    bool last_fits = start.last + elapsed_s == end.first || start.last + elapsed_s == end.last;
    run->start_s = start.first < max_i64(submit.first, ready.first) || (!first_fits && last_fits)
                       ? start.last
                       : start.first;
    run->duration_s = elapsed_s >= 0              ? elapsed_s
                      : end.first >= run->start_s ? end.first - run->start_s
                                                  : end.last - run->start_s;
    run->submit_s = latest_by(submit, run->start_s);
    run->ready_s = min_i64(max_i64(run->submit_s, latest_by(ready, run->start_s)), run->start_s);
    run->is_doubted = submit.first != submit.last || ready.first != ready.last ||
                      start.first != start.last || end.first != end.last;
    return run->duration_s < 0 || run->start_s < run->submit_s ? SACCT_BAD_TIMES : SACCT_USED;
}

enum sacct_verdict sacct_read_run(const struct sacct_row *row, const struct sacct_choices *choices,
                                  struct sacct_run *run, struct arena *arena)
{
    static const char *const continuing[] = {"REQUEUED", "PREEMPTED", "NODE_FAIL", "RESIZING",
                                             NULL};
    const char *const *cells = row->cells;
    if (row->fault)
        return row->fault == SACCT_HEADER      ? SACCT_REPEATED_HEADER
               : row->fault == SACCT_AMBIGUOUS ? SACCT_IN_DOUBT
                                               : SACCT_NO_ROW;
    if (sacct_row_is_step(row))
        return SACCT_STEP;
    if (choices->partitions.count && !is_listed(choices->partitions, cells[SACCT_PARTITION]))
        return SACCT_OTHER_PARTITION;
    *run = (struct sacct_run){.line = row->line};
    enum sacct_verdict verdict = read_times(cells, run);
    if (verdict != SACCT_USED)
        return verdict;
    run->gpus = count_gpus(cells[*cells[SACCT_ALLOCATED] ? SACCT_ALLOCATED : SACCT_REQUESTED]);
    if (run->gpus <= 0 || !run->duration_s)
        return run->gpus < 0 ? SACCT_NO_ROW : !run->gpus ? SACCT_NO_GPUS : SACCT_NO_TIME;

    int64_t limit_s = read_span(cells[SACCT_LIMIT], cells[SACCT_RAW_LIMIT], 60),
            most_s = MIN_RUNTIME_MAX_MS / SECOND_MS;
    run->min_runtime_s = is_listed(choices->free_qos, cells[SACCT_QOS]) ? 0
                         : choices->min_runtime_ms.given ? choices->min_runtime_ms.value / SECOND_MS
                         : limit_s > 0                   ? min_i64(limit_s, most_s)
                                                         : most_s;
    run->continues = has_state(cells[SACCT_STATE], continuing);
    run->id = arena_copy_text(arena, sacct_row_id(row));
    run->cluster = arena_copy_text(arena, cells[SACCT_CLUSTER]);
    run->account = arena_copy_text(arena, cells[SACCT_ACCOUNT]);
    run->user = arena_copy_text(arena, cells[SACCT_USER]);
    run->nodes = arena_copy_text(arena, cells[SACCT_NODES]);
    return SACCT_USED;
}
