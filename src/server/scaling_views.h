/* What the views of pools and nodes say about autoscaling. */
#ifndef ALLOT_SERVER_SCALING_VIEWS_H
#define ALLOT_SERVER_SCALING_VIEWS_H

#include "server/queries.h"

struct scaling_view view_scaling(const struct asking *asking, const struct pool *pool);

/* For people: what happens next to a rented node, or "". */
const char *tell_rental(const struct asking *asking, const struct node *node);

#endif
