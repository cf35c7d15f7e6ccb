/* What `allot submit --dry-run` shows of a Slurm script. */
#ifndef ALLOT_CLI_TRANSLATION_H
#define ALLOT_CLI_TRANSLATION_H

#include "client/cli/cli.h"

/* Prints the flags that cli->options, a struct draft, now amounts to, and when the job would start.
 */
bool translation_explain(struct cli *cli, const struct submit *submit);

#endif
