#include "client/cli/ledger.h"

#include <pthread.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"
#include "client/cli/catalog.h"
#include "client/cli/ledger_csv.h"
#include "client/cli/period.h"
#include "client/cli/print.h"
#include "core/chain.h"

struct export_options {
    struct amount after, through;
    struct period_options period;
    bool csv;
};

static const struct option_row export_options[] = {
    OPTION(export_options, after, "after", OPTION_COUNT, "SEQ", "Start after this line"),
    OPTION(export_options, through, "through", OPTION_COUNT, "SEQ", "End with this line",
           .positive = true),
    PERIOD_OPTIONS(export_options, "Lines written from then on: 2026-03-01, 2026-03-01T09:30, -7d"),
    OPTION(export_options, csv, "csv", OPTION_SWITCH, NULL,
           "Print CSV, for a spreadsheet; it cannot be verified"),
    {0},
};

static const struct option_row verify_options[] = {
    OPTION(verify_options, heads, "head", OPTION_WORDS, "SEQ:HASH",
           "It must pass through this head, from `ledger head`; may be repeated"),
    OPTION(verify_options, partial, "partial", OPTION_SWITCH, NULL,
           "The FILE need not begin with the ledger's first line"),
    {0},
};

struct refund_options {
    struct amount attempt;
    const char *reason;
};

static const struct option_row refund_options[] = {
    OPTION(refund_options, reason, "reason", OPTION_TEXT, "TEXT", "Why; it goes in the ledger"),
    OPTION(refund_options, attempt, "attempt", OPTION_COUNT, "N",
           "Only this attempt (default: each that has ended)", .positive = true),
    {0},
};

/* A line never changes, so any replica that has it will do. That spares the leader the work, and
 * the log an entry for each page. */
static bool pull_later_page(struct cli *cli, struct request request, struct arena *arena)
{
    const struct ledger_query *query = request.body;
    const struct ledger_page *page = request.reply;
    struct request nearby = request;
    nearby.stale = true;
    bool ok = cli_call(cli, nearby, arena);
    if (ok ? page->last > query->after : cli->error.code == ERROR_UNAVAILABLE)
        return ok;
    return cli_call(cli, request, arena) &&
           (page->last > query->after ||
            REFUSE(&cli->error, "%s has no ledger line %" PRId64 ", though the head is %" PRId64,
                   client_replica(cli->client), query->after + 1, query->until));
}

struct taking {
    lines_taker *take;
    void *context;
    struct bytes lines;
    bool ok;
    struct error error;
};

static void *take_page(void *context)
{
    struct taking *taking = context;
    taking->ok = taking->take(taking->context, taking->lines, &taking->error);
    return NULL;
}

bool ledger_pull(struct cli *cli, struct ledger_query query, lines_taker *take, void *context)
{
    struct ledger_page page = {0};
    struct request request = {QUERY_LEDGER, &ledger_query_schema, &query, &ledger_page_schema,
                              .reply = &page};
    struct taking taking = {.take = take, .context = context, .ok = true};
    struct arena arenas[2] = {0};
    heap_keep_spare();
    bool ok = cli_call(cli, request, arenas), more = true;
    query = (struct ledger_query){.until = page.until};
    /* Each page is taken while the next one comes. */
    for (size_t turn = 1; ok && taking.ok && more; turn ^= 1) {
        pthread_t thread;
        taking.lines = page.lines;
        query.after = page.last;
        more = query.after < query.until;
        bool beside = more && pthread_create(&thread, NULL, take_page, &taking) == 0;
        if (!beside)
            take_page(&taking);
        arena_reset(&arenas[turn]);
        ok = !more || pull_later_page(cli, request, &arenas[turn]);
        if (beside)
            pthread_join(thread, NULL);
    }
    if (!taking.ok)
        cli->error = taking.error;
    arena_close(&arenas[0]);
    arena_close(&arenas[1]);
    return ok && taking.ok;
}

static bool print_lines(void *context, struct bytes lines, struct error *error)
{
    (void)context;
    print_bytes(lines);
    return print_flush(error);
}

static bool print_rows(void *context, struct bytes lines, struct error *error)
{
    struct ledger_csv *csv = context;
    for (struct bytes line; lines_next(&lines, &line);)
        if (!ledger_csv_add(csv, line, error))
            return false;
    print_bytes(buffer_bytes(&csv->out));
    csv->out.size = 0;
    return print_flush(error);
}

static bool run_export(struct cli *cli)
{
    const struct export_options *options = cli->options;
    struct span period;
    if (options->csv && cli->shared.json)
        return FAIL(&cli->error, ERROR_USAGE, "choose one of --csv and --json");
    if (options->through.given && options->through.value <= options->after.value)
        return FAIL(&cli->error, ERROR_USAGE, "--through must be above --after");
    if (!period_read(&options->period, NULL, &period, &cli->error))
        return false;
    if (options->period.since || options->period.until)
        print_note("the lines written %s", period_show(period, &cli->arena));
    struct ledger_query query = {options->after.value, options->through.value, period.from_ms,
                                 period.to_ms};
    if (!options->csv)
        return ledger_pull(cli, query, print_lines, NULL);
    struct ledger_csv csv = {0};
    ledger_csv_add_headings(&csv);
    bool ok = ledger_pull(cli, query, print_rows, &csv);
    ledger_csv_close(&csv);
    return ok;
}

static bool run_head(struct cli *cli)
{
    struct ledger_page page;
    if (!cli_call(cli, ledger_head_request(&page), &cli->arena))
        return false;
    struct head_text head = head_show(page.head, &page.head_hash);
    if (cli->shared.json)
        print_line("{\"head\":\"%s\",\"seq\":%" PRId64 ",\"hash\":\"%s\"}", head.text, page.head,
                   strchr(head.text, ':') + 1);
    else
        print_line("%s", head.text);
    return true;
}

static bool run_refund(struct cli *cli)
{
    const struct refund_options *options = cli->options;
    struct refund refund = {.attempt = options->attempt.value, .reason = options->reason};
    if (!options->reason || !*options->reason)
        return FAIL(&cli->error, ERROR_USAGE, "a refund needs --reason, which goes in the ledger");
    return cli_job_id(cli, 0, &refund.job) &&
           cli_write(cli, COMMAND_REFUND, &refund_schema, &refund, NULL);
}

const struct cli_command ledger_commands[] = {
    {
        .name = "ledger export",
        .summary = "Print the ledger, or a range of it, as JSON Lines or CSV",
        .examples = "allot ledger export > ledger.jsonl\n"
                    "allot ledger export --after 5000\n"
                    "allot ledger export --since 2026-03 --until 2026-04 --timezone UTC --csv",
        .traits = CLI_READS,
        CLI_OPTIONS(export_options, export_options),
        .run = run_export,
    },
    {
        .name = "ledger verify",
        CLI_OPERANDS("[FILE]", 0, 1),
        .summary = "Check the cluster's ledger, or an exported one",
        .details =
            "It checks the numbering, the chain of hashes, and that no attempt's usage has a\n"
            "gap or an overlap, and names the first bad line. On a cluster it also adds up the\n"
            "usage that standings rest on, and compares each replica's head. A FILE needs no\n"
            "cluster; - is standard input.",
        .examples = "allot ledger verify\n"
                    "allot ledger verify ledger.jsonl --head \"$(cat march.head)\"",
        .traits = CLI_READS,
        CLI_OPTIONS(verify_options, verify_options),
        .run = run_ledger_verify,
    },
    {
        .name = "ledger head",
        .summary = "Print the last line's number and hash, to keep elsewhere",
        .details = "`ledger verify --head` can then show that nothing up to that line has changed.",
        .examples = "allot ledger head > march.head",
        .traits = CLI_READS,
        .run = run_head,
    },
    {
        .name = "ledger refund",
        CLI_OPERANDS("JOB", 1, 1),
        .summary = "Give a job's GPU time back to its budget",
        .details = "It adds a line for each attempt, and edits none.",
        .examples = "allot ledger refund 1042 --reason 'the file system was down'",
        .traits = CLI_WRITES,
        CLI_OPTIONS(refund_options, refund_options),
        .run = run_refund,
    },
    {0},
};
