/* How the steps of one job keep out of each other's way. They share a board: a file in memory, held
 * by the process above the script. A claim is a lock on some of its bytes, so it ends with the srun
 * that made it, however that ends. */
#ifndef ALLOT_SLURM_CLAIMS_H
#define ALLOT_SLURM_CLAIMS_H

#include "base/error.h"

enum claimable { CLAIM_CPUS, CLAIM_GPUS };

/* Returns its descriptor, or -1, and sets BOARD_VARIABLE. */
int board_create(struct error *error);
bool board_has_steps(int board);

/* Records that the nodes have sent SIGTERM to the tasks of every step so far. */
void board_note_termination(int board);

/* For a step: its own descriptor, or -1, and the next number. */
int board_join(int64_t *step, struct error *error);
bool board_was_terminated(int board, int64_t step);

/* One step claims at a time. If it did not get all that it needs, it keeps nothing. */
void claims_begin(int board);
void claims_end(int board, bool keep);

bool claims_take_all(int board, size_t rank, enum claimable what);

/* Takes `count` of the node's `total`, and lists which in `taken` unless that is NULL. */
bool claims_take(int board, size_t rank, enum claimable what, int64_t count, int64_t total,
                 int64_t *taken);

void claims_drop_node(int board, size_t rank);

#endif
