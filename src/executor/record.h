/* What the node knows of one attempt. The executor creates it before the launch, and from then on
 * only the attempt's shim writes it, for as long as there is one. The rest of its file is
 * journal.h's. */
#ifndef ALLOT_EXECUTOR_RECORD_H
#define ALLOT_EXECUTOR_RECORD_H

#include "base/arena.h"
#include "core/commands.h"
#include "executor/processes.h"
#include "executor/spool.h"

/* It has this size from the start and is overwritten in place, so that an exit can be
 * recorded on a disk that has filled up since. */
enum { RECORD_BYTES = 2048 };

struct record {
    int64_t boot; /* The processes and `start_ms` mean something only in this one. */
    int64_t port;
    struct process shim, top;
    int64_t uid;
    bool started;
    int64_t start_ms; /* Monotonic, taken after the exec and rounded up. */
    int64_t start_wall_ms;
    bool noticed;
    int64_t notice_ms; /* From the start. */
    int64_t ending;    /* An enum ending. Set once every process has gone. */
    int64_t ran_ms;    /* With the ending. */
    int64_t exit_code;
    const char *detail; /* Under REASON_BYTES_MAX bytes. */
    int64_t kill_ms;    /* Monotonic. Set if processes were seen to outlive a kill at this time. */
    bool suspect;       /* Lost by a signal to its shim, which the job had the right to send. */
    bool failing, out_of_memory, unsure, requeue; /* As in a report. */
};

extern const struct schema record_schema;

/* Fails if the attempt already has a record. */
bool record_create(const char *root, struct attempt_id id, const struct record *record,
                   struct error *error);
bool record_save(const char *root, struct attempt_id id, const struct record *record,
                 struct error *error);

/* Leaves `record` alone on failure. Its text is put in the arena. */
bool record_load(const char *root, struct attempt_id id, struct record *record, struct arena *arena,
                 struct error *error);

/* Since the start, rounded down; 0 before it. */
int64_t record_age_ms(const struct record *record, int64_t now_ms);

/* The report to send now, in the boot `boot`. It borrows the record's text. */
struct report record_report(const struct record *record, struct attempt_id id, int64_t boot,
                            int64_t now_ms);

#endif
