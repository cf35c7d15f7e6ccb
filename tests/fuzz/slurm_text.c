#include "tests/fuzz/slurm_text.h"

#include <string.h>

#include "slurm/hostlist.h"
#include "slurm/layout.h"
#include "slurm/sacct.h"
#include "slurm/sbatch.h"
#include "tests/fuzz/fuzz.h"

/* A cluster with two budgets, two nodes and an array of two jobs. */
static bool answer(void *context, int64_t kind, const struct schema *schema, const void *query,
                   const struct schema *reply_schema, void *reply)
{
    static const struct budget_view budgets[] = {{.budget = "a"}, {.budget = "a/b", .leaf = true}};
    static const struct node_view nodes[] = {{.pool = "a", .milli_gpus = 8000, .milli_cpus = 9000},
                                             {.pool = "b", .milli_cpus = 500}};
    static const struct job_summary jobs[] = {{.id = 1, .array_index = 2},
                                              {.id = 2, .array_index = 3}};
    (void)context, (void)schema, (void)query;
    memset(reply, 0, reply_schema->size);
    if (kind == QUERY_BUDGETS)
        *(struct budgets_view *)reply = (struct budgets_view){budgets, .n_budgets = 2};
    else if (kind == QUERY_NODES)
        *(struct nodes_view *)reply = (struct nodes_view){nodes, .n_nodes = 2};
    else if (kind == QUERY_JOBS)
        *(struct jobs_page *)reply = (struct jobs_page){jobs, .n_jobs = 2};
    return true;
}

void check_sbatch(const char *text, struct arena *arena)
{
    struct error error = {0};
    struct client_config config = {
        .identity = "user:b:00", .budget = "a", .pool = "", .min_runtime = "0"};
    struct draft draft = {.script_path = "job", .script = bytes_of_text(text)};
    struct sbatch sbatch = {arena, &error, &config, .read = answer};
    struct submit submit;
    if (!fuzz_outcome(sbatch_read(&sbatch, &draft) && sbatch_translate(&sbatch, &draft) &&
                          draft_finish(&draft, &config, &submit, arena, &error),
                      &error))
        return;
    sbatch_finish(&sbatch, &draft, &submit);
    ALLOT_ASSERT(submit.nodes > 0 && submit.milli_gpus >= 0 && submit.milli_cpus >= 0 &&
                 submit.memory_mib >= 0 && submit.launch.n_aliases);
}

/* Each task of a step that is allowed has its own id, and only GPUs of its node. */
void check_srun(const char *text, struct arena *arena)
{
    static const struct fellow fellows[] = {
        {"a", "n1", 4000, 8000}, {"b", "n2", 3000, 8000}, {"c", "n3", 3000, 500}};
    struct allocation allocation = {.assignment = {.fellows = fellows, .n_fellows = 3}};
    struct slurm_options options = {.command = COMMAND_SRUN, .arena = arena};
    struct error error = {0};
    struct words words = {0};
    struct layout layout = {0};
    if (strchr(text, '/')) /* That would name a file to read. */
        return;
    allocation_name_hosts(&allocation, arena);
    for (char *rest = arena_copy_text(arena, text), *word; (word = strsep(&rest, " "));)
        words_add(&words, word, arena);
    if (!fuzz_outcome(slurm_options_read(&options, &words, "", &error) &&
                          layout_plan(&layout, &allocation, &options, &error),
                      &error))
        return;
    bool *seen = ARENA_NEW(arena, bool, layout.tasks);
    int64_t count = 0;
    for (int64_t node = 0; node < layout.n_nodes; node++) {
        for (int64_t local = 0; local < layout.nodes[node].tasks; local++, count++) {
            size_t n_gpus;
            const int64_t *gpus = layout_task_gpus(&layout, node, local, &n_gpus);
            int64_t id = layout_task_id(&layout, node, local);
            ALLOT_ASSERT(id >= 0 && id < layout.tasks && !seen[id]);
            ALLOT_ASSERT(!n_gpus ||
                         gpus[n_gpus - 1] < allocation_gpus(&allocation, layout.nodes[node].rank));
            seen[id] = true;
        }
    }
    ALLOT_ASSERT(count == layout.tasks);
}

/* Every row is accounted for, and the simulator reads what comes of them. */
void check_sacct(const char *text, struct arena *arena)
{
    const char *path = fuzz_file("history", bytes_of_text(text), arena);
    struct error error = {0};
    struct scenario scenario, again = {0};
    struct sacct_summary summary;
    if (fuzz_outcome(sacct_import((struct words){&path, 1}, &(struct sacct_choices){0}, &scenario,
                                  &summary, &error),
                     &error)) {
        int64_t rows = summary.used;
        for (size_t i = 0; i < summary.n_left_out; i++)
            rows += summary.left_out[i].rows;
        ALLOT_ASSERT(rows == summary.rows && summary.used == summary.jobs + summary.requeues);
        ALLOT_ASSERT(scenario_write(&scenario, fuzz_directory(), &error) &&
                     scenario_read(&again, fuzz_directory(), &error) &&
                     again.jobs.count == scenario.jobs.count);
    }
    scenario_close(&scenario);
    scenario_close(&again);
}

void check_hostlist(const char *text, struct arena *arena)
{
    struct error error = {0};
    struct words names = {0}, again = {0};
    if (!fuzz_outcome(hostlist_expand(text, &names, arena, &error), &error))
        return;
    ALLOT_ASSERT(hostlist_expand(hostlist_compress(names, arena), &again, arena, &error) &&
                 again.count == names.count);
    for (size_t i = 0; i < again.count; i++)
        ALLOT_ASSERT(strcmp(names.items[i], again.items[i]) == 0);
}
