#include "slurm/allocation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wire/kit.h"

bool allocation_load(struct allocation *allocation, struct arena *arena, struct error *error)
{
    const char *kit = getenv(KIT_VARIABLE);
    if (!kit)
        return REFUSE(error, "this is Allot's stand-in, which works only inside a job that was "
                             "submitted as a script with #SBATCH lines");
    *allocation = (struct allocation){.kit = arena_copy_text(arena, kit)};
    if (!kit_read_assignment(kit, &allocation->assignment, arena, error))
        return false;
    allocation_name_hosts(allocation, arena);
    return true;
}

/* Scripts connect to these, so they are the nodes' hosts rather than their names. The nodes of a
 * development cluster share one machine, and each gets a loopback address of its own. */
void allocation_name_hosts(struct allocation *allocation, struct arena *arena)
{
    const struct fellow *fellows = allocation->assignment.fellows;
    for (size_t rank = 0; rank < allocation->assignment.n_fellows; rank++) {
        const char *host = fellows[rank].host;
        size_t twin = 0;
        while (twin < rank && strcmp(allocation->hosts.items[twin], host) != 0)
            twin++;
        if (twin < rank && (!strcmp(host, "127.0.0.1") || !strcmp(host, "localhost")))
            host = arena_printf(arena, "127.0.%zu.%zu", (rank + 1) / 256, (rank + 1) % 256);
        else if (twin < rank || !*host)
            host = fellows[rank].node;
        words_add(&allocation->hosts, host, arena);
    }
}

int64_t allocation_gpus(const struct allocation *allocation, size_t rank)
{
    return divide_up(allocation->assignment.fellows[rank].milli_gpus, WHOLE_GPU);
}

int64_t allocation_cpus(const struct allocation *allocation, size_t rank)
{
    return max_i64(divide_up(allocation->assignment.fellows[rank].milli_cpus, THOUSAND), 1);
}

struct pattern_values allocation_pattern_values(const struct allocation *allocation,
                                                const char *host, int64_t node)
{
    const struct assignment *job = &allocation->assignment;
    return (struct pattern_values){job->job,         job->attempt, node,           job->array,
                                   job->array_index, job->name,    job->unix_user, host};
}

int64_t variable_number(const char *name)
{
    const char *text = getenv(name);
    int64_t value;
    return text && parse_integer(text, 0, INT32_MAX, &value, &(struct error){0}) ? value : 0;
}

void variable_set_number(const char *name, int64_t value)
{
    setenv(name, show_decimal(value, 1).text, true);
}
