/* A node's labels, each "KEY=VALUE". Its executor gives some, and an administrator others, which
 * win. */
#ifndef ALLOT_CORE_LABELS_H
#define ALLOT_CORE_LABELS_H

#include <string.h>

#include "core/apply.h"

enum { LABELS_MAX = 32, TOPOLOGY_LEVELS_MAX = 4 };

#define TOPOLOGY_DEFAULT "rack"

struct labels {
    const char *const *items;
    size_t count;
};

static inline size_t label_key_size(const char *label)
{
    return strcspn(label, "=");
}

/* The value for a key, which ends at its NUL or its "="; or NULL. */
const char *labels_value(struct labels labels, const char *key);
const char *node_label_value(const struct node *node, const char *key);

/* Those that count, sorted. */
const char **node_labels(const struct node *node, size_t *count, struct arena *arena);

void labels_sort(const char **labels, size_t count);

/* With commas between them. */
const char *labels_text(struct labels labels, struct arena *arena);

/* Letters, digits and . _ - @ / : only. `what` is as in core/check.h. */
bool label_check_word(const char *what, struct bytes word, struct error *error);

/* No key may come twice. With `alternatives`, a value may be several, with "|" between them. */
bool labels_check(struct labels labels, bool alternatives, struct error *error);

/* The keys of a pool's domains, widest first; or "none" alone. */
bool topology_check(struct labels keys, struct error *error);
struct labels pool_topology(const struct pool *pool);

/* Replaces a stored list with a copy. */
void labels_replace(char ***items, size_t *count, struct labels labels);

bool node_has_own_labels(const struct node *node, struct labels labels);

/* Takes what the node's executor now says. */
void node_take_own_labels(struct call *call, struct node *node, struct labels labels);

bool node_label_check(const void *body, struct error *error);
bool node_label_apply(struct call *call, const void *body);

/* The list `member` of a described struct. */
#define LABELS_OF(owner, member)                                                                   \
    ((struct labels){(const char *const *)(owner)->member, (owner)->n_##member})

#endif
