#include "sources/kernel/perf_errors.h"

#include "sources/events/own_rights.h"
#include "sources/events/perf_probe.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static bool fail_refused(const struct perf_event_attr *attributes, int pid, struct error *error)
{
    int cause = errno;
    long level = perf_paranoia();
    long needed = attributes->exclude_kernel ? 2 : 1;
    if (pid < 0)
        needed = 0;
    if (attributes->sample_type & PERF_SAMPLE_RAW)
        needed = -1;
    if (pid > 0 && kill(pid, 0) != 0 && errno == EPERM)
        return fail(error, "Run stackwell with sudo, or as that user.",
                    "not permitted to profile process %d, which belongs to another user", pid);
    bool is_monitor = capabilities_cover(own_rights().effective, CAPABILITY(PERFMON));
    bool needs_administrator = cause == EACCES && perf_is_for_administrators();
    if (needs_administrator ||
        (geteuid() != 0 && !is_monitor && level > needed && (cause == EACCES || needed < 0))) {
        fail(error, NULL, "not permitted to profile%s: kernel.perf_event_paranoid is %ld%s",
             pid < 0 ? " more than your own processes" : "", level,
             needs_administrator ? ", at which this kernel wants CAP_SYS_ADMIN" : "");
        return fail_remedy(error, "%s, or allow it: sudo sysctl kernel.perf_event_paranoid=%ld",
                           geteuid() ? "Run stackwell with sudo" : "Add that capability",
                           is_monitor ? 2 : needed);
    }
    errno = cause;
    return fail_errno(error,
                      "Run stackwell with sudo. In a container, add the capabilities that "
                      "`stackwell doctor` names.",
                      "not permitted to open perf events");
}

bool fail_perf_open(const char *event_name, const struct perf_event_attr *attributes, int pid,
                    struct error *error)
{
    bool is_hardware =
        attributes->type != PERF_TYPE_SOFTWARE && attributes->type != PERF_TYPE_TRACEPOINT;
    switch (errno) {
    case EACCES:
    case EPERM:
        return fail_refused(attributes, pid, error);
    case EMFILE:
    case ENFILE:
        return fail_errno(error, "Raise the limit (ulimit -n), or record fewer events.",
                          "cannot open the event %s", event_name);
    case ENOSYS:
        return fail(error, "It has to be built with CONFIG_PERF_EVENTS, and not filtered out.",
                    "this kernel has no perf events");
    default:
        if (!is_hardware)
            return fail_errno(error, "Leave this event out.", "cannot open the event %s",
                              event_name);
        return fail(error,
                    "Most virtual machines have no hardware counters. Use -e cpu-clock, the "
                    "default, to see where time goes.",
                    "this machine cannot sample the event %s", event_name);
    }
}
