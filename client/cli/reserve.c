/* `allot reserve`, and the commands that list, show and cancel bookings. */
#include <string.h>

#include "base/calendar.h"
#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"
#include "wire/booking_views.h"

enum { NODES_LISTED_MAX = 4 };

struct reserve_options {
    const char *name, *budget, *pool, *from, *until, *reason;
    struct amount milli_gpus, node_milli_gpus, for_ms;
    struct words nodes;
    bool asap, maintenance, all;
};

static const struct option_row reserve_options[] = {
    OPTION(reserve_options, budget, "budget", OPTION_TEXT, "PATH", "The budget that pays for it"),
    OPTION(reserve_options, milli_gpus, "gpus", OPTION_THOUSANDTHS, "N",
           "GPUs in all, rounded up to whole nodes"),
    OPTION(reserve_options, from, "from", OPTION_TEXT, "TIME",
           "When it starts: 2027-05-22T09:00, +2h or now"),
    OPTION(reserve_options, asap, "asap", OPTION_SWITCH, NULL,
           "Start as soon as the whole block can be had, and not before any --from"),
    OPTION(reserve_options, for_ms, "for", OPTION_DURATION, "T", "How long it lasts",
           .positive = true),
    OPTION(reserve_options, until, "until", OPTION_TEXT, "TIME", "When it ends, in place of --for"),
    OPTION(reserve_options, name, "name", OPTION_TEXT, "NAME",
           "A name for --reservation, beside its id"),
    OPTION(reserve_options, pool, "pool", OPTION_TEXT, "NAME",
           "Its pool (default: the first that is large enough)"),
    OPTION(reserve_options, node_milli_gpus, "gpus-per-node", OPTION_THOUSANDTHS, "N",
           "The size of its nodes (default: that which leaves fewest over)", .positive = true),
    OPTION(reserve_options, maintenance, "maintenance", OPTION_SWITCH, NULL,
           "Have the --nodes empty for that time; for administrators"),
    OPTION(reserve_options, nodes, "nodes", OPTION_WORDS, "NAME,...", "The nodes to be maintained"),
    OPTION(reserve_options, reason, "reason", OPTION_TEXT, "TEXT", "What it is for"),
    {0},
};

static const struct option_row list_options[] = {
    OPTION(reserve_options, all, "all", OPTION_SWITCH, NULL, "Also those that ended lately"),
    OPTION(reserve_options, budget, "budget", OPTION_TEXT, "PATH", "Only this budget and below"),
    OPTION(reserve_options, pool, "pool", OPTION_TEXT, "NAME", "Only this pool"),
    {0},
};

static bool read_moment(const char *flag, const char *text, int64_t *at_ms, struct error *error)
{
    if (!parse_time(text, wall_ms(), at_ms, error)) {
        error_wrap(error, "%s", flag);
        return false;
    }
    *at_ms = max_i64(*at_ms, 1);
    return true;
}

/* What is counted from now is counted by the cluster, so that a retry is the same request. */
static bool read_times(const struct reserve_options *options, struct reserve *reserve,
                       struct error *error)
{
    const char *from = options->from && strcmp(options->from, "now") != 0 ? options->from : "+0";
    if (!options->from && !options->asap)
        return FAIL(error, ERROR_USAGE, "say when it starts: --from TIME, or --asap");
    if (options->for_ms.given == (options->until != NULL))
        return FAIL(error, ERROR_USAGE,
                    "say how long it lasts, with one of --for T and --until TIME");
    if (options->until && options->asap)
        return FAIL(error, ERROR_USAGE, "--asap takes --for, since its start is not yet known");
    if (!read_moment("--from", from, &reserve->from_ms, error) ||
        (options->until && !read_moment("--until", options->until, &reserve->until_ms, error)))
        return false;
    if (*from != '+')
        return true;
    reserve->from_ms = 0;
    if (!parse_duration(from + 1, &reserve->in_ms, error))
        return false;
    if (options->until && *options->until == '+' &&
        parse_duration(options->until + 1, &reserve->for_ms, error)) {
        reserve->for_ms -= reserve->in_ms;
        reserve->until_ms = 0;
        return reserve->for_ms > 0 ||
               REFUSE(error, "the booking would end before it starts: give a later --until");
    }
    return true;
}

static bool read_request(struct cli *cli, struct reserve *reserve)
{
    const struct reserve_options *options = cli->options;
    struct words nodes = {0};
    for (size_t i = 0; i < options->nodes.count; i++)
        for (char *rest = arena_copy_text(&cli->arena, options->nodes.items[i]); rest;)
            words_add(&nodes, strsep(&rest, ","), &cli->arena);
    *reserve = (struct reserve){
        .name = options->name,
        .budget = options->budget,
        .pool = options->pool,
        .milli_gpus = options->milli_gpus.value,
        .node_milli_gpus = options->node_milli_gpus.value,
        .asap = options->asap,
        .for_ms = options->for_ms.value,
        .maintenance = options->maintenance,
        .nodes = nodes.items,
        .n_nodes = nodes.count,
        .reason = options->reason,
    };
    if (options->maintenance != (nodes.count > 0))
        return FAIL(
            &cli->error, ERROR_USAGE,
            options->maintenance
                ? "say which nodes are to be maintained: --nodes NAME,..."
                : "--nodes names the nodes for --maintenance; a booking for jobs takes --gpus N");
    if (!options->maintenance && !options->milli_gpus.given)
        return FAIL(&cli->error, ERROR_USAGE, "say how many GPUs to book: --gpus N");
    if (!read_times(options, reserve, &cli->error) || !cli_connect(cli))
        return false;
    if (options->maintenance)
        return true;
    reserve->budget = options->budget ? options->budget : cli->config.budget;
    reserve->pool = options->pool ? options->pool : cli->config.pool;
    return *reserve->budget ||
           FAIL(&cli->error, ERROR_USAGE,
                "say which budget pays for it: --budget PATH (see `allot budget tree`)");
}

static struct shown gpus(int64_t milli_gpus)
{
    return show_decimal(milli_gpus, WHOLE_GPU);
}

static struct shown to_second(int64_t at_ms)
{
    return show_time(at_ms - at_ms % SECOND_MS);
}

static const char *list_nodes(struct cli *cli, const struct booking_view *booking, size_t most)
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

static const char *describe(struct cli *cli, const struct booking_view *booking, int64_t now_ms)
{
    struct arena *arena = &cli->arena;
    if (!booking->from_ms)
        return arena_printf(
            arena, "%s GPUs for %s, once that many can be had: too few nodes are in service",
            gpus(booking->milli_gpus).text, show_duration(booking->length_ms).text);
    const char *nodes = list_nodes(cli, booking, NODES_LISTED_MAX);
    const char *when = arena_printf(
        arena, "from %s (%s%s%s) until %s", to_second(booking->from_ms).text,
        booking->from_ms > now_ms ? "in " : "now",
        booking->from_ms > now_ms ? show_rough_duration(booking->from_ms - now_ms).text : "",
        booking->asap && booking->from_ms > now_ms ? ", or sooner if it can be" : "",
        to_second(booking->until_ms).text);
    if (booking->maintenance)
        return arena_printf(arena, "%s empty %s", nodes, when);
    return arena_printf(arena, "%s GPUs on %s %s, at a charge to %s of %.3g GPU-hours, used or not",
                        gpus(booking->milli_gpus).text, nodes, when, booking->budget,
                        booking->gpu_hours);
}

static void note_rounding(const struct reserve *reserve, const struct booking_view *booking)
{
    if (!booking->maintenance && booking->milli_gpus != reserve->milli_gpus)
        print_note("a booking takes whole nodes, so %s GPUs are rounded up to %s",
                   gpus(reserve->milli_gpus).text, gpus(booking->milli_gpus).text);
}

static bool ask_offer(struct cli *cli, const struct reserve *reserve, struct offer_view *offer)
{
    return cli_read(cli, QUERY_OFFER, &reserve_schema, reserve, &offer_view_schema, offer);
}

static bool refuse_with_offer(struct cli *cli, const struct offer_view *offer)
{
    struct shown start = show_time(offer->booking.from_ms);
    return REFUSE(&cli->error,
                  "%s. The earliest that it can start is %s (in %s): give that as --from, or use "
                  "--asap",
                  offer->obstacle, start.text,
                  show_rough_duration(max_i64(offer->booking.from_ms - offer->now_ms, 0)).text);
}

static bool try_booking(struct cli *cli, const struct reserve *reserve)
{
    struct offer_view offer;
    if (!ask_offer(cli, reserve, &offer))
        return false;
    if (cli->shared.json)
        print_json(&offer_view_schema, &offer);
    if (!offer.as_asked)
        return refuse_with_offer(cli, &offer);
    if (!cli->shared.json)
        print_line("It would have %s.", describe(cli, &offer.booking, offer.now_ms));
    note_rounding(reserve, &offer.booking);
    return true;
}

/* The cluster knows no time zones, so a refusal that names a later start is put in the user's. */
static bool restate_refusal(struct cli *cli, const struct reserve *reserve)
{
    struct error refusal = cli->error;
    struct offer_view offer;
    if (refusal.code != ERROR_REFUSED || !ask_offer(cli, reserve, &offer) || offer.as_asked) {
        cli->error = refusal;
        return false;
    }
    if (cli->shared.json)
        print_json(&offer_view_schema, &offer);
    return refuse_with_offer(cli, &offer);
}

static bool ask_bookings(struct cli *cli, struct bookings_query query, struct bookings_view *view)
{
    return cli_read(cli, QUERY_BOOKINGS, &bookings_query_schema, &query, &bookings_view_schema,
                    view) &&
           (!query.booking || view->n_bookings == 1 ||
            FAIL(&cli->error, ERROR_MALFORMED, "the answer does not have that booking"));
}

static bool run_reserve(struct cli *cli)
{
    struct reserve reserve;
    struct receipt receipt;
    struct bookings_view view;
    if (!read_request(cli, &reserve))
        return false;
    if (cli->shared.dry_run)
        return try_booking(cli, &reserve);
    if (!cli_write(cli, COMMAND_RESERVE, &reserve_schema, &reserve, &receipt))
        return restate_refusal(cli, &reserve);
    struct shown id = show_decimal(receipt.id, 1);
    if (!cli->shared.json)
        print_line("%s", id.text);
    if (!ask_bookings(cli, (struct bookings_query){.booking = id.text}, &view)) {
        print_note("booking %s is made, and cannot be shown: %s", id.text, cli->error.message);
        return true;
    }
    if (cli->shared.json)
        print_json(&booking_view_schema, view.bookings);
    note_rounding(&reserve, view.bookings);
    if (view.bookings->state < BOOKING_ENDED)
        print_note("booking %s has %s", id.text, describe(cli, view.bookings, view.now_ms));
    return true;
}

static bool run_list(struct cli *cli)
{
    const struct reserve_options *options = cli->options;
    struct bookings_view view;
    if (!ask_bookings(cli,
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
        grid_text(&grid, booking->from_ms ? to_second(booking->from_ms).text : "");
        grid_text(&grid, show_rough_duration(booking->from_ms ? booking->until_ms - booking->from_ms
                                                              : booking->length_ms)
                             .text);
        grid_text(&grid, list_nodes(cli, booking, NODES_LISTED_MAX));
    }
    grid_finish(&grid);
    return true;
}

static void show_moment_row(const char *label, int64_t at_ms, int64_t now_ms)
{
    if (at_ms)
        print_line("%-10s%s (%s%s%s)", label, to_second(at_ms).text, at_ms > now_ms ? "in " : "",
                   show_rough_duration(max_i64(at_ms - now_ms, now_ms - at_ms)).text,
                   at_ms > now_ms ? "" : " ago");
}

static bool run_show(struct cli *cli)
{
    struct bookings_view view;
    if (!ask_bookings(cli, (struct bookings_query){.booking = cli->operands.items[0]}, &view))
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
    print_line("Nodes:    %s", booking->n_nodes ? list_nodes(cli, booking, SIZE_MAX) : "none");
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

static bool run_cancel(struct cli *cli)
{
    return cli_write(cli, COMMAND_BOOKING_CANCEL, &booking_cancel_schema,
                     &(struct booking_cancel){cli->operands.items[0]}, NULL);
}

const struct cli_command reserve_commands[] = {
    {
        .name = "reserve",
        .summary = "Book whole nodes for a time, and print the booking's id",
        .details = "It is charged whether it is used or not, and jobs that name it with\n"
                   "--reservation are not charged again. If it cannot start when asked, the\n"
                   "answer is the earliest time that it can.",
        .examples =
            "allot reserve --budget nlp --gpus 64 --from 2027-05-22T09:00 --for 3d\n"
            "allot reserve --budget nlp --gpus 64 --asap --for 12h --name pretrain\n"
            "allot reserve --maintenance --nodes n1,n2 --from +9h --for 2h --reason firmware",
        .traits = CLI_WRITES | CLI_DRY_RUN | CLI_JSON,
        CLI_OPTIONS(reserve_options, reserve_options),
        .run = run_reserve,
    },
    {
        .name = "reserve list",
        .summary = "List the bookings",
        .examples = "allot reserve list --budget nlp",
        .traits = CLI_READS,
        CLI_OPTIONS(reserve_options, list_options),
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
    {
        .name = "reserve cancel",
        CLI_OPERANDS("BOOKING", 1, 1),
        .summary = "Give up a booking, or what is left of it",
        .details = "Only the time that has passed is charged. Its jobs go on as ordinary ones.",
        .examples = "allot reserve cancel 3",
        .traits = CLI_WRITES,
        .run = run_cancel,
    },
    {0},
};
