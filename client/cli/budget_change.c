#include "client/cli/budget_change.h"

#include <string.h>

#include "client/cli/grid.h"
#include "client/cli/print.h"
#include "wire/codec.h"
#include "wire/role_views.h"

static const char *remark(const struct share_change *change, struct arena *arena)
{
    if (change->weight < 0)
        return "removed";
    if (change->weight_before < 0)
        return "new";
    return strcmp(change->budget, change->budget_before) != 0
               ? arena_printf(arena, "was %s", change->budget_before)
               : "";
}

static void add_allowance_change(struct buffer *note, const char *what, int64_t before,
                                 int64_t after)
{
    if (before != after)
        buffer_printf(note, "%s%s %s -> %s", note->size ? "; " : "", what,
                      before < 0 ? "none" : show_decimal(before, WHOLE_GPU).text,
                      after < 0 ? "none" : show_decimal(after, WHOLE_GPU).text);
}

static struct shown show_weight(int64_t weight)
{
    return weight < 0 ? (struct shown){"-"} : show_decimal(weight, WEIGHT_ONE);
}

static void print_changes(const struct rehearsal_view *view, struct arena *arena)
{
    struct grid grid;
    grid_init(&grid, "POOL,BUDGET,>WEIGHT,>SHARE,>GPU-HOURS A WEEK,>CHANGE,NOTE");
    for (size_t i = 0; i < view->n_changes; i++) {
        const struct share_change *change = &view->changes[i];
        grid_text(&grid, change->pool);
        grid_text(&grid, change->budget);
        if (change->weight == change->weight_before)
            grid_number(&grid, change->weight, WEIGHT_ONE);
        else
            grid_printf(&grid, "%s -> %s", show_weight(change->weight_before).text,
                        show_weight(change->weight).text);
        grid_printf(&grid, "%.1f%% -> %.1f%%", 100 * change->share_before, 100 * change->share);
        bool cores = change->core_hours_a_week_before > 0 || change->core_hours_a_week > 0;
        double before = cores ? change->core_hours_a_week_before : change->gpu_hours_a_week_before;
        double after = cores ? change->core_hours_a_week : change->gpu_hours_a_week;
        grid_printf(&grid, "%.1f -> %.1f%s", before, after, cores ? " core-h" : "");
        grid_printf(&grid, "%+.1f", after - before);
        struct buffer note = {0};
        buffer_add_text(&note, remark(change, arena));
        add_allowance_change(&note, "guarantee", change->milli_guarantee_before,
                             change->milli_guarantee);
        add_allowance_change(&note, "limit", change->milli_limit_before, change->milli_limit);
        grid_text(&grid, buffer_text(&note));
        buffer_close(&note);
    }
    grid_finish(&grid);
}

bool budget_change(struct cli *cli, enum command_type type, const struct schema *schema,
                   const void *body, struct receipt *receipt)
{
    if (!cli->shared.dry_run)
        return cli_write(cli, type, schema, body, receipt);
    struct buffer encoded = {0};
    struct rehearsal_view view;
    codec_encode(&encoded, schema, body);
    struct rehearsal_query query = {type, buffer_bytes(&encoded)};
    bool ok = cli_read(cli, QUERY_REHEARSAL, &rehearsal_query_schema, &query,
                       &rehearsal_view_schema, &view);
    buffer_close(&encoded);
    if (!ok)
        return false;
    if (cli->shared.json)
        print_json_array(&share_change_schema, view.changes, view.n_changes);
    else if (view.n_changes)
        print_changes(&view, &cli->arena);
    else
        print_line("No weight or share would change.");
    if (view.left_out)
        print_note("%" PRId64 " more changes are not shown", view.left_out);
    return true;
}
