/* Requests to a cluster, through whichever replica answers: docs/protocol.md. One thread
 * uses a client at a time. */
#ifndef ALLOT_CLIENT_CLIENT_H
#define ALLOT_CLIENT_CLIENT_H

#include "client/link.h"
#include "config/config.h"
#include "wire/upkeep.h"

#define REQUEST_TIMEOUT_DEFAULT_MS (10 * SECOND_MS)
#define NO_DEADLINE INT64_MAX

struct client;

struct request {
    int64_t kind; /* An enum command_type or message_kind. */
    const struct schema *schema;
    const void *body;
    const struct schema *reply_schema; /* NULL if the reply's body is not wanted. */
    void *reply;
    const char *request_id; /* Of a command. NULL makes a new one. */
    bool stale;
    int64_t deadline_ms; /* By monotonic_ms. */
    bool
        impatient; /* A reply of ERROR_UNAVAILABLE ends the call, though the next still moves on. */
};

struct request_id {
    char text[32];
};

/* Unique, and sorts by time. */
struct request_id request_id_make(void);

/* Copies what it needs of the configuration. It connects when first asked something. */
struct client *client_open(const struct client_config *config, struct error *error);
void client_close(struct client *client);

/* The same, but it follows the replicas as they change: config/address_book.h. */
struct client *client_open_learning(const struct client_config *config, struct error *error);
struct client *client_open_with_book(const struct client_config *config, const char *book_path,
                                     struct error *error);

/* Puts the addresses that it has learnt, if any, in place of the configuration's. */
void client_update_config(const struct client *client, struct client_config *config,
                          struct arena *arena);

/* Sends the request until it is answered. All of the reply is put in the arena. At the deadline it
 * fails with ERROR_UNAVAILABLE, and for a command the message gives the request id. */
bool client_call(struct client *client, const struct request *request, struct arena *arena,
                 struct error *error);

/* The same for a caller with a loop of its own. While a call is pending, wait for the descriptors
 * and the time that client_watch gives, and then step. The request's id and reply, the arena and
 * the error stay borrowed meanwhile. */
enum call_progress { CALL_PENDING, CALL_ANSWERED, CALL_FAILED };
enum call_progress client_start(struct client *client, const struct request *request,
                                struct arena *arena, struct error *error);
size_t client_watch(const struct client *client, struct pollfd *watched, int64_t *until_ms);
enum call_progress client_step(struct client *client);

/* Blocks for as long as the call is pending. */
bool client_finish(struct client *client, enum call_progress progress);

/* While this descriptor is readable, a wait ends at once, as if at its deadline. -1 is none. */
void client_interrupt_on(struct client *client, int descriptor);

/* After an answer: the address of the replica that gave it. Valid until the client closes. */
const char *client_replica(const struct client *client);

/* The key that the leader has offered under a new secret, or NULL. Valid until the next call. */
const struct key_notice *client_new_key(const struct client *client);

/* After a timeout: whether a replica was holding the request with no sign of trouble. */
bool client_was_waiting(const struct client *client);

/* After an answer: hands over its connection, to be closed before the client. */
struct link *client_detach(struct client *client);

/* Waits for a detached link, or with NULL just for the time. False if it was interrupted. */
bool client_wait(struct client *client, const struct link *link, int64_t until_ms);

#endif
