/* Queries that wait for a job to change. */
#ifndef ALLOT_SERVER_WATCH_H
#define ALLOT_SERVER_WATCH_H

#include "server/session.h"
#include "wire/views.h"

struct leader;

/* If the query has to wait, keeps it and returns true. */
bool watch_begin(struct leader *leader, struct pending pending, const struct job_query *query);

/* Answers those that the last entry has satisfied. */
void watch_entry_applied(struct leader *leader);

void watch_forget(struct leader *leader, struct session *session);

#endif
