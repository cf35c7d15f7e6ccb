#include "core/recipe.h"

#include <string.h>

/* Replicas must store the same edits, so a change to these or to find_edits needs a feature level.
 */
enum {
    CHANGES_MAX = 64, /* Variables that are added, and runs of them that are skipped. */
    LOOKAHEAD = 16,   /* Variables of the blob that one is compared with. */
    ADDED_FREE_BYTES = 128,
    ADDED_PART = 4, /* Beyond those, the edits may hold this part of the environment. */
    /* After this many, the next environment that needs edits is stored whole, so that a lasting
     * change is not stored with every job. */
    EDITED_HOLDERS_MAX = 256,
};

static const struct field edit_fields[] = {
    FIELD(1, edit, keep),
    FIELD(2, edit, add),
    FIELD(3, edit, skip),
};
static SCHEMA(edit);

static const struct field recipe_fields[] = {
    FIELD(1, recipe, launch, .schema = &launch_schema),
    FIELD(2, recipe, script),
    FIELD(3, recipe, environment),
    LIST(4, recipe, edits, .schema = &edit_schema),
};
SCHEMA(recipe);

/* The variable that starts here, with its NUL. */
static struct bytes variable_at(struct bytes environment, size_t at)
{
    const uint8_t *start = environment.data + at, *end = memchr(start, 0, environment.size - at);
    return (struct bytes){start, end ? (size_t)(end + 1 - start) : environment.size - at};
}

/* Where the blob has the variable, at `from` or shortly after; or its size. */
static size_t find_variable(struct bytes blob, size_t from, struct bytes variable)
{
    for (int i = 0; i < LOOKAHEAD && variable.size <= blob.size - from; i++) {
        if (memcmp(blob.data + from, variable.data, variable.size) == 0)
            return from;
        from += variable_at(blob, from).size;
    }
    return blob.size;
}

/* `edits` has room for CHANGES_MAX + 2. False if the two differ too much. */
static bool find_edits(struct bytes blob, struct bytes wanted, struct edit *edits, size_t *count)
{
    struct edit *edit = edits;
    size_t from = 0, added = 0, changes = 0;
    *edit = (struct edit){0};
    for (size_t at = 0; at < wanted.size;) {
        struct bytes variable = variable_at(wanted, at);
        size_t found = find_variable(blob, from, variable);
        at += variable.size;
        if (found == blob.size) {
            added += variable.size;
            edit->add =
                (struct bytes){variable.data - edit->add.size, edit->add.size + variable.size};
        } else {
            edit->skip = (int64_t)(found - from);
            if (edit->skip || edit->add.size)
                *++edit = (struct edit){0};
            edit->keep += (int64_t)variable.size;
        }
        changes += found == blob.size || found > from;
        from = found == blob.size ? from : found + variable.size;
        if (changes > CHANGES_MAX || added > ADDED_FREE_BYTES + wanted.size / ADDED_PART)
            return false;
    }
    edit->skip = (int64_t)(blob.size - from);
    *count = (size_t)(edit - edits) + (edit->skip || edit->add.size);
    return true;
}

/* A user's last blob is counted as held once, and their record, which a submission changes anyway,
 * counts the recipes that share that hold. */
static void replace_last(struct state *state, struct identity *user, struct bytes environment)
{
    if (user->environment_holders > 1)
        blob_hold_more(state->archive, &user->environment, user->environment_holders - 1,
                       &state->scratch);
    user->environment = blob_hold(state->archive, environment, &state->scratch);
    user->environment_holders = 0;
}

static void hold_environment(struct state *state, struct identity *user, struct bytes environment,
                             struct recipe *recipe)
{
    struct bytes last = blob_read(state->archive, &user->environment, &state->scratch);
    if (bytes_compare(last, environment) != 0) {
        struct edit edits[CHANGES_MAX + 2];
        if (!last.size || user->environment_holders >= EDITED_HOLDERS_MAX ||
            !find_edits(last, environment, edits, &recipe->n_edits))
            replace_last(state, user, environment);
        recipe->edits = arena_copy(&state->scratch, edits, recipe->n_edits * sizeof *edits);
    }
    recipe->environment = user->environment;
    user->environment_holders++;
    state_touch(state, RECORD_IDENTITY, user->id, &user->changed);
}

static void release_environment(struct state *state, struct identity *user,
                                const struct digest *name)
{
    if (user->environment_holders && memcmp(name, &user->environment, sizeof *name) == 0) {
        state_touch(state, RECORD_IDENTITY, user->id, &user->changed);
        if (--user->environment_holders)
            return;
        user->environment = (struct digest){{0}};
    }
    blob_release(state->archive, name, &state->scratch);
}

static struct record_key key_of(const struct job *job)
{
    return record_key(RECORD_RECIPE, job->array ? job->array : job->id);
}

void recipe_store(struct state *state, const struct job *record, const struct submit *submit,
                  int64_t count)
{
    struct recipe recipe = {.launch = submit->launch,
                            .script = blob_hold(state->archive, submit->script, &state->scratch)};
    if (submit->environment.size)
        hold_environment(state, state_identity(state, record->user), submit->environment, &recipe);
    struct record_key key = key_of(record);
    state->archive->put(state->archive, &key, &recipe_schema, &recipe);
    if (record->array)
        counter_add(state->archive, record_key(RECORD_ARRAY, record->array), count,
                    &state->scratch);
}

void recipe_release(struct state *state, const struct job *job)
{
    if (job->array &&
        counter_add(state->archive, record_key(RECORD_ARRAY, job->array), -1, &state->scratch))
        return;
    struct recipe recipe = recipe_read(state, job, &state->scratch);
    struct record_key key = key_of(job);
    release_environment(state, state_identity(state, job->user), &recipe.environment);
    blob_release(state->archive, &recipe.script, &state->scratch);
    state->archive->remove(state->archive, &key);
}

struct recipe recipe_read(const struct state *state, const struct job *job, struct arena *arena)
{
    struct record_key key = key_of(job);
    struct recipe recipe;
    ALLOT_ASSERT(state->archive->get(state->archive, &key, &recipe_schema, &recipe, arena));
    return recipe;
}

static uint8_t *append(uint8_t *at, const uint8_t *data, size_t size)
{
    return size ? mempcpy(at, data, size) : at;
}

struct bytes recipe_environment(const struct state *state, const struct recipe *recipe,
                                struct arena *arena)
{
    struct bytes blob = blob_read(state->archive, &recipe->environment, arena);
    if (!recipe->n_edits)
        return blob;
    size_t room = blob.size, from = 0;
    for (size_t i = 0; i < recipe->n_edits; i++)
        room += recipe->edits[i].add.size;
    uint8_t *start = arena_alloc(arena, room), *at = start;
    for (const struct edit *edit = recipe->edits; edit < recipe->edits + recipe->n_edits; edit++) {
        size_t keep = (size_t)edit->keep, skip = (size_t)edit->skip;
        ALLOT_ASSERT(keep <= blob.size - from && skip <= blob.size - from - keep);
        at = append(append(at, blob.data + from, keep), edit->add.data, edit->add.size);
        from += keep + skip;
    }
    at = append(at, blob.data + from, blob.size - from);
    return (struct bytes){start, (size_t)(at - start)};
}

bool recipe_is_whole(const struct state *state, const struct job *job, struct arena *arena)
{
    struct record_key key = key_of(job);
    struct recipe recipe;
    return !state->archive->get(state->archive, &key, &recipe_schema, &recipe, arena) ||
           (blob_is_held(state->archive, &recipe.script, arena) &&
            blob_is_held(state->archive, &recipe.environment, arena));
}
