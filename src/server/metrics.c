#include "server/metrics.h"

void metrics_write(struct server *server, struct buffer *out)
{
    buffer_printf(out,
                  "# HELP allot_ready Whether this replica can answer requests.\n"
                  "# TYPE allot_ready gauge\nallot_ready %d\n",
                  !gateway_trouble(server));
}
