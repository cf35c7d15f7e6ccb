#include "base/calendar.h"
#include "base/system.h"
#include "client/cli/budget_change.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"
#include "config/number.h"

struct loan_options {
    const char *share, *until, *pool;
};

static const struct option_row lend_options[] = {
    OPTION(loan_options, share, "share", OPTION_TEXT, "N%", "How much of FROM's own share"),
    OPTION(loan_options, until, "until", OPTION_TEXT, "TIME",
           "When it ends: 2027-05-22 (as that day begins), 2027-05-22T18:00Z or +3d"),
    OPTION(loan_options, pool, "pool", OPTION_TEXT, "NAME", "Only in this pool (default: all)"),
    {0},
};

static const struct option_row list_options[] = {
    OPTION(loan_options, pool, "pool", OPTION_TEXT, "NAME",
           "The pool to work out their effect in (default: default)"),
    {0},
};

/* In millionths. */
static bool read_share(const char *text, int64_t *share, struct error *error)
{
    bool is_percent;
    if (!number_parse(text, MILLION, false, share, &is_percent, error))
        return FAIL(error, ERROR_USAGE, "--share: %s", error->message);
    if (!is_percent && *share >= MILLION)
        return FAIL(error, ERROR_USAGE,
                    "--share: \"%s\" is ambiguous: write a percentage, as in 10%%", text);
    *share /= is_percent ? 100 : 1;
    return true;
}

/* A duration is counted by the cluster, so that a retry is the same request. */
static bool read_end(const char *text, struct loan_start *start, struct error *error)
{
    bool ok = *text == '+' ? parse_duration(text + 1, &start->for_ms, error)
                           : parse_time(text, wall_ms(), &start->until_ms, error);
    if (!ok)
        error_wrap(error, "--until");
    return ok;
}

static struct shown percent(int64_t millionths)
{
    return show_decimal(millionths, MILLION / 100);
}

static bool run_lend(struct cli *cli)
{
    const struct loan_options *options = cli->options;
    struct loan_start start = {
        .budget = cli->operands.items[0], .to = cli->operands.items[1], .pool = options->pool};
    struct receipt receipt;
    if (!options->share || !options->until)
        return FAIL(&cli->error, ERROR_USAGE, "budget lend needs --share N%% and --until TIME");
    if (!read_share(options->share, &start.share, &cli->error) ||
        !read_end(options->until, &start, &cli->error) ||
        !budget_change(cli, COMMAND_LOAN_START, &loan_start_schema, &start, &receipt))
        return false;
    if (cli->shared.dry_run)
        return true;
    print_line("%" PRId64, receipt.id);
    print_note("%s lends %s%% of its share to %s until %s; `allot budget recall %" PRId64
               "` ends that sooner",
               start.budget, percent(start.share).text, start.to, show_time(receipt.at_ms).text,
               receipt.id);
    return true;
}

static bool run_list(struct cli *cli)
{
    const struct loan_options *options = cli->options;
    struct budgets_query query = {options->pool};
    struct budgets_view view;
    if (!cli_read(cli, QUERY_BUDGETS, &budgets_query_schema, &query, &budgets_view_schema, &view))
        return false;
    if (cli->shared.json) {
        print_json_array(&loan_view_schema, view.loans, view.n_loans);
        return true;
    }
    struct grid grid;
    grid_init(&grid, ">LOAN,FROM,TO,>SHARE,POOLS,>OF POOL,>GPU-HOURS A WEEK,UNTIL,>LEFT,BY");
    for (size_t i = 0; i < view.n_loans; i++) {
        const struct loan_view *loan = &view.loans[i];
        grid_number(&grid, loan->id, 1);
        grid_text(&grid, loan->from);
        grid_text(&grid, loan->to);
        grid_printf(&grid, "%s%%", percent(loan->share).text);
        grid_text(&grid, *loan->only_in ? loan->only_in : "(all)");
        grid_printf(&grid, "%.1f%%", 100 * loan->pool_share);
        grid_printf(&grid, "%.1f%s", loan->gpu_hours_a_week + loan->core_hours_a_week,
                    loan->core_hours_a_week > 0 ? " core-h" : "");
        grid_text(&grid, show_time(loan->until_ms - loan->until_ms % SECOND_MS).text);
        grid_text(&grid, show_rough_duration(max_i64(loan->until_ms - view.now_ms, 0)).text);
        grid_text(&grid, loan->by);
    }
    grid_finish(&grid);
    return true;
}

static bool run_end(struct cli *cli)
{
    struct loan_end end;
    if (!parse_integer(cli->operands.items[0], 0, INT64_MAX, &end.loan, &cli->error))
        return FAIL(&cli->error, ERROR_USAGE,
                    "\"%s\" is not a loan's id: `allot budget loans` lists them",
                    cli->operands.items[0]);
    return budget_change(cli, COMMAND_LOAN_END, &loan_end_schema, &end, NULL);
}

const struct cli_command loan_commands[] = {
    {
        .name = "budget lend",
        CLI_OPERANDS("FROM TO", 2, 2),
        .summary = "Lend a part of a budget's share, and print the loan's id",
        .details = "No other budget's share changes, and the loan ends by itself. What TO uses\n"
                   "meanwhile counts as its own use.",
        .examples = "allot budget lend vision nlp --share 10% --until 2027-05-22\n"
                    "allot budget lend vision nlp --share 50% --until +36h --dry-run",
        .traits = BUDGET_CHANGE_TRAITS,
        CLI_OPTIONS(loan_options, lend_options),
        .run = run_lend,
    },
    {
        .name = "budget loans",
        .summary = "List the loans that have not ended",
        .examples = "allot budget loans",
        .traits = CLI_READS,
        CLI_OPTIONS(loan_options, list_options),
        .run = run_list,
    },
    {
        .name = "budget recall",
        CLI_OPERANDS("LOAN", 1, 1),
        .summary = "End a loan early",
        .details = "A manager of either side may. Jobs that have started keep their protection.",
        .examples = "allot budget recall 3",
        .traits = BUDGET_CHANGE_TRAITS,
        .run = run_end,
    },
    {0},
};
