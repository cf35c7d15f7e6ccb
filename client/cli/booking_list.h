/* `allot reserve list` and `show`, and what `allot reserve` shares with them. */
#ifndef ALLOT_CLI_BOOKING_LIST_H
#define ALLOT_CLI_BOOKING_LIST_H

#include "client/cli/cli.h"
#include "wire/booking_views.h"

enum { NODES_LISTED_MAX = 4 };

/* If the query names a booking, the view has just that one. */
bool bookings_ask(struct cli *cli, struct bookings_query query, struct bookings_view *view);

/* The names of its first few nodes, and how many more it has. */
const char *booking_nodes(struct cli *cli, const struct booking_view *booking, size_t most);

#endif
