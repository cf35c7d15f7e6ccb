/* What a schedule may use beyond plain jobs. Each file ability_NAME.c here defines ability_NAME,
 * which the build finds: its random moves, and its invariant. */
#ifndef ALLOT_DST_ABILITY_H
#define ALLOT_DST_ABILITY_H

#include "tests/dst/client.h"
#include "tests/dst/host.h"

enum { ABILITIES_MAX = 16 };

#define OTHER_POOL "other" /* It has no nodes unless an ability gives it some. */
#define CPU_POOL "cpu"     /* Likewise. A node there has no GPUs. */

/* Every hook is optional, and is given the ability's own zeroed memory. */
struct ability {
    size_t memory_size;
    /* Sets client->may_be_refused if the submission might be. */
    void (*submit)(struct client *client, void *memory, struct submit *submit);
    /* May begin a request of the administrator's, until the world is calm. */
    void (*move)(struct client *client, void *memory);
    /* Then this begins one for as long as it has something to undo that keeps jobs waiting. */
    void (*wind_down)(struct client *client, void *memory);
    /* After each entry, on the first replica to apply it. */
    void (*check)(const struct host *host, void *memory);
    /* The pool that a node is added to, or NULL to leave it. */
    const char *(*pool_of)(struct world *world, void *memory, size_t executor);
};

/* A fifth of the schedules have them all, and each is in half of the rest. */
void abilities_draw(struct world *world);

const char *abilities_pool_of(struct world *world, size_t executor);
void abilities_submit(struct client *client, struct submit *submit);
void abilities_check(const struct host *host);

/* True if a request was begun. */
bool abilities_act(struct client *client);

#endif
