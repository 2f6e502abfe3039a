#include "capture/perf_probe.h"

#include "capture/perf_ring.h"
#include "process/procfs.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int open_idle_event(bool with_kernel)
{
    struct perf_event_attr attributes = perf_common_attributes();
    attributes.exclude_kernel = !with_kernel;
    return perf_open(&attributes, 0, -1, 0);
}

/* A filter may kill whoever makes the call, as systemd's do by default. */
static bool child_may_open_event(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        _exit(open_idle_event(false) < 0);
    }
    int status = -1;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status == 0;
}

int perf_probe_own_thread(uint64_t *seccomp_filters)
{
    struct task_status status = {0};
    procfs_read_status(getpid(), &status);
    *seccomp_filters = status.seccomp_filters;
    return prctl(PR_GET_SECCOMP) <= 0 || child_may_open_event() ? open_idle_event(false) : -1;
}

bool perf_sees_kernel(void)
{
    AUTO_CLOSE int descriptor = open_idle_event(true);
    return descriptor >= 0;
}
