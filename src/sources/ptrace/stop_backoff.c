#include "sources/ptrace/stop_backoff.h"

#include "base/system.h"

#define PAUSE_MIN (80 * MILLISECOND)
#define PAUSE_MAX (2 * SECOND)
/* System time comes in steps of 10 ms. */
#define KERNEL_MEMORY (50 * MILLISECOND)

enum {
    PAUSE_GROWTH = 3,
    PAUSE_DECAY = 16, /* each harmless stop takes this part off */
};

uint64_t stop_backoff_observe(struct caution *caution, uint64_t system_time, uint64_t now)
{
    uint64_t gained = system_time - min_u64(system_time, caution->system_time);
    caution->system_time = system_time;
    if (gained)
        caution->in_kernel_at = now;
    return gained;
}

bool stop_backoff_allows_stop(const struct caution *caution, uint64_t now)
{
    return now >= caution->resumes || now > caution->in_kernel_at + KERNEL_MEMORY;
}

void stop_backoff_learn(struct caution *caution, bool has_cut, stack_id stack, uint64_t now)
{
    if (has_cut) {
        caution->pause = min_u64(max_u64(caution->pause * PAUSE_GROWTH, PAUSE_MIN), PAUSE_MAX);
        caution->call_stack = stack;
        caution->in_kernel_at = now;
    } else if (now >= caution->resumes) {
        caution->pause -= caution->pause / PAUSE_DECAY;
        caution->pause = caution->pause < PAUSE_MIN / 2 ? 0 : caution->pause;
    } else {
        return;
    }
    caution->resumes = now + caution->pause;
}
