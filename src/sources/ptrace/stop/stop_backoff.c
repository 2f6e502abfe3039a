#include "sources/ptrace/stop/stop_backoff.h"

#include "base/system.h"

#define PAUSE_MIN (80 * MILLISECOND)
#define PAUSE_MAX (2 * SECOND)
/* System time comes in steps of 10 ms. */
#define KERNEL_MEMORY (50 * MILLISECOND)

enum {
    PAUSE_GROWTH = 3,
    PAUSE_DECAY = 16, /* each harmless stop takes this part off */
};

uint64_t stop_backoff_observe(struct stop_backoff *backoff, uint64_t system_time, uint64_t now)
{
    uint64_t gained = system_time - min_u64(system_time, backoff->system_time);
    backoff->system_time = system_time;
    if (gained)
        backoff->in_kernel_at = now;
    return gained;
}

bool stop_backoff_allows_stop(const struct stop_backoff *backoff, uint64_t now)
{
    return now >= backoff->resumes || now > backoff->in_kernel_at + KERNEL_MEMORY;
}

void stop_backoff_learn(struct stop_backoff *backoff, bool has_cut, stack_id stack, uint64_t now)
{
    if (has_cut) {
        backoff->pause = min_u64(max_u64(backoff->pause * PAUSE_GROWTH, PAUSE_MIN), PAUSE_MAX);
        backoff->call_stack = stack;
        backoff->in_kernel_at = now;
    } else if (now >= backoff->resumes) {
        backoff->pause -= backoff->pause / PAUSE_DECAY;
        backoff->pause = backoff->pause < PAUSE_MIN / 2 ? 0 : backoff->pause;
    } else {
        return;
    }
    backoff->resumes = now + backoff->pause;
}
