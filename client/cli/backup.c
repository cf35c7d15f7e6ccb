#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/json.h"
#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/print.h"
#include "core/upkeep.h"
#include "wire/backup.h"
#include "wire/upkeep.h"

enum { TRIES_MAX = 5, PROGRESS_AT_TERMINAL_MS = 100, PROGRESS_IN_LOG_MS = 5000 };

struct save_options {
    bool no_record;
};

static const struct option_row save_options[] = {
    OPTION(save_options, no_record, "no-record", OPTION_SWITCH, NULL,
           "Do not count it as the cluster's last good backup"),
    {0},
};

struct progress {
    bool at_terminal, is_shown;
    int64_t due_ms, records, estimate, bytes;
};

static void show_progress(struct progress *progress)
{
    if (monotonic_ms() < progress->due_ms)
        return;
    progress->due_ms =
        monotonic_ms() + (progress->at_terminal ? PROGRESS_AT_TERMINAL_MS : PROGRESS_IN_LOG_MS);
    progress->is_shown = progress->at_terminal;
    fprintf(stderr, "%sallot: saving: %" PRId64 "%%, %" PRId64 " records, %" PRId64 " MiB%s",
            progress->at_terminal ? "\r" : "",
            progress->records * 100 /
                max_i64(max_i64(progress->estimate, progress->records + 1), 1),
            progress->records, progress->bytes >> 20, progress->at_terminal ? "" : "\n");
}

/* One pass over one snapshot. */
static bool pull(struct cli *cli, struct backup_writer *writer)
{
    struct backup_query query = {0};
    struct backup_page page;
    struct request request = {QUERY_BACKUP, &backup_query_schema, &query, &backup_page_schema,
                              .reply = &page};
    struct progress progress = {.at_terminal = isatty(STDERR_FILENO)};
    struct arena arena = {0};
    struct buffer after = {0};
    bool ok;
    for (;; arena_reset(&arena)) {
        ok = cli_call(cli, request, &arena) &&
             (query.token || backup_writer_begin(writer, &page.header, &cli->error)) &&
             backup_writer_add(writer, page.block, &cli->error);
        if (!ok || !page.last.size)
            break;
        progress.estimate = max_i64(progress.estimate, page.estimate);
        progress.records += page.count;
        progress.bytes += (int64_t)page.block.size;
        show_progress(&progress);
        after.size = 0;
        buffer_add(&after, page.last.data, page.last.size);
        query = (struct backup_query){page.token, buffer_bytes(&after)};
    }
    if (progress.is_shown)
        fputs("\r\033[K", stderr);
    arena_close(&arena);
    buffer_close(&after);
    return ok;
}

static bool pull_until_whole(struct cli *cli, struct backup_writer *writer)
{
    for (int tries = 1; !pull(cli, writer); tries++) {
        if (cli->error.code != ERROR_NOT_FOUND || tries == TRIES_MAX)
            return false;
        print_note("%s; starting again", cli->error.message);
    }
    return true;
}

static void print_summary(const struct cli *cli, const char *done,
                          const struct backup_summary *summary)
{
    const struct backup_header *header = &summary->header;
    if (cli->shared.json) {
        struct buffer text = {0};
        buffer_add_byte(&text, '{');
        json_write_members(&text, &backup_header_schema, header);
        json_write_members(&text, &backup_summary_schema, summary);
        buffer_add_text(&text, "}\n");
        print_bytes(buffer_bytes(&text));
        buffer_close(&text);
        return;
    }
    print_line("%s %s: the cluster %s as of %s", done, cli->operands.items[0], header->cluster,
               show_time(header->time_ms).text);
    print_line("%" PRId64 " records in %" PRId64 " bytes; live jobs: %" PRId64
               "; ledger lines: %" PRId64,
               summary->records, summary->bytes, header->live_jobs, header->ledger_seq);
}

/* The file is good whether or not the cluster hears of it. */
static void record(struct cli *cli, const struct backup_summary *summary)
{
    char host[256] = "", *path = realpath(cli->operands.items[0], NULL);
    gethostname(host, sizeof host - 1);
    struct upkeep_step step = {UPKEEP_BACKED_UP, summary->header.time_ms,
                               .text = arena_printf(&cli->arena, "%s:%s", host, path ? path : "")};
    free(path);
    if (!cli_write(cli, COMMAND_UPKEEP, &upkeep_step_schema, &step, NULL))
        print_note("the backup is good, but the cluster may not have recorded it: %s",
                   cli->error.message);
}

static bool run_save(struct cli *cli)
{
    const struct save_options *options = cli->options;
    struct backup_writer writer;
    struct backup_summary summary;
    if (strcmp(cli->operands.items[0], "-") == 0)
        return FAIL(&cli->error, ERROR_USAGE,
                    "a backup is read back before it counts, so it goes to a file: name one");
    (void)signal(SIGXFSZ, SIG_IGN);
    bool ok = backup_writer_open(&writer, cli->operands.items[0], &cli->error) &&
              cli_connect(cli) && pull_until_whole(cli, &writer) &&
              backup_writer_finish(&writer, &summary, &cli->arena, &cli->error);
    backup_writer_close(&writer);
    if (!ok)
        return false;
    if (!options->no_record && !cli->shared.stale)
        record(cli, &summary);
    print_summary(cli, "Saved", &summary);
    return true;
}

static bool run_verify(struct cli *cli)
{
    struct backup_summary summary;
    if (!backup_read_path(cli->operands.items[0], NULL, NULL, &summary, &cli->arena, &cli->error))
        return false;
    print_summary(cli, "Verified", &summary);
    return true;
}

static bool run_status(struct cli *cli)
{
    struct upkeep_view view;
    if (!cli_read(cli, QUERY_UPKEEP, NULL, NULL, &upkeep_view_schema, &view))
        return false;
    if (cli->shared.json) {
        print_json(&upkeep_view_schema, &view);
        return true;
    }
    print_line("Last good backup: %s",
               view.backup_ms ? show_moment(view.backup_ms, view.now_ms).text : "never");
    for (const struct upkeep_replica *one = view.replicas; one < view.replicas + view.n_replicas;
         one++) {
        const struct upkeep_status *status = &one->status;
        if (!one->up || !status->backup_every_ms)
            print_line("%s: %s", one->name, one->up ? "no schedule" : "down");
        else
            print_line("%s: every %s%s%s", one->name, show_duration(status->backup_every_ms).text,
                       *status->backup_trouble ? "; the last one failed: " : "",
                       status->backup_trouble);
    }
    return true;
}

const struct cli_command backup_commands[] = {
    {
        .name = "backup save",
        CLI_OPERANDS("FILE", 1, 1),
        .summary = "Save the cluster's state to a file, while it serves",
        .details =
            "The file appears, or is replaced, only once it is whole and has been read back.\n"
            "It holds jobs' commands and environments, so only you can read it. It holds no\n"
            "key and no secret: keep a copy of the secret somewhere else. With --stale it\n"
            "saves what one replica has, and needs no quorum.",
        .examples = "allot backup save allot.backup",
        .traits = CLI_READS,
        CLI_OPTIONS(save_options, save_options),
        .run = run_save,
    },
    {
        .name = "backup verify",
        CLI_OPERANDS("FILE", 1, 1),
        .summary = "Check that no byte of a backup has changed",
        .details = "It needs no cluster; - is standard input. `allot-server restore` restores one.",
        .examples = "allot backup verify allot.backup\n"
                    "zcat allot.backup.gz | allot backup verify -",
        .traits = CLI_JSON,
        .run = run_verify,
    },
    {
        .name = "backup status",
        .summary = "Show the last good backup, and each replica's schedule",
        .examples = "allot backup status",
        .traits = CLI_READS,
        .run = run_status,
    },
    {0},
};
