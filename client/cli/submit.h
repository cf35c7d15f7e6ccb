/* What the commands that start a job share. */
#ifndef ALLOT_CLI_SUBMIT_H
#define ALLOT_CLI_SUBMIT_H

#include "client/cli/cli.h"

#define RUN_MIN_RUNTIME_MS (15 * MINUTE_MS)

/* Makes the request from the operands and cli->options, which is a struct draft. */
bool submit_prepare(struct cli *cli, struct submit *submit);

/* Cancels the job that this run submitted. */
bool submit_withdraw(struct cli *cli, int64_t job);

/* Says how its --begin and --start-by were read, with their zone. */
void submit_echo_times(const struct submit *submit);

#endif
