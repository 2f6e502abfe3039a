#include "sources/events/perf_probe.h"

#include "base/system.h"
#include "sources/events/perf_ring.h"

static int open_idle_event(bool with_kernel)
{
    struct perf_event_attr attributes = perf_common_attributes();
    attributes.exclude_kernel = !with_kernel;
    return perf_open(&attributes, 0, -1, 0);
}

int perf_probe_own_thread(void)
{
    return open_idle_event(false);
}

bool perf_sees_kernel(void)
{
    AUTO_CLOSE int descriptor = open_idle_event(true);
    return descriptor >= 0;
}

long perf_paranoia(void)
{
    return read_number("/proc/sys/kernel/perf_event_paranoid", 2);
}

bool perf_is_for_administrators(void)
{
    if (perf_paranoia() <= 2)
        return false;
    AUTO_CLOSE int descriptor = open_idle_event(false);
    return descriptor < 0;
}
