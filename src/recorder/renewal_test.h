/*
 * A test mode that renews the profile after every drain, to find ids that are kept too long.
 *
 * `top` and `--push` renew their profile rarely, and a recording never does. In this mode the
 * sources get a profile of their own, whose events are copied into the consumer's before each
 * renewal. So scenarios can run under it and must give the same answers, except where a runtime
 * lists its code only later.
 */
#pragma once

#include "profile/held_events.h"
#include "sources/source_set.h"

#define RENEWAL_TEST_VARIABLE "STACKWELL_TEST_RENEWAL"

/* A zeroed one is switched off. */
struct renewal_test {
    struct profile *profile; /* of the sources */
    struct sink sink, *next;
    struct held_events held; /* until their frames have names */
};

/* Makes the profile. Set `next` before the first renewal. */
void renewal_test_init(struct renewal_test *test);
void renewal_test_free(struct renewal_test *test);
/* It is after every drain, unless names are so slow to come that waiting would skew the samples. */
bool renewal_test_is_due(const struct renewal_test *test, const struct source_set *sources);
/* Passes on the events so far, with the ids of `lasting`, and renews the sources' profile. */
bool renewal_test_renew(struct renewal_test *test, struct source_set *sources,
                        struct profile *lasting, struct error *error);
