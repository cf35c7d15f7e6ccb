/* The stand-in for the few uses of scontrol that job scripts have. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "client/link.h"
#include "slurm/allocation.h"
#include "slurm/hostlist.h"
#include "slurm/stand_ins.h"
#include "wire/kit.h"

/* scontrol takes any beginning of a word that is long enough. */
static bool means(const char *word, const char *whole, size_t least)
{
    return strlen(word) >= least && strncasecmp(word, whole, strlen(word)) == 0;
}

static int by_name_and_number(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static bool show_hosts(const char *what, const char *list, struct arena *arena, struct error *error)
{
    struct words names = {0};
    bool one_to_a_line = means(what, "hostnames", 5);
    list = list ? list : getenv("SLURM_JOB_NODELIST");
    if (!list)
        return REFUSE(error, "host list is empty");
    if (!hostlist_expand(list, &names, arena, error))
        return false;
    if (names.count && means(what, "hostlistsorted", 9))
        qsort(names.items, names.count, sizeof *names.items, by_name_and_number);
    for (size_t i = 0; one_to_a_line && i < names.count; i++)
        puts(names.items[i]);
    if (!one_to_a_line)
        puts(hostlist_compress(names, arena));
    return true;
}

/* As ID, JobId=ID or, in an array, ARRAY_INDEX. */
static bool load_own_job(const char *named, struct allocation *allocation, struct arena *arena,
                         struct error *error)
{
    if (!allocation_load(allocation, arena, error))
        return false;
    const struct assignment *job = &allocation->assignment;
    const char *id = named && strchr(named, '=') ? strchr(named, '=') + 1 : named;
    return !id || !strcmp(id, arena_printf(arena, "%" PRId64, job->job)) ||
           (job->array && !strcmp(id, arena_printf(arena, "%" PRId64 "_%" PRId64, job->array,
                                                   job->array_index))) ||
           REFUSE(error, "\"%.64s\" is not this job, %" PRId64 ": use `allot` for others", named,
                  job->job);
}

static const char *or_null(const char *text)
{
    return text && *text ? text : "(null)";
}

static bool show_job(const char *named, struct arena *arena, struct error *error)
{
    struct allocation allocation;
    if (!load_own_job(named, &allocation, arena, error))
        return false;
    const struct assignment *job = &allocation.assignment;
    int64_t limit_s = job->time_limit_ms / SECOND_MS, days = job->time_limit_ms / DAY_MS;
    const char *limit =
        arena_printf(arena, "%.0d%s%02d:%02d:%02d", (int)days, days ? "-" : "",
                     (int)(limit_s / 3600 % 24), (int)(limit_s / 60 % 60), (int)(limit_s % 60));
    printf("JobId=%" PRId64 " JobName=%s\n   Account=%s Partition=%s\n"
           "   JobState=RUNNING Requeue=%d Restarts=%" PRId64 " TimeLimit=%s\n"
           "   NodeList=%s\n   BatchHost=%s\n   NumNodes=%" PRId64 "\n"
           "   Command=%s\n   WorkDir=%s\n\n",
           job->job, job->name, job->budget, job->pool, !getenv(NO_REQUEUE_VARIABLE),
           job->attempt - 1, limit_s ? limit : "UNLIMITED", or_null(getenv("SLURM_JOB_NODELIST")),
           job->master_host, job->nodes, or_null(getenv(COMMAND_VARIABLE)), job->launch.directory);
    return true;
}

static bool requeue(const char *named, struct arena *arena, struct error *error)
{
    struct allocation allocation;
    if (!named)
        return REFUSE(error, "too few arguments for keyword:requeue");
    if (!load_own_job(named, &allocation, arena, error))
        return false;
    if (getenv(NO_REQUEUE_VARIABLE))
        return REFUSE(error, "job %s was submitted with --no-requeue", named);
    /* The stop that this brings on may reach us before the answer does. */
    signal(SIGTERM, SIG_IGN);
    int socket = kit_ask(allocation.kit, COMMAND_REQUEUE, 0, error);
    if (socket < 0)
        return false;
    struct link *link = link_adopt(socket);
    struct message answer;
    enum link_event event;
    while ((event = link_next(link, &answer, error)) == LINK_WAITING)
        poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, -1);
    bool ok = event == LINK_MESSAGE && (!answer.code || REFUSE(error, "%s", answer.text));
    link_close(link);
    return ok;
}

bool scontrol_main(struct words all, int *status, struct arena *arena, struct error *error)
{
    const char *words[3] = {"", NULL, NULL};
    for (size_t i = 0, count = 0; i < all.count && count < COUNT_OF(words); i++)
        if (all.items[i][0] != '-')
            words[count++] = all.items[i];
    *status = 0;
    if (strcasecmp(words[0], "requeue") == 0)
        return requeue(words[1], arena, error);
    const char *what = means(words[0], "show", 3) && words[1] ? words[1] : "";
    if (means(what, "hostnames", 5) || means(what, "hostlistsorted", 5))
        return show_hosts(what, words[2], arena, error);
    if (means(what, "jobs", 1) || means(what, "jobid", 1))
        return show_job(words[2], arena, error);
    if (strncasecmp(what, "job", 3) == 0 && strchr(what, '='))
        return show_job(what, arena, error);
    return REFUSE(error,
                  "\"%.64s%s%.64s\" is not supported: Allot's stand-in has show hostnames, show "
                  "hostlist, show job and requeue",
                  words[0], *what ? " " : "", what);
}
