/* Writes the ledger's lines: docs/ledger.md. A line is ledger_begin, its fields, and ledger_end. */
#ifndef ALLOT_CORE_LEDGER_H
#define ALLOT_CORE_LEDGER_H

#include "core/state.h"

/* With an actor, the line says `by` whom. */
void ledger_begin(struct state *state, const char *kind, const struct identity *actor);
void ledger_int(struct state *state, const char *key, int64_t value);
void ledger_bool(struct state *state, const char *key, bool value);
void ledger_text(struct state *state, const char *key, const char *value);

/* The value over `scale`; null if it is negative. */
void ledger_decimal(struct state *state, const char *key, int64_t value, int64_t scale);

/* The job, its live attempt, its budget, pool and user. */
void ledger_attempt(struct state *state, const struct job *job);

void ledger_end(struct state *state);

#endif
