#include "client/cli/node_show.h"

#include <stdio.h>
#include <string.h>

#include "client/cli/grid.h"
#include "client/cli/print.h"
#include "core/labels.h"

static void add_remark(struct buffer *remarks, const char *before, const char *text)
{
    if (*text)
        buffer_printf(remarks, "%s%s%s", remarks->size ? "; " : "", before, text);
}

static struct shown show_booking(const struct node_view *node, int64_t now_ms)
{
    struct shown shown;
    bool begun = node->booked_from_ms <= now_ms;
    int64_t ms = max_i64((begun ? node->booked_until_ms : node->booked_from_ms) - now_ms, 0);
    snprintf(shown.text, sizeof shown.text, "%" PRId64 "%s %.12s", node->booking,
             begun ? " for another" : ", due in", show_rough_duration(ms).text);
    return shown;
}

static void add_remarks(struct grid *grid, const struct node_view *node, int64_t now_ms)
{
    struct buffer remarks = {0};
    add_remark(&remarks, "", node->interruptible ? "interruptible" : "");
    add_remark(&remarks, "", node->reason);
    if (strcmp(node->fault, node->reason) != 0)
        add_remark(&remarks, "fault: ", node->fault);
    if (node->empty_by_ms)
        add_remark(&remarks, "empty within ", show_rough_duration(node->empty_by_ms - now_ms).text);
    add_remark(&remarks, "", node->outlook);
    if (node->promised_to)
        add_remark(&remarks, "promised to job ", show_decimal(node->promised_to, 1).text);
    if (node->booking)
        add_remark(&remarks, "in booking ", show_booking(node, now_ms).text);
    add_remark(&remarks, "limits not enforced: ", node->unenforced);
    grid_text(grid, buffer_text(&remarks));
    buffer_close(&remarks);
}

static struct shown show_part(struct shown used, struct shown all)
{
    struct shown part;
    snprintf(part.text, sizeof part.text, "%.23s/%.23s", used.text, all.text);
    return part;
}

static struct shown show_units(int64_t milli_used, int64_t milli_all)
{
    return show_part(show_decimal(milli_used, THOUSAND), show_decimal(milli_all, THOUSAND));
}

static struct shown show_memory_use(int64_t used_mib, int64_t all_mib)
{
    return show_part(used_mib ? show_memory(used_mib) : show_decimal(0, 1), show_memory(all_mib));
}

static void add_percent(struct grid *grid, int64_t percent)
{
    if (percent < 0)
        grid_text(grid, "");
    else
        grid_printf(grid, "%" PRId64 "%%", percent);
}

bool node_show_list(struct cli *cli)
{
    struct nodes_view view;
    if (!cli_read(cli, QUERY_NODES, NULL, NULL, &nodes_view_schema, &view))
        return false;
    if (cli->shared.json) {
        print_json_array(&node_view_schema, view.nodes, view.n_nodes);
        return true;
    }
    bool has_real_gpus = false, has_labels = false;
    for (size_t i = 0; i < view.n_nodes; i++) {
        has_real_gpus |= *view.nodes[i].gpu_model != 0;
        has_labels |= view.nodes[i].n_labels > 0;
    }
    struct grid grid;
    grid_init(&grid,
              arena_printf(&cli->arena, "NODE,POOL,STATE,>GPUS,%s>CPUS,>MEMORY,>JOBS,%sNOTE",
                           has_real_gpus ? "MODEL,>BUSY," : "", has_labels ? "LABELS," : ""));
    for (const struct node_view *node = view.nodes; node < view.nodes + view.n_nodes; node++) {
        grid_text(&grid, node->name);
        grid_text(&grid, node->pool);
        grid_text(&grid, label_of(node_status_labels, node->state));
        grid_text(&grid, show_units(node->milli_gpus_used, node->milli_gpus).text);
        if (has_real_gpus) {
            grid_text(&grid, node->gpu_model);
            add_percent(&grid, node->gpu_utilisation);
        }
        grid_text(&grid, show_units(node->milli_cpus_used, node->milli_cpus).text);
        grid_text(&grid, show_memory_use(node->memory_mib_used, node->memory_mib).text);
        grid_number(&grid, node->jobs, 1);
        if (has_labels)
            grid_text(&grid, labels_text(LABELS_OF(node, labels), &cli->arena));
        add_remarks(&grid, node, view.now_ms);
    }
    grid_finish(&grid);
    return true;
}

static void print_row(const char *label, const char *before, const char *value)
{
    if (*value)
        print_line("%-9s%s%s", label, before, value);
}

static void print_gpus(const struct node_view *node)
{
    struct grid grid;
    struct buffer jobs = {0};
    grid_init(&grid, ">GPU,UUID,MODEL,>MEMORY,>BUSY,>IDLE,>HELD,JOBS,NOTE");
    for (const struct gpu_view *gpu = node->devices; gpu < node->devices + node->n_devices; gpu++) {
        jobs.size = 0;
        for (size_t i = 0; i < gpu->n_jobs; i++)
            buffer_printf(&jobs, "%s%" PRId64, i ? "," : "", gpu->jobs[i]);
        grid_number(&grid, gpu->number, 1);
        grid_text(&grid, gpu->uuid);
        grid_text(&grid, gpu->model);
        grid_text(&grid, !gpu->memory_mib ? ""
                         : gpu->memory_mib_used < 0
                             ? show_memory(gpu->memory_mib).text
                             : show_memory_use(gpu->memory_mib_used, gpu->memory_mib).text);
        add_percent(&grid, gpu->utilisation);
        grid_text(&grid, gpu->idle_ms > 0 ? show_rough_duration(gpu->idle_ms).text : "");
        grid_text(&grid, gpu->milli_held ? show_decimal(gpu->milli_held, THOUSAND).text : "");
        grid_text(&grid, buffer_text(&jobs));
        grid_text(&grid, gpu->broken                          ? "broken"
                         : !*node->gpu_model && !*node->fault ? "pretend"
                                                              : "");
    }
    buffer_close(&jobs);
    putchar('\n');
    grid_finish(&grid);
}

bool node_show_status(struct cli *cli)
{
    struct nodes_query query = {.name = cli->operands.items[0]};
    struct nodes_view view;
    if (!*query.name)
        return FAIL(&cli->error, ERROR_USAGE, "give a node's name: `allot node list` shows them");
    if (!cli_read(cli, QUERY_NODES, &nodes_query_schema, &query, &nodes_view_schema, &view))
        return false;
    if (view.n_nodes != 1)
        return FAIL(&cli->error, ERROR_MALFORMED, "the answer is not about one node");
    const struct node_view *node = view.nodes;
    if (cli->shared.json) {
        print_json(&node_view_schema, node);
        return true;
    }
    print_row("Node", "", node->name);
    print_row("State", "", label_of(node_status_labels, node->state));
    print_row("Drained", node->auto_drained ? "automatically: " : "by a person: ", node->reason);
    print_row("Fault", "", node->fault);
    print_row("Next", "", node->outlook);
    if (node->empty_by_ms)
        print_row("Empty by", "", show_moment(node->empty_by_ms, view.now_ms).text);
    if (node->promised_to)
        print_row("Promised", "to job ", show_decimal(node->promised_to, 1).text);
    if (node->booking)
        print_row("Booking", "", show_booking(node, view.now_ms).text);
    print_row("Pool", "", node->pool);
    print_row("Labels", "", labels_text(LABELS_OF(node, labels), &cli->arena));
    print_row("Spot", "",
              node->interruptible ? "interruptible: it takes only unallocated work" : "");
    print_row("Host", "", node->host);
    print_row("GPUs", "", show_units(node->milli_gpus_used, node->milli_gpus).text);
    print_row("CPUs", "", show_units(node->milli_cpus_used, node->milli_cpus).text);
    print_row("Memory", "", show_memory_use(node->memory_mib_used, node->memory_mib).text);
    print_row("Limits", "not enforced: ", node->unenforced);
    if (node->n_devices)
        print_gpus(node);
    return true;
}
