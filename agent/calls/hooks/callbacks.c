/* What the lower layers call when the program sets up a sandbox, or the trace ends. */
#include "calls/base/sandbox.h"
#include "calls/hooks/ticks.h"
#include "calls/session/join.h"
#include "calls/session/questions.h"
#include "common/seccomp.h"

void before_sandbox(void)
{
    /* A child has to join while it still can. */
    link_check();
    sandbox_suspect_filter();
}

void after_reading_filter(void)
{
    if (!trace_link.memory || trace_link.is_over)
        return;
    if (!sandbox_examine_filter())
        link_leave(CALLS_LEFT_SANDBOX);
    else if (!sandbox_allows_timers())
        ticks_stop();
}

void after_leaving_trace(void)
{
    ticks_stop();
}
