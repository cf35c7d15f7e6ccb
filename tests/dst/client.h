/* A person at the command line: one request at a time, sent again under the same request id until
 * it is answered. The administrator sets the cluster up and drains nodes; users run jobs;
 * and an onlooker reads whenever two replicas both believe that they lead.
 *
 * Each user alone writes one budget's weight, a little higher each time. A read is therefore stale
 * if it shows less than what had been acknowledged, or read by anyone, before it began. */
#ifndef ALLOT_DST_CLIENT_H
#define ALLOT_DST_CLIENT_H

#include "tests/dst/network.h"
#include "wire/views.h"

#define ADMINISTRATOR_NAME "root"
enum { ADMINISTRATOR_NONCE = 1 };

/* A job whose submission was acknowledged. */
struct submitted {
    int64_t id;
    const char *name; /* That of no other job. */
    bool may_be_cancelled;
};

struct client {
    struct terminal terminal;
    const char *name; /* NULL until it has an identity. */
    const char *budget;
    int64_t requests;
    int64_t due_ms; /* Of its next request, or of sending this one again. */
    bool is_finished;
    bool insists;        /* What it asks is refused only while a replica is down. */
    bool may_be_refused; /* Its next request, for which `done` is then not called. */

    /* The request in progress, if `done` is not NULL. It lives in the world's arena. */
    void (*done)(struct client *client, struct bytes reply);
    int64_t kind, call, sends, refusal;
    const struct schema *schema;
    const void *body;
    const char *request_id;
    int64_t *floors; /* Of a read of the weights, by user. */

    int64_t weight_written, weight_known;
    VECTOR(struct submitted) jobs;

    /* Of the administrator. */
    size_t set_up_steps;
    const char *draining;
};

void clients_init(struct world *world);
void clients_close(struct world *world);
void clients_step(struct world *world);

/* Whether every identity exists and every node has joined. */
bool clients_can_submit(const struct world *world);

/* Once the world is calm each finishes its request, and then reads one last time. */
bool clients_are_finished(const struct world *world);

/* NULL unless some user has had this job acknowledged. */
const struct submitted *clients_find_job(const struct world *world, int64_t id);

/* For administrator.c and user.c. The body must last as long as the world. */
void client_begin(struct client *client, int64_t kind, const void *body,
                  void (*done)(struct client *client, struct bytes reply));
void client_ignore_reply(struct client *client, struct bytes reply);

/* Each begins the client's next request, if it has one now. */
void administrator_act(struct client *client);
void user_act(struct client *client);
void onlooker_act(struct client *client);

/* A copy, in the arena of the client's world. */
#define KEEP(client, type, ...)                                                                    \
    ((type *)arena_copy(&(client)->terminal.world->arena, &(type){__VA_ARGS__}, sizeof(type)))

#endif
