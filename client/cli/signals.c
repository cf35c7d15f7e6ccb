#include "client/cli/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int caught[2] = {-1, -1};

static void on_signal(int number)
{
    int saved = errno;
    if (write(caught[1], &(uint8_t){(uint8_t)number}, 1) < 0)
        errno = saved;
}

static void handle(const int *numbers, void (*handler)(int))
{
    sigset_t handled;
    sigemptyset(&handled);
    for (struct sigaction old; *numbers; numbers++) {
        if (sigaction(*numbers, NULL, &old) != 0 || old.sa_handler == SIG_IGN)
            continue;
        sigaction(*numbers, &(struct sigaction){.sa_handler = handler}, NULL);
        sigaddset(&handled, *numbers);
    }
    /* A parent may have left some blocked. */
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
}

int signals_catch(const int *numbers, struct error *error)
{
    if (caught[0] < 0 && pipe2(caught, O_CLOEXEC | O_NONBLOCK) != 0)
        error_set(error, ERROR_SYSTEM, "cannot watch for signals: %s", strerror(errno));
    else
        handle(numbers, on_signal);
    return caught[0];
}

void signals_release(const int *numbers)
{
    handle(numbers, SIG_DFL);
}

void signals_disown(void)
{
    close(caught[0]);
    close(caught[1]);
    caught[0] = caught[1] = -1;
}

int signals_take(void)
{
    uint8_t number;
    return read(caught[0], &number, 1) == 1 ? number : 0;
}
