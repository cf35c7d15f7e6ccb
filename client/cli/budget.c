#include <string.h>

#include "client/cli/budget_change.h"
#include "client/cli/budget_export.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"
#include "config/budgets.h"
#include "config/encoding.h"
#include "core/rate.h"

struct budget_options {
    struct amount weight;
    const char *pool, *format, *guarantee, *limit;
    bool prune, recursive;
};

static const struct option_row set_options[] = {
    OPTION(budget_options, weight, "weight", OPTION_MILLIONTHS, "N",
           "Its weight among its siblings; 0 allows only unallocated work"),
    OPTION(budget_options, guarantee, "guarantee", OPTION_TEXT, "N",
           "GPUs that are lent only to work that can be stopped at once; or none"),
    OPTION(budget_options, limit, "limit", OPTION_TEXT, "N",
           "The most GPUs that it and those below it hold at once; or none"),
    OPTION(budget_options, pool, "pool", OPTION_TEXT, "NAME", "Set these for this pool alone"),
    {0},
};

static const struct option_row apply_options[] = {
    OPTION(budget_options, prune, "prune", OPTION_SWITCH, NULL,
           "Remove the budgets that the file does not name"),
    OPTION(budget_options, pool, "pool", OPTION_TEXT, "NAME", "Override the weights in this pool"),
    {0},
};

static const struct option_row tree_options[] = {
    OPTION(budget_options, pool, "pool", OPTION_TEXT, "NAME", "The pool (default: default)"),
    {0},
};

static const struct option_row export_options[] = {
    OPTION(budget_options, format, "format", OPTION_TEXT, "yaml|csv", "The format (default: yaml)"),
    OPTION(budget_options, pool, "pool", OPTION_TEXT, "NAME", "Only this pool's own weights"),
    {0},
};

static const struct option_row move_options[] = {
    OPTION(budget_options, weight, "weight", OPTION_MILLIONTHS, "N",
           "Its weight among its new siblings (default: as it is)"),
    {0},
};

static const struct option_row remove_options[] = {
    OPTION(budget_options, recursive, "recursive", OPTION_SWITCH, NULL,
           "Remove the budgets below it too"),
    OPTION(budget_options, pool, "pool", OPTION_TEXT, "NAME",
           "Remove only its own weight in this pool"),
    {0},
};

static bool read_allowance(struct cli *cli, const char *flag, const char *text, int64_t *rate)
{
    *rate = -1;
    if (!text || strcmp(text, "none") == 0 ||
        (parse_decimal(text, WHOLE_GPU, rate, &cli->error) && *rate >= 0))
        return true;
    return FAIL(&cli->error, ERROR_USAGE, "%s takes a number of GPUs, or none, and not \"%.64s\"",
                flag, text);
}

static bool run_set(struct cli *cli)
{
    const struct budget_options *options = cli->options;
    if (!options->weight.given && !options->guarantee && !options->limit)
        return FAIL(&cli->error, ERROR_USAGE,
                    "budget set needs --weight N, --guarantee N or --limit N");
    struct budget_weight budget = {encoding_compose(cli->operands.items[0], &cli->arena),
                                   options->weight.value, !options->weight.given,
                                   options->guarantee, .has_limit = options->limit};
    if (!read_allowance(cli, "--guarantee", options->guarantee, &budget.guarantee) ||
        !read_allowance(cli, "--limit", options->limit, &budget.limit))
        return false;
    struct budget_set set = {.budgets = &budget, .n_budgets = 1, .pool = options->pool};
    return budget_change(cli, COMMAND_BUDGET_SET, &budget_set_schema, &set, NULL);
}

static bool run_apply(struct cli *cli)
{
    const struct budget_options *options = cli->options;
    struct budget_set set = {.pool = options->pool, .prune = options->prune};
    return budgets_read(cli->operands.items[0], &set.budgets, &set.n_budgets, &cli->arena,
                        &cli->error) &&
           budget_change(cli, COMMAND_BUDGET_SET, &budget_set_schema, &set, NULL);
}

static bool run_move(struct cli *cli)
{
    const struct budget_options *options = cli->options;
    struct budget_move move = {cli->operands.items[0],
                               encoding_compose(cli->operands.items[1], &cli->arena),
                               options->weight.given, options->weight.value};
    return budget_change(cli, COMMAND_BUDGET_MOVE, &budget_move_schema, &move, NULL);
}

static bool run_remove(struct cli *cli)
{
    const struct budget_options *options = cli->options;
    struct budget_remove removal = {cli->operands.items[0], options->pool, options->recursive};
    if (options->pool && (options->recursive || !*options->pool))
        return FAIL(&cli->error, ERROR_USAGE,
                    "--pool needs a name, and is for one budget at a time");
    return budget_change(cli, COMMAND_BUDGET_REMOVE, &budget_remove_schema, &removal, NULL);
}

static bool read_tree(struct cli *cli, struct budgets_view *view)
{
    struct budgets_query query = {((const struct budget_options *)cli->options)->pool};
    return cli_read(cli, QUERY_BUDGETS, &budgets_query_schema, &query, &budgets_view_schema, view);
}

static bool run_export(struct cli *cli)
{
    const struct budget_options *options = cli->options;
    bool csv;
    struct budgets_view view;
    return budget_file_format(cli, options->format, &csv) && read_tree(cli, &view) &&
           budget_export(cli, &view, options->pool, csv);
}

static bool run_tree(struct cli *cli)
{
    struct budgets_view view;
    if (!read_tree(cli, &view))
        return false;
    if (cli->shared.json) {
        print_json_array(&budget_view_schema, view.budgets, view.n_budgets);
        return true;
    }
    int64_t unit = view.n_budgets ? view.budgets->unit : UNIT_GPUS;
    bool has_allowances = false;
    for (size_t i = 0; i < view.n_budgets; i++)
        has_allowances |=
            view.budgets[i].milli_guarantee >= 0 || view.budgets[i].milli_limit_in_force >= 0;
    struct grid grid;
    grid_init(&grid, arena_printf(&cli->arena,
                                  "BUDGET,>WEIGHT,>SHARE,%s>STANDING,>%s-HOURS,>ALLOCATED,"
                                  ">UNALLOCATED,>QUEUED%s",
                                  view.n_loans ? ">BY LOANS," : "", unit_heading(unit),
                                  has_allowances ? ",>GUARANTEE,>LIMIT" : ""));
    for (size_t i = 0; i < view.n_budgets; i++) {
        const struct budget_view *budget = &view.budgets[i];
        grid_text(&grid, budget->budget);
        grid_number(&grid, budget->weight, WEIGHT_ONE);
        grid_printf(&grid, "%.1f%%", 100 * budget->share);
        if (view.n_loans && budget->share_on_loan != 0)
            grid_printf(&grid, "%+.1f%%", 100 * budget->share_on_loan);
        else if (view.n_loans)
            grid_text(&grid, "");
        if (budget->standing < 0)
            grid_text(&grid, "");
        else if (budget->standing > 0 && budget->standing < 0.001)
            grid_text(&grid, "<0.001");
        else
            grid_printf(&grid, "%.3f", budget->standing);
        grid_printf(&grid, "%.1f", budget->used_gpu_hours + budget->used_core_hours);
        grid_number(&grid, budget->milli_gpus_allocated + budget->milli_cores_allocated, THOUSAND);
        grid_number(&grid, budget->milli_gpus_unallocated + budget->milli_cores_unallocated,
                    THOUSAND);
        grid_number(&grid, budget->queued, 1);
        if (has_allowances) {
            grid_number(&grid, budget->milli_guarantee, THOUSAND);
            grid_number(&grid, budget->milli_limit_in_force, THOUSAND);
        }
    }
    grid_finish(&grid);
    if (view.guarantees_short)
        print_note("%s of what is guaranteed and unused cannot be had at once: nodes are out of "
                   "service, or protections have yet to end",
                   show_decimal(view.guarantees_short, THOUSAND).text);
    return true;
}

const struct cli_command budget_commands[] = {
    {
        .name = "budget tree",
        .summary = "Show each budget's share and standing",
        .details =
            "A standing below 1 is under-served. GPU-HOURS is the use in the pool's window;\n"
            "ALLOCATED and UNALLOCATED are the GPUs held now. While there are loans, SHARE\n"
            "includes them, and BY LOANS is what they add or take.",
        .examples = "allot budget tree --pool h100",
        .traits = CLI_READS,
        CLI_OPTIONS(budget_options, tree_options),
        .run = run_tree,
    },
    {
        .name = "budget set",
        CLI_OPERANDS("PATH", 1, 1),
        .summary = "Create a budget, or change its weight, guarantee or limit",
        .details =
            "Missing parents are created with weight 1. Without --pool, a guarantee is in the\n"
            "default pool, and a limit is for all the GPU pools together.",
        .examples = "allot budget set nlp/pretraining --weight 3\n"
                    "allot budget set nlp --guarantee 16 --limit 128 --pool h100",
        .traits = BUDGET_CHANGE_TRAITS,
        CLI_OPTIONS(budget_options, set_options),
        .run = run_set,
    },
    {
        .name = "budget apply",
        CLI_OPERANDS("FILE", 1, 1),
        .summary = "Set all the weights in a file, or none",
        .details =
            "The file is a table with the columns budget and weight, as a spreadsheet saves it,\n"
            "or YAML with lines such as \"nlp/pretraining: 3\".",
        .examples = "allot budget apply budgets.csv --dry-run\n"
                    "allot budget apply budgets.yaml --prune",
        .traits = BUDGET_CHANGE_TRAITS,
        CLI_OPTIONS(budget_options, apply_options),
        .run = run_apply,
    },
    {
        .name = "budget export",
        .summary = "Print the weights as a file that `budget apply` reads",
        .examples = "allot budget export > budgets.yaml\n"
                    "allot budget export --format csv > budgets.csv",
        .traits = CLI_READS,
        CLI_OPTIONS(budget_options, export_options),
        .run = run_export,
    },
    {
        .name = "budget move",
        CLI_OPERANDS("PATH NEW-PATH", 2, 2),
        .summary = "Move or rename a budget, with all that is below it",
        .details = "Its usage, jobs, members, managers and loans go with it.",
        .examples = "allot budget move nlp/speech audio/speech --dry-run",
        .traits = BUDGET_CHANGE_TRAITS,
        CLI_OPTIONS(budget_options, move_options),
        .run = run_move,
    },
    {
        .name = "budget remove",
        CLI_OPERANDS("PATH", 1, 1),
        .summary = "Remove a budget that has no jobs",
        .details =
            "Its usage still counts for the budgets above it, and for itself if it is set again.",
        .examples = "allot budget remove nlp/old-project",
        .traits = BUDGET_CHANGE_TRAITS,
        CLI_OPTIONS(budget_options, remove_options),
        .run = run_remove,
    },
    {0},
};
