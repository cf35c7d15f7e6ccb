/* What ends the process when a data directory fails it. Private to this room. */
#ifndef ALLOT_STORAGE_FAULT_H
#define ALLOT_STORAGE_FAULT_H

_Noreturn void fault_damage(const char *directory, const char *what);
_Noreturn void fault_failure(const char *directory, const char *doing, const char *why);

#endif
