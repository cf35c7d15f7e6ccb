/* Signals as bytes on a pipe, so that a loop can wait for them beside everything else. */
#ifndef ALLOT_CLI_SIGNALS_H
#define ALLOT_CLI_SIGNALS_H

#include "base/error.h"

/* Catches these, ended by 0, except any that we were started ignoring. Each interrupts a blocked
 * call. Returns a descriptor that is readable while one is waiting, or -1. */
int signals_catch(const int *numbers, struct error *error);

/* Gives them their default actions again. */
void signals_release(const int *numbers);

/* The next that has been caught, or 0. */
int signals_take(void);

/* In a forked child, with none being caught, so that it does not take its parent's. */
void signals_disown(void);

#endif
