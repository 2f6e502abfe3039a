#include "sources/ptrace/access.h"

#include "abi/machine.h"
#include "base/seccomp_probe.h"
#include "base/system.h"
#include "process/procfs.h"
#include "process/task_memory.h"
#include "unwind/architecture.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

long yama_ptrace_scope(void)
{
    return read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
}

/* An address that is not mapped gives EFAULT only to those who may read. */
bool process_check_access(int32_t pid, struct error *error)
{
    int32_t tid = procfs_live_thread(pid);
    char byte;
    if (!tid || read_task_memory(tid, &byte, 1, 0) || errno == EFAULT || errno == ESRCH)
        return true;
    int cause = errno;
    CLEANUP(buffer_free) struct buffer maps = {0};
    long scope = yama_ptrace_scope();
    if (!procfs_read(tid, "maps", &maps))
        return fail(error,
                    geteuid() ? "Run stackwell with sudo."
                              : "In a container, add the capability SYS_PTRACE.",
                    "process %d is another user's, or has made itself undumpable", pid);
    if (scope == 1 || scope == 2)
        return fail(error,
                    "Run stackwell with sudo (in a container, add the capability SYS_PTRACE), or: "
                    "sudo sysctl kernel.yama.ptrace_scope=0",
                    "kernel.yama.ptrace_scope is %ld, which keeps us out of process %d", scope,
                    pid);
    if (scope)
        return fail(error, "It holds until the next boot. The bpf sampler does without ptrace.",
                    "kernel.yama.ptrace_scope is %ld, which forbids ptrace", scope);
    errno = cause;
    return fail_errno(error,
                      "Run stackwell with sudo. In a container, add the capability SYS_PTRACE.",
                      "cannot read the memory of process %d", pid);
}

bool process_check_stopping(int32_t pid, struct error *error)
{
#ifdef MACHINE_ARM
    return fail(error, "Use another sampler.", "there is no ptrace sampler on %s",
                architecture_of_host()->common_name);
#endif
    /* There is no process 0, which a filter on system calls does not get far enough to learn. */
    if (!seccomp_spares(SYS_ptrace) || (ptrace(PTRACE_SEIZE, 0, NULL, NULL) != 0 && errno != ESRCH))
        return fail_errno(error, "In a container, add the capability SYS_PTRACE.",
                          "ptrace is not permitted");
    struct task_status status;
    if (procfs_read_status(pid, &status) && status.tracer_tid)
        return fail(error, "Detach that debugger or tracer, or use the bpf sampler.",
                    "process %d is being traced by %d", pid, status.tracer_tid);
    return process_check_access(pid, error);
}
