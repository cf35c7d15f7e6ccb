#include "storage/inspection.h"

#include <stdatomic.h>
#include <unistd.h>

#include "storage/layout.h"

enum { NAP_MS = 20 };

static void *inspect_later(void *context)
{
    struct inspection *inspection = context;
    for (int64_t ms = 0; ms < inspection->delay_ms && !inspection->is_abandoned; ms += NAP_MS)
        usleep(NAP_MS * 1000);
    struct transaction transaction =
        tables_check_pages(inspection->tables, &inspection->is_abandoned);
    layout_verify_records(&transaction, &inspection->is_abandoned);
    transaction_abort(&transaction);
    return NULL;
}

bool inspection_begin(struct inspection *inspection, const struct tables *tables, int64_t delay_ms,
                      struct error *error)
{
    inspection->tables = tables;
    inspection->delay_ms = delay_ms;
    struct transaction transaction = transaction_read(tables);
    layout_verify_meta(&transaction);
    if (!tables->defers_records)
        layout_verify_records(&transaction, &inspection->is_abandoned);
    transaction_abort(&transaction);
    return !tables->defers_records ||
           thread_start(&inspection->thread, "allot-inspector", inspect_later, inspection, error);
}

void inspection_end(struct inspection *inspection)
{
    inspection->is_abandoned = true;
    thread_join(&inspection->thread);
}
