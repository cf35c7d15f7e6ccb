/* The commands about jobs that exist. */
#ifndef ALLOT_CLI_JOB_H
#define ALLOT_CLI_JOB_H

#include "client/cli/cli.h"

/* Sends a query that is answered with a why_view, and prints the answer. */
bool job_explain(struct cli *cli, int64_t kind, const struct schema *schema, const void *query);

/* Reads every operand as a job's id. */
bool job_read_ids(struct cli *cli, int64_t **ids);

#endif
