/* Makes the attempts on this machine match those that the leader assigns, and reports on them. */
#ifndef ALLOT_EXECUTOR_NODE_H
#define ALLOT_EXECUTOR_NODE_H

#include <uv.h>

#include "config/config.h"
#include "executor/spool.h"

struct node;

/* Adopts what the spool holds, and starts to dial. The arguments are borrowed. After a failure too,
 * run the loop to free the memory. */
struct node *node_open(uv_loop_t *loop, const struct executor_config *config, struct spool *spool,
                       struct error *error);

/* Leaves the jobs running. The memory is freed as the loop runs. */
void node_close(struct node *node);

#endif
