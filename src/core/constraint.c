#include "core/constraint.h"

#include <stdlib.h>

#include "core/job.h"
#include "core/ledger.h"
#include "core/model.h"
#include "core/sizing.h"

enum { VALUES_SHOWN_MAX = 6 };

/* Nodes that are alike tend to be added together, so a count takes runs of them from all over the
 * pool. The stride is a prime above the number of runs, and so reaches each once. */
enum { RUN_NODES = 32, RUN_STRIDE = 7919 };
_Static_assert(NODES_MAX / RUN_NODES + 1 < RUN_STRIDE, "the stride would miss some nodes");

static const char *within_of(const struct submit *submit)
{
    return submit->within ? submit->within : "";
}

bool constraint_check(const struct submit *submit, struct error *error)
{
    const char *within = within_of(submit);
    if (strchr(within, '='))
        return REFUSE(error, "--within takes a label's key, such as rack; for one value of it, "
                             "use --require KEY=VALUE");
    return labels_check(LABELS_OF(submit, require), true, error) &&
           (!*within || label_check_word("a label's key", bytes_of_text(within), error));
}

void constraint_resolve(const struct submit *submit, struct job *job, struct arena *arena)
{
    if (!submit->n_require && !*within_of(submit))
        return;
    const char **require = ARENA_NEW(arena, const char *, submit->n_require);
    for (size_t i = 0; i < submit->n_require; i++)
        require[i] = submit->require[i];
    labels_sort(require, submit->n_require);
    job->constraint = ARENA_NEW(arena, struct constraint, 1);
    *job->constraint =
        (struct constraint){(char **)require, submit->n_require, (char *)within_of(submit)};
    job->n_constraint = 1;
    const char *text = arena_printf(arena, "%s %s", within_of(submit),
                                    labels_text(LABELS_OF(job->constraint, require), arena));
    job->terms.constraint = digest_number(bytes_of_text(text));
}

void constraint_replace(struct job *job, const struct job *record)
{
    struct constraint *copy = NULL;
    if (record->constraint) {
        copy = must_copy(record->constraint, sizeof *copy);
        schema_adopt(&constraint_schema, copy);
    }
    if (job->constraint)
        schema_release(&constraint_schema, job->constraint);
    free(job->constraint);
    job->constraint = copy;
    job->n_constraint = record->n_constraint;
}

void constraint_record(struct state *state, const struct job *job)
{
    const struct constraint *constraint =
        job->constraint ? job->constraint : &(struct constraint){.within = ""};
    ledger_text(state, "after_require",
                labels_text(LABELS_OF(constraint, require), &state->scratch));
    ledger_text(state, "after_within", constraint->within);
}

static bool has_label(const struct node *node, const char *wanted)
{
    const char *value = node_label_value(node, wanted);
    for (size_t size = label_key_size(wanted); value && wanted[size];) {
        wanted += size + 1;
        size = strcspn(wanted, "|");
        if (strncmp(wanted, value, size) == 0 && !value[size])
            return true;
    }
    return false;
}

bool constraint_admits_node(const struct constraint *constraint, const struct node *node)
{
    for (size_t i = 0; i < constraint->n_require; i++)
        if (!has_label(node, constraint->require[i]))
            return false;
    return !*constraint->within || node_label_value(node, constraint->within);
}

bool node_suits_terms(const struct node *node, const void *terms)
{
    return resources_fit(terms_share(terms, node->capacity, 0), node->capacity) &&
           terms_have_gpu_memory(terms, node->gpu_memory_mib) &&
           !(terms_allocated(terms) && node_is_interruptible(node));
}

static bool has_joined(const struct node *node)
{
    return node->joined && !node->removed;
}

/* It sorts them. */
static int64_t most_alike(const char **domains, size_t count)
{
    int64_t most = 0, run = 0;
    labels_sort(domains, count);
    for (size_t i = 0; i < count; i++) {
        run = i && strcmp(domains[i], domains[i - 1]) == 0 ? run + 1 : 1;
        most = max_i64(most, run);
    }
    return most;
}

int64_t constraint_count_nodes(const struct constraint *constraint, const struct pool *pool,
                               node_test *test, const void *context, int64_t enough)
{
    VECTOR(const char *) domains = {0};
    size_t runs = pool->nodes.count / RUN_NODES + 1, sorted = 0;
    int64_t most = 0;
    for (size_t run = 0; run < runs && most < enough; run++) {
        size_t first = run * RUN_STRIDE % runs * RUN_NODES;
        for (size_t i = first; i < first + RUN_NODES && i < pool->nodes.count && most < enough;
             i++) {
            const struct node *node = pool->nodes.items[i];
            if (!has_joined(node) || !constraint_admits_node(constraint, node) ||
                !test(node, context))
                continue;
            if (*constraint->within)
                VECTOR_PUSH(&domains, node_label_value(node, constraint->within));
            else
                most++;
        }
        if (domains.count > (run + 1 < runs ? 2 * sorted : sorted))
            most = most_alike(domains.items, sorted = domains.count);
    }
    free(domains.items);
    return most;
}

int64_t constraint_most_nodes(const struct constraint *constraint, const struct pool *pool,
                              node_test *test, const void *context)
{
    return constraint_count_nodes(constraint, pool, test, context, INT64_MAX);
}

void constraint_describe(const struct constraint *constraint, struct buffer *text)
{
    for (size_t i = 0; i < constraint->n_require; i++)
        buffer_printf(text, "%s%s", i ? " and " : "with ", constraint->require[i]);
    if (*constraint->within)
        buffer_printf(text, "%sin one %s", constraint->n_require ? " " : "", constraint->within);
}

/* Says so, with the values that there are, if no node has what is wanted: a label, or a key. */
static bool say_missing(const struct pool *pool, const char *wanted, struct buffer *text)
{
    const char *values[VALUES_SHOWN_MAX + 1];
    size_t count = 0, size = label_key_size(wanted);
    for (size_t i = 0; i < pool->nodes.count; i++) {
        const struct node *node = pool->nodes.items[i];
        const char *value = has_joined(node) ? node_label_value(node, wanted) : NULL;
        if (value && (!wanted[size] || has_label(node, wanted)))
            return false;
        for (size_t j = 0; value && j < count; j++)
            value = strcmp(values[j], value) == 0 ? NULL : value;
        if (value && count < COUNT_OF(values))
            values[count++] = value;
    }
    labels_sort(values, count);
    buffer_printf(text, "no node in the pool \"%s\" has the label %s", pool->name, wanted);
    if (count)
        buffer_printf(text, "; there, %.*s is ", (int)size, wanted);
    else
        buffer_add_text(text, "; `allot node list` shows the labels that there are");
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, "%s%s",
                      !i              ? ""
                      : i + 1 < count ? ", "
                                      : " or ",
                      i < VALUES_SHOWN_MAX ? values[i] : "others");
    return true;
}

static bool any_node(const struct node *node, const void *context)
{
    (void)node, (void)context;
    return true;
}

const struct pool *constraint_best_pool(const struct state *state, const struct job *job)
{
    const struct pool *best = NULL;
    int64_t most = 0;
    for (size_t i = 0; i < state->pools.count; i++) {
        if (!sizing_has_unit(state->pools.items[i], &job->terms))
            continue;
        int64_t nodes =
            constraint_most_nodes(job->constraint, state->pools.items[i], any_node, NULL);
        best = nodes > most ? state->pools.items[i] : best;
        most = max_i64(most, nodes);
    }
    return best;
}

bool constraint_refuse(const struct constraint *constraint, const struct pool *pool, bool any_pool,
                       const struct terms *terms, struct error *error)
{
    struct buffer text = {0};
    buffer_add_text(&text, any_pool ? "no pool could ever run it: " : "");
    bool said = *constraint->within && say_missing(pool, constraint->within, &text);
    for (size_t i = 0; !said && i < constraint->n_require; i++)
        said = say_missing(pool, constraint->require[i], &text);
    if (!said) {
        int64_t most = constraint_most_nodes(constraint, pool, any_node, NULL);
        buffer_printf(&text, "it needs %" PRId64 " node%s ", terms->nodes,
                      terms->nodes == 1 ? "" : "s");
        constraint_describe(constraint, &text);
        buffer_printf(&text, ", and the pool \"%s\" has %s%" PRId64 "%s", pool->name,
                      *constraint->within ? "at most " : "", most,
                      most >= terms->nodes ? ", too few of them able to hold it" : "");
    }
    error_set(error, ERROR_REFUSED, "%s", buffer_text(&text));
    buffer_close(&text);
    return false;
}

static bool suits(const struct job *job, const struct node *node, const struct node *first)
{
    const char *within = job_within(job);
    return constraint_admits_node(job->constraint, node) &&
           (!within ||
            strcmp(node_label_value(node, within), node_label_value(first, within)) == 0);
}

bool constraints_admit(const struct state *state, const struct admission *admission,
                       struct error *error)
{
    const struct job *job = admission->job;
    for (size_t rank = 0; job_constraint(job) && rank < admission->n_nodes; rank++) {
        const struct node *node = state_node(state, admission->nodes[rank]);
        if (!suits(job, node, state_node(state, admission->nodes[0])))
            return REFUSE(error, "the labels of the node %s do not suit job %" PRId64, node->name,
                          job->id);
    }
    return true;
}

bool constraint_is_kept(const struct state *state, const struct job *job)
{
    if (!job_constraint(job) || (!job->pledge && (!job->attempt || job->attempt->launch_ms)))
        return true;
    const struct node *first = NULL;
    for (int64_t rank = 0; rank < job->terms.nodes; rank++) {
        const struct node *node = state_node(state, job->pledge ? job->pledge->nodes[rank]
                                                                : job->attempt->members[rank].node);
        first = rank ? first : node;
        if (!suits(job, node, first))
            return false;
    }
    return true;
}

/* The newest first, so that unpinning one cannot launch another on nodes that do not suit it. */
static struct job *find_unsuited(const struct state *state, const struct pool *pool)
{
    struct job *newest = NULL;
    for (size_t i = 0; i < pool->nodes.count; i++) {
        const struct node *node = pool->nodes.items[i];
        for (size_t j = 0; j < node->members.count; j++) {
            struct job *job = node->members.items[j]->job;
            if (node->members.items[j] == job->attempt->members &&
                !constraint_is_kept(state, job) &&
                (!newest || job->attempt->turn > newest->attempt->turn))
                newest = job;
        }
    }
    return newest;
}

static void take_back(struct call *call, struct job *job, const struct node *node)
{
    struct state *state = call->state;
    ledger_begin(state, "promise_withdrawn", call->actor);
    ledger_int(state, "job", job->id);
    ledger_text(state, "relabelled", node->name);
    ledger_end(state);
    call->receipt->note =
        call->receipt->note
            ? "several waiting jobs lose the nodes set aside for them, which no longer suit them"
            : arena_printf(&state->scratch,
                           "job %" PRId64
                           " loses the nodes set aside for it, which no longer suit it",
                           job->id);
    job_dequeue(state, job);
    job_enqueue(state, job);
}

void constraints_review(struct call *call, const struct node *node)
{
    struct state *state = call->state;
    if (node->promised && !constraint_is_kept(state, node->promised))
        take_back(call, node->promised, node);
    bool any = false;
    for (size_t i = 0; i < node->members.count; i++)
        any |= !constraint_is_kept(state, node->members.items[i]->job);
    for (struct job *job; any && (job = find_unsuited(state, state_pool(state, node->pool)));)
        take_back(call, job, node);
}
