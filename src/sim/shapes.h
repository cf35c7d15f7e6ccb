/* The optional columns that give a scenario pools, labels, constraints and several options. A list
 * in a cell has spaces or commas between its items. */
#ifndef ALLOT_SIM_SHAPES_H
#define ALLOT_SIM_SHAPES_H

#include "base/arena.h"
#include "base/buffer.h"
#include "config/table.h"
#include "core/commands.h"

/* In this order, from the column that `first` names below. */
#define NODE_SHAPE_COLUMNS "pool", "labels"
#define JOB_SHAPE_COLUMNS "pool", "other_gpus", "require", "within"
enum { NODE_SHAPE_WIDTH = 2, JOB_SHAPE_WIDTH = 4 };

/* Zero is a node of the default pool, with no labels. */
struct node_shape {
    const char *pool;
    const char **labels;
    size_t n_labels;
};

/* Zero asks for nothing. The members are as in struct submit. */
struct job_shape {
    const char *pool;
    const struct job_size *other_sizes;
    size_t n_other_sizes;
    const char **require;
    size_t n_require;
    const char *within;
};

bool node_shape_read(const struct table *table, size_t first, struct node_shape *shape,
                     struct arena *arena, struct error *error);
bool job_shape_read(const struct table *table, size_t first, struct job_shape *shape,
                    struct arena *arena, struct error *error);

/* Of the job's own columns from `first`, the one that a refusal is most likely due to; or else
 * `otherwise`. */
size_t job_shape_blame(const struct job_shape *shape, size_t first, size_t otherwise,
                       const struct error *error);

void job_shape_apply(const struct job_shape *shape, struct submit *submit);

/* These add a comma before each cell, or with NULL before each heading. */
void node_shape_write(const struct node_shape *shape, struct buffer *text);
void job_shape_write(const struct job_shape *shape, struct buffer *text);

#endif
