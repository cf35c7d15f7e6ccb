#include "core/namesakes.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

struct namesakes {
    struct job *jobs;
    size_t count;
    UT_hash_handle hh;
    char key[];
};

struct key {
    size_t size;
    char bytes[sizeof(int64_t) + JOB_NAME_BYTES_MAX];
};

static struct namesakes *find(const struct state *state, const struct job *job, struct key *key)
{
    struct namesakes *found;
    size_t size = strnlen(job->name, JOB_NAME_BYTES_MAX);
    memcpy(key->bytes, &job->user, sizeof job->user);
    memcpy(key->bytes + sizeof job->user, job->name, size);
    key->size = sizeof job->user + size;
    HASH_FIND(hh, state->namesakes, key->bytes, key->size, found);
    return found;
}

void namesakes_add(struct state *state, struct job *job)
{
    struct key key;
    struct namesakes *namesakes = find(state, job, &key);
    if (!namesakes) {
        namesakes = must_alloc(sizeof *namesakes + key.size);
        *namesakes = (struct namesakes){0};
        memcpy(namesakes->key, key.bytes, key.size);
        HASH_ADD_KEYPTR(hh, state->namesakes, namesakes->key, key.size, namesakes);
    }
    DL_APPEND2(namesakes->jobs, job, prev_namesake, next_namesake);
    namesakes->count++;
}

void namesakes_remove(struct state *state, struct job *job)
{
    struct key key;
    struct namesakes *namesakes = find(state, job, &key);
    ALLOT_ASSERT(namesakes && namesakes->jobs);
    DL_DELETE2(namesakes->jobs, job, prev_namesake, next_namesake);
    if (--namesakes->count)
        return;
    HASH_DEL(state->namesakes, namesakes);
    free(namesakes);
}

const struct job *namesakes_find(const struct state *state, const struct job *record, size_t *count)
{
    struct key key;
    const struct namesakes *namesakes = find(state, record, &key);
    *count = namesakes ? namesakes->count : 0;
    return namesakes ? namesakes->jobs : NULL;
}
