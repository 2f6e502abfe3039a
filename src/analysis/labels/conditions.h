/* The conditions of --where. A sample must meet one of those that are given for each key. */
#pragma once

#include "analysis/labels/keys.h"

struct key_history {
    bool was_met, has_more;
    struct string_pool values; /* the first few, to suggest if it is never met */
};

/* Tests samples. Zeroed and with `keys` set, it is ready. */
struct condition_tester {
    const key_list *keys;
    VECTOR(struct key_history) histories; /* by key; empty until a sample has come */

    struct value_sink sink;
    size_t key;
    bool has_value, is_met;
};

void condition_tester_free(struct condition_tester *tester);
bool conditions_are_met(struct condition_tester *tester, const struct keyed_sample *sample);
