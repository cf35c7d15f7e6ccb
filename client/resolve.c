#include "client/resolve.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct lookup {
    struct address address;
    int answer;
};

static void look_up(const struct address *address, int flags, struct resolved *resolved)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    struct addrinfo *found = NULL;
    memset(resolved, 0, sizeof *resolved);
    resolved->failure = getaddrinfo(address->host, address->port, &hints, &found);
    if (resolved->failure)
        return;
    for (struct addrinfo *one = found; one && resolved->count < RESOLVED_MAX; one = one->ai_next) {
        memcpy(&resolved->addresses[resolved->count], one->ai_addr, one->ai_addrlen);
        resolved->sizes[resolved->count++] = one->ai_addrlen;
    }
    freeaddrinfo(found);
}

bool resolve_number(const struct address *address, struct resolved *resolved)
{
    look_up(address, AI_NUMERICHOST, resolved);
    return !resolved->failure;
}

static void *run_lookup(void *context)
{
    struct lookup *lookup = context;
    struct resolved resolved;
    look_up(&lookup->address, 0, &resolved);
    send(lookup->answer, &resolved, sizeof resolved, MSG_NOSIGNAL);
    close(lookup->answer);
    free(lookup);
    return NULL;
}

int resolve_name(const struct address *address)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return -1;
    struct lookup *lookup = must_alloc(sizeof *lookup);
    *lookup = (struct lookup){*address, ends[1]};

    /* The host program's signals must go to its own threads. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread, NULL, run_lookup, lookup);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure) {
        pthread_detach(thread);
        return ends[0];
    }
    close(ends[0]);
    close(ends[1]);
    free(lookup);
    errno = failure;
    return -1;
}
