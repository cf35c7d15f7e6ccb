#include "sim/scenario.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "core/standing.h"
#include "sim/output.h"

static bool save(struct buffer *text, const char *directory, const char *name, struct error *error)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", directory, name);
    bool ok = output_save(buffer_text(&path), buffer_bytes(text), error);
    buffer_close(&path);
    buffer_close(text);
    return ok;
}

static bool has_shapes(const struct scenario *scenario)
{
    bool any = false;
    for (size_t i = 0; i < scenario->nodes.count; i++)
        any |= scenario->nodes.items[i].shape.pool || scenario->nodes.items[i].shape.n_labels;
    for (size_t i = 0; i < scenario->jobs.count; i++)
        any |= scenario->jobs.items[i].shape.n_other_sizes > 0;
    return any;
}

bool scenario_write(const struct scenario *scenario, const char *directory, struct error *error)
{
    struct buffer text = {0};
    if (!directory_make(directory, 0777, error))
        return false;
    bool shaped = has_shapes(scenario);
    buffer_add_text(&text, "node,gpus");
    if (shaped)
        node_shape_write(NULL, &text);
    buffer_add_byte(&text, '\n');
    for (size_t i = 0; i < scenario->nodes.count; i++) {
        csv_add_text(&text, scenario->nodes.items[i].name);
        buffer_printf(&text, ",%" PRId64, scenario->nodes.items[i].gpus);
        if (shaped)
            node_shape_write(&scenario->nodes.items[i].shape, &text);
        buffer_add_byte(&text, '\n');
    }
    if (!save(&text, directory, "nodes.csv", error))
        return false;
    buffer_add_text(&text, "budget,weight\n");
    for (size_t i = 0; i < scenario->budgets.count; i++) {
        csv_add_text(&text, scenario->budgets.items[i].budget);
        buffer_printf(&text, ",%s\n",
                      show_decimal(scenario->budgets.items[i].weight, WEIGHT_ONE).text);
    }
    if (!save(&text, directory, "budgets.csv", error))
        return false;
    buffer_add_text(&text, "job,submit_s,budget,gpus,duration_s,min_runtime_s,priority");
    bool recorded = scenario->jobs.count && scenario->jobs.items[0].has_recorded_wait;
    if (recorded)
        buffer_add_text(&text, ",recorded_wait_s");
    if (shaped)
        job_shape_write(NULL, &text);
    buffer_add_byte(&text, '\n');
    for (size_t i = 0; i < scenario->jobs.count; i++) {
        const struct scenario_job *job = &scenario->jobs.items[i];
        csv_add_text(&text, job->name);
        buffer_printf(&text, ",%" PRId64 ",", job->submit_s);
        csv_add_text(&text, job->budget);
        buffer_printf(&text, ",%s,%" PRId64 ",%" PRId64 ",%" PRId64,
                      show_decimal(job->milli_gpus, WHOLE_GPU).text, job->duration_s,
                      job->min_runtime_s, job->priority);
        if (recorded)
            buffer_printf(&text, ",%" PRId64, job->recorded_wait_s);
        if (shaped)
            job_shape_write(&job->shape, &text);
        buffer_add_byte(&text, '\n');
    }
    return save(&text, directory, "jobs.csv", error);
}

void scenario_close(struct scenario *scenario)
{
    free(scenario->nodes.items);
    free(scenario->budgets.items);
    free(scenario->jobs.items);
    free(scenario->absences.items);
    free(scenario->bookings.items);
    arena_close(&scenario->arena);
    *scenario = (struct scenario){0};
}

int64_t scenario_gpus(const struct scenario *scenario)
{
    int64_t gpus = 0;
    for (size_t i = 0; i < scenario->nodes.count; i++)
        gpus += scenario->nodes.items[i].gpus;
    return gpus;
}

static int64_t count_cpus(const struct scenario *scenario)
{
    int64_t cpus = 0;
    for (size_t i = 0; i < scenario->nodes.count; i++)
        cpus += scenario->nodes.items[i].cpus;
    return cpus;
}

int64_t scenario_unit(const struct scenario *scenario)
{
    return !scenario_gpus(scenario) && count_cpus(scenario) ? UNIT_CORES : UNIT_GPUS;
}

int64_t scenario_size(const struct scenario *scenario)
{
    return scenario_unit(scenario) == UNIT_CORES ? count_cpus(scenario) : scenario_gpus(scenario);
}
