/* The suite's job. It appends what happens to it to a journal, by the kernel's clock, so that the
 * checkers need not take the scheduler's word. A lock on a file stands for the use of each GPU.
 *
 * Usage: allot-recorded-job DIRECTORY RUN_MS LINGER_MS
 * It runs for RUN_MS, or for LINGER_MS more after a stop notice. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    START_TIME_FIELD = 22, /* Of /proc/self/stat. */
    LONG_ATTEMPTS = 3,     /* Later ones end at once, so that every job does end. */
    LINE_BYTES = 1024,
};

static int journal;
static struct stat network; /* Its inode number tells which node this is. */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* When the process was forked, to the tick below. It may have waited long to reach main. */
static double birth(void)
{
    char line[LINE_BYTES] = "";
    int file = open("/proc/self/stat", O_RDONLY);
    if (file < 0 || read(file, line, sizeof line - 1) <= 0)
        err(1, "/proc/self/stat");
    close(file);
    const char *at = strrchr(line, ')');
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        errx(1, "/proc/self/stat is too short");
    return strtod(at, NULL) / (double)sysconf(_SC_CLK_TCK);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        errx(1, "%s is not set", name);
    return value;
}

/* One write, so that lines never mingle. */
static void record(const char *event, double at)
{
    char line[LINE_BYTES];
    int size =
        snprintf(line, sizeof line, "%s %.6f %d %s %s %s %ju %s\n", event, at, getpid(),
                 variable("ALLOT_JOB_ID"), variable("ALLOT_ATTEMPT"), variable("ALLOT_NODE_RANK"),
                 (uintmax_t)network.st_ino, variable("CUDA_VISIBLE_DEVICES"));
    if (size >= LINE_BYTES || write(journal, line, (size_t)size) != size)
        err(1, "journal");
}

static void take_gpus(void)
{
    for (const char *at = variable("CUDA_VISIBLE_DEVICES"); *at; at += *at == ',') {
        char path[LINE_BYTES];
        int size = (int)strcspn(at, ",");
        snprintf(path, sizeof path, "gpu-%ju-%.*s", (uintmax_t)network.st_ino, size, at);
        int file = open(path, O_RDONLY | O_CREAT, 0600);
        if (file < 0)
            err(1, "%s", path);
        if (flock(file, LOCK_EX | LOCK_NB) != 0)
            record("clashed", now());
        at += size;
    }
}

static bool is_noticed_within(const sigset_t *notice, double seconds)
{
    double until = now() + seconds;
    while (seconds > 0) {
        time_t whole = (time_t)seconds;
        struct timespec left = {whole, (long)((seconds - (double)whole) * 1e9)};
        if (sigtimedwait(notice, NULL, &left) == SIGTERM)
            return true;
        seconds = until - now();
    }
    return false;
}

int main(int argc, char **argv)
{
    sigset_t notice;
    sigemptyset(&notice);
    sigaddset(&notice, SIGTERM);
    sigprocmask(SIG_BLOCK, &notice, NULL);
    if (argc != 4)
        errx(2, "give DIRECTORY RUN_MS LINGER_MS");
    if (chdir(argv[1]) != 0 || stat("/proc/self/ns/net", &network) != 0)
        err(1, "cannot start in %s", argv[1]);
    journal = open("journal", O_WRONLY | O_APPEND);
    if (journal < 0)
        err(1, "journal");

    record("born", birth());
    take_gpus();
    record("started", now());
    bool is_long = strtol(variable("ALLOT_ATTEMPT"), NULL, 10) <= LONG_ATTEMPTS;
    if (is_long && is_noticed_within(&notice, strtod(argv[2], NULL) / 1000)) {
        record("noticed", now());
        is_noticed_within(&notice, strtod(argv[3], NULL) / 1000);
        record("yielded", now());
        return 128 + SIGTERM;
    }
    record("finished", now());
    return 0;
}
