#include "cli/doctor/rights.h"

#include "base/system.h"
#include "base/text.h"
#include "process/procfs.h"
#include "sources/ptrace/access.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)
#define BTF_FOLDER "/sys/kernel/btf"
#define DOCKER_RUN "docker run --cap-add BPF --cap-add PERFMON --cap-add SYS_PTRACE"

static uint64_t status_field(const char *status, const char *key)
{
    return strtoull(procfs_value(status, key), NULL, 16);
}

struct rights rights_of_self(void)
{
    CLEANUP(buffer_free) struct buffer file = {0};
    read_file("/proc/self/status", &file);
    const char *status = buffer_text(&file);
    bool nested = procfs_nested_user_namespace();
    return (struct rights){
        .effective = nested ? 0 : status_field(status, "\nCapEff:"),
        .bounding = nested ? 0 : status_field(status, "\nCapBnd:"),
        .in_user_namespace = nested,
        .in_pid_namespace = procfs_nested_pid_namespace(),
        .has_seccomp_filter = status_field(status, "\nSeccomp:") == SECCOMP_MODE_FILTER,
        .paranoia = read_number("/proc/sys/kernel/perf_event_paranoid", 2),
        .ptrace_scope = yama_ptrace_scope(),
    };
}

static bool covers(uint64_t held, uint64_t wanted)
{
    return held & CAPABILITY(SYS_ADMIN) || (held & wanted) == wanted;
}

/* Quoted for a shell if it has to be. The caller frees it. */
static char *own_path(void)
{
    AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
    struct buffer quoted = {0};
    buffer_add_printable_shell_word(&quoted, path ? path : "stackwell");
    return buffer_text(&quoted);
}

/* The errno of a call with invalid arguments. It tells a seccomp filter from the kernel. */
static int probe(long system_call)
{
    return syscall(system_call, -1L, 0L, 0L, 0L, 0L) < 0 ? errno : 0;
}

static void replace_advice(struct finding *finding, const char *note)
{
    remark_list_free(&finding->notes);
    if (note)
        vector_push(&finding->notes, copy_string(note));
}

/* True if the obstacle is one that sudo does not lift. */
static bool unlock_container(const struct rights *rights, uint64_t wanted, bool is_filtered,
                             struct finding *finding)
{
    /* Docker's own filter follows the capabilities, so with them it is not that one. */
    bool unconfine = is_filtered && covers(rights->bounding, wanted);
    if (rights->in_user_namespace)
        replace_advice(finding, "Capabilities do not count in this user namespace. Run on the "
                                "host, or in a container without one, from a daemon that is root.");
    else if (is_filtered)
        replace_advice(finding, "A seccomp filter refuses the system call, even to root.");
    else if (!covers(rights->bounding, wanted))
        replace_advice(finding, "The capabilities for it have been dropped, even for root.");
    else
        return false;
    /* Docker gives the capabilities only to root. */
    vector_push(&finding->commands,
                format_string(DOCKER_RUN "%s%s%s IMAGE", geteuid() ? " --user root" : "",
                              rights->in_user_namespace ? " --userns host" : "",
                              unconfine ? " --security-opt seccomp=unconfined" : ""));
    return true;
}

/* False if the rights are there, or if a container stands in the way. */
static bool unlock(const struct rights *rights, uint64_t wanted, long system_call,
                   struct finding *finding)
{
    int answer = probe(system_call);
    bool is_filtered = rights->has_seccomp_filter && (answer == EPERM || answer == ENOSYS);
    if (!is_filtered && (answer == ENOSYS || covers(rights->effective, wanted)))
        return false;
    if (unlock_container(rights, wanted, is_filtered, finding))
        return false;
    AUTO_FREE char *path = own_path();
    replace_advice(finding, NULL);
    vector_push(&finding->commands, format_string("sudo %s record -- COMMAND", path));
    vector_push(&finding->commands, format_string("sudo setcap cap_bpf,cap_perfmon+ep %s", path));
    return true;
}

void rights_unlock_bpf(const struct rights *rights, struct finding *finding)
{
    unlock(rights, CAPABILITY(BPF) | CAPABILITY(PERFMON), SYS_bpf, finding);
    if (access(BTF_FOLDER "/vmlinux", F_OK) != 0)
        vector_push(&finding->notes,
                    copy_string("It needs " BTF_FOLDER "/vmlinux, which is missing. If the host "
                                "has it, give docker run: -v " BTF_FOLDER ":" BTF_FOLDER ":ro"));
}

void rights_unlock_perf(const struct rights *rights, struct finding *finding)
{
    bool is_allowed = rights->paranoia <= 2 && probe(SYS_perf_event_open) == EFAULT;
    if (!is_allowed && unlock(rights, CAPABILITY(PERFMON), SYS_perf_event_open, finding) &&
        rights->paranoia > 2)
        vector_push(&finding->commands, copy_string("sudo sysctl kernel.perf_event_paranoid=2"));
}

void rights_unlock_ptrace(const struct rights *rights, struct finding *finding)
{
    if (!rights->has_seccomp_filter || probe(SYS_ptrace) == ESRCH)
        return;
    replace_advice(finding, "A seccomp filter refuses the system call, even to root.");
    vector_push(&finding->commands, copy_string("docker run --cap-add SYS_PTRACE IMAGE"));
}

void rights_judge_strangers(const struct rights *rights, struct finding *finding)
{
    if (!finding->works || !rights->ptrace_scope || rights->effective & CAPABILITY(SYS_PTRACE))
        return;
    finding->works = false;
    free(finding->summary);
    finding->summary = format_string("kernel.yama.ptrace_scope is %ld, which allows ptrace only on "
                                     "commands that Stackwell starts",
                                     rights->ptrace_scope);
    AUTO_FREE char *path = own_path();
    vector_push(&finding->commands, rights->bounding & CAPABILITY(SYS_PTRACE)
                                        ? format_string("sudo %s dump -p PID", path)
                                        : copy_string("docker run --cap-add SYS_PTRACE IMAGE"));
    vector_push(&finding->commands, copy_string("sudo sysctl kernel.yama.ptrace_scope=0"));
}

void rights_judge_machine(const struct rights *rights, struct finding *finding)
{
    finding->works = covers(rights->effective, CAPABILITY(PERFMON)) || rights->paranoia <= 0;
    if (!finding->works) {
        finding->summary = format_string("-a and --cgroup need CAP_PERFMON while "
                                         "kernel.perf_event_paranoid is %ld",
                                         rights->paranoia);
        if (unlock_container(rights, CAPABILITY(PERFMON), false, finding))
            return;
        AUTO_FREE char *path = own_path();
        vector_push(&finding->commands, format_string("sudo %s record -a", path));
        return;
    }
    finding->summary = copy_string("-a and --cgroup, going by our rights; not tried");
    if (!(rights->effective & CAPABILITY(SYS_PTRACE)))
        vector_push(&finding->notes, copy_string("Without CAP_SYS_PTRACE, the code of other "
                                                 "users' processes cannot be read. Use sudo."));
    if (rights->in_pid_namespace)
        vector_push(&finding->notes, copy_string("Only this PID namespace is seen. For the whole "
                                                 "machine, give docker run: --pid host"));
}
