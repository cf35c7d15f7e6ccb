/* One entry can cancel 100,000 jobs, which takes longer than an election's timeout, and longer than
 * clients and executors wait for a ping's answer. So a replica that is held up says that it is. */
#ifndef ALLOT_SERVER_TOIL_H
#define ALLOT_SERVER_TOIL_H

#include "server/machine.h"

/* The `toiled` of a server's machine. */
void toil_reassure(struct machine *machine);

#endif
