/* Loopback ports for a development cluster. */
#ifndef ALLOT_CLI_PORTS_H
#define ALLOT_CLI_PORTS_H

#include "base/error.h"

/* Finds a free port outside the kernel's ephemeral range, where no outgoing connection can take it
 * while its replica is down. No other `allot dev up` chooses it until this process ends. */
bool port_reserve(int *port, struct error *error);

#endif
