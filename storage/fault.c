#include "storage/fault.h"

#include <sys/statvfs.h>

#include "base/log.h"

_Noreturn void fault_damage(const char *directory, const char *what)
{
    log_fatal("the data in %s is damaged: %s", directory, what);
}

/* A write that a full disk cut short is reported as an I/O error. */
_Noreturn void fault_failure(const char *directory, const char *doing, const char *why)
{
    struct statvfs space;
    bool is_full = statvfs(directory, &space) == 0 && space.f_blocks && !space.f_bavail;
    log_fatal("cannot %s the data in %s: %s%s", doing, directory, why,
              is_full ? " (the disk is full)" : "");
}
