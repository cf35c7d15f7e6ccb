/* Reads and writes one cgroup, of either version, named by its directory. */
#ifndef ALLOT_EXECUTOR_CGROUP_FILES_H
#define ALLOT_EXECUTOR_CGROUP_FILES_H

#include <sys/types.h>

#include "base/buffer.h"

/* These leave the reason for a failure in errno. */
int cgroup_open(const char *directory, const char *file, int flags);
bool cgroup_write(const char *directory, const char *file, const char *format, ...) PRINTF_LIKE(3);

bool cgroup_has(const char *directory, const char *file);

/* The number on the line that starts with `key` and a space, or with "" the file's first. 0 if
 * there is none. */
int64_t cgroup_number(const char *directory, const char *file, const char *key);

typedef VECTOR(pid_t) pid_list;

/* Adds its processes; the second also adds those of the cgroups below it. */
void cgroup_list(const char *directory, pid_list *pids);
void cgroup_list_tree(const char *directory, pid_list *pids);

/* Removes it and those below it, unless they hold a process. True if it is not there any more. */
bool cgroup_remove_tree(const char *directory);

#endif
