/*
 * Lets the target of an importer use the frames and stacks of its source in place. Their ids then
 * need no translation, and a tree that no filter changes is never copied.
 *
 * A loan lasts while all that the source adds is fit to be shown as it is. After that the target
 * has tables of its own with what it had borrowed, and the importer goes on as usual. Unlike an
 * importer, a loan also brings definitions that no event uses.
 */
#pragma once

#include "profile/importer.h"

struct loan {
    struct importer *importer; /* NULL once the loan has ended */
    struct profile *lender;    /* the importer's source */
    bool refuses_interpreter;  /* it ends at the first function that might have to be hidden */
    VECTOR(uint16_t) depths;   /* by stack, in frames */
};

/* The loan is ended from the start, unless the target is empty and shares the source's strings. */
struct loan loan_begin(struct importer *importer, struct profile *source, bool refuses_interpreter);
void loan_extend(struct loan *loan);

/* Call it whenever the source may have changed, before the target is used. It may end the loan. */
static inline void loan_follow(struct loan *loan)
{
    const struct profile *source = loan->lender;
    const struct profile *target = loan->importer ? loan->importer->target : NULL;
    if (target && (source->stacks.count != target->stacks.count ||
                   source->stacks.items != target->stacks.items ||
                   source->frames.count != target->frames.count ||
                   source->modules.count != target->modules.count))
        loan_extend(loan);
}

/* If it `takes` the tables, that saves their copy, and the source can then only be freed. */
void loan_end(struct loan *loan, bool takes);
