#include "client/cli/courier.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "client/cli/attend.h"
#include "client/cli/kept/scripts.h"
#include "client/cli/print.h"
#include "client/cli/signals.h"
#include "client/remote.h"

enum { LINE_BYTES_MAX = 128, WORDS_MAX = 4, PATIENCE_MS = 60000, FAREWELL_MS_MAX = 5000 };

static bool say_parcel(struct courier_round *round, enum parcel parcel)
{
    struct buffer archive = {0};
    bool ok = locker_read_parcel(round->locker, parcel, &archive);
    buffer_printf(&round->to_say, "%zu\n", archive.size);
    buffer_add(&round->to_say, archive.data, archive.size);
    buffer_close(&archive);
    return ok;
}

/* Acts on the line that `heard` begins with. `used` is its size, and becomes how much to drop: 0 if
 * its archive has yet to come. */
static bool obey(struct courier_round *round, size_t *used, struct error *error)
{
    char line[LINE_BYTES_MAX + 1] = "", *rest = line;
    const char *words[WORDS_MAX];
    memcpy(line, round->heard.data, *used - 1);
    for (size_t i = 0; i < WORDS_MAX; i++)
        words[i] = rest ? strsep(&rest, " ") : "";
    int64_t parcel = label_find(parcel_labels, words[1]), stamp, size;
    if (strcmp(words[0], "forget") == 0) {
        locker_empty(round->locker);
        return true;
    }
    if (parcel >= 0 && strcmp(words[0], "want") == 0 && !round->wanted[parcel]) {
        round->wanted[parcel] = true;
        return say_parcel(round, (enum parcel)parcel);
    }
    if (parcel >= 0 && strcmp(words[0], "large") == 0)
        return round->left_behind = true;
    if (parcel < 0 || strcmp(words[0], "parcel") != 0 ||
        !parse_integer(words[2], 1, PARCEL_STAMP_MAX, &stamp, error) ||
        !parse_integer(words[3], 0, PARCEL_BYTES_MAX, &size, error))
        return FAIL(error, ERROR_MALFORMED, "the node's answer makes no sense");
    struct bytes archive = {round->heard.data + *used, (size_t)size};
    *used = *used + archive.size <= round->heard.size ? *used + archive.size : 0;
    return !*used || locker_write_parcel(round->locker, (enum parcel)parcel, stamp, archive);
}

bool courier_hear(struct courier_round *round, struct bytes more, struct error *error)
{
    struct buffer *heard = &round->heard;
    buffer_add(heard, more.data, more.size);
    for (size_t used = 1; used && heard->size; buffer_consume(heard, used)) {
        const uint8_t *end =
            memchr(heard->data, '\n', (size_t)min_i64((int64_t)heard->size, LINE_BYTES_MAX));
        if (!end && heard->size >= LINE_BYTES_MAX)
            return FAIL(error, ERROR_MALFORMED, "the node's answer makes no sense");
        used = end ? (size_t)(end - heard->data) + 1 : 0;
        if (used && !obey(round, &used, error))
            return false;
    }
    return true;
}

static bool converse(void *context, struct remote *remote, struct error *error)
{
    struct courier_round *round = context;
    struct buffer *out = &remote->out[LANE_OUT].data;
    if (!courier_hear(round, buffer_bytes(out), error))
        return false;
    out->size = remote->out[LANE_ERR].data.size = 0;
    for (size_t size;
         (size = (size_t)min_i64((int64_t)(round->to_say.size - round->said),
                                 (int64_t)outbox_room(&remote->in, CONSOLE_WINDOW_BYTES)));
         round->said += size)
        buffer_add(&remote->in.data, round->to_say.data + round->said, size);
    return true;
}

static bool make_round(const struct locker *locker, const struct job_view *job)
{
    struct cli *cli = locker->cli;
    struct arena *arena = &cli->arena;
    const char *arguments[] = {
        "/bin/sh",
        "-c",
        arena_printf(arena,
                     "PATH=/usr/bin:/bin:$PATH; [ \"$ALLOT_SHELL_KEY\" = \"$3\" ] || exit 0%s%s",
                     kept_locate_sh, kept_courier_sh),
        "allot-courier",
        show_decimal(locker_stamp(locker, PARCEL_PROMPT), 1).text,
        show_decimal(locker_stamp(locker, PARCEL_FILES), 1).text,
        locker->key,
    };
    struct courier_round round = {.locker = locker};
    struct console_start start = {arguments, COUNT_OF(arguments), .directory = "/",
                                  .patience_ms = PATIENCE_MS};
    struct visit visit = {job, .start = &start, .converse = converse, .context = &round};
    cli->client = NULL; /* That connection is the parent's. */
    if (!cli_connect(cli) || !attend(cli, &visit))
        return false;
    if (round.left_behind)
        return REFUSE(&cli->error,
                      "$ALLOT_SHELL_FILES holds too much to copy, and stays on its node");
    return visit.end != VISIT_EXITED || !visit.exit_code || visit.exit_code > 128 ||
           REFUSE(&cli->error, "copying it on the node failed with status %d", visit.exit_code);
}

struct courier courier_start(const struct locker *locker, const struct job_view *job)
{
    int trouble[2] = {-1, -1};
    pid_t pid = pipe2(trouble, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0) {
        setsid();
        signals_disown();
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        int nothing = open("/dev/null", O_RDWR);
        for (int stream = 0; stream <= STDERR_FILENO; stream++)
            dup2(nothing, stream);
        if (!make_round(locker, job))
            (void)write_all(trouble[1], bytes_of_text(locker->cli->error.message));
        _exit(0);
    }
    if (pid < 0) {
        print_note("the shell's state will not be copied here: %s", strerror(errno));
        close(trouble[0]);
    }
    close(trouble[1]);
    return (struct courier){pid < 0 ? 0 : pid, trouble[0]};
}

void courier_finish(struct courier courier, bool hurry)
{
    if (!courier.pid)
        return;
    struct error error = {0};
    if (hurry)
        kill(courier.pid, SIGTERM);
    if (poll(&(struct pollfd){courier.trouble, POLLIN, 0}, 1, FAREWELL_MS_MAX) > 0 &&
        read(courier.trouble, error.message, sizeof error.message - 1) > 0)
        print_note("this machine's copy of the shell's state may be behind: %s", error.message);
    kill(courier.pid, SIGKILL);
    waitpid(courier.pid, NULL, 0);
    close(courier.trouble);
}
