/* A script's time limit, and when it may start. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/calendar.h"
#include "base/system.h"
#include "slurm/sbatch.h"
#include "slurm/values.h"

/* What follows "now+". */
static bool read_delay(const char *text, int64_t *ms)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"seconds", SECOND_MS},
                 {"minutes", MINUTE_MS},
                 {"hours", HOUR_MS},
                 {"days", DAY_MS},
                 {"weeks", 7 * DAY_MS}};
    size_t digits = strspn(text, "0123456789");
    for (size_t i = 0; digits && digits < 10 && i < COUNT_OF(units); i++) {
        if (strncasecmp(text + digits, units[i].name, strlen(text + digits)) == 0) {
            *ms = strtol(text, NULL, 10) * units[i].ms;
            return true;
        }
    }
    return false;
}

/* The next moment with that time of day. */
static bool read_clock(const char *text, int64_t now_ms, int64_t *ms)
{
    static const char *const names[][2] = {{"midnight", "00:00"},
                                           {"elevenses", "11:00"},
                                           {"noon", "12:00"},
                                           {"fika", "15:00"},
                                           {"teatime", "16:00"}};
    static const char *const formats[] = {"%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        text = strcasecmp(text, names[i][0]) == 0 ? names[i][1] : text;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct tm day;
        localtime_r(&(time_t){now_ms / SECOND_MS}, &day);
        day.tm_sec = 0;
        const char *end = strptime(text, formats[i], &day);
        if (!end || *end)
            continue;
        struct tm next = day;
        next.tm_mday++;
        day.tm_isdst = next.tm_isdst = -1;
        *ms = mktime(&day) * SECOND_MS;
        *ms = *ms > now_ms ? *ms : mktime(&next) * SECOND_MS;
        return true;
    }
    return false;
}

/* Only the spellings that Allot shares with Slurm. */
static bool read_date(const char *text, int64_t now_ms, int64_t *ms, struct error *error)
{
    if (strspn(text, "0123456789") == 4 || strcmp(text, "today") == 0 ||
        strcmp(text, "tomorrow") == 0)
        return parse_time(text, now_ms, ms, error);
    return FAIL(error, ERROR_USAGE,
                "\"%.64s\" is not a time, as now+1hour, 16:00 or 2027-01-20T12:34", text);
}

/* Sets the flag to that long before the option's moment. A delay stays one, so that a retry of the
 * request is the same request. */
static bool translate_moment(struct sbatch *sbatch, enum slurm_option option, const char *flag,
                             int64_t before_ms)
{
    const char *text = slurm_value(&sbatch->options, option);
    int64_t now_ms = wall_ms(), ms = 0;
    if (!text)
        return true;
    bool is_delay = strcasecmp(text, "now") == 0 ||
                    (strncasecmp(text, "now+", 4) == 0 && read_delay(text + 4, &ms));
    if (!is_delay && !read_clock(text, now_ms, &ms) && !read_date(text, now_ms, &ms, sbatch->error))
        return slurm_blame(&sbatch->options, option, sbatch->error);
    if (ms - before_ms > (is_delay ? 0 : now_ms))
        return sbatch_set(
            sbatch, flag,
            is_delay ? arena_printf(sbatch->arena, "+%s", show_duration(ms - before_ms).text)
                     : show_time(ms - before_ms).text,
            option);
    return option == SLURM_BEGIN ||
           REFUSE(sbatch->error, "%s: the job could not end by then, given its time limit",
                  sbatch->options.given[option].place);
}

bool sbatch_translate_times(struct sbatch *sbatch)
{
    const struct slurm_options *options = &sbatch->options;
    struct draft *draft = &sbatch->directives;
    int64_t limit_ms, least_ms;
    if (!slurm_read_time(options, SLURM_TIME, &limit_ms, sbatch->error) ||
        !slurm_read_time(options, SLURM_TIME_MIN, &least_ms, sbatch->error))
        return false;
    draft->time_limit_ms = (struct amount){limit_ms > 0, limit_ms};
    if (sbatch->given->time_limit_ms.given)
        limit_ms = sbatch->given->time_limit_ms.value;
    if (least_ms && limit_ms)
        least_ms = min_i64(least_ms, limit_ms);
    int64_t needed_ms = least_ms ? least_ms : limit_ms;
    if (needed_ms || slurm_value(options, SLURM_TIME))
        draft->min_runtime_ms = (struct amount){
            true, needed_ms ? min_i64(needed_ms, MIN_RUNTIME_MAX_MS) : MIN_RUNTIME_MAX_MS};
    return translate_moment(sbatch, SLURM_BEGIN, "begin", 0) &&
           (sbatch->given->start_by ||
            translate_moment(sbatch, SLURM_DEADLINE, "start-by", needed_ms));
}
