#include "client/cli/budget_export.h"

#include <string.h>

#include "base/json.h"
#include "client/cli/print.h"
#include "config/budgets_writer.h"

static bool has_word(const char **words, size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(words[i], word) == 0)
            return true;
    return false;
}

static void note_overrides(const struct budgets_view *view, struct arena *arena)
{
    struct words pools = {0};
    for (size_t i = 0; i < view->n_budgets; i++)
        for (size_t j = 0; j < view->budgets[i].n_overridden_in; j++) {
            const char *pool = view->budgets[i].overridden_in[j];
            if (has_word(pools.items, pools.count, pool))
                continue;
            words_add(&pools, pool, arena);
            print_note("the pool %s has weights of its own, which --pool %s exports", pool, pool);
        }
}

/* A tree that has no guarantee is written without a word of them, and likewise for limits. */
static size_t make_rows(const struct budgets_view *view, bool is_pools_own,
                        struct budget_weight *rows)
{
    bool has_guarantees = false, has_limits = false;
    size_t count = 0;
    for (size_t i = 0; i < view->n_budgets; i++) {
        has_guarantees |= view->budgets[i].milli_guarantee >= 0;
        has_limits |= view->budgets[i].milli_limit >= 0;
    }
    for (size_t i = 0; i < view->n_budgets; i++) {
        const struct budget_view *budget = &view->budgets[i];
        struct budget_weight row = {
            .budget = budget->budget,
            .weight = is_pools_own ? budget->weight : budget->usual_weight,
            .keeps_weight = is_pools_own &&
                            !has_word(budget->overridden_in, budget->n_overridden_in, budget->pool),
            .has_guarantee = has_guarantees,
            .has_limit = has_limits,
            .guarantee = budget->milli_guarantee,
            .limit = budget->milli_limit,
        };
        if (!row.keeps_weight || row.guarantee >= 0 || row.limit >= 0)
            rows[count++] = row;
    }
    return count;
}

static void write_json(struct buffer *out, const struct budget_weight *rows, size_t count)
{
    buffer_add_byte(out, '[');
    for (const struct budget_weight *row = rows; row < rows + count; row++) {
        struct field fields[4] = {FIELD(1, budget_weight, budget)};
        struct schema schema = {"budget", sizeof *row, fields, 1, NULL};
        if (!row->keeps_weight)
            fields[schema.n_fields++] =
                (struct field)FIELD(2, budget_weight, weight, .flags = MILLIONTHS);
        if (row->has_guarantee)
            fields[schema.n_fields++] = (struct field)FIELD(
                3, budget_weight, guarantee, .flags = THOUSANDTHS | NULL_IF_NEGATIVE);
        if (row->has_limit)
            fields[schema.n_fields++] = (struct field)FIELD(
                4, budget_weight, limit, .flags = THOUSANDTHS | NULL_IF_NEGATIVE);
        buffer_add_text(out, row > rows ? "," : "");
        json_write_object(out, &schema, row);
    }
    buffer_add_text(out, "]\n");
}

bool budget_file_print(struct cli *cli, const struct budget_weight *rows, size_t count, bool as_csv)
{
    struct buffer text = {0};
    bool ok = !as_csv || budgets_write_csv(&text, rows, count, &cli->error);
    if (!as_csv)
        (cli->shared.json ? write_json : budgets_write_yaml)(&text, rows, count);
    if (ok)
        print_bytes(buffer_bytes(&text));
    buffer_close(&text);
    return ok;
}

bool budget_file_format(struct cli *cli, const char *format, bool *as_csv)
{
    *as_csv = format && strcmp(format, "csv") == 0;
    return !format || (!cli->shared.json && (*as_csv || strcmp(format, "yaml") == 0)) ||
           FAIL(&cli->error, ERROR_USAGE, "give one of --format yaml, --format csv and --json");
}

bool budget_export(struct cli *cli, const struct budgets_view *view, bool is_pools_own, bool as_csv)
{
    struct budget_weight *rows = ARENA_NEW(&cli->arena, struct budget_weight, view->n_budgets);
    if (!budget_file_print(cli, rows, make_rows(view, is_pools_own, rows), as_csv))
        return false;
    if (!is_pools_own)
        note_overrides(view, &cli->arena);
    return true;
}
