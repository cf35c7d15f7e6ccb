/* The rows behind slurm/options.h. */
#ifndef ALLOT_SLURM_OPTION_TABLE_H
#define ALLOT_SLURM_OPTION_TABLE_H

#include "slurm/options.h"

enum arity { NO_VALUE, VALUE, MAYBE_VALUE };

enum treatment {
    ABSENT,  /* That command has no such option. */
    TAKEN,   /* Acted on, or with SLURM_UNUSED of no consequence. */
    WARNED,  /* It has no equivalent, and the same work runs without it. */
    REFUSED, /* Other work would run without it. */
};

struct slurm_row {
    const char *name;
    char letter;
    enum arity arity;
    enum treatment in[2]; /* By enum slurm_command. */
    enum slurm_option option;
    const char *why; /* For a warning or a refusal. */
};

/* Ends with a row that has no name. */
extern const struct slurm_row slurm_rows[];

#endif
