/* `allot node label`, and the labels that other commands write into an executor's configuration. */
#ifndef ALLOT_CLI_NODE_LABEL_H
#define ALLOT_CLI_NODE_LABEL_H

#include "client/cli/cli.h"

/* Splits and checks the words of --label. */
bool node_label_read(struct cli *cli, struct words given, struct words *labels);

#endif
