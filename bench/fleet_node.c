#include "bench/fleet_node.h"

#include <signal.h>
#include <stdlib.h>

#include <utlist.h>

#include "base/system.h"

enum {
    DESCRIBED_GPUS_MAX = 64, /* A node with more can only have pretend ones. */
    GPU_MEMORY_MIB = 81559,
    CPUS_PER_GPU = 16,
    MEMORY_MIB_PER_GPU = 256 * 1024,
    RENDEZVOUS_PORT = 29500,
};

/* One member of an attempt. */
struct pretence {
    struct fleet_node *node;
    struct report report;
    int64_t start_ms, min_runtime_ms, time_limit_ms;
    bool listed, unreported;
    uv_timer_t timer;
    struct pretence *prev, *next;
};

static int64_t age_ms(const struct pretence *attempt)
{
    return monotonic_ms() - attempt->start_ms;
}

static void send_reports(uv_idle_t *reporting)
{
    struct fleet_node *node = reporting->data;
    VECTOR(struct report) reports = {0};
    uv_idle_stop(reporting);
    if (!uplink_is_welcome(node->uplink))
        return;
    for (struct pretence *attempt = node->attempts; attempt; attempt = attempt->next) {
        if (!attempt->unreported)
            continue;
        attempt->unreported = false;
        attempt->report.age_ms = age_ms(attempt);
        if (!attempt->report.ending)
            attempt->report.ran_ms = attempt->report.age_ms;
        VECTOR_PUSH(&reports, attempt->report);
    }
    if (reports.count)
        uplink_report(node->uplink, &(struct node_report){reports.items, reports.count});
    free(reports.items);
}

static void report_soon(struct pretence *attempt)
{
    attempt->unreported = true;
    uv_idle_start(&attempt->node->reporting, send_reports);
}

static void end(struct pretence *attempt, enum ending ending, int64_t exit_code)
{
    struct fleet_setting *setting = attempt->node->setting;
    attempt->report.ending = ending;
    attempt->report.exit_code = exit_code;
    attempt->report.ran_ms = age_ms(attempt);
    setting->counts.ended++;
    setting->unreleased++;
    uv_timer_stop(&attempt->timer);
    report_soon(attempt);
}

static void give_notice(struct pretence *attempt, enum ending ending)
{
    attempt->report.noticed = true;
    attempt->report.notice_ms = age_ms(attempt);
    end(attempt, ending, 128 + SIGTERM);
}

/* A report is due at the start, when the minimum runtime has passed, hourly, and at the end. */
static void on_timer(uv_timer_t *timer)
{
    struct pretence *attempt = timer->data;
    int64_t run_ms = attempt->node->setting->run_ms, age = age_ms(attempt);
    if (run_ms != RUNS_UNTIL_STOPPED && age >= run_ms) {
        end(attempt, ENDING_EXITED, 0);
        return;
    }
    if (attempt->time_limit_ms && age >= attempt->time_limit_ms) {
        give_notice(attempt, ENDING_TIMED_OUT);
        return;
    }
    int64_t due_ms = age + HOUR_MS;
    const int64_t moments[] = {run_ms, attempt->min_runtime_ms, attempt->time_limit_ms};
    for (size_t i = 0; i < COUNT_OF(moments); i++)
        if (moments[i] > age)
            due_ms = min_i64(due_ms, moments[i]);
    report_soon(attempt);
    uv_update_time(timer->loop);
    uv_timer_start(timer, on_timer, (uint64_t)(due_ms - age + 1), 0);
}

static void free_attempt(uv_handle_t *timer)
{
    free(timer->data);
}

static void let_go(struct pretence *attempt)
{
    struct fleet_setting *setting = attempt->node->setting;
    if (attempt->report.ending) {
        histogram_add(&setting->counts.exit_ms, age_ms(attempt) - attempt->report.ran_ms,
                      &setting->counts.arena);
        setting->unreleased--;
    } else {
        setting->counts.strays++;
    }
    setting->attempts--;
    DL_DELETE(attempt->node->attempts, attempt);
    uv_close((uv_handle_t *)&attempt->timer, free_attempt);
}

static struct pretence *find(const struct fleet_node *node, const struct assignment *assignment)
{
    struct pretence *attempt = node->attempts;
    while (attempt && (attempt->report.job != assignment->job ||
                       attempt->report.attempt != assignment->attempt))
        attempt = attempt->next;
    return attempt;
}

static void launch(struct fleet_node *node, const struct assignment *assignment)
{
    struct pretence *attempt = must_alloc(sizeof *attempt);
    *attempt = (struct pretence){node,
                                 {assignment->job, assignment->attempt, .detail = ""},
                                 monotonic_ms(),
                                 assignment->min_runtime_ms,
                                 assignment->time_limit_ms,
                                 .listed = true};
    uv_timer_init(node->setting->loop, &attempt->timer);
    attempt->timer.data = attempt;
    DL_APPEND(node->attempts, attempt);
    node->setting->attempts++;
    if (assignment->started || assignment->stop) {
        end(attempt, assignment->started ? ENDING_LOST : ENDING_SKIPPED, 0);
        return;
    }
    attempt->report.started = true;
    attempt->report.port = assignment->rank ? 0 : RENDEZVOUS_PORT;
    node->setting->counts.started++;
    on_timer(&attempt->timer);
}

static void on_assigned(void *context, const struct assignment *assignment)
{
    struct fleet_node *node = context;
    struct pretence *attempt = find(node, assignment);
    if (attempt)
        attempt->listed = true;
    if (assignment->index < node->index)
        return;
    node->index = assignment->index;
    if (!attempt)
        launch(node, assignment);
    else if (assignment->stop && !attempt->report.ending)
        give_notice(attempt, ENDING_EXITED);
}

static void on_released(void *context, const struct assignment *assignment)
{
    struct fleet_node *node = context;
    struct pretence *attempt = find(node, assignment);
    if (assignment->index < node->index)
        return;
    node->index = assignment->index;
    if (attempt)
        let_go(attempt);
}

static void on_greeting(void *context)
{
    struct fleet_node *node = context;
    node->setting->counts.hellos++;
    for (struct pretence *attempt = node->attempts; attempt; attempt = attempt->next)
        attempt->listed = false;
}

static void report_everything(void *context)
{
    struct fleet_node *node = context;
    for (struct pretence *attempt = node->attempts; attempt; attempt = attempt->next)
        report_soon(attempt);
}

static bool on_welcomed(void *context, const struct welcome *welcome, struct error *error)
{
    struct fleet_node *node = context;
    struct pretence *attempt, *following;
    if (welcome->index < node->index)
        return REFUSE(error, "its log is behind what this node has seen");
    node->index = welcome->index;
    DL_FOREACH_SAFE (node->attempts, attempt, following)
        if (!attempt->listed)
            let_go(attempt);
    report_everything(node);
    node->setting->counts.welcomes++;
    node->setting->counts.last_welcome_ms = node->welcomed_ms = monotonic_ms();
    return true;
}

static struct heartbeat on_heartbeat(void *context)
{
    struct fleet_node *node = context;
    for (size_t i = 0; i < node->join.n_devices; i++)
        node->samples[i] = node->attempts ? (struct gpu_sample){97, GPU_MEMORY_MIB / 2, 0, false}
                                          : (struct gpu_sample){0, 1, HOUR_MS, false};
    return (struct heartbeat){
        {.ailment.fault = "", .repair_failure = ""}, node->samples, node->join.n_devices};
}

static void ignore_stream(void *context, const struct stream_dial *dial)
{
    (void)context, (void)dial;
}

static void ignore_order(void *context, const struct care_order *order)
{
    (void)context, (void)order;
}

static bool ignore_message(void *context, const struct message *message, struct error *error)
{
    (void)context, (void)message, (void)error;
    return true;
}

/* As large as a real node's description, and the same in every run. */
static void describe(struct fleet_node *node)
{
    const struct principal *principal = &node->credential.principal;
    int64_t gpus = node->setting->gpus;
    size_t described = gpus <= DESCRIBED_GPUS_MAX ? (size_t)gpus : 0;
    struct gpu_info *devices = ARENA_NEW(&node->arena, struct gpu_info, described);
    for (size_t i = 0; i < described; i++)
        devices[i] = (struct gpu_info){
            arena_printf(&node->arena, "GPU-%08zx-0000-0000-%016" PRIx64, i, principal->nonce),
            "NVIDIA H100 80GB HBM3", GPU_MEMORY_MIB};
    node->samples = ARENA_NEW(&node->arena, struct gpu_sample, described);
    node->join = (struct node_join){gpus,
                                    min_i64(gpus * CPUS_PER_GPU * THOUSAND, NODE_MILLI_CPUS_MAX),
                                    min_i64(gpus * MEMORY_MIB_PER_GPU, NODE_MEMORY_MIB_MAX),
                                    principal->name,
                                    devices,
                                    described,
                                    "",
                                    .instance = principal->nonce};
}

void fleet_node_start(struct fleet_node *node, struct fleet_setting *setting)
{
    static const struct uplink_hooks hooks = {.greeting = on_greeting,
                                              .welcomed = on_welcomed,
                                              .assigned = on_assigned,
                                              .released = on_released,
                                              .stream_wanted = ignore_stream,
                                              .heartbeat = on_heartbeat,
                                              .ordered = ignore_order,
                                              .reports_dropped = report_everything,
                                              .told = ignore_message};
    node->setting = setting;
    describe(node);
    uv_idle_init(setting->loop, &node->reporting);
    node->reporting.data = node;
    node->uplink = uplink_open(&(struct uplink_options){.loop = setting->loop,
                                                        .network = setting->network,
                                                        .credential = &node->credential,
                                                        .replicas = setting->config->replicas,
                                                        .n_replicas = setting->config->n_replicas,
                                                        .join = &node->join,
                                                        .hooks = &hooks,
                                                        .context = node,
                                                        .first_replica = setting->first_replica});
    uplink_introduce(node->uplink);
}
