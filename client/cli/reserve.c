/* `allot reserve` and `reserve cancel`. */
#include <string.h>

#include "base/calendar.h"
#include "base/system.h"
#include "client/cli/booking_list.h"
#include "client/cli/catalog.h"
#include "client/cli/print.h"
#include "client/shape_flags.h"

struct reserve_options {
    const char *name, *budget, *pool, *from, *until, *reason, *within;
    struct amount milli_gpus, node_milli_gpus, for_ms;
    struct words nodes, require;
    bool asap, maintenance;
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
    OPTION(reserve_options, require, "require", OPTION_WORDS, "KEY=VALUE",
           "Only nodes with this label, or one of KEY=A|B; may be repeated"),
    OPTION(reserve_options, within, "within", OPTION_TEXT, "KEY",
           "Only nodes that share one value of this label, such as rack"),
    OPTION(reserve_options, maintenance, "maintenance", OPTION_SWITCH, NULL,
           "Have the --nodes empty for that time; for administrators"),
    OPTION(reserve_options, nodes, "nodes", OPTION_WORDS, "NAME,...", "The nodes to be maintained"),
    OPTION(reserve_options, reason, "reason", OPTION_TEXT, "TEXT", "What it is for"),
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
    struct words nodes = words_split(options->nodes, &cli->arena);
    struct words require = words_split(options->require, &cli->arena);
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
        .require = require.items,
        .n_require = require.count,
        .within = options->within,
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

static const char *describe(struct cli *cli, const struct booking_view *booking, int64_t now_ms)
{
    struct arena *arena = &cli->arena;
    if (!booking->from_ms)
        return arena_printf(
            arena, "%s GPUs for %s, once that many can be had: too few nodes are in service",
            show_decimal(booking->milli_gpus, WHOLE_GPU).text,
            show_duration(booking->length_ms).text);
    const char *nodes = booking_nodes(cli, booking, NODES_LISTED_MAX);
    const char *when = arena_printf(
        arena, "from %s (%s%s%s) until %s", show_second(booking->from_ms).text,
        booking->from_ms > now_ms ? "in " : "now",
        booking->from_ms > now_ms ? show_rough_duration(booking->from_ms - now_ms).text : "",
        booking->asap && booking->from_ms > now_ms ? ", or sooner if it can be" : "",
        show_second(booking->until_ms).text);
    if (booking->maintenance)
        return arena_printf(arena, "%s empty %s", nodes, when);
    return arena_printf(
        arena, "%s GPUs on %s %s, at a charge to %s of %s GPU-hours, used or not",
        show_decimal(booking->milli_gpus, WHOLE_GPU).text, nodes, when, booking->budget,
        show_decimal((int64_t)(booking->gpu_hours * THOUSAND + 0.5), THOUSAND).text);
}

static void note_rounding(const struct reserve *reserve, const struct booking_view *booking)
{
    if (!booking->maintenance && booking->milli_gpus != reserve->milli_gpus)
        print_note("a booking takes whole nodes, so %s GPUs are rounded up to %s",
                   show_decimal(reserve->milli_gpus, WHOLE_GPU).text,
                   show_decimal(booking->milli_gpus, WHOLE_GPU).text);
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
    if (!bookings_ask(cli, (struct bookings_query){.booking = id.text}, &view)) {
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
