/*
 * Balances the books of a window.
 *
 * The accounting books a shortfall late and in lumps, and lets samples run ahead by chance. So a
 * window holds some time from before its start, and lacks some of its own. What was open at its two
 * ends tells how much, and this corrects it.
 */
#pragma once

#include "base/map.h"
#include "sources/accounting/accounting.h"

struct settlement {
    const struct open_balances *at_end;
    struct map entries; /* by pid, and whether it is of children */
    double total;       /* the CPU time of all its samples */
    double scale;       /* of all CPU time, for an excess */
    double share;       /* of each shortfall, that is booked */
};

/* Borrows `at_end`. Then give it each event of the window, and close it. */
struct settlement settlement_new(const struct open_balances *at_start,
                                 const struct open_balances *at_end);
void settlement_free(struct settlement *settlement);
void settlement_count(struct settlement *settlement, const struct profile *profile,
                      const struct event *event);
void settlement_close(struct settlement *settlement);

/* Corrects the weight of an event. False if nothing is left of it. */
bool settlement_correct(const struct settlement *settlement, const struct profile *profile,
                        struct event *event);
/* Passes on the time that is missing, with the ids of `at_end`. */
bool settlement_book(const struct settlement *settlement, uint64_t time, struct sink *sink,
                     struct error *error);
