/* `allot usage`. */
#include <string.h>

#include "base/calendar.h"
#include "base/csv_writer.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/period.h"
#include "client/cli/print.h"
#include "wire/ledger_views.h"

enum division { BY_DAY, BY_BUDGET, BY_USER, BY_POOL, DIVISIONS };
static const char *const division_labels[] = {"day", "budget", "user", "pool", NULL};

struct usage_options {
    struct words by;
    struct period_options period;
    const char *budget, *user, *pool;
    bool csv;
};

static const struct option_row usage_options[] = {
    OPTION(usage_options, by, "by", OPTION_WORDS, "WHAT",
           "budget (the default), user, pool or day; or several, as in day,budget"),
    PERIOD_OPTIONS(usage_options, "Such as 2026-03-01, 2026-03-01T09:30 or -7d (default: always)"),
    OPTION(usage_options, budget, "budget", OPTION_TEXT, "PATH", "Only this budget and below"),
    OPTION(usage_options, user, "user", OPTION_TEXT, "NAME", "Only this user's jobs"),
    OPTION(usage_options, pool, "pool", OPTION_TEXT, "NAME", "Only this pool"),
    OPTION(usage_options, csv, "csv", OPTION_SWITCH, NULL, "Print CSV, for a spreadsheet"),
    {0},
};

static bool read_divisions(struct cli *cli, const struct words *words, bool by[DIVISIONS])
{
    by[BY_BUDGET] = !words->count;
    for (size_t i = 0; i < words->count; i++) {
        for (char *rest = arena_copy_text(&cli->arena, words->items[i]); rest;) {
            const char *word = strsep(&rest, ",");
            int64_t division = label_find(division_labels, word);
            if (division < 0)
                return FAIL(&cli->error, ERROR_USAGE,
                            "--by: \"%s\" is not one of budget, user, pool or day", word);
            by[division] = true;
        }
    }
    return true;
}

static bool ask(struct cli *cli, const struct usage_query *query, struct usage_view *view)
{
    struct request request = {QUERY_USAGE, &usage_query_schema,
                              query,       &usage_view_schema,
                              view,        .deadline_ms = cli_deadline(cli, REPORT_TIMEOUT_MS)};
    return cli_call(cli, request, &cli->arena);
}

/* The zone's midnights, from when the ledger began until a little after the cluster's now. */
static bool cut_into_days(struct cli *cli, struct usage_query *query)
{
    struct usage_view empty;
    if (!ask(cli, &(struct usage_query){.since_ms = 1, .until_ms = 1}, &empty))
        return false;
    int64_t *cuts_ms = ARENA_NEW(&cli->arena, int64_t, USAGE_CUTS_MAX + 1);
    int64_t at_ms = max_i64(query->since_ms, empty.since_ms);
    int64_t end_ms = max_i64(empty.now_ms, at_ms) + 2 * DAY_MS;
    end_ms = query->until_ms ? min_i64(query->until_ms, end_ms) : end_ms;
    while ((at_ms = next_day_ms(at_ms)) < end_ms && query->n_cuts_ms <= USAGE_CUTS_MAX)
        cuts_ms[query->n_cuts_ms++] = at_ms;
    query->cuts_ms = cuts_ms;
    return true;
}

static void name_days(struct cli *cli, struct usage_view *view)
{
    for (size_t i = 0; i < view->n_rows; i++) {
        struct usage_row *row = &view->rows[i];
        if (!row->from_ms) {
            row->from_ms = view->since_ms;
            row->to_ms = view->until_ms;
        }
        row->day = i && row->from_ms == row[-1].from_ms
                       ? row[-1].day
                       : arena_copy_text(&cli->arena, show_day(row->from_ms).text);
    }
}

static const char *name_of(const struct usage_row *row, int division)
{
    return (const char *[]){row->day, row->budget, row->user, row->pool}[division];
}

static void print_csv(const struct usage_view *view, const bool by[DIVISIONS])
{
    struct buffer out = {0};
    for (int division = 0; division < DIVISIONS; division++)
        if (by[division])
            buffer_printf(&out, "%s,", division_labels[division]);
    buffer_add_text(&out,
                    "charged_gpu_hours,unallocated_gpu_hours,refunded_gpu_hours,"
                    "allocated_milli_gpu_ms,unallocated_milli_gpu_ms,refunded_milli_gpu_ms,"
                    "booked_milli_gpu_ms,in_bookings_milli_gpu_ms,"
                    "charged_core_hours,unallocated_core_hours,refunded_core_hours,"
                    "allocated_milli_core_ms,unallocated_milli_core_ms,refunded_milli_core_ms\n");
    struct csv_writer writer = {.out = &out};
    for (size_t i = 0; i < view->n_rows; i++) {
        const struct usage_row *row = &view->rows[i];
        for (int division = 0; division < DIVISIONS; division++)
            if (by[division])
                csv_put_text(&writer, name_of(row, division));
        buffer_printf(&out, ",%.6f,%.6f,%.6f", row->charged_gpu_hours, row->unallocated_gpu_hours,
                      row->refunded_gpu_hours);
        csv_put_int(&writer, row->allocated_milli_gpu_ms);
        csv_put_int(&writer, row->unallocated_milli_gpu_ms);
        csv_put_int(&writer, row->refunded_milli_gpu_ms);
        csv_put_int(&writer, row->booked_milli_gpu_ms);
        csv_put_int(&writer, row->in_bookings_milli_gpu_ms);
        buffer_printf(&out, ",%.6f,%.6f,%.6f", row->charged_core_hours, row->unallocated_core_hours,
                      row->refunded_core_hours);
        csv_put_int(&writer, row->allocated_milli_core_ms);
        csv_put_int(&writer, row->unallocated_milli_core_ms);
        csv_put_int(&writer, row->refunded_milli_core_ms);
        csv_end_row(&writer);
    }
    print_bytes(buffer_bytes(&out));
    buffer_close(&out);
}

static bool has_used(const struct usage_row *row, enum unit unit)
{
    bool cores = row->allocated_milli_core_ms || row->unallocated_milli_core_ms;
    return unit == UNIT_CORES
               ? cores
               : !cores || row->allocated_milli_gpu_ms || row->unallocated_milli_gpu_ms ||
                     row->booked_milli_gpu_ms || row->in_bookings_milli_gpu_ms;
}

static void print_table(const struct usage_view *view, const bool by[DIVISIONS], enum unit unit)
{
    static const char *const headings[] = {"DAY,", "BUDGET,", "USER,", "POOL,"};
    struct buffer all = {0};
    struct grid grid;
    for (int division = 0; division < DIVISIONS; division++)
        buffer_add_text(&all, by[division] ? headings[division] : "");
    buffer_add_text(&all, ">CHARGED,>UNALLOCATED,>REFUNDED");
    bool cores = unit == UNIT_CORES;
    bool booked =
        !cores && (view->total.booked_milli_gpu_ms || view->total.in_bookings_milli_gpu_ms);
    buffer_add_text(&all, booked ? ",>BOOKED,>USED OF THAT" : "");
    grid_init(&grid, buffer_text(&all));
    for (size_t i = 0; i <= view->n_rows; i++) {
        const struct usage_row *row = i < view->n_rows ? &view->rows[i] : &view->total;
        if (!has_used(row, unit))
            continue;
        for (int division = 0, shown = 0; division < DIVISIONS; division++)
            if (by[division])
                grid_text(&grid, i < view->n_rows ? name_of(row, division)
                                 : shown++        ? ""
                                                  : "(total)");
        grid_gpu_hours(&grid, cores ? row->charged_core_hours : row->charged_gpu_hours);
        grid_gpu_hours(&grid, cores ? row->unallocated_core_hours : row->unallocated_gpu_hours);
        grid_gpu_hours(&grid, cores ? row->refunded_core_hours : row->refunded_gpu_hours);
        if (booked) {
            grid_gpu_hours(&grid, row->booked_gpu_hours);
            grid_gpu_hours(&grid, row->in_bookings_gpu_hours);
        }
    }
    grid_finish(&grid);
    buffer_close(&all);
}

static bool run_usage(struct cli *cli)
{
    const struct usage_options *options = cli->options;
    bool by[DIVISIONS] = {0};
    struct span period;
    struct usage_view view;
    if (options->csv && cli->shared.json)
        return FAIL(&cli->error, ERROR_USAGE, "choose one of --csv and --json");
    if (!read_divisions(cli, &options->by, by) ||
        !period_read(&options->period, NULL, &period, &cli->error))
        return false;
    struct usage_query query = {period.from_ms,        period.to_ms,
                                by[BY_BUDGET],         by[BY_USER],
                                by[BY_POOL],           .budget = options->budget,
                                .user = options->user, .pool = options->pool};
    if ((by[BY_DAY] && !cut_into_days(cli, &query)) || !ask(cli, &query, &view))
        return false;
    /* The answer starts no earlier than the ledger, which may be after the whole period. */
    if (view.until_ms && view.since_ms >= view.until_ms)
        view.since_ms = period.from_ms;
    view.timezone = arena_copy_text(&cli->arena, zone_name().text);
    if (by[BY_DAY])
        name_days(cli, &view);
    if (cli->shared.json) {
        print_json(&usage_view_schema, &view);
        return true;
    }
    enum unit first = has_used(&view.total, UNIT_GPUS) ? UNIT_GPUS : UNIT_CORES;
    (options->csv ? print_note : print_line)(
        "%s-hours %s, up to line %" PRId64 " of the ledger", first == UNIT_GPUS ? "GPU" : "Core",
        period_show((struct span){view.since_ms, view.until_ms}, &cli->arena), view.seq);
    if (view.limited)
        print_note(
            "this is only your own jobs and the budgets that you manage; an auditor sees all");
    if (options->csv) {
        print_csv(&view, by);
        return true;
    }
    print_line("%s", "");
    print_table(&view, by, first);
    if (first == UNIT_GPUS && has_used(&view.total, UNIT_CORES)) {
        print_line("%s", "");
        print_line("Core-hours, in CPU pools");
        print_line("%s", "");
        print_table(&view, by, UNIT_CORES);
    }
    return true;
}

const struct cli_command usage_commands[] = {
    {
        .name = "usage",
        .summary = "Add up the ledger's GPU time by budget, user, pool or day",
        .details =
            "CHARGED is allocated time less refunds. A running job's time appears as it is\n"
            "written to the ledger, at least hourly. --json and --csv give the exact amounts.\n"
            "CPU pools are counted apart, in core-hours.",
        .examples = "allot usage --since 2026-03 --until 2026-04\n"
                    "allot usage --by day,user --budget nlp --since -7d --timezone Asia/Kolkata",
        .traits = CLI_READS,
        CLI_OPTIONS(usage_options, usage_options),
        .run = run_usage,
    },
    {0},
};
