#include "analysis/comparison/noise.h"

#include "analysis/heap/balance.h"

#include <math.h>

#define FALSE_ALARMS 0.01
#define FEWEST_DEVIATIONS 3.0

/* A common divisor that is smaller, or that leaves fewer samples, is more likely a round number. */
enum {
    SHORTEST_PERIOD = 10000,
    FEWEST_SAMPLES = 100
};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

uint64_t hidden_period_of(const struct totals *totals)
{
    const struct event_tally *event = totals->event;
    if (event->measures.samples && event->measures.samples != event->measures.weight)
        return 0;
    uint64_t divisor = 0;
    vector_for_each (entry, &event->entries)
        divisor = common_divisor(entry->measures.weight, divisor);
    return divisor >= SHORTEST_PERIOD && event->measures.weight / divisor >= FEWEST_SAMPLES
               ? divisor
               : 0;
}

double sample_weight_of(const struct totals *totals)
{
    const struct event_tally *event = totals->event;
    if (totals->type.attributes & TYPE_OF_MEMORY && totals->tally->heap &&
        totals->tally->heap->has_blocks)
        return memory_sample_weight(totals);
    uint64_t hidden_period = hidden_period_of(totals);
    if (hidden_period)
        return (double)hidden_period;
    if (!event->measures.samples)
        return (double)totals->type.period;
    /* Where periods vary, the heavy samples make most of the noise. */
    double variance = 0;
    vector_for_each (entry, &event->entries)
        if (entry->measures.samples)
            variance += (double)entry->measures.weight * (double)entry->measures.weight /
                        (double)entry->measures.samples;
    return event->measures.weight ? variance / (double)event->measures.weight : 0;
}

double deviations_for(size_t count)
{
    double deviations = FEWEST_DEVIATIONS;
    while (erfc(deviations / M_SQRT2) * (double)count > FALSE_ALARMS)
        deviations += 1.0 / 16;
    return deviations;
}
