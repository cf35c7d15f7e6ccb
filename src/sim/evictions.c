#include "sim/evictions.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/table.h"
#include "core/spot.h"

enum { COLUMN_NODE, COLUMN_AT, COLUMN_BACK, COLUMNS };
static const char *const columns[] = {"node", "at_s", "back_s"};

static int compare_name(const void *name, const void *node)
{
    return strverscmp(name, ((const struct scenario_node *)node)->name);
}

static bool read_second(const struct table *table, size_t column, int64_t *at_s,
                        struct error *error)
{
    return table_number(table, column, 1, at_s, NULL, error) &&
           (*at_s <= SCENARIO_SECONDS_MAX ||
            TABLE_FAIL(table, column, error, "this is over the limit of %" PRId64,
                       SCENARIO_SECONDS_MAX));
}

static bool take_row(void *context, const struct table *table, struct error *error)
{
    struct scenario *scenario = context;
    const char *name = table_text(table, COLUMN_NODE);
    const struct scenario_node *node =
        bsearch(name, scenario->nodes.items, scenario->nodes.count, sizeof *node, compare_name);
    if (!node || !node->interruptible)
        return TABLE_FAIL(table, COLUMN_NODE, error,
                          "nodes.csv has no interruptible node \"%.64s\"", name);
    struct absence gone = {.node = (size_t)(node - scenario->nodes.items)},
                   back = {.node = gone.node, .is_back = true};
    if (!read_second(table, COLUMN_AT, &gone.at_s, error))
        return false;
    VECTOR_PUSH(&scenario->absences, gone);
    if (!*table_text(table, COLUMN_BACK))
        return true;
    if (!read_second(table, COLUMN_BACK, &back.at_s, error))
        return false;
    VECTOR_PUSH(&scenario->absences, back);
    return back.at_s > gone.at_s ||
           TABLE_FAIL(table, COLUMN_BACK, error, "this must be later than at_s");
}

static int compare_absences(const void *left, const void *right)
{
    const struct absence *a = left, *b = right;
    if (a->at_s != b->at_s)
        return COMPARE(a->at_s, b->at_s);
    return a->node != b->node ? COMPARE(a->node, b->node) : b->is_back - a->is_back;
}

bool evictions_read(struct scenario *scenario, const char *path, struct error *error)
{
    if (access(path, F_OK) != 0)
        return true;
    struct table *table = table_open_with_optional(path, columns, COLUMN_BACK, COLUMNS, error);
    if (!table)
        return false;
    bool ok = table_read(table, take_row, scenario, error);
    table_close(table);
    if (scenario->absences.count)
        qsort(scenario->absences.items, scenario->absences.count, sizeof(struct absence),
              compare_absences);
    return ok;
}

bool absence_apply(struct stage *stage, const struct absence *absence, int64_t notice_s,
                   struct error *error)
{
    const char *name = stage->state.nodes.items[absence->node]->name;
    if (absence->is_back)
        return stage_apply(stage, STAGE_USER, COMMAND_NODE_RESUME, &(struct node_drain){name, ""},
                           error);
    return stage_apply(stage, STAGE_NODES + (int64_t)absence->node, COMMAND_NODE_EVICT,
                       &(struct node_evict){name, notice_s * SECOND_MS, false, ""}, error);
}
