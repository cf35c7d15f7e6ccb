#include "base/thread.h"

#include <signal.h>
#include <string.h>

bool thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *context,
                  struct error *error)
{
    sigset_t blocked, saved;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    int status = pthread_create(&thread->handle, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (status != 0)
        return FAIL(error, ERROR_SYSTEM, "cannot start a thread: %s", strerror(status));
    pthread_setname_np(thread->handle, name);
    thread->is_started = true;
    return true;
}

void thread_join(struct thread *thread)
{
    if (thread->is_started)
        pthread_join(thread->handle, NULL);
    thread->is_started = false;
}
