#include "tests/unit/raft/machine.h"

#include <string.h>

#include "storage/checksum.h"

#define KEY_HEAD bytes_of_text("head")

static void restore(void *context, struct records *records)
{
    struct machine *machine = context;
    struct bytes stored;
    machine->records = records;
    machine->restores++;
    memset(&machine->head, 0, sizeof machine->head);
    if (records_get(records, KEY_HEAD, &stored))
        memcpy(&machine->head, stored.data, sizeof machine->head);
}

static void apply(void *context, int64_t index, struct bytes entry)
{
    struct machine *machine = context;
    ALLOT_ASSERT(index > machine->head.index);
    machine->head.index = index;
    machine->head.count++;
    machine->head.hash = machine->head.hash * 1000003 + checksum_add((uint32_t)index, entry);
    records_put(machine->records, KEY_HEAD,
                (struct bytes){(const uint8_t *)&machine->head, sizeof machine->head});

    uint8_t slot = (uint8_t)(machine->head.hash % 61);
    if (machine->head.count % 7)
        records_put(machine->records, (struct bytes){&slot, 1}, entry);
    else
        records_remove(machine->records, (struct bytes){&slot, 1});
    if (machine->applied)
        machine->applied(machine);
}

static void changed(void *context, const struct replica_status *status)
{
    ((struct machine *)context)->status = *status;
}

const struct replica_hooks machine_hooks = {restore, apply, changed};

static bool add_record(void *context, struct bytes key, struct bytes value)
{
    uint32_t *checksum = context;
    *checksum = checksum_add(checksum_add(*checksum, key), value);
    return true;
}

uint32_t machine_checksum(const struct machine *machine)
{
    uint32_t checksum = 0;
    records_scan(machine->records, (struct bytes){0}, 0, add_record, &checksum);
    return checksum;
}
