#include "analysis/comparison/gate.h"

static void judge(remark_list *failures, const struct comparison *comparison, const char *subject,
                  const char *extent, struct change change)
{
    double limit = comparison->options.limit;
    if (limit >= 0 && is_beyond_noise(change) && change.growth > limit + 1e-9)
        vector_push(failures,
                    format_string("%.400s has grown by %.2f%% of the total%s%s (limit %g%%, noise "
                                  "%.2f%%)",
                                  subject, change.growth, comparison->by_share ? "" : " before",
                                  extent, limit, change.noise));
}

remark_list gate_failures(const struct comparison *comparison)
{
    remark_list failures = {0};
    vector_for_each (function, &comparison->functions) {
        size_t earlier = failures.count;
        judge(&failures, comparison, function->caption->name, "", function->self);
        if (failures.count == earlier && function->explained > comparison->options.limit &&
            function->amounts.total.weights[BEFORE])
            judge(&failures, comparison, function->caption->name, ", with what it calls",
                  function->total);
    }
    if (!failures.count)
        judge(&failures, comparison, "the whole", "", comparison->overall);
    return failures;
}
