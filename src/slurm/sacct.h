/* Turns a site's history, as sacct exports it, into a scenario for the simulator: docs/slurm.md. */
#ifndef ALLOT_SLURM_SACCT_H
#define ALLOT_SLURM_SACCT_H

#include "client/option.h"
#include "sim/scenario.h"

struct sacct_choices {
    struct words partitions; /* None is all. */
    struct words free_qos;   /* Their jobs get no minimum runtime. */
    struct amount min_runtime_ms;
    struct amount nodes, gpus_per_node; /* Otherwise the nodes are those that the jobs ran on. */
    const char *budgets;                /* A budget file, or NULL. */
};

/* What became of a row. */
enum sacct_verdict {
    SACCT_USED,
    SACCT_STEP,
    SACCT_DUPLICATE,
    SACCT_OTHER_PARTITION,
    SACCT_NO_GPUS,
    SACCT_NEVER_STARTED,
    SACCT_NOT_ENDED,
    SACCT_NO_TIME,
    SACCT_TOO_LARGE,
    SACCT_BAD_TIMES,
    SACCT_IN_DOUBT,
    SACCT_NO_ROW,
    SACCT_REPEATED_HEADER,
    SACCT_VERDICTS,
};

struct sacct_omission {
    const char *reason; /* One word, for scripts. */
    const char *meaning;
    int64_t rows;
    const char *file; /* Of the first such row. */
    int64_t line;
};

struct sacct_summary {
    int64_t rows, used, jobs;
    int64_t requeues;      /* Rows that were added to an earlier run of their job. */
    int64_t repeated_hour; /* Rows used that have a time which the clocks showed twice. */
    const struct sacct_omission *left_out;
    size_t n_left_out;
    int64_t from_ms; /* The scenario's second 0. */
    int64_t nodes, gpus;
    int64_t wait_p50_s, wait_p90_s, wait_max_s; /* As recorded. */
};

extern const struct schema sacct_summary_schema;

/* The summary's memory is the scenario's, which is to be closed whether this succeeds or not. If no
 * row can be used it fails, with the rows in the summary. */
bool sacct_import(struct words paths, const struct sacct_choices *choices,
                  struct scenario *scenario, struct sacct_summary *summary, struct error *error);

#endif
