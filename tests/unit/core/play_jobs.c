/* The scenarios' commands about jobs, and the passing of time. */
#include "client/batch.h"
#include "core/submit.h"
#include "policy/explain.h"
#include "tests/unit/core/play.h"
#include "tests/unit/unit.h"

/* A `gpus=` that is no whole number is left to the part that understands it. */
static void read_options(struct play *play, struct submit *submit)
{
    int64_t gpus;
    if (parse_integer(play_text(play, "gpus", ""), 0, INT32_MAX, &gpus, &(struct error){0}))
        submit->milli_gpus = gpus * WHOLE_GPU;
    submit->min_runtime_ms = play_duration(play_option(play, "min"), 0);
    submit->pool = play_text(play, "pool", "");
    submit->nodes = play_number(play_option(play, "nodes"), 0);
    assert_true(parse_decimal(play_text(play, "cpus", "0"), THOUSAND, &submit->milli_cpus,
                              &play->lab.error));
    submit->memory_mib = play_number(play_option(play, "gib"), 0) * 1024;
    submit->priority = play_number(play_option(play, "priority"), 0);
    submit->has_grace = play_option(play, "grace");
    submit->grace_ms = play_duration(play_option(play, "grace"), 0);
    submit->no_resume = play_option(play, "no-resume");
    submit->retries = play_number(play_option(play, "retries"), 0);
    submit->wait_if_lost = play_option(play, "wait-if-lost");
    submit->launch.terminal = play_option(play, "shell");
    submit->held = play_option(play, "held");
    const char *after = play_option(play, "after"), *array = play_option(play, "array");
    assert_true(batch_read_after((struct words){&after, after != NULL}, submit, &play->arena,
                                 &play->lab.error));
    assert_true(!array || batch_read_array(array, submit, &play->arena, &play->lab.error));
}

static void do_submit(struct play *play)
{
    struct submit submit = play_submission(play);
    struct behaviour behaviour = {play_duration(play_option(play, "work"), 0),
                                  play_duration(play_option(play, "launch"), 0),
                                  play_duration(play_option(play, "exit"), 10 * SECOND_MS),
                                  play_number(play_option(play, "status"), 0)};
    for (int64_t i = 0; i < play_number(play_option(play, "count"), 1); i++)
        if (!lab_submit(&play->lab, play_user(play), &submit, behaviour))
            SAY("refused: %s\n", play->lab.error.message);
}

static void explain(struct play *play, const struct job *job)
{
    struct outlook outlook = lab_outlook(&play->lab);
    struct explanation why = policy_explain(play->lab.state, &outlook, job, &play->arena);
    SAY("%s: %s\n", why.cause, why.answer);
}

static void do_why(struct play *play)
{
    explain(play, lab_job(&play->lab, play_number(play->words[1], 0)));
}

static void do_dry_run(struct play *play)
{
    struct submit submit = play_submission(play);
    struct job job;
    assert_true(submit_resolve(play->lab.state, state_identity(play->lab.state, play_user(play)),
                               &submit, &job, &play->arena, &play->lab.error));
    explain(play, &job);
}

static void do_wait(struct play *play)
{
    lab_wait(&play->lab, play_duration(play->words[1], 0));
}

static void do_update(struct play *play)
{
    struct update update = {play_number(play->words[1], 0), 0, play_submission(play)};
    update.values.budget = play_option(play, "budget");
    update.fields = (play_option(play, "budget") ? UPDATE_BUDGET : 0) |
                    (play_option(play, "gpus") ? UPDATE_SHAPE : 0) |
                    (play_option(play, "min") ? UPDATE_MIN_RUNTIME : 0) |
                    (play_option(play, "retries") ? UPDATE_RETRIES : 0);
    PLAY_HOOK(update, play, &update);
    play_request(play, play_user(play), COMMAND_UPDATE, &update);
}

static void do_control(struct play *play)
{
    static const char *const verbs[] = {"hold", "release", "requeue", NULL};
    int64_t job = play_number(play->words[1], 0), verb = label_find(verbs, play->words[0]);
    play_request(play, play_user(play),
                 verb < 0 ? COMMAND_CANCEL : (enum command_type)(COMMAND_HOLD + verb),
                 &(struct cancel){&job, 1, play_option(play, "force"), play_option(play, "force")});
}

static void do_quiet(struct play *play)
{
    play->quiet = strcmp(play->words[0], "quiet") == 0;
}

static void do_job(struct play *play)
{
    const struct job *job = lab_job(&play->lab, play_number(play->words[1], 0));
    SAY("%s, after %" PRId64 " attempts and %" PRId64 " preemptions",
        label_of(job_state_labels, job->state), job->attempts, job->preemptions);
    if (job->retries)
        SAY(" and %" PRId64 " failures", job->failures);
    if (job->exit_code >= 0)
        SAY(", with status %" PRId64, job->exit_code);
    SAY("\n");
}

static void tell_promise(struct play *play, const struct decision *decision)
{
    if (decision->type != COMMAND_PROMISE)
        return;
    struct lab *lab = &play->lab;
    const struct job *job = lab_job(lab, decision->body.promise.job);
    play_say_job(play, job);
    SAY("is promised");
    for (size_t i = 0; i < job->pledge->n_nodes; i++)
        SAY(" %s", state_node(lab->state, job->pledge->nodes[i])->name);
    SAY(" by %s\n", play_moment(job->pledge->start_ms).text);
}

static const struct verb verbs[] = {
    {"submit", do_submit},  {"why", do_why},      {"dry-run", do_dry_run}, {"wait", do_wait},
    {"cancel", do_control}, {"hold", do_control}, {"release", do_control}, {"requeue", do_control},
    {"update", do_update},  {"quiet", do_quiet},  {"loud", do_quiet},      {"job", do_job},
};

const struct play_part play_jobs = {verbs, COUNT_OF(verbs), .submit = read_options,
                                    .on_decision = tell_promise};
