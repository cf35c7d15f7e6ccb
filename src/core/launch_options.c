#include "core/launch_options.h"

#include <signal.h>
#include <string.h>

#include "core/check.h"

const char *const stop_signal_labels[] = {"TERM", "INT",  "HUP",  "QUIT", "USR1",  "USR2",
                                          "URG",  "ALRM", "XCPU", "CONT", "WINCH", NULL};
static const int stop_signal_numbers[] = {SIGTERM, SIGINT,  SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
                                          SIGURG,  SIGALRM, SIGXCPU, SIGCONT, SIGWINCH};
enum { STOP_SIGNALS = COUNT_OF(stop_signal_numbers) };
_Static_assert(COUNT_OF(stop_signal_labels) == STOP_SIGNALS + 1, "a label for each signal");

const char *const launcher_labels[] = {"none", "ray", "once", NULL};

int stop_signal_number(int64_t stop_signal)
{
    return stop_signal_numbers[stop_signal > 0 && stop_signal < STOP_SIGNALS ? stop_signal : 0];
}

bool launch_is_alias(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz-");
    return size && size <= NAME_BYTES_MAX && !name[size];
}

bool launch_options_check(const struct submit *submit, struct error *error)
{
    const struct launch *launch = &submit->launch;
    if (!check_range("the umask", launch->umask, 0, UMASK_MAX, error) ||
        !check_range("the stop signal", launch->stop_signal, 0, STOP_SIGNALS - 1, error) ||
        !check_range("the launcher", launch->launcher, LAUNCHER_NONE, LAUNCHER_ONCE, error) ||
        !check_range("the truncation", launch->truncation, 0, TRUNCATE_ALWAYS, error) ||
        !check_range("the number of aliases", (int64_t)launch->n_aliases, 0,
                     launch->launcher == LAUNCHER_ONCE ? ALIASES_MAX : 0, error) ||
        !check_duration("a warning", launch->warning_ms, 0, DURATION_MAX_MS, error))
        return false;
    for (size_t i = 0; i < launch->n_aliases; i++)
        if (!launch_is_alias(launch->aliases[i]))
            return REFUSE(error, "an alias is up to %d lower-case letters and hyphens",
                          NAME_BYTES_MAX);
    if (submit->time_limit_ms && launch->warning_ms >= submit->time_limit_ms)
        return REFUSE(error,
                      "a notice %s before a time limit of %s would stop the job as it starts: "
                      "shorten the one in --signal, or lengthen --time",
                      show_duration(launch->warning_ms).text,
                      show_duration(submit->time_limit_ms).text);
    return true;
}
