#include "executor/machine.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

static int64_t count_cpus(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : sysconf(_SC_NPROCESSORS_ONLN);
}

bool machine_describe(const struct executor_config *config, struct node_join *join,
                      struct arena *arena, struct error *error)
{
    *join = (struct node_join){
        .gpus = config->gpus,
        .milli_cpus = (config->cpus ? config->cpus : count_cpus()) * THOUSAND,
        .memory_mib = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20,
        .host = config->host,
    };
    if (!*join->host) {
        char name[HOST_NAME_MAX + 1];
        if (gethostname(name, sizeof name) != 0)
            return FAIL(error, ERROR_SYSTEM, "cannot read the host name: %s", strerror(errno));
        join->host = arena_copy_text(arena, name);
    }
    return !*config->memory || parse_memory(config->memory, &join->memory_mib, error);
}

static int64_t free_port(sa_family_t family)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {.v6 = {.sin6_family = family}};
    socklen_t size = family == AF_INET6 ? sizeof address.v6 : sizeof address.v4;
    int probe = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), off = 0;
    if (probe < 0)
        return 0;
    bool bound = (family != AF_INET6 ||
                  setsockopt(probe, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) == 0) &&
                 bind(probe, &address.any, size) == 0 &&
                 getsockname(probe, &address.any, &size) == 0;
    close(probe);
    return !bound ? 0 : ntohs(family == AF_INET6 ? address.v6.sin6_port : address.v4.sin_port);
}

int64_t machine_free_port(struct error *error)
{
    int64_t port = free_port(AF_INET6);
    if (!port)
        port = free_port(AF_INET);
    if (!port)
        error_set(error, ERROR_SYSTEM, "cannot find a free port: %s", strerror(errno));
    return port;
}
