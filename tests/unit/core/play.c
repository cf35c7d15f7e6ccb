#include "tests/unit/core/play.h"

#include <stdlib.h>

#include "core/identity.h"
#include "tests/unit/unit.h"

#define PART(name) extern const struct play_part name;
PARTS
#undef PART
#define PART(name) &(name),
const struct play_part *const play_parts[] = {PARTS NULL};

struct shown play_moment(int64_t at_ms)
{
    return show_duration(at_ms - LAB_EPOCH_MS);
}

void play_say_job(struct play *play, const struct job *job)
{
    SAY("at %s job %" PRId64 " ", play_moment(play->lab.now_ms).text, job->id);
}

static void on_start(struct lab *lab, const struct job *job)
{
    struct play *play = lab->context;
    if (play->quiet)
        return;
    play_say_job(play, job);
    SAY("%s on", job->attempt->number > 1 ? "resumes" : "starts");
    for (size_t rank = 0; rank < job->attempt->n_members; rank++)
        SAY(" %s", state_node(lab->state, job->attempt->members[rank].node)->name);
    SAY("\n");
}

static void on_decision(struct lab *lab, const struct decision *decision)
{
    struct play *play = lab->context;
    if (!play->quiet)
        PLAY_HOOK(on_decision, play, decision);
}

static void on_entry(struct lab *lab, struct bytes entry)
{
    (void)entry;
    struct play *play = lab->context;
    if (!play->quiet)
        PLAY_HOOK(on_entry, play);
    for (size_t i = 0; i < lab->state->changes.count; i++) {
        struct touched change = lab->state->changes.items[i];
        if (change.kind != RECORD_JOB)
            continue;
        const struct job *job = lab_job(lab, change.id);
        while (play->states.count < (size_t)job->id)
            VECTOR_PUSH(&play->states, JOB_QUEUED);
        int64_t before = play->states.items[job->id - 1];
        play->states.items[job->id - 1] = job->state;
        if (play->quiet || job->state == before || job->state == JOB_STARTING ||
            job->state == JOB_RUNNING || (job->state == JOB_QUEUED && before == JOB_STOPPING))
            continue;
        play_say_job(play, job);
        if (job->state == JOB_STOPPING)
            SAY("must stop: %s\n", job->attempt->reason);
        else if (job->state == JOB_QUEUED)
            SAY("is requeued: %s\n", job->reason);
        else
            SAY("ends %s\n", label_of(job_state_labels, job->state));
    }
}

void play_begin(struct play *play)
{
    if (play->lab.state)
        lab_close(&play->lab);
    play->states.count = 0;
    play->quiet = false;
    play->lab = (struct lab){
        .on_entry = on_entry, .on_decision = on_decision, .on_start = on_start, .context = play};
    lab_open(&play->lab);
}

void play_close(struct play *play)
{
    lab_close(&play->lab);
    free(play->states.items);
    buffer_close(&play->told);
    arena_close(&play->arena);
}

const char *play_option(const struct play *play, const char *name)
{
    for (size_t i = 1; i < play->n_words; i++) {
        const char *rest = play->words[i] + strlen(name);
        if (strncmp(play->words[i], name, strlen(name)) == 0 && (!*rest || *rest == '='))
            return rest + (*rest == '=');
    }
    return NULL;
}

const char *play_text(const struct play *play, const char *name, const char *usual)
{
    const char *text = play_option(play, name);
    return text ? text : usual;
}

int64_t play_number(const char *text, int64_t usual)
{
    struct error error;
    if (text && !parse_integer(text, -PRIORITY_MAX, INT32_MAX, &usual, &error))
        fail_msg("%s", error.message);
    return usual;
}

int64_t play_duration(const char *text, int64_t usual)
{
    struct error error;
    if (text && !parse_duration(text, &usual, &error))
        fail_msg("%s", error.message);
    return usual;
}

void play_request(struct play *play, int64_t actor, enum command_type type, const void *body)
{
    if (!lab_try(&play->lab, actor, type, body))
        SAY("refused: %s\n", play->lab.error.message);
}

int64_t play_user(struct play *play)
{
    const char *name = play_text(play, "user", "admin");
    const struct identity *user = identity_find(play->lab.state, IDENTITY_USER, name);
    return user ? user->id
                : lab_do(&play->lab, LAB_ADMIN, COMMAND_USER_ADD,
                         &(struct user_add){name, name, .administrator = true});
}

struct submit play_submission(struct play *play)
{
    struct submit submit = lab_submission(play->words[1], 1, 0);
    PLAY_HOOK(submit, play, &submit);
    return submit;
}

static const struct verb *find_verb(const char *name)
{
    for (const struct play_part *const *part = play_parts; *part; part++)
        for (size_t i = 0; i < (*part)->n_verbs; i++)
            if (strcmp((*part)->verbs[i].name, name) == 0)
                return &(*part)->verbs[i];
    return NULL;
}

void play_command(struct play *play, char *line)
{
    bool together = line[strlen(line) - 1] == '&';
    char *rest;
    play->n_words = 0;
    for (char *word = strtok_r(line, "> &", &rest); word && play->n_words < WORDS_MAX;
         word = strtok_r(NULL, " &", &rest))
        play->words[play->n_words++] = word;
    const struct verb *verb = find_verb(play->words[0]);
    if (verb)
        verb->run(play);
    else
        fail_msg("unknown command \"%s\"", play->words[0]);
    if (!together)
        lab_wait(&play->lab, 0);
}
