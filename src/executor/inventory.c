#include "executor/inventory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/system.h"
#include "wire/codec.h"

enum { FORMAT = 1, FILE_BYTES_MAX = 1 << 20, BUSY_PERCENT = 5 };

#define MISSING "is missing"

/* Those for which NVIDIA's catalogue calls for a reset, a restart or a look at the hardware. */
static const int64_t usual_fatal_xids[] = {46,  48,  54,  62,  64,  74,  79,  95, 110,
                                           119, 120, 136, 140, 143, 155, 156, 158};

static const struct field slot_fields[] = {
    FIELD(1, slot, info, .schema = &gpu_info_schema),
    FIELD(2, slot, minor),
    FIELD(3, slot, ecc_errors),
    FIELD(4, slot, fault),
};
static SCHEMA(slot);

static const struct field inventory_fields[] = {
    FIELD(1, inventory, format),
    FIELD(2, inventory, boot),
    LIST(3, inventory, slots, .schema = &slot_schema),
    FIELD(4, inventory, order_ms),
    FIELD(5, inventory, answered_ms),
    FIELD(6, inventory, order_boot),
    FIELD(7, inventory, repair_failure),
};
SCHEMA(inventory);

static struct spool_path path_of(const struct spool *spool)
{
    struct spool_path path;
    snprintf(path.text, sizeof path.text, "%s/health", spool->root);
    return path;
}

static bool load(struct inventory *inventory, const char *path, struct error *error)
{
    struct buffer bytes = {0};
    struct arena arena = {0};
    bool ok = file_read(path, FILE_BYTES_MAX, &bytes, error) &&
              codec_decode(buffer_bytes(&bytes), &inventory_schema, CODEC_LENIENT, inventory,
                           &arena, error) &&
              ((inventory->format == FORMAT && inventory->n_slots <= SURVEY_GPUS_MAX) ||
               FAIL(error, ERROR_MALFORMED, "it has another format"));
    if (!ok)
        *inventory = (struct inventory){.format = FORMAT};
    schema_adopt(&inventory_schema, inventory);
    arena_close(&arena);
    buffer_close(&bytes);
    return ok;
}

static void remove_slot(struct inventory *inventory, size_t number)
{
    struct slot *slot = &inventory->slots[number];
    schema_release(&slot_schema, slot);
    free(slot->trouble);
    memmove(slot, slot + 1, (--inventory->n_slots - number) * sizeof *slot);
}

void inventory_open(struct inventory *inventory, const struct executor_config *config,
                    const struct spool *spool)
{
    struct error error;
    if (!load(inventory, path_of(spool).text, &error) && error.code != ERROR_NOT_FOUND)
        log_warning("ignoring %s: %s", path_of(spool).text, error.message);
    inventory->config = config;
    inventory->spool = spool;
    codec_encode(&inventory->saved, &inventory_schema, inventory);
    for (size_t i = 0; i < inventory->n_slots; i++) {
        struct slot *slot = &inventory->slots[i];
        slot->trouble = must_copy_text("");
        if (inventory->boot != spool->boot) {
            slot->minor = -1;
            slot->ecc_errors = 0;
            replace_text(&slot->fault, "");
        }
    }
    while (config->pretend_gpus && inventory->n_slots)
        remove_slot(inventory, 0);
    inventory_forget_samples(inventory);
}

void inventory_close(struct inventory *inventory)
{
    while (inventory->n_slots)
        remove_slot(inventory, 0);
    schema_release(&inventory_schema, inventory);
    buffer_close(&inventory->saved);
}

void inventory_save(struct inventory *inventory)
{
    struct buffer encoded = {0};
    struct error error;
    codec_encode(&encoded, &inventory_schema, inventory);
    if (bytes_compare(buffer_bytes(&encoded), buffer_bytes(&inventory->saved)) != 0 &&
        !file_replace(path_of(inventory->spool).text, buffer_bytes(&encoded), S_IRUSR | S_IWUSR,
                      &error))
        log_warning("%s", error.message);
    buffer_close(&inventory->saved);
    inventory->saved = encoded;
}

static struct slot *add_slot(struct inventory *inventory)
{
    if (inventory->n_slots == SURVEY_GPUS_MAX)
        return NULL;
    inventory->slots =
        must_resize(inventory->slots, (inventory->n_slots + 1) * sizeof *inventory->slots);
    struct slot *slot = &inventory->slots[inventory->n_slots++];
    *slot = (struct slot){
        .minor = -1, .trouble = must_copy_text(MISSING), .utilisation = -1, .memory_mib_used = -1};
    schema_adopt(&slot_schema, slot);
    return slot;
}

void inventory_expect(struct inventory *inventory, int64_t count)
{
    while ((int64_t)inventory->n_slots < count && add_slot(inventory))
        continue;
}

static bool is_fatal(const struct executor_config *config, int64_t xid)
{
    const int64_t *xids = config->n_fatal_xids ? config->fatal_xids : usual_fatal_xids;
    size_t count = config->n_fatal_xids ? config->n_fatal_xids : COUNT_OF(usual_fatal_xids);
    for (size_t i = 0; i < count; i++)
        if (xids[i] == xid)
            return true;
    return false;
}

static void take_errors(const struct inventory *inventory, struct slot *slot,
                        const struct gpu_reading *reading)
{
    char fault[64] = "";
    if (reading->ecc_errors > slot->ecc_errors)
        snprintf(fault, sizeof fault, "had an uncorrected ECC error");
    if (reading->ecc_errors >= 0)
        slot->ecc_errors = reading->ecc_errors;
    for (size_t i = reading->n_xids; i--;) {
        int64_t xid = reading->xids[i];
        if (is_fatal(inventory->config, xid)) {
            snprintf(fault, sizeof fault, "had the fatal Xid %" PRId64, xid);
        } else if (xid != slot->logged_xid) {
            slot->logged_xid = xid;
            log_info("GPU %td had Xid %" PRId64 ", which is not a fatal one",
                     slot - inventory->slots, xid);
        }
    }
    if (*fault && !*slot->fault)
        replace_text(&slot->fault, fault);
}

static void take_reading(const struct inventory *inventory, struct slot *slot,
                         const struct gpu_reading *reading)
{
    struct gpu_info info = reading->info;
    if (!info.memory_mib)
        info.memory_mib = slot->info.memory_mib;
    schema_adopt(&gpu_info_schema, &info);
    schema_release(&gpu_info_schema, &slot->info);
    slot->info = info;
    slot->minor = reading->minor;
    replace_text(&slot->trouble, reading->trouble);
    take_errors(inventory, slot, reading);
    /* Time for which there are no samples does not count as idle. */
    if (slot->utilisation < 0 || reading->utilisation >= BUSY_PERCENT)
        slot->busy_ms = monotonic_ms();
    slot->utilisation = reading->utilisation;
    slot->memory_mib_used = reading->memory_mib_used;
}

static const struct gpu_reading *find_reading(const struct survey *survey, const struct slot *slot)
{
    for (size_t i = 0; i < survey->n_gpus; i++)
        if (strcmp(survey->gpus[i].info.uuid, slot->info.uuid) == 0)
            return &survey->gpus[i];
    return NULL;
}

static bool is_known(const struct inventory *inventory, const struct gpu_reading *reading)
{
    for (size_t i = 0; i < inventory->n_slots; i++)
        if (strcmp(inventory->slots[i].info.uuid, reading->info.uuid) == 0)
            return true;
    return false;
}

/* A new GPU takes the number of the one that it replaces, or else the next. */
static struct slot *slot_for_newcomer(struct inventory *inventory, const struct survey *survey,
                                      bool is_vacant)
{
    for (size_t i = 0; i < inventory->n_slots; i++) {
        struct slot *slot = &inventory->slots[i];
        if (*slot->info.uuid && find_reading(survey, slot))
            continue;
        if (*slot->info.uuid && !is_vacant)
            return NULL;
        slot->ecc_errors = 0;
        replace_text(&slot->fault, "");
        return slot;
    }
    return add_slot(inventory);
}

void inventory_take_survey(struct inventory *inventory, const struct survey *survey, bool is_vacant)
{
    int64_t wanted = inventory->config->gpus;
    for (size_t i = 0; i < survey->n_gpus; i++) {
        struct slot *slot = is_known(inventory, &survey->gpus[i])
                                ? NULL
                                : slot_for_newcomer(inventory, survey, is_vacant);
        if (slot)
            take_reading(inventory, slot, &survey->gpus[i]);
    }
    /* Setting `gpus` to the number that are left is how a person says that the rest have gone. */
    bool has_shrunk = is_vacant && wanted && wanted == survey->attached;
    for (size_t i = inventory->n_slots; i--;) {
        struct slot *slot = &inventory->slots[i];
        const struct gpu_reading *reading = find_reading(survey, slot);
        if (reading) {
            take_reading(inventory, slot, reading);
        } else if (has_shrunk && (int64_t)inventory->n_slots > wanted) {
            remove_slot(inventory, i);
        } else {
            replace_text(&slot->trouble, MISSING);
            slot->utilisation = slot->memory_mib_used = -1;
        }
    }
    inventory_expect(inventory, max_i64(wanted, survey->attached));
    inventory->boot = inventory->spool->boot;
    inventory_save(inventory);
}

void inventory_forget_samples(struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->n_slots; i++)
        inventory->slots[i].utilisation = inventory->slots[i].memory_mib_used = -1;
}

void inventory_forget_faults(struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->n_slots; i++) {
        replace_text(&inventory->slots[i].fault, "");
        replace_text(&inventory->slots[i].trouble, "");
    }
}

size_t inventory_offered(const struct inventory *inventory)
{
    size_t wanted = (size_t)inventory->config->gpus;
    return wanted && wanted < inventory->n_slots ? wanted : inventory->n_slots;
}

bool inventory_find_fault(const struct inventory *inventory, uint64_t numbers, struct error *fault)
{
    for (size_t i = 0; i < inventory_offered(inventory); i++) {
        const struct slot *slot = &inventory->slots[i];
        if (!(numbers >> i & 1) || (!*slot->fault && !*slot->trouble))
            continue;
        error_set(fault, ERROR_SYSTEM, "GPU %zu (%.95s) %.300s", i,
                  *slot->info.uuid ? slot->info.uuid : "never seen",
                  *slot->fault ? slot->fault : slot->trouble);
        return true;
    }
    return false;
}

struct gpu_sample inventory_sample(const struct inventory *inventory, size_t number)
{
    const struct slot *slot = &inventory->slots[number];
    return (struct gpu_sample){
        .utilisation = slot->utilisation,
        .memory_mib_used = slot->memory_mib_used,
        .idle_ms = slot->utilisation >= 0 && slot->utilisation < BUSY_PERCENT
                       ? monotonic_ms() - slot->busy_ms
                       : 0,
        .broken = *slot->fault || *slot->trouble,
    };
}
