#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"
#include "client/draft.h"
#include "core/rate.h"
#include "sim/figures.h"
#include "sim/generate.h"
#include "sim/report.h"

enum { PROGRESS_EVERY_MS = 100 };

struct sim_options {
    const char *policy, *runs, *report, *placement;
    bool compare;
    struct amount window_ms, exit_delay_ms, restart_ms, warm_up_ms;
};

static const struct option_row sim_options[] = {
    OPTION(sim_options, policy, "policy", OPTION_TEXT, "NAME",
           "allot (the default), fifo, priority, round-robin or longest-first"),
    OPTION(sim_options, compare, "compare", OPTION_SWITCH, NULL,
           "Run every policy, and show them in one table"),
    OPTION(sim_options, placement, "placement", OPTION_TEXT, "HOW",
           "The pool's: pack (the default) or spread"),
    OPTION(sim_options, runs, "runs", OPTION_TEXT, "FILE", "Write every attempt, as CSV"),
    OPTION(sim_options, report, "report", OPTION_TEXT, "FILE", "Write a page of charts, as HTML"),
    OPTION(sim_options, window_ms, "window", OPTION_DURATION, "T", "How far back usage counts (7d)",
           .positive = true),
    OPTION(sim_options, exit_delay_ms, "exit-delay", OPTION_DURATION, "T",
           "From a stop notice until the job has gone (20s, at most 30s)"),
    OPTION(sim_options, restart_ms, "restart", OPTION_DURATION, "T",
           "What a resumed job spends before it makes progress (2m)"),
    OPTION(sim_options, warm_up_ms, "warm-up", OPTION_DURATION, "T",
           "Score from here on (one window, if the jobs span two)"),
    {0},
};

static int64_t given_or(struct amount amount, int64_t usual)
{
    return amount.given ? amount.value : usual;
}

static bool find_label(const char *const *labels, const char *flag, const char *word,
                       int64_t *value, struct error *error)
{
    *value = label_find(labels, word);
    if (*value >= 0)
        return true;
    struct buffer all = {0};
    for (size_t i = 0; labels[i]; i++)
        buffer_printf(&all, "%s%s", !i ? "" : labels[i + 1] ? ", " : " or ", labels[i]);
    error_set(error, ERROR_USAGE, "--%s: \"%s\" is not one of %s", flag, word, buffer_text(&all));
    buffer_close(&all);
    return false;
}

static bool read_rules(const struct sim_options *options, struct world_rules *rules,
                       struct error *error)
{
    int64_t discipline;
    int64_t exit_delay_ms = given_or(options->exit_delay_ms, EXIT_DELAY_DEFAULT_S * SECOND_MS);
    int64_t restart_ms = given_or(options->restart_ms, RESTART_DEFAULT_S * SECOND_MS);
    if (!find_label(discipline_labels, "policy", options->policy ? options->policy : "allot",
                    &discipline, error))
        return false;
    if (exit_delay_ms % SECOND_MS || restart_ms % SECOND_MS ||
        options->warm_up_ms.value % SECOND_MS)
        return FAIL(error, ERROR_USAGE, "the simulator works in whole seconds");
    if (exit_delay_ms > UNALLOCATED_GRACE_MAX_MS)
        return FAIL(
            error, ERROR_USAGE,
            "--exit-delay: an unallocated job is killed %s after its notice, so none takes longer",
            show_duration(UNALLOCATED_GRACE_MAX_MS).text);
    *rules = (struct world_rules){.discipline = (enum discipline)discipline,
                                  .window_ms = given_or(options->window_ms, WINDOW_DEFAULT_MS),
                                  .exit_delay_s = exit_delay_ms / SECOND_MS,
                                  .restart_s = restart_ms / SECOND_MS};
    return true;
}

struct progress {
    const char *policy;
    int64_t shown_ms;
};

static void show_progress(void *context, size_t completed, size_t jobs, int64_t now_s)
{
    struct progress *progress = context;
    if (monotonic_ms() - progress->shown_ms < PROGRESS_EVERY_MS)
        return;
    progress->shown_ms = monotonic_ms();
    fprintf(stderr, "\r%s: %zu%%, %zu of %zu jobs done, day %" PRId64 "\033[K", progress->policy,
            100 * completed / jobs, completed, jobs, now_s * SECOND_MS / DAY_MS);
}

static bool simulate(struct cli *cli, const struct scenario *scenario, struct world_rules rules,
                     const char *runs, struct score *score)
{
    const struct sim_options *options = cli->options;
    struct progress progress = {.policy = discipline_labels[rules.discipline]};
    struct schedule schedule;
    rules.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    rules.context = &progress;
    bool ok = world_play(scenario, &rules, &schedule, &cli->error) &&
              (!runs || schedule_save(&schedule, scenario, runs, &cli->error));
    if (rules.progress)
        fputs("\r\033[K", stderr);
    if (ok)
        *score = score_schedule(scenario, &rules, &schedule,
                                given_or(options->warm_up_ms, -SECOND_MS) / SECOND_MS, &cli->arena);
    schedule_close(&schedule);
    return ok;
}

static void print_figures(const struct score *scores, size_t count)
{
    struct figure figures[DISCIPLINE_COUNT][FIGURES] = {0};
    struct buffer headings = {0};
    struct grid grid;
    print_line("%" PRId64 " jobs on %" PRId64 " %ss, scored from %s to %s", scores->jobs,
               scores->gpus, unit_noun(scores->unit), show_wait(scores->from_s).text,
               show_wait(scores->to_s).text);
    print_line("%s", "");
    buffer_add_text(&headings, "POLICY");
    for (size_t i = 0; i < count; i++) {
        figures_of(&scores[i], figures[i]);
        buffer_printf(&headings, ",>%s", scores[i].policy);
    }
    grid_init(&grid, buffer_text(&headings));
    for (size_t row = 0; row < FIGURES; row++) {
        grid_text(&grid, figures[0][row].name);
        for (size_t i = 0; i < count; i++)
            grid_text(&grid, figures[i][row].value.text);
    }
    for (size_t i = 0; i < count && scores->rented_node_hours >= 0; i++) {
        if (!i)
            grid_text(&grid, "Rented node-hours");
        grid_printf(&grid, "%.1f", scores[i].rented_node_hours);
    }
    int64_t expired = 0;
    for (size_t i = 0; i < count; i++)
        expired += scores[i].expired;
    if (expired)
        grid_text(&grid, "Expired jobs");
    for (size_t i = 0; expired && i < count; i++)
        grid_number(&grid, scores[i].expired, 1);
    grid_finish(&grid);
    buffer_close(&headings);
}

static void print_recorded_waits(const struct score *score)
{
    const struct waits *both[] = {&score->recorded_waits, &score->waits};
    struct grid grid;
    if (!score->recorded_waits.jobs)
        return;
    print_line("%s", "");
    grid_init(&grid, "WAITS,>JOBS,>MEDIAN,>P90,>P99,>LONGEST");
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        grid_text(&grid, i ? score->policy : "as recorded");
        grid_number(&grid, both[i]->jobs, 1);
        grid_text(&grid, show_wait(both[i]->p50_s).text);
        grid_text(&grid, show_wait(both[i]->p90_s).text);
        grid_text(&grid, show_wait(both[i]->p99_s).text);
        grid_text(&grid, show_wait(both[i]->max_s).text);
    }
    grid_finish(&grid);
}

static void print_teams(const struct score *score, struct arena *arena)
{
    struct grid grid;
    print_line("%s", "");
    grid_init(
        &grid,
        arena_printf(arena,
                     "TEAM,>SHARE,>OWED %s-H,>DELIVERED,>OF OWED,>WAIT P50,>WAIT P90,>PREEMPTIONS",
                     unit_heading(score->unit)));
    for (size_t i = 0; i < score->n_teams; i++) {
        const struct team_score *team = &score->teams[i];
        grid_text(&grid, team->team);
        grid_text(&grid, show_percent(100 * team->share).text);
        grid_printf(&grid, "%.0f", team->owed_gpu_hours);
        grid_printf(&grid, "%.0f", team->delivered_gpu_hours);
        grid_text(&grid, show_percent(team->owed_delivered_pct).text);
        grid_text(&grid, show_wait(team->waits.p50_s).text);
        grid_text(&grid, show_wait(team->waits.p90_s).text);
        grid_number(&grid, team->preemptions, 1);
    }
    grid_finish(&grid);
}

static void print_bookings(const struct score *score)
{
    struct grid grid;
    if (!score->n_bookings)
        return;
    print_line("%s", "");
    grid_init(&grid, "BOOKING,>FROM,>UNTIL,REFUSED");
    for (size_t i = 0; i < score->n_bookings; i++) {
        const struct booking_outcome *booking = &score->bookings[i];
        grid_text(&grid, booking->booking);
        grid_text(&grid, booking->from_s < 0 ? "" : show_wait(booking->from_s).text);
        grid_text(&grid, booking->from_s < 0 ? "" : show_wait(booking->until_s).text);
        grid_text(&grid, booking->refusal);
    }
    grid_finish(&grid);
}

/* The last part of the path. */
static const char *title_of(struct arena *arena, const char *directory)
{
    char *title = arena_copy_text(arena, directory);
    for (size_t size = strlen(title); size > 1 && title[size - 1] == '/'; size--)
        title[size - 1] = 0;
    const char *slash = strrchr(title, '/');
    return slash && slash[1] ? slash + 1 : title;
}

static bool run_sim(struct cli *cli)
{
    const struct sim_options *options = cli->options;
    const char *directory = cli->operands.items[0];
    struct world_rules rules;
    struct scenario scenario;
    struct score scores[DISCIPLINE_COUNT];
    size_t count = 1;
    if (!read_rules(options, &rules, &cli->error))
        return false;
    bool ok = scenario_read(&scenario, directory, &cli->error) &&
              read_placement(options->placement, &scenario.placement, &cli->error) &&
              simulate(cli, &scenario, rules, options->runs, scores);
    for (struct world_rules other = rules; ok && options->compare && count < DISCIPLINE_COUNT;
         count++) {
        other.discipline = (enum discipline)((rules.discipline + count) % DISCIPLINE_COUNT);
        ok = simulate(cli, &scenario, other, NULL, &scores[count]);
    }
    scenario_close(&scenario);
    if (!ok || (options->report && !report_save(options->report, title_of(&cli->arena, directory),
                                                scores, count, &cli->error)))
        return false;
    if (cli->shared.json && options->compare) {
        print_json_array(&score_schema, scores, count);
    } else if (cli->shared.json) {
        print_json(&score_schema, scores);
    } else {
        print_figures(scores, count);
        print_recorded_waits(scores);
        if (!options->compare)
            print_teams(scores, &cli->arena);
        print_bookings(scores);
    }
    return true;
}

struct generate_options {
    struct amount seed, days, teams, nodes, gpus, load, small, slowdown;
    struct words gaming;
    bool control;
    struct amount pools, rack_size;
    struct words flexible;
};

static const struct option_row generate_options[] = {
    OPTION(generate_options, seed, "seed", OPTION_INTEGER, "N",
           "The same seed gives the same workload (1)"),
    OPTION(generate_options, days, "days", OPTION_COUNT, "N", "Of submissions (28)"),
    OPTION(generate_options, teams, "teams", OPTION_COUNT, "N",
           "Honest teams, beside one of half-pool jobs (8)"),
    OPTION(generate_options, nodes, "nodes", OPTION_COUNT, "N", "In all (64)"),
    OPTION(generate_options, gpus, "gpus", OPTION_COUNT, "N", "On each node (8)"),
    OPTION(generate_options, load, "load", OPTION_THOUSANDTHS, "X",
           "Work submitted, over capacity (1.1)"),
    OPTION(generate_options, pools, "pools", OPTION_COUNT, "N",
           "Divide the nodes and the jobs among this many (1)"),
    OPTION(generate_options, rack_size, "rack-size", OPTION_COUNT, "N",
           "Put the nodes in racks of this many"),
    OPTION(generate_options, flexible, "flexible", OPTION_WORDS, "WHAT",
           "Give jobs several options: pools or sizes; may be repeated"),
    OPTION(generate_options, gaming, "gaming", OPTION_WORDS, "HOW",
           "Add a team that games: priority, placeholders, full-runtime or split"),
    OPTION(generate_options, small, "small", OPTION_COUNT, "PERCENT",
           "Of the jobs, those that need only 0.1 to 0.5 of a GPU (0)"),
    OPTION(generate_options, slowdown, "slowdown", OPTION_COUNT, "PERCENT",
           "How much longer those take for sharing it (0)"),
    OPTION(generate_options, control, "control", OPTION_SWITCH, NULL,
           "The same work, but all play fair, and small jobs take whole GPUs"),
    {0},
};

static bool run_generate(struct cli *cli)
{
    const struct generate_options *options = cli->options;
    struct recipe recipe = {
        .seed = given_or(options->seed, 1),
        .days = given_or(options->days, 28),
        .teams = given_or(options->teams, 8),
        .nodes = given_or(options->nodes, 64),
        .gpus_per_node = given_or(options->gpus, 8),
        .milli_load = given_or(options->load, 1100),
        .is_control = options->control,
        .small_pct = options->small.value,
        .slowdown_pct = options->slowdown.value,
        .pools = given_or(options->pools, 1),
        .rack_size = options->rack_size.value,
    };
    for (size_t i = 0; i < options->flexible.count; i++) {
        int64_t what;
        if (!find_label(flexibility_labels, "flexible", options->flexible.items[i], &what,
                        &cli->error))
            return false;
        recipe.flexible[what] = true;
    }
    for (size_t i = 0; i < options->gaming.count; i++) {
        int64_t gaming;
        if (!find_label(gaming_labels, "gaming", options->gaming.items[i], &gaming, &cli->error))
            return false;
        recipe.gamers[gaming] = true;
    }
    struct scenario scenario;
    bool ok = scenario_generate(&scenario, &recipe, &cli->error) &&
              scenario_write(&scenario, cli->operands.items[0], &cli->error);
    if (ok)
        print_note("wrote %zu jobs for %" PRId64 " GPUs to %s", scenario.jobs.count,
                   scenario_gpus(&scenario), cli->operands.items[0]);
    scenario_close(&scenario);
    return ok;
}

const struct cli_command sim_commands[] = {
    {
        .name = "sim generate",
        CLI_OPERANDS("DIR", 1, 1),
        .summary = "Write a seeded workload for the simulator",
        .examples = "allot sim generate /tmp/lab --seed 7\n"
                    "allot sim generate /tmp/lab --gaming priority --gaming split",
        CLI_OPTIONS(generate_options, generate_options),
        .run = run_generate,
    },
    {
        .name = "sim",
        CLI_OPERANDS("DIR", 1, 1),
        .summary = "Play a workload through the scheduler, with no cluster",
        .details =
            "DIR holds jobs.csv, budgets.csv and nodes.csv, as `allot sim generate` writes them.",
        .examples = "allot sim /tmp/lab --runs runs.csv --report lab.html\n"
                    "allot sim /tmp/lab --compare",
        .traits = CLI_JSON,
        CLI_OPTIONS(sim_options, sim_options),
        .run = run_sim,
    },
    {0},
};
