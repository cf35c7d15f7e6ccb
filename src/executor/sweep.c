#include "executor/sweep.h"

#include "base/system.h"
#include "executor/environment.h"

void sweep_attempt(const char *root, struct attempt_id id, struct record *record)
{
    struct buffer mark = {0};
    buffer_printf(&mark, STOP_FILE_VARIABLE "=%s", spool_live_path(root, id, LIVE_STOP).text);
    struct trail trail = {record->top, buffer_text(&mark), record->uid, record->shim.start_ticks};
    /* A shim puts itself on record before it forks. With nothing left to kill, nobody knows how
     * long the job ran, so no more time is claimed. */
    if (record->shim.pid && processes_sweep(&trail))
        record->ran_ms = record_age_ms(record, monotonic_ms());
    record->ending = ENDING_LOST;
    record->detail = "its shim died";
    buffer_close(&mark);
}
