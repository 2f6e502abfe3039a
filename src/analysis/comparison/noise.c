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

static size_t degrees_of_freedom(const size_t run_counts[SIDE_COUNT])
{
    return run_counts[BEFORE] + run_counts[AFTER] - SIDE_COUNT;
}

double variance_between_runs(const struct moments sides[SIDE_COUNT],
                             const size_t run_counts[SIDE_COUNT])
{
    double scatter = 0;
    double reciprocals = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        double count = (double)run_counts[side];
        scatter += sides[side].squares - sides[side].sum * sides[side].sum / count;
        reciprocals += 1 / count;
    }
    size_t freedom = degrees_of_freedom(run_counts);
    return freedom && scatter > 0 ? scatter / (double)freedom * reciprocals : 0;
}

/* The chance that |t| stays below sqrt(freedom) * tan(angle): the integral of a power of cosine. */
static double chance_within(double angle, size_t freedom)
{
    bool is_odd = freedom % 2;
    double term = is_odd ? cos(angle) : 1;
    double series = 0;
    for (size_t power = is_odd; power + 2 <= freedom; power += 2) {
        series += term;
        term *= cos(angle) * cos(angle) * (double)(power + 1) / (double)(power + 2);
    }
    return is_odd ? (angle + sin(angle) * series) / M_PI_2 : sin(angle) * series;
}

double run_deviations_for(const size_t run_counts[SIDE_COUNT], double chance)
{
    size_t freedom = degrees_of_freedom(run_counts);
    double angle = 0;
    for (int halvings = 1; halvings <= 30; halvings++) {
        double larger = angle + ldexp(M_PI_2, -halvings);
        angle = chance_within(larger, freedom) < 1 - chance ? larger : angle;
    }
    return sqrt((double)freedom) * tan(angle);
}

double noise_of_fastest(double excess, size_t own, size_t other, double chance)
{
    double all = (double)(own + other);
    double factor = pow((double)other / all / chance, 1 / (all - SIDE_COUNT)) - 1;
    return fmax(factor, 0) * excess / (double)own;
}
