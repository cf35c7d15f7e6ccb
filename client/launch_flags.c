#include "client/launch_flags.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/system.h"

enum { STATUS_BYTES_MAX = 1 << 20 };

static const char *without_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

static bool find_signal(const char *name, int64_t *stop_signal, struct error *error)
{
    int64_t number;
    if (!parse_integer(name, 1, INT32_MAX, &number, error))
        number = 0;
    struct buffer known = {0};
    for (*stop_signal = 0; stop_signal_labels[*stop_signal]; ++*stop_signal) {
        const char *label = stop_signal_labels[*stop_signal];
        if (strcasecmp(without_prefix(name, "SIG"), label) == 0 ||
            number == stop_signal_number(*stop_signal))
            break;
        buffer_printf(&known, "%s%s", known.size ? ", " : "", label);
    }
    bool ok = stop_signal_labels[*stop_signal] ||
              FAIL(error, ERROR_USAGE, "\"%.64s\" cannot be a stop notice: use one of %s", name,
                   buffer_text(&known));
    buffer_close(&known);
    return ok;
}

bool launch_read_signal(const char *text, struct launch *launch, struct arena *arena,
                        struct error *error)
{
    /* Slurm's B: means the top process only, which is who always gets the notice. */
    char *warning = arena_copy_text(arena, without_prefix(text, "B:"));
    const char *name = strsep(&warning, "@");
    if (find_signal(name, &launch->stop_signal, error) &&
        (!warning || parse_duration(warning, &launch->warning_ms, error)))
        return true;
    error_wrap(error, "--signal");
    return false;
}

bool launch_read_launcher(const char *text, struct launch *launch, struct error *error)
{
    launch->launcher = label_find(launcher_labels, text);
    return launch->launcher >= 0 || FAIL(error, ERROR_USAGE,
                                         "--launcher: \"%.64s\" is not ray, once or none; "
                                         "torchrun, Lightning and JAX need none",
                                         text);
}

/* umask(2) can read it only by changing it, under the feet of the caller's other threads. */
void launch_take_umask(struct launch *launch)
{
    static const char label[] = "\nUmask:";
    struct buffer status = {0};
    struct error ignored;
    file_read("/proc/self/status", STATUS_BYTES_MAX, &status, &ignored);
    const char *line = strstr(buffer_text(&status), label);
    launch->has_umask = line != NULL;
    launch->umask = line ? strtol(line + strlen(label), NULL, 8) : 0;
    buffer_close(&status);
}
