#include "sources/kernel/timer_choice.h"

#include "base/system.h"

#define CALM_TIME (2 * SECOND)
/* A thread that is being made can miss a change, and would be sampled twice or not at all. */
#define REPEAT_DELAY (10 * MILLISECOND)

void timer_choice_review(struct timer_choice *choice, struct counters *counters,
                         uint64_t latest_turnover, uint64_t now)
{
    bool on_cpus = latest_turnover && now < latest_turnover + CALM_TIME;
    bool changes = on_cpus != choice->on_cpus;
    if (!changes && !(choice->repeat_at && now >= choice->repeat_at))
        return;
    counters_time_on_cpus(counters, on_cpus);
    *choice = (struct timer_choice){on_cpus, changes ? now + REPEAT_DELAY : 0};
}
