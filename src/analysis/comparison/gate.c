#include "analysis/comparison/gate.h"

#include <math.h>

static bool exceeds_limit(const struct comparison *comparison, struct change change)
{
    double limit = comparison->options.limit;
    return limit >= 0 && is_beyond_noise(change) && change.growth > limit + 1e-9;
}

static void judge(remark_list *failures, const struct comparison *comparison, const char *subject,
                  const char *extent, struct change change)
{
    if (exceeds_limit(comparison, change))
        vector_push(failures,
                    format_string("%.400s has grown by %.2f%% of the total%s%s (limit %g%%, noise "
                                  "%.2f%%)",
                                  subject, change.growth, comparison->by_share ? "" : " before",
                                  extent, comparison->options.limit, change.noise));
}

/* The self time of the functions that have clearly gone, in the unit of a growth. */
static double freed_by_gone(const struct comparison *comparison)
{
    double freed = 0;
    vector_for_each (function, &comparison->functions)
        if (!function->amounts.total.weights[AFTER] && is_beyond_noise(function->self))
            freed -= function->self.growth;
    return freed;
}

/* A function that was renamed or replaced is new, but only what it adds is a regression. */
static void judge_self(remark_list *failures, const struct comparison *comparison,
                       const struct function_change *function, double *freed)
{
    struct change change = function->self;
    bool is_new = !function->amounts.total.weights[BEFORE] && is_beyond_noise(change);
    double inherited = is_new ? fmin(*freed, change.growth) : 0;
    *freed -= inherited;
    change.growth -= inherited;
    judge(failures, comparison, function->caption->name,
          inherited > 0 ? ", net of the functions that have gone" : "", change);
}

remark_list gate_failures(const struct comparison *comparison)
{
    remark_list failures = {0};
    /* If the whole fails the gate, any new function may be the cause. */
    double freed = exceeds_limit(comparison, comparison->overall) ? 0 : freed_by_gone(comparison);
    vector_for_each (function, &comparison->functions) {
        size_t earlier = failures.count;
        judge_self(&failures, comparison, function, &freed);
        if (failures.count == earlier && function->explained > comparison->options.limit &&
            function->amounts.total.weights[BEFORE])
            judge(&failures, comparison, function->caption->name, ", with what it calls",
                  function->total);
    }
    if (!failures.count)
        judge(&failures, comparison, "the whole", "", comparison->overall);
    return failures;
}
