#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/catalog.h"
#include "client/cli/chain.h"
#include "client/cli/print.h"

enum { READ_BYTES = 256 * 1024, LINE_BYTES_MAX = REPLY_BYTES_MAX };

struct export_options {
    struct amount after, until;
};

static const struct option_row export_options[] = {
    OPTION(export_options, after, "after", OPTION_COUNT, "SEQ", "Start after this line"),
    OPTION(export_options, until, "until", OPTION_COUNT, "SEQ", "End with this line",
           .positive = true),
    {0},
};

/* Adds each whole line to the chain, and removes it from `text`. */
static bool check_lines(struct chain *chain, struct bytes *text, struct error *error)
{
    for (const uint8_t *end; text->size && (end = memchr(text->data, '\n', text->size));) {
        size_t size = (size_t)(end - text->data);
        if (!chain_add(chain, (struct bytes){text->data, size}, error))
            return false;
        *text = (struct bytes){end + 1, text->size - size - 1};
    }
    return true;
}

/* Prints the lines, or with a chain checks them. It stops at the head as the first page gave it, so
 * a busy cluster cannot keep it going. */
static bool pull(struct cli *cli, struct ledger_query query, struct chain *chain,
                 struct digest *head_hash)
{
    struct ledger_page page;
    struct request request = {QUERY_LEDGER, &ledger_query_schema, &query, &ledger_page_schema,
                              .reply = &page};
    struct arena arena = {0};
    bool ok;
    for (bool first = true; (ok = cli_call(cli, request, &arena)); first = false) {
        if (first) {
            query.until = query.until ? min_i64(query.until, page.head) : page.head;
            *head_hash = page.head_hash;
        }
        if (!chain)
            print_bytes(page.lines);
        ok = chain ? check_lines(chain, &page.lines, &cli->error) : print_flush(&cli->error);
        if (!ok || page.last >= query.until)
            break;
        if (page.last <= query.after) {
            ok = REFUSE(&cli->error,
                        "%s has no ledger line %" PRId64 ", though the head is %" PRId64,
                        client_replica(cli->client), query.after + 1, query.until);
            break;
        }
        query.after = page.last;
        arena_reset(&arena);
    }
    arena_close(&arena);
    return ok;
}

static bool run_export(struct cli *cli)
{
    const struct export_options *options = cli->options;
    struct digest head_hash;
    return pull(cli, (struct ledger_query){options->after.value, options->until.value}, NULL,
                &head_hash);
}

static bool check_cluster(struct cli *cli, struct chain *chain)
{
    struct digest head_hash;
    return pull(cli, (struct ledger_query){0}, chain, &head_hash) &&
           (memcmp(&head_hash, &chain->head_hash, sizeof head_hash) == 0 ||
            FAIL(&cli->error, ERROR_MALFORMED,
                 "line %" PRId64 ": it is the last, and its hash is not the cluster's head",
                 chain->lines));
}

static bool check_descriptor(int file, struct buffer *text, struct chain *chain,
                             struct error *error)
{
    for (;;) {
        ssize_t got = read(file, buffer_reserve(text, READ_BYTES), READ_BYTES);
        if (got < 0)
            return FAIL(error, ERROR_SYSTEM, "%s", strerror(errno));
        if (!got)
            return !text->size || chain_add(chain, buffer_bytes(text), error);
        text->size += (size_t)got;
        struct bytes rest = buffer_bytes(text);
        if (!check_lines(chain, &rest, error))
            return false;
        if (rest.size > LINE_BYTES_MAX)
            return FAIL(error, ERROR_MALFORMED,
                        "line %" PRId64 ": it is over the limit of %d bytes", chain->lines + 1,
                        LINE_BYTES_MAX);
        buffer_consume(text, text->size - rest.size);
    }
}

static bool check_file(const char *path, struct chain *chain, struct error *error)
{
    int file = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return FAIL(error, ERROR_SYSTEM, "cannot read %s: %s", path, strerror(errno));
    struct buffer text = {0};
    /* Every cluster's ledger has a line, so an empty file is more likely an export that failed. */
    bool ok = check_descriptor(file, &text, chain, error) &&
              (chain->lines || FAIL(error, ERROR_MALFORMED, "it is empty"));
    if (!ok)
        error_wrap(error, "%s", path);
    buffer_close(&text);
    close(file);
    return ok;
}

static bool run_verify(struct cli *cli)
{
    struct chain chain = {0};
    bool ok = cli->operands.count ? check_file(cli->operands.items[0], &chain, &cli->error)
                                  : check_cluster(cli, &chain);
    char hash[DIGEST_HEX_SIZE];
    hex_encode(chain.head_hash.bytes, DIGEST_BYTES, hash);
    if (ok && cli->shared.json)
        print_line("{\"lines\":%" PRId64 ",\"usage_lines\":%" PRId64 ",\"head_hash\":\"%s\"}",
                   chain.lines, chain.usage_lines, hash);
    else if (ok)
        print_line("Verified %" PRId64 " lines, %" PRId64
                   " of them usage. The last one's hash is %s",
                   chain.lines, chain.usage_lines, hash);
    chain_close(&chain);
    return ok;
}

const struct cli_command ledger_commands[] = {
    {
        .name = "ledger export",
        .summary = "Print the ledger as JSON Lines",
        .examples = "allot ledger export > ledger.jsonl\n"
                    "allot ledger export --after 5000",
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
            "gap or an overlap, and names the first bad line. A FILE needs no cluster; - is\n"
            "standard input.",
        .examples = "allot ledger verify\n"
                    "allot ledger verify ledger.jsonl",
        .traits = CLI_READS,
        .run = run_verify,
    },
    {0},
};
