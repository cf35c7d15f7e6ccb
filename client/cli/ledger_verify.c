/* `allot ledger verify`, of a file or of a cluster. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "client/cli/ledger.h"
#include "client/cli/period.h"
#include "client/cli/print.h"
#include "client/cli/recount.h"
#include "core/chain.h"

enum { READ_BYTES = 256 * 1024, LINE_BYTES_MAX = 4 << 20 };

#define REPLICA_TIMEOUT_MS (3 * SECOND_MS)
#define SUMMED_MS (366 * DAY_MS)

struct replica_head {
    const char *name;
    int64_t seq; /* -1 if it did not answer. */
    bool compared;
};

struct verdict {
    int64_t lines, usage_lines;
    struct digest head_hash;
    const char *head;
    int64_t first_seq;
    int64_t accounts; /* Whose use of the window was added up. */
    struct replica_head *replicas;
    size_t n_replicas;
};

static const struct field replica_head_fields[] = {
    FIELD(1, replica_head, name),
    FIELD(2, replica_head, seq, .flags = NULL_IF_NEGATIVE),
    FIELD(3, replica_head, compared),
};
static SCHEMA(replica_head);

static const struct field verdict_fields[] = {
    FIELD(1, verdict, lines),
    FIELD(2, verdict, usage_lines),
    FIELD(3, verdict, head_hash),
    FIELD(4, verdict, head),
    FIELD(5, verdict, first_seq),
    FIELD(6, verdict, accounts, .flags = NULL_IF_NEGATIVE),
    LIST(7, verdict, replicas, .schema = &replica_head_schema),
};
static SCHEMA(verdict);

struct verifying {
    struct chain chain;
    struct head *heads; /* With room for the cluster's own. */
    struct recount recount;
    struct verdict verdict;
};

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
        for (struct bytes line; lines_next(&rest, &line);)
            if (!chain_add(chain, line, error))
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
              (chain->lines || FAIL(error, ERROR_MALFORMED, "it is empty")) &&
              chain_finish(chain, error);
    if (!ok)
        error_wrap(error, "%s", path);
    buffer_close(&text);
    close(file);
    return ok;
}

/* From that replica itself, and not by way of the leader. */
static bool ask_replica(struct cli *cli, const struct replica_view *replica, struct head *head)
{
    struct client_config config = cli->config;
    struct ledger_page page;
    struct request request = ledger_head_request(&page);
    struct error error;
    config.replicas = (const char **)&replica->address;
    config.n_replicas = 1;
    request.stale = request.impatient = true;
    request.deadline_ms = monotonic_ms() + REPLICA_TIMEOUT_MS;
    bool is_down = strcmp(replica->role, "down") == 0;
    struct client *client = is_down ? NULL : client_open(&config, &error);
    bool answered = client && client_call(client, &request, &cli->arena, &error);
    client_close(client);
    if (answered)
        *head =
            (struct head){page.head, page.head_hash,
                          arena_printf(&cli->arena, "the head of the replica %s", replica->name)};
    else
        print_note("the head of the replica %s was not compared: %s", replica->name,
                   is_down ? "it is down" : error.message);
    return answered;
}

static bool take_lines(void *context, struct bytes lines, struct error *error)
{
    struct verifying *verifying = context;
    for (struct bytes line; lines_next(&lines, &line);) {
        if (!chain_add(&verifying->chain, line, error))
            return false;
        recount_add(&verifying->recount, &verifying->chain.line);
    }
    return true;
}

/* The windows are read last, so every other figure is of a line that the pull reaches. */
static bool check_cluster(struct cli *cli, struct verifying *verifying)
{
    struct chain *chain = &verifying->chain;
    struct verdict *verdict = &verifying->verdict;
    struct cluster_view cluster;
    struct ledger_page page;
    struct usage_query summed = {0};
    struct usage_view usage;
    struct windows_view windows;
    struct head heads[CONFIG_REPLICAS_MAX];
    if (!cli_call(cli, ledger_head_request(&page), &cli->arena) ||
        !cli_read(cli, QUERY_CLUSTER, NULL, NULL, &cluster_view_schema, &cluster))
        return false;
    verdict->n_replicas = (size_t)min_i64((int64_t)cluster.n_replicas, CONFIG_REPLICAS_MAX);
    verdict->replicas = ARENA_NEW(&cli->arena, struct replica_head, verdict->n_replicas);
    for (size_t i = 0; i < verdict->n_replicas; i++)
        verdict->replicas[i] = (struct replica_head){
            cluster.replicas[i].name,
            ask_replica(cli, &cluster.replicas[i], &heads[i]) ? heads[i].seq : -1, false};

    summed.since_ms = max_i64(cluster.now_ms - SUMMED_MS, 0);
    struct request sum = {QUERY_USAGE, &usage_query_schema,
                          &summed,     &usage_view_schema,
                          &usage,      .deadline_ms = cli_deadline(cli, REPORT_TIMEOUT_MS)};
    if (!cli_call(cli, sum, &cli->arena) ||
        !cli_read(cli, QUERY_WINDOWS, NULL, NULL, &windows_view_schema, &windows))
        return false;
    verifying->heads[chain->n_heads++] =
        (struct head){windows.seq, windows.hash, "the cluster's head"};
    for (size_t i = 0; i < verdict->n_replicas; i++) {
        /* Only a stale read can be behind another replica and still be right. */
        struct replica_head *replica = &verdict->replicas[i];
        replica->compared =
            replica->seq >= 0 && (replica->seq <= windows.seq || !cli->shared.stale);
        if (replica->compared)
            verifying->heads[chain->n_heads++] = heads[i];
    }
    verdict->accounts = (int64_t)windows.n_rows;
    verifying->recount = (struct recount){.usage = &usage, .windows = &windows};
    bool ok =
        ledger_pull(cli, (struct ledger_query){.until = windows.seq}, take_lines, verifying) &&
        chain_finish(chain, &cli->error) && recount_compare(&verifying->recount, &cli->error);
    recount_close(&verifying->recount);
    if (!ok && cli->error.code == ERROR_MALFORMED)
        error_wrap(&cli->error, "the cluster's ledger");
    return ok;
}

static void print_verdict(const struct verdict *verdict, const struct verify_options *options,
                          bool of_file)
{
    print_line("Verified %" PRId64 " line%s, %" PRId64 " of them usage. The head is %s",
               verdict->lines, verdict->lines == 1 ? "" : "s", verdict->usage_lines, verdict->head);
    if (verdict->first_seq > 1)
        print_line("This is part of a ledger, from seq %" PRId64 " on.", verdict->first_seq);
    for (size_t i = 0; i < options->heads.count; i++)
        print_line("It passes through the head at seq %.*s.",
                   (int)strcspn(options->heads.items[i], ":"), options->heads.items[i]);
    if (of_file && !options->heads.count)
        print_line("Without --head, that cannot show a truncation or a rewritten chain.");
    if (of_file)
        return;
    size_t compared = 0;
    for (size_t i = 0; i < verdict->n_replicas; i++)
        compared += verdict->replicas[i].compared;
    print_line("The lines add up to the usage that the cluster holds, for %" PRId64
               " account%s in the window.",
               verdict->accounts, verdict->accounts == 1 ? "" : "s");
    print_line("The heads of %zu of %zu replicas agree with it%s.", compared, verdict->n_replicas,
               compared < verdict->n_replicas ? "; the others were not compared" : "");
}

bool run_ledger_verify(struct cli *cli)
{
    const struct verify_options *options = cli->options;
    const char *path = cli->operands.count ? cli->operands.items[0] : NULL;
    struct head *heads =
        ARENA_NEW(&cli->arena, struct head, options->heads.count + CONFIG_REPLICAS_MAX + 1);
    struct verifying verifying = {
        .chain = {.partial = options->partial, .heads = heads, .n_heads = options->heads.count},
        .heads = heads,
        .verdict.accounts = -1};
    if (options->partial && !path)
        return FAIL(&cli->error, ERROR_USAGE, "--partial is for a FILE; a cluster's is whole");
    for (size_t i = 0; i < options->heads.count; i++)
        if (!head_parse(options->heads.items[i], &heads[i], &cli->error))
            return false;
    struct chain *chain = &verifying.chain;
    bool ok = path ? check_file(path, chain, &cli->error) : check_cluster(cli, &verifying);
    struct head_text head = head_show(chain->seq, &chain->head_hash);
    struct verdict *verdict = &verifying.verdict;
    verdict->lines = chain->lines;
    verdict->usage_lines = chain->usage_lines;
    verdict->head_hash = chain->head_hash;
    verdict->head = head.text;
    verdict->first_seq = chain->seq - chain->lines + 1;
    if (ok && cli->shared.json)
        print_json(&verdict_schema, verdict);
    else if (ok)
        print_verdict(verdict, options, path);
    chain_close(chain);
    return ok;
}
