/* The player of the scenarios in tests/scenarios. Each file play_NAME.c here defines the part
 * play_NAME, which the build finds. */
#ifndef ALLOT_TESTS_CORE_PLAY_H
#define ALLOT_TESTS_CORE_PLAY_H

#include "tests/unit/core/lab.h"

enum { WORDS_MAX = 32 };

struct play {
    struct lab lab;
    struct buffer told;
    struct arena arena;
    bool quiet;
    VECTOR(int64_t) states; /* Of each job, as last told. */
    char *words[WORDS_MAX]; /* Of the command in hand; the first is its verb. */
    size_t n_words;
};

struct verb {
    const char *name;
    void (*run)(struct play *play);
};

/* Every member is optional. */
struct play_part {
    const struct verb *verbs;
    size_t n_verbs;
    /* These add the part's own options to the verbs of other parts. */
    void (*submit)(struct play *play, struct submit *submit); /* Also `dry-run` and `update`. */
    void (*update)(struct play *play, struct update *update); /* Sets its bits of `fields`. */
    void (*pool)(struct play *play, struct pool_set *set);
    void (*join)(struct play *play, struct node_join *join); /* For `nodes`. */
    /* These tell what has happened. Neither is called while the play is quiet. */
    void (*on_decision)(struct play *play, const struct decision *decision);
    void (*on_entry)(struct play *play);
};

extern const struct play_part *const play_parts[]; /* Ended by NULL. */

/* Calls one hook of every part that has it. */
#define PLAY_HOOK(hook, ...)                                                                       \
    for (const struct play_part *const *part = play_parts; *part; part++)                          \
        if ((*part)->hook)                                                                         \
    (*part)->hook(__VA_ARGS__)

#define SAY(...) buffer_printf(&play->told, __VA_ARGS__)

/* Starts again on a new cluster. */
void play_begin(struct play *play);
void play_close(struct play *play);

/* Runs a line that starts with ">". One that ends in "&" happens in the same instant as the next,
 * before the policy runs. */
void play_command(struct play *play, char *line);

/* The value of the word `name=value`, "" for the bare word, or NULL. */
const char *play_option(const struct play *play, const char *name);
const char *play_text(const struct play *play, const char *name, const char *usual);

/* Each is `usual` if the text is NULL. */
int64_t play_number(const char *text, int64_t usual);
int64_t play_duration(const char *text, int64_t usual);

/* As the time since the case began. */
struct shown play_moment(int64_t at_ms);

/* Says "at TIME job ID ". */
void play_say_job(struct play *play, const struct job *job);

/* Tells a refusal. */
void play_request(struct play *play, int64_t actor, enum command_type type, const void *body);

/* The one named by `user=`, who is added if need be; or the administrator. */
int64_t play_user(struct play *play);

/* To the budget in the command's second word, with every part's options. */
struct submit play_submission(struct play *play);

#endif
