#include "client/cli/booking_list.h"

#include "base/calendar.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"

struct list_options {
    const char *budget, *pool;
    bool all;
};

static const struct option_row list_options[] = {
    OPTION(list_options, all, "all", OPTION_SWITCH, NULL, "Also those that ended lately"),
    OPTION(list_options, budget, "budget", OPTION_TEXT, "PATH", "Only this budget and below"),
    OPTION(list_options, pool, "pool", OPTION_TEXT, "NAME", "Only this pool"),
    {0},
};

static struct shown gpus(int64_t milli_gpus)
{
    return show_decimal(milli_gpus, WHOLE_GPU);
}

const char *booking_nodes(struct cli *cli, const struct booking_view *booking, size_t most)
{
    struct buffer text = {0};
    for (size_t i = 0; i < booking->n_nodes && i < most; i++)
        buffer_printf(&text, "%s%s", i ? "," : "", booking->nodes[i]);
    if (booking->n_nodes > most)
        buffer_printf(&text, " and %zu more", booking->n_nodes - most);
    const char *list = arena_copy_text(&cli->arena, buffer_text(&text));
    buffer_close(&text);
    return list;
}

bool bookings_ask(struct cli *cli, struct bookings_query query, struct bookings_view *view)
{
    return cli_read(cli, QUERY_BOOKINGS, &bookings_query_schema, &query, &bookings_view_schema,
                    view) &&
           (!query.booking || view->n_bookings == 1 ||
            FAIL(&cli->error, ERROR_MALFORMED, "the answer does not have that booking"));
}

static bool run_list(struct cli *cli)
{
    const struct list_options *options = cli->options;
    struct bookings_view view;
    if (!bookings_ask(cli,
                      (struct bookings_query){NULL, options->pool, options->budget, options->all},
                      &view))
        return false;
    if (cli->shared.json) {
        print_json_array(&booking_view_schema, view.bookings, view.n_bookings);
        return true;
    }
    struct grid grid;
    grid_init(&grid, ">BOOKING,NAME,STATE,BUDGET,POOL,>GPUS,>USED,FROM,>FOR,NODES");
    for (size_t i = 0; i < view.n_bookings; i++) {
        const struct booking_view *booking = &view.bookings[i];
        grid_number(&grid, booking->id, 1);
        grid_text(&grid, booking->name);
        grid_text(&grid, label_of(booking_state_labels, booking->state));
        grid_text(&grid, booking->maintenance ? "(maintenance)" : booking->budget);
        grid_text(&grid, booking->pool);
        if (booking->state < BOOKING_ENDED && booking->milli_gpus_held < booking->milli_gpus)
            grid_printf(&grid, "%s of %s", gpus(booking->milli_gpus_held).text,
                        gpus(booking->milli_gpus).text);
        else
            grid_number(&grid, booking->milli_gpus, WHOLE_GPU);
        grid_number(&grid, booking->milli_gpus_used, WHOLE_GPU);
        grid_text(&grid, booking->from_ms ? show_second(booking->from_ms).text : "");
        grid_text(&grid, show_rough_duration(booking->from_ms ? booking->until_ms - booking->from_ms
                                                              : booking->length_ms)
                             .text);
        grid_text(&grid, booking_nodes(cli, booking, NODES_LISTED_MAX));
    }
    grid_finish(&grid);
    return true;
}

static void show_moment_row(const char *label, int64_t at_ms, int64_t now_ms)
{
    if (at_ms)
        print_line("%-10s%s (%s%s%s)", label, show_second(at_ms).text, at_ms > now_ms ? "in " : "",
                   show_rough_duration(max_i64(at_ms - now_ms, now_ms - at_ms)).text,
                   at_ms > now_ms ? "" : " ago");
}

static bool run_show(struct cli *cli)
{
    struct bookings_view view;
    if (!*cli->operands.items[0])
        return FAIL(&cli->error, ERROR_USAGE, "reserve show needs a booking's id or name");
    if (!bookings_ask(cli, (struct bookings_query){.booking = cli->operands.items[0]}, &view))
        return false;
    const struct booking_view *booking = view.bookings;
    if (cli->shared.json) {
        print_json(&booking_view_schema, booking);
        return true;
    }
    print_line("Booking:  %" PRId64 " %s", booking->id, booking->name);
    print_line("State:    %s%s", label_of(booking_state_labels, booking->state),
               booking->asap && booking->state < BOOKING_ACTIVE ? ", to start as soon as it can"
                                                                : "");
    print_line("For:      %s, by %s%s%s", booking->maintenance ? "maintenance" : booking->budget,
               booking->user, *booking->reason ? ": " : "", booking->reason);
    show_moment_row("From:", booking->from_ms, view.now_ms);
    show_moment_row("Until:", booking->until_ms, view.now_ms);
    print_line("GPUs:     %s in the pool %s", gpus(booking->milli_gpus).text, booking->pool);
    print_line("Nodes:    %s", booking->n_nodes ? booking_nodes(cli, booking, SIZE_MAX) : "none");
    for (size_t i = 0; i < booking->n_require; i++)
        print_line("Requires: %s", booking->require[i]);
    if (*booking->within)
        print_line("Within:   one %s", booking->within);
    if (booking->state < BOOKING_ENDED && booking->milli_gpus_held < booking->milli_gpus)
        print_line("Short:    by %s GPUs, which are not charged",
                   gpus(booking->milli_gpus - booking->milli_gpus_held).text);
    show_moment_row("Replaced:", booking->whole_by_ms, view.now_ms);
    if (booking->maintenance)
        return true;
    print_line("Jobs:     %" PRId64 " running on %s GPUs, %" PRId64 " waiting",
               booking->jobs_running, gpus(booking->milli_gpus_used).text, booking->jobs_waiting);
    print_line("Charged:  %.3f of %.3f GPU-hours", booking->charged_gpu_hours, booking->gpu_hours);
    return true;
}

const struct cli_command booking_list_commands[] = {
    {
        .name = "reserve list",
        .summary = "List the bookings",
        .examples = "allot reserve list --budget nlp",
        .traits = CLI_READS,
        CLI_OPTIONS(list_options, list_options),
        .run = run_list,
    },
    {
        .name = "reserve show",
        CLI_OPERANDS("BOOKING", 1, 1),
        .summary = "Show a booking: its nodes, its jobs and its charge",
        .examples = "allot reserve show pretrain",
        .traits = CLI_READS,
        .run = run_show,
    },
    {0},
};
