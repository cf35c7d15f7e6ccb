/* Usage and refunds: their ledger lines, and the records that let a query find and sum them. */
#ifndef ALLOT_CORE_CHARGE_H
#define ALLOT_CORE_CHARGE_H

#include "core/apply.h"
#include "core/line.h"
#include "core/tally.h"

/* A RECORD_LEDGER_HOUR says that one of this many lines has usage or a refund within that hour. */
enum { LEDGER_BLOCK_LINES = 256 };

/* Writes a usage line for the job's live attempt. The final one is that which reaches its end. */
void charge_record(struct state *state, const struct job *job, struct span span,
                   enum usage_series series);

/* The same for a booking, at its present rate. */
void charge_record_booking(struct state *state, const struct booking *booking, struct span span);

/* The sum that a ledger line adds to. False for a line that adds to none. */
bool charge_series_of(const struct line *line, enum usage_series *series);

/* Call once for an attempt that started and has ended, before its last charge is made. */
void charge_close(struct state *state, struct job *job, bool allocated);

bool refund_check(const void *body, struct error *error);
bool refund_apply(struct call *call, const void *body);

#endif
