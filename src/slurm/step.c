#include "slurm/step.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "slurm/allocation.h"

static const struct field step_task_fields[] = {
    FIELD(1, step_task, id),    LIST(2, step_task, gpus),    FIELD(3, step_task, takes_input),
    FIELD(4, step_task, input), FIELD(5, step_task, output), FIELD(6, step_task, error),
};
static SCHEMA(step_task);

static const struct field step_part_fields[] = {
    LIST(1, step_part, arguments),
    LIST(2, step_part, environment),
    FIELD(3, step_part, directory),
    FIELD(4, step_part, umask),
    FIELD(5, step_part, host),
    FIELD(6, step_part, node),
    FIELD(7, step_part, cpus),
    FIELD(8, step_part, gpus),
    LIST(9, step_part, tasks, .schema = &step_task_schema),
    FIELD(10, step_part, label_width),
    FIELD(11, step_part, unbuffered),
    FIELD(12, step_part, appends),
};
SCHEMA(step_part);

sigset_t step_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT,  SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
                                  SIGURG,  SIGALRM, SIGXCPU, SIGCONT, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

bool step_takes_notice(void)
{
    const char *whom = getenv(SIGNAL_VARIABLE);
    return !whom || strcmp(whom, "script") != 0;
}

int step_exit_code(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
