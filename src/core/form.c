#include "core/form.h"

#include <stdlib.h>

#include "base/hash.h"
#include "core/rate.h"

static uint8_t take_tag(struct state *state)
{
    for (unsigned tag = 1; tag < TAGS; tag++)
        if (!tags_have(&state->tags, tag)) {
            tags_add(&state->tags, tag);
            return (uint8_t)tag;
        }
    return 0;
}

struct form *form_acquire(struct state *state, const struct terms *terms, bool resuming)
{
    struct form_key key = {*terms, resuming};
    struct form *form;
    key.terms.priority = 0;
    HASH_FIND(hh, state->forms, &key, sizeof key, form);
    if (form) {
        form->uses++;
        return form;
    }
    form = must_alloc(sizeof *form);
    *form = (struct form){key, .uses = 1, .outline = form};
    form->number = state->spare_forms.count ? state->spare_forms.items[--state->spare_forms.count]
                                            : (uint32_t)forms_numbered(state);
    HASH_ADD(hh, state->forms, key, sizeof key, form);
    key.terms.memory_mib = 0;
    key.terms.milli_cpus = terms_count_cores(terms) ? terms->milli_cpus : 0;
    if (terms->memory_mib || terms->milli_cpus != key.terms.milli_cpus)
        form->outline = form_acquire(state, &key.terms, resuming);
    else if (terms_allocated(terms))
        form->tag = take_tag(state);
    return form;
}

void form_release(struct state *state, struct form *form)
{
    if (--form->uses)
        return;
    HASH_DEL(state->forms, form);
    VECTOR_PUSH(&state->spare_forms, form->number);
    tags_remove(&state->tags, form->tag);
    if (form->outline != form)
        form_release(state, form->outline);
    free(form);
}

void forms_close(struct state *state)
{
    struct form *form = state->forms;
    HASH_CLEAR(hh, state->forms);
    for (struct form *next; form; form = next) {
        next = form->hh.next;
        free(form);
    }
    free(state->spare_forms.items);
}
