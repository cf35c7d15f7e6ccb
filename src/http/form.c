#include "http/form.h"

#include <string.h>

#include "base/text.h"
#include "core/launch_options.h"
#include "core/model.h"
#include "wire/views.h"

struct exception {
    const struct schema *schema; /* NULL is any. */
    const char *field;
    const char *name;
    bool is_left_out, is_required;
    bool is_flat; /* A struct whose inputs are its owner's. */
    enum input_kind kind;
    const char *const *labels;
    int64_t scale; /* If neither its name nor its flags say. */
};

static const char *const on_lost_labels[] = {"requeue", "wait", NULL};
static const char *const truncation_labels[] = {"never", "at_first", "always", NULL};

/* The new names are those that a job_view shows. */
static const struct exception exceptions[] = {
    {&submit_schema, "budget", .is_required = true},
    {&submit_schema, "launch", .is_flat = true},
    {&submit_schema, "environment", .kind = INPUT_ENVIRONMENT},
    {&submit_schema, "wait_if_lost", .name = "on_lost", .labels = on_lost_labels},
    {&launch_schema, "arguments", .name = "command"},
    {&launch_schema, "directory", .is_required = true},
    {&launch_schema, "stop_signal", .name = "signal", .labels = stop_signal_labels},
    {&launch_schema, "launcher", .labels = launcher_labels},
    {&launch_schema, "truncation", .labels = truncation_labels},
    {&launch_schema, "terminal", .is_left_out = true},
    {&launch_schema, "rows", .is_left_out = true},
    {&launch_schema, "columns", .is_left_out = true},
    {&update_schema, "fields", .is_left_out = true},
    {&update_schema, "values", .is_flat = true},
    {NULL, "placement", .labels = placement_labels},
    {NULL, "unit", .labels = unit_labels},
    {&reserve_schema, "node_milli_gpus", .name = "node_gpus"},
    {&jobs_query_schema, "states", .kind = INPUT_SET, .labels = job_state_labels},
    {&job_query_schema, "until_ended", .is_left_out = true},
    {&job_query_schema, "after_version", .is_left_out = true},
    {&budget_set_schema, "budgets", .is_required = true},
    {&budget_weight_schema, "budget", .is_required = true},
    {&budget_weight_schema, "guarantee", .kind = INPUT_OR_NONE, .scale = THOUSAND},
    {&budget_weight_schema, "limit", .kind = INPUT_OR_NONE, .scale = THOUSAND},
    {&budget_move_schema, "weight", .scale = MILLION},
    {&loan_start_schema, "share", .scale = MILLION},
    {&pool_set_schema, "auto_drain", .scale = MILLION},
};

static const struct {
    const char *input;
    enum update_field field;
} changes[] = {
    {"name", UPDATE_NAME},
    {"budget", UPDATE_BUDGET},
    {"pool", UPDATE_POOL},
    {"gpus", UPDATE_SHAPE},
    {"nodes", UPDATE_SHAPE},
    {"cpus", UPDATE_CPUS},
    {"memory_mib", UPDATE_MEMORY},
    {"min_runtime_ms", UPDATE_MIN_RUNTIME},
    {"grace_ms", UPDATE_GRACE},
    {"time_limit_ms", UPDATE_TIME_LIMIT},
    {"priority", UPDATE_PRIORITY},
    {"retries", UPDATE_RETRIES},
    {"require", UPDATE_REQUIRE},
    {"within", UPDATE_WITHIN},
    {"begin", UPDATE_BEGIN},
    {"start_by", UPDATE_START_BY},
    {"reservation", UPDATE_RESERVATION},
    {"gpu_memory_mib", UPDATE_GPU_MEMORY},
    {"placement", UPDATE_PLACEMENT},
};

int64_t form_update_field(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (strcmp(changes[i].input, name) == 0)
            return changes[i].field;
    return 0;
}

/* An update holds a whole submission, of which only some parts can change. */
static void keep_changeable(struct form *form)
{
    size_t kept = 0;
    for (size_t i = 0; i < form->count; i++) {
        form->inputs[i].required = false;
        if (!form->inputs[i].base || form_update_field(form->inputs[i].name))
            form->inputs[kept++] = form->inputs[i];
    }
    form->count = kept;
}

static struct exception exception_of(const struct schema *schema, const struct field *field)
{
    for (size_t i = 0; i < COUNT_OF(exceptions); i++)
        if ((!exceptions[i].schema || exceptions[i].schema == schema) &&
            strcmp(exceptions[i].field, field->name) == 0)
            return exceptions[i];
    return (struct exception){0};
}

static int64_t scale_of(const struct field *field)
{
    if (field->flags & MILLIONTHS)
        return MILLION;
    return field->flags & THOUSANDTHS || strstr(field->name, "milli_") ? THOUSAND : 1;
}

static const char *plain_name(const struct field *field)
{
    const char *name = text_after(field->name, "milli_");
    return name ? name : field->name;
}

/* Whether the first is `has_x` or `keeps_x`, and the second x, `milli_x` or x with its unit. */
static bool vouches_for(const struct field *flag, const struct field *field)
{
    const char *subject = text_after(flag->name, "has_");
    subject = subject ? subject : text_after(flag->name, "keeps_");
    const char *rest =
        subject && flag->type == FIELD_BOOL ? text_after(plain_name(field), subject) : NULL;
    return rest && (!*rest || strcmp(rest, "_ms") == 0 || strcmp(rest, "_mib") == 0);
}

static void add_inputs(struct form *form, const struct schema *schema, size_t base)
{
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i], *end = schema->fields + schema->n_fields;
        struct exception exception = exception_of(schema, field);
        struct input input = {exception.name ? exception.name : plain_name(field),
                              field,
                              base,
                              exception.kind,
                              exception.labels ? exception.labels : field->labels,
                              exception.scale ? exception.scale : scale_of(field),
                              .required = exception.is_required || field->flags & REQUIRED};
        bool is_implied = false;
        for (const struct field *other = schema->fields; other < end; other++) {
            is_implied |= vouches_for(field, other);
            if (vouches_for(other, field)) {
                input.flag = other;
                input.flag_if_given = text_after(other->name, "has_");
            }
        }
        if (exception.is_flat) {
            add_inputs(form, field->schema, base + field->offset);
        } else if (!exception.is_left_out && !is_implied && field->type != FIELD_DIGEST) {
            ALLOT_ASSERT(form->count < FORM_INPUTS_MAX);
            form->inputs[form->count++] = input;
        }
    }
}

const struct form *form_of(const struct schema *schema, struct arena *arena)
{
    struct form *form = ARENA_NEW(arena, struct form, 1);
    add_inputs(form, schema, 0);
    if (schema == &update_schema)
        keep_changeable(form);
    return form;
}

const struct input *form_find(const struct form *form, const char *name)
{
    for (size_t i = 0; i < form->count; i++)
        if (strcmp(form->inputs[i].name, name) == 0)
            return &form->inputs[i];
    return NULL;
}
