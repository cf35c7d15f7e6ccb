#include "storage/solo.h"

#include "storage/store.h"

bool solo_open(struct solo *solo, const char *directory, struct error *error)
{
    struct store_options options = {.directory = directory, .cluster = "solo", .member = 1};
    solo->store = store_open(&options, error);
    solo->records = solo->store ? records_open(store_disk(solo->store)) : NULL;
    return solo->store != NULL;
}

void solo_close(struct solo *solo)
{
    records_close(solo->records);
    store_close(solo->store);
    *solo = (struct solo){0};
}

void solo_checkpoint(struct solo *solo)
{
    struct disk *disk = store_disk(solo->store);
    struct disk_write write = {.kind = WRITE_CHECKPOINT, .changes = records_freeze(solo->records)};
    disk->submit(disk, &write);
    disk->wait(disk);
    records_thaw(solo->records);
}
