/* --begin and --start-by. A job is parked until the first. If its first attempt has not been
 * launched by the second it is placed no more, and the leader ends it, saying why it was waiting.
 */
#ifndef ALLOT_CORE_TIMETABLE_H
#define ALLOT_CORE_TIMETABLE_H

#include "core/admission.h"
#include "core/apply.h"

#define TIMETABLE_AHEAD_MAX_MS (366 * DAY_MS)

extern const struct schema expiry_schema;

/* Gives the record the submission's two times. */
bool timetable_resolve(const struct state *state, const struct submit *submit, struct job *record,
                       struct error *error);

/* The timeline that the job belongs on as it is now, or NULL; and its time there. */
const struct timeline *timetable_line(const struct state *state, const struct job *job,
                                      int64_t *at_ms);

/* Puts it there. Call whenever its state, its times or `early` have changed. */
void timetable_index(struct state *state, struct job *job);

/* Lets in the jobs whose --begin has come, up to a bound for each entry. */
void timetable_advance(struct state *state);

admission_rule timetable_admits;
bool expiry_apply(struct call *call, const void *body);

#endif
