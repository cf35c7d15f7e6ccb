#include "core/labels.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/check.h"
#include "core/constraint.h"
#include "core/ledger.h"
#include "core/node.h"

enum { ALTERNATIVES_MAX = 8 };

const char *labels_value(struct labels labels, const char *key)
{
    size_t size = label_key_size(key);
    for (size_t i = 0; i < labels.count; i++)
        if (strncmp(labels.items[i], key, size) == 0 && labels.items[i][size] == '=')
            return labels.items[i] + size + 1;
    return NULL;
}

const char *node_label_value(const struct node *node, const char *key)
{
    const char *value = labels_value(LABELS_OF(node, set_labels), key);
    return value ? value : labels_value(LABELS_OF(node, own_labels), key);
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void labels_sort(const char **labels, size_t count)
{
    if (count)
        qsort(labels, count, sizeof *labels, compare_labels);
}

/* The stronger, and those of the weaker that have other keys. */
static const char **overlay(struct labels stronger, struct labels weaker, size_t *count,
                            struct arena *arena)
{
    const char **all = ARENA_NEW(arena, const char *, stronger.count + weaker.count);
    for (*count = 0; *count < stronger.count; ++*count)
        all[*count] = stronger.items[*count];
    for (size_t i = 0; i < weaker.count; i++)
        if (!labels_value(stronger, weaker.items[i]))
            all[(*count)++] = weaker.items[i];
    labels_sort(all, *count);
    return all;
}

const char **node_labels(const struct node *node, size_t *count, struct arena *arena)
{
    return overlay(LABELS_OF(node, set_labels), LABELS_OF(node, own_labels), count, arena);
}

const char *labels_text(struct labels labels, struct arena *arena)
{
    struct buffer all = {0};
    for (size_t i = 0; i < labels.count; i++)
        buffer_printf(&all, "%s%s", i ? "," : "", labels.items[i]);
    const char *text = arena_copy_text(arena, buffer_text(&all));
    buffer_close(&all);
    return text;
}

bool label_check_word(const char *what, struct bytes word, struct error *error)
{
    if (!word.size)
        return REFUSE(error, "%s is missing", what);
    if (word.size > NAME_BYTES_MAX)
        return REFUSE(error, "%s is %zu bytes long; the limit is %d", what, word.size,
                      NAME_BYTES_MAX);
    for (size_t i = 0; i < word.size; i++) {
        int byte = word.data[i];
        if (!(isascii(byte) && isalnum(byte)) && !strchr(i ? "._-@/:" : "_", byte))
            return REFUSE(error,
                          "\"%.*s\" cannot be %s: start with a letter, a digit or _, and go on "
                          "with those or . - @ / :",
                          (int)word.size, (const char *)word.data, what);
    }
    return true;
}

static struct bytes part(const char *text, size_t size)
{
    return (struct bytes){(const uint8_t *)text, size};
}

static bool check_label(const char *label, bool alternatives, struct error *error)
{
    size_t size = label_key_size(label);
    if (!label[size])
        return REFUSE(error, "\"%.64s\" is not a label: write KEY=VALUE, as in rack=r1", label);
    if (!label_check_word("a label's key", part(label, size), error))
        return false;
    for (int count = 0; label[size]; count++) {
        label += size + 1;
        size = strcspn(label, alternatives ? "|" : "");
        if (count == ALTERNATIVES_MAX)
            return REFUSE(error, "a key may be given up to %d values", ALTERNATIVES_MAX);
        if (!label_check_word("a label's value", part(label, size), error))
            return false;
    }
    return true;
}

bool labels_check(struct labels labels, bool alternatives, struct error *error)
{
    if (!check_range("the number of labels", (int64_t)labels.count, 0, LABELS_MAX, error))
        return false;
    for (size_t i = 0; i < labels.count; i++) {
        const char *label = labels.items[i];
        if (!check_label(label, alternatives, error))
            return false;
        if (labels_value((struct labels){labels.items, i}, label))
            return REFUSE(error, "the key %.*s is given twice, and a node has one value for it%s",
                          (int)label_key_size(label), label,
                          alternatives ? ": for either of two, write 'KEY=A|B'" : "");
    }
    return true;
}

static bool check_keys(struct labels keys, int64_t most, struct error *error)
{
    if (!check_range("the number of keys", (int64_t)keys.count, 0, most, error))
        return false;
    for (size_t i = 0; i < keys.count; i++)
        if (!label_check_word("a label's key", bytes_of_text(keys.items[i]), error))
            return false;
    return true;
}

bool topology_check(struct labels keys, struct error *error)
{
    return check_keys(keys, TOPOLOGY_LEVELS_MAX, error);
}

struct labels pool_topology(const struct pool *pool)
{
    static const char *const usual[] = {TOPOLOGY_DEFAULT};
    if (!pool->n_topology)
        return (struct labels){usual, COUNT_OF(usual)};
    return pool->n_topology == 1 && strcmp(pool->topology[0], "none") == 0
               ? (struct labels){0}
               : LABELS_OF(pool, topology);
}

void labels_replace(char ***items, size_t *count, struct labels labels)
{
    char **copies = labels.count ? must_alloc(labels.count * sizeof *copies) : NULL;
    for (size_t i = 0; i < labels.count; i++)
        copies[i] = must_copy_text(labels.items[i]);
    for (size_t i = 0; i < *count; i++)
        free((*items)[i]);
    free(*items);
    *items = copies;
    *count = labels.count;
}

bool node_has_own_labels(const struct node *node, struct labels labels)
{
    for (size_t i = 0; i < labels.count && labels.count == node->n_own_labels; i++)
        if (strcmp(labels.items[i], node->own_labels[i]) != 0)
            return false;
    return labels.count == node->n_own_labels;
}

static void note_relabelled(struct call *call, struct node *node)
{
    struct state *state = call->state;
    struct labels labels;
    labels.items = node_labels(node, &labels.count, &state->scratch);
    state_pool(state, node->pool)->has_labels = true;
    node_touch(state, node);
    ledger_begin(state, "node_labels", call->actor);
    ledger_text(state, "node", node->name);
    ledger_text(state, "labels", labels_text(labels, &state->scratch));
    ledger_end(state);
}

void node_take_own_labels(struct call *call, struct node *node, struct labels labels)
{
    if (node_has_own_labels(node, labels))
        return;
    labels_replace(&node->own_labels, &node->n_own_labels, labels);
    note_relabelled(call, node);
    constraints_review(call, node);
}

bool node_label_check(const void *body, struct error *error)
{
    const struct node_label *label = body;
    if (!label->n_set && !label->n_unset)
        return REFUSE(error, "give a label to set, as KEY=VALUE, or a key to unset");
    if (!check_range("the number of nodes", (int64_t)label->n_names, 1, GANG_NODES_MAX, error) ||
        !labels_check(LABELS_OF(label, set), false, error) ||
        !check_keys(LABELS_OF(label, unset), LABELS_MAX, error))
        return false;
    for (size_t i = 0; i < label->n_unset; i++)
        if (labels_value(LABELS_OF(label, set), label->unset[i]))
            return REFUSE(error, "the key %s is both set and unset", label->unset[i]);
    return true;
}

static bool is_unset(const struct node_label *change, const char *label)
{
    for (size_t i = 0; i < change->n_unset; i++)
        if (labels_value((struct labels){&label, 1}, change->unset[i]))
            return true;
    return false;
}

/* What an administrator will have set on the node after the change. */
static struct labels changed_labels(const struct node *node, const struct node_label *change,
                                    struct arena *arena)
{
    size_t count, kept = 0;
    const char **all = overlay(LABELS_OF(change, set), LABELS_OF(node, set_labels), &count, arena);
    for (size_t i = 0; i < count; i++)
        if (!is_unset(change, all[i]))
            all[kept++] = all[i];
    return (struct labels){all, kept};
}

static bool check_change(struct call *call, const struct node *node,
                         const struct node_label *change)
{
    for (size_t i = 0; i < change->n_unset; i++)
        if (!labels_value(LABELS_OF(node, set_labels), change->unset[i]) &&
            node_label_value(node, change->unset[i]))
            return REFUSE(call->error,
                          "the node %s has its label %s from its executor's configuration: remove "
                          "it there, or set another value",
                          node->name, change->unset[i]);
    return changed_labels(node, change, &call->state->scratch).count <= LABELS_MAX ||
           REFUSE(call->error, "the node %s would pass its limit of %d labels", node->name,
                  LABELS_MAX);
}

bool node_label_apply(struct call *call, const void *body)
{
    const struct node_label *change = body;
    struct arena *scratch = &call->state->scratch;
    struct node **nodes = ARENA_NEW(scratch, struct node *, change->n_names);
    for (size_t i = 0; i < change->n_names; i++) {
        nodes[i] = node_lookup(call->state, change->names[i], call->error);
        if (!nodes[i] || !check_change(call, nodes[i], change))
            return false;
    }
    for (size_t i = 0; i < change->n_names; i++) {
        labels_replace(&nodes[i]->set_labels, &nodes[i]->n_set_labels,
                       changed_labels(nodes[i], change, scratch));
        note_relabelled(call, nodes[i]);
    }
    /* Only now, so that renaming a whole rack costs nobody their promise. */
    for (size_t i = 0; i < change->n_names; i++)
        constraints_review(call, nodes[i]);
    return true;
}
