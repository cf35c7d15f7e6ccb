#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"
#include "config/budgets.h"

struct budget_options {
    struct amount weight;
    const char *pool;
    bool prune;
};

static const struct option_row set_options[] = {
    OPTION(budget_options, weight, "weight", OPTION_MILLIONTHS, "N",
           "Its weight among its siblings; 0 allows only unallocated work"),
    OPTION(budget_options, pool, "pool", OPTION_TEXT, "NAME", "Override its weight in this pool"),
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

static bool run_set(struct cli *cli)
{
    const struct budget_options *options = cli->options;
    if (!options->weight.given)
        return FAIL(&cli->error, ERROR_USAGE, "budget set needs --weight N");
    struct budget_weight budget = {cli->operands.items[0], options->weight.value};
    struct budget_set set = {.budgets = &budget, .n_budgets = 1, .pool = options->pool};
    return cli_write(cli, COMMAND_BUDGET_SET, &budget_set_schema, &set, NULL);
}

static bool run_apply(struct cli *cli)
{
    const struct budget_options *options = cli->options;
    struct budget_set set = {.pool = options->pool, .prune = options->prune};
    return budgets_read(cli->operands.items[0], &set.budgets, &set.n_budgets, &cli->arena,
                        &cli->error) &&
           cli_write(cli, COMMAND_BUDGET_SET, &budget_set_schema, &set, NULL);
}

static bool run_tree(struct cli *cli)
{
    const struct budget_options *options = cli->options;
    struct budgets_query query = {options->pool};
    struct budgets_view view;
    if (!cli_read(cli, QUERY_BUDGETS, &budgets_query_schema, &query, &budgets_view_schema, &view))
        return false;
    if (cli->shared.json) {
        print_json_array(&budget_view_schema, view.budgets, view.n_budgets);
        return true;
    }
    struct grid grid;
    grid_init(&grid, "BUDGET,>WEIGHT,>SHARE,>STANDING,>GPU-HOURS,>ALLOCATED,>UNALLOCATED,>QUEUED");
    for (size_t i = 0; i < view.n_budgets; i++) {
        const struct budget_view *budget = &view.budgets[i];
        grid_text(&grid, budget->budget);
        grid_number(&grid, budget->weight, WEIGHT_ONE);
        grid_printf(&grid, "%.1f%%", 100 * budget->share);
        if (budget->standing < 0)
            grid_text(&grid, "");
        else if (budget->standing > 0 && budget->standing < 0.001)
            grid_text(&grid, "<0.001");
        else
            grid_printf(&grid, "%.3f", budget->standing);
        grid_printf(&grid, "%.1f", budget->used_gpu_hours);
        grid_number(&grid, budget->milli_gpus_allocated, THOUSAND);
        grid_number(&grid, budget->milli_gpus_unallocated, THOUSAND);
        grid_number(&grid, budget->queued, 1);
    }
    grid_finish(&grid);
    return true;
}

const struct cli_command budget_commands[] = {
    {
        .name = "budget tree",
        .summary = "Show each budget's share and standing",
        .details =
            "A standing below 1 is under-served. GPU-HOURS is the use in the pool's window;\n"
            "ALLOCATED and UNALLOCATED are the GPUs held now.",
        .examples = "allot budget tree --pool h100",
        .traits = CLI_READS,
        CLI_OPTIONS(budget_options, tree_options),
        .run = run_tree,
    },
    {
        .name = "budget set",
        CLI_OPERANDS("PATH", 1, 1),
        .summary = "Create a budget or change its weight",
        .details = "Missing parents are created with weight 1.",
        .examples = "allot budget set nlp/pretraining --weight 3",
        .traits = CLI_WRITES,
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
        .examples = "allot budget apply budgets.csv\n"
                    "allot budget apply budgets.yaml --prune",
        .traits = CLI_WRITES,
        CLI_OPTIONS(budget_options, apply_options),
        .run = run_apply,
    },
    {0},
};
