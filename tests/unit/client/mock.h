/* A pretend replica on a loopback port: real TLS, and scripted answers. */
#ifndef ALLOT_TESTS_CLIENT_MOCK_H
#define ALLOT_TESTS_CLIENT_MOCK_H

#include <pthread.h>
#include <stdatomic.h>

#include "config/config.h"
#include "wire/messages.h"
#include "wire/tls.h"

enum { MOCK_REQUESTS_MAX = 16, MOCK_JOB = 42, MOCK_EXIT_CODE = 7, MOCK_REFUSAL = 9 };

/* The script has a letter for each request in turn, and its last letter repeats:
 *
 *   a  answer: a receipt for MOCK_JOB, or its view    r  refuse it
 *   b  ERROR_BUSY                                     u  ERROR_UNAVAILABLE
 *   R  MESSAGE_RESET, and then refuse the old call    c  close the connection
 *   p  answer once it has been pinged twice           h  hold it, and answer pings
 *   s  fall silent, even to pings                     x  send something that is not a message
 *   o  ERROR_OUTDATED, by MOCK_REFUSAL
 *
 * Or it is one of: "dead" (refuses connections), "stalled" (never shakes hands), "foreign" (has
 * another cluster's secret) and "curt" (hangs up after the handshake). */
struct mock {
    const char *script;
    char address[32];
    atomic_size_t n_requests;
    char request_ids[MOCK_REQUESTS_MAX][REQUEST_ID_BYTES_MAX + 1];
    int64_t copies[MOCK_REQUESTS_MAX], refusals[MOCK_REQUESTS_MAX];

    int listener;
    struct tls *tls;
    pthread_t thread;
};

void mock_start(struct mock *mock, const char *script);

/* Close its clients first. */
void mock_stop(struct mock *mock);

/* A user of these replicas. */
struct client_config mock_config(const struct mock *mocks, size_t count, struct arena *arena);

#endif
