/* One replica's metrics, in Prometheus's text format: docs/metrics.md. They need no token, so no
 * label names a job, a user or a budget below the top level. */
#ifndef ALLOT_SERVER_METRICS_H
#define ALLOT_SERVER_METRICS_H

#include "base/buffer.h"

struct server;

/* The last page that was worked out. Zero is none. */
struct metrics {
    struct buffer page;
    uint64_t kept_until_ns;
};

void metrics_close(struct metrics *metrics);

/* However often it is asked, this takes at most a twentieth of the replica's time. */
void metrics_write(struct metrics *metrics, struct server *server, struct buffer *out);

/* The rest is for its parts. */

struct exposition {
    struct buffer *out;
    const char *name; /* Of the family being written, less "allot_". */
};

/* A name that ends in _total is a counter's, and any other a gauge's. */
void metric_family(struct exposition *page, const char *name, const char *help);

/* Set `name` to that of each kind of its samples in turn. */
void metric_histogram(struct exposition *page, const char *name, const char *help);

/* `labels` has names and values in turn, and then NULL; or is NULL. */
void metric_sample(struct exposition *page, const char *const *labels, double value);
#define METRIC_LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A family of one sample. */
void metric(struct exposition *page, const char *name, const char *help, double value);

/* In cluster_metrics.c: those of the replicated state. */
void metrics_write_cluster(struct exposition *page, struct server *server);

#endif
