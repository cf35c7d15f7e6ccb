/* A thread that takes no signals but its own faults. */
#ifndef ALLOT_BASE_THREAD_H
#define ALLOT_BASE_THREAD_H

#include <pthread.h>

#include "base/error.h"

/* Zero is a thread that has not started. */
struct thread {
    pthread_t handle;
    bool is_started;
};

/* Signals stay the loop's business, apart from those that a fault raises. */
bool thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *context,
                  struct error *error);
void thread_join(struct thread *thread);

#endif
