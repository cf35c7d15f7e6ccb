#include "server/metrics.h"

#include <string.h>
#include <sys/resource.h>

#include <utlist.h>

#include "base/system.h"
#include "server/bedside.h"
#include "server/callers.h"
#include "server/roster.h"

enum { KEPT_TIMES_ITS_COST = 20 };

void metrics_close(struct metrics *metrics)
{
    buffer_close(&metrics->page);
}

static void write_heading(struct exposition *page, const char *name, const char *help,
                          const char *type)
{
    page->name = name;
    buffer_printf(page->out, "# HELP allot_%s %s\n# TYPE allot_%s %s\n", name, help, name, type);
}

void metric_histogram(struct exposition *page, const char *name, const char *help)
{
    write_heading(page, name, help, "histogram");
}

void metric_family(struct exposition *page, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');
    write_heading(page, name, help, suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
}

static void add_label_value(struct buffer *out, const char *value)
{
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, *value == '\n' ? 'n' : (uint8_t)*value);
    }
}

void metric_sample(struct exposition *page, const char *const *labels, double value)
{
    buffer_printf(page->out, "allot_%s", page->name);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        buffer_printf(page->out, "%c%s=\"", i ? ',' : '{', labels[i]);
        add_label_value(page->out, labels[i + 1]);
        buffer_add_text(page->out, labels[i + 2] ? "\"" : "\"}");
    }
    buffer_printf(page->out, " %.15g\n", value);
}

void metric(struct exposition *page, const char *name, const char *help, double value)
{
    metric_family(page, name, help);
    metric_sample(page, NULL, value);
}

static void write_raft(struct exposition *page, struct server *server, const struct vitals *vitals)
{
    struct replica_status status = replica_status(server->replica);
    struct roster_line lines[REPLICAS_MAX];
    size_t count = roster_list(server, lines), voters = 0, voters_up = 0;
    for (size_t i = 0; i < count; i++) {
        voters += lines[i].is_voter;
        voters_up += lines[i].is_voter && lines[i].is_up;
    }
    metric(page, "ready", "Whether this replica can answer requests.", !gateway_trouble(server));
    metric(page, "leader", "Whether this replica leads.", server->ready);
    metric(page, "has_leader", "Whether this replica knows a leader.", status.leader != 0);
    metric(page, "raft_term", "Rises with each election.", (double)status.term);
    metric(page, "raft_last_index", "The last entry in the log.", (double)status.last_index);
    metric(page, "raft_applied_index", "The last entry applied.", (double)vitals->applied_index);
    metric(page, "raft_checkpoint_index", "The last entry in a checkpoint.",
           (double)status.checkpoint_index);
    metric(page, "raft_transfers_total", "Whole copies of the state received.",
           (double)status.transfers);
    metric(page, "voters", "Replicas that vote.", (double)voters);
    metric(page, "voters_up", "Voters that this replica hears, itself included.",
           (double)voters_up);
    metric(page, "state_hash_mismatches", "Replicas whose state differs from this one's.",
           (double)vitals->n_differs_from);

    metric_family(page, "peer_up", "Whether this replica hears another.");
    for (size_t i = 0; i < count; i++)
        if (!lines[i].is_self)
            metric_sample(page, METRIC_LABELS("peer", lines[i].member.name), lines[i].is_up);
    metric_family(page, "peer_lag_entries", "How far another replica is behind this one.");
    for (size_t i = 0; i < count; i++)
        if (!lines[i].is_self && lines[i].is_up)
            metric_sample(
                page, METRIC_LABELS("peer", lines[i].member.name),
                (double)max_i64(vitals->applied_index - lines[i].status.applied_index, 0));
    metric_family(page, "peer_clock_offset_seconds", "How far another's clock is ahead.");
    for (size_t i = 0; i < count; i++) {
        int64_t reads_ms = lines[i].status.wall_ms + monotonic_ms() - lines[i].heard_ms;
        if (!lines[i].is_self && lines[i].is_up)
            metric_sample(page, METRIC_LABELS("peer", lines[i].member.name),
                          (double)(reads_ms - wall_ms()) / 1e3);
    }
}

static void write_upkeep(struct exposition *page, const struct vitals *vitals)
{
    if (vitals->disk_bytes) {
        metric(page, "disk_size_bytes", "Of the data's file system.", (double)vitals->disk_bytes);
        metric(page, "disk_free_bytes", "Free there.", (double)vitals->disk_free_bytes);
    }
    metric(page, "data_bytes", "The size of the records and the log.", (double)vitals->data_bytes);
    metric(page, "sync_median_seconds", "Of the last 32 writes.", (double)vitals->sync_us / 1e6);
    metric(page, "sync_slowest_seconds", "Of the last 32 writes, and the one in progress.",
           (double)max_i64(vitals->slowest_sync_us, vitals->writing_ms * THOUSAND) / 1e6);
    metric(page, "backup_timestamp_seconds",
           "What the last good backup is as of; with none, when the cluster was founded.",
           (double)max_i64(vitals->backup_ms, vitals->founded_ms) / 1e3);
    metric(page, "backup_failing", "Whether this replica's last scheduled backup failed.",
           vitals->backup_trouble && *vitals->backup_trouble);
    metric(page, "secret_rotating", "Whether an old secret has yet to be retired.",
           vitals->rotating);
    metric(page, "reconciling", "Whether scheduling waits for nodes after a restore.",
           vitals->reconciling);
}

static void write_process(struct exposition *page, struct server *server)
{
    static const char *const classes[] = {"2xx", "3xx", "4xx", "5xx"};
    const struct caller *caller;
    struct rusage usage = {0};
    size_t callers, resident = 0;
    DL_COUNT(server->callers->all, caller, callers);
    (void)getrusage(RUSAGE_SELF, &usage);
    (void)uv_resident_set_memory(&resident);
    metric(page, "connections", "Of clients and executors, direct or forwarded.", (double)callers);
    metric(page, "process_resident_memory_bytes",
           "With the pages of the data file that are mapped.", (double)resident);
    metric(page, "process_cpu_seconds_total", "User and system time.",
           (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
               (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
    metric(page, "http_streams", "Streams and waits that are open.",
           (double)http_streams(server->gateway.http));
    metric_family(page, "http_replies_total", "By the class of their status.");
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        metric_sample(page, METRIC_LABELS("code", classes[i]),
                      (double)http_replies(server->gateway.http, (int)i + 2));
}

static void write_all_families(struct server *server, struct buffer *out)
{
    struct exposition page = {.out = out};
    const char *unheard[REPLICAS_MAX];
    arena_reset(&server->scratch);
    struct vitals vitals = bedside_examine(server, unheard);
    metric_family(&page, "build_info", "Which replica this is.");
    metric_sample(&page,
                  METRIC_LABELS("version", ALLOT_VERSION, "cluster", server->config->cluster,
                                "replica", server->config->name, "site", server->self->site),
                  1);
    write_raft(&page, server, &vitals);
    write_upkeep(&page, &vitals);
    write_process(&page, server);
    if (state_is_founded(&server->machine.state))
        metrics_write_cluster(&page, server);
}

void metrics_write(struct metrics *metrics, struct server *server, struct buffer *out)
{
    uint64_t began_ns = uv_hrtime();
    if (began_ns >= metrics->kept_until_ns) {
        metrics->page.size = 0;
        write_all_families(server, &metrics->page);
        uint64_t cost_ns = uv_hrtime() - began_ns;
        metrics->kept_until_ns = began_ns + cost_ns * KEPT_TIMES_ITS_COST;
    }
    buffer_add(out, metrics->page.data, metrics->page.size);
}
