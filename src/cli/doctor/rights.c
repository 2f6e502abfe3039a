#include "cli/doctor/rights.h"

#include "base/system.h"
#include "base/text.h"
#include "process/procfs.h"
#include "sources/events/perf_probe.h"
#include "sources/ptrace/access.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BTF_FOLDER "/sys/kernel/btf"
#define LOWER_PARANOIA "sudo sysctl kernel.perf_event_paranoid=2"

enum {
    LOCKED_MEMORY_FOR_BPF = 256 << 20
};

/* Up to Linux 5.10, BPF's maps count as locked memory. The kernel has a type to keep that count. */
static bool lacks_locked_memory(const struct own_rights *own)
{
    static const char type[] = "\0bpf_map_memory";
    struct rlimit limit;
    CLEANUP(buffer_free) struct buffer types = {0};
    return !(own->effective & CAPABILITY(SYS_RESOURCE)) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
           limit.rlim_cur < LOCKED_MEMORY_FOR_BPF && read_file(BTF_FOLDER "/vmlinux", &types) &&
           memmem(types.bytes, types.size, type, sizeof type);
}

struct rights rights_of_self(void)
{
    struct own_rights own = own_rights();
    return (struct rights){
        .own = own,
        .in_pid_namespace = procfs_nested_pid_namespace(),
        .perf_is_for_administrators = perf_is_for_administrators(),
        .lacks_locked_memory = lacks_locked_memory(&own),
        .paranoia = perf_paranoia(),
        .ptrace_scope = yama_ptrace_scope(),
    };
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

/* With all that the bpf sampler needs here, whichever finding it is for. */
static char *docker_command(const struct rights *rights, bool unconfine)
{
    /* Docker gives the capabilities only to root. */
    return format_string("docker run --cap-add BPF --cap-add PERFMON --cap-add SYS_PTRACE "
                         "--cap-add SYSLOG%s%s%s%s%s "
                         "IMAGE",
                         rights->perf_is_for_administrators ? " --cap-add SYS_ADMIN" : "",
                         rights->lacks_locked_memory ? " --cap-add SYS_RESOURCE" : "",
                         geteuid() ? " --user root" : "",
                         rights->own.in_user_namespace ? " --userns host" : "",
                         unconfine ? " --security-opt seccomp=unconfined" : "");
}

static bool suffices(const struct rights *rights, uint64_t held, uint64_t wanted)
{
    if (rights->perf_is_for_administrators && !(held & CAPABILITY(SYS_ADMIN)))
        return false;
    if (wanted & CAPABILITY(BPF) && rights->lacks_locked_memory &&
        !(held & CAPABILITY(SYS_RESOURCE)))
        return false;
    return capabilities_cover(held, wanted);
}

/* True if the obstacle is one that sudo does not lift. */
static bool unlock_container(const struct rights *rights, uint64_t wanted, bool is_filtered,
                             struct finding *finding)
{
    if (rights->own.in_user_namespace)
        replace_advice(finding, "Capabilities do not count in this user namespace. Run on the "
                                "host, or in a container without one, from a daemon that is root.");
    else if (is_filtered)
        replace_advice(finding, "A seccomp filter refuses the system call, even to root.");
    else if (!suffices(rights, rights->own.bounding, wanted))
        replace_advice(finding, "The capabilities for it have been dropped, even for root.");
    else
        return false;
    /* Docker's own filter follows the capabilities, so with them it is not that one. */
    bool unconfine = is_filtered && capabilities_cover(rights->own.bounding, wanted);
    vector_push(&finding->commands, docker_command(rights, unconfine));
    return true;
}

/* Offers sudo. False if the rights are there, or if a container stands in the way. */
static bool unlock(const struct rights *rights, uint64_t wanted, long system_call,
                   struct finding *finding)
{
    int answer = probe(system_call);
    bool is_filtered = rights->own.has_seccomp_filter && (answer == EPERM || answer == ENOSYS);
    if (!is_filtered && (answer == ENOSYS || suffices(rights, rights->own.effective, wanted)))
        return false;
    if (unlock_container(rights, wanted, is_filtered, finding))
        return false;
    AUTO_FREE char *path = own_path();
    replace_advice(finding, NULL);
    vector_push(&finding->commands, format_string("sudo %s record -- COMMAND", path));
    return true;
}

/* It would be shorter with CAP_SYS_ADMIN, but that makes root of whoever can run the file. */
static char *setcap_command(const struct rights *rights)
{
    AUTO_FREE char *path = own_path();
    bool raises_limit =
        rights->lacks_locked_memory || rights->own.effective & CAPABILITY(SYS_RESOURCE);
    return format_string("sudo setcap cap_bpf,cap_perfmon,cap_syslog%s+ep %s%s",
                         raises_limit ? ",cap_sys_resource" : "", path,
                         rights->perf_is_for_administrators ? " && " LOWER_PARANOIA : "");
}

void rights_unlock_bpf(const struct rights *rights, struct finding *finding)
{
    if (unlock(rights, CAPABILITY(BPF) | CAPABILITY(PERFMON), SYS_bpf, finding))
        vector_push(&finding->commands, setcap_command(rights));
    if (access(BTF_FOLDER "/vmlinux", F_OK) != 0)
        vector_push(&finding->notes,
                    copy_string("It needs " BTF_FOLDER "/vmlinux, which is missing. If the host "
                                "has it, give docker run: -v " BTF_FOLDER ":" BTF_FOLDER ":ro"));
}

void rights_unlock_perf(const struct rights *rights, struct finding *finding)
{
    bool is_allowed = !rights->perf_is_for_administrators && probe(SYS_perf_event_open) == EFAULT;
    if (!is_allowed && unlock(rights, CAPABILITY(PERFMON), SYS_perf_event_open, finding))
        vector_push(&finding->commands, rights->perf_is_for_administrators
                                            ? copy_string(LOWER_PARANOIA)
                                            : setcap_command(rights));
}

void rights_unlock_ptrace(const struct rights *rights, struct finding *finding)
{
    if (!rights->own.has_seccomp_filter || probe(SYS_ptrace) == ESRCH)
        return;
    replace_advice(finding, "A seccomp filter refuses the system call, even to root.");
    vector_push(&finding->commands, copy_string("docker run --cap-add SYS_PTRACE IMAGE"));
}

void rights_judge_strangers(const struct rights *rights, const char *command,
                            struct finding *finding)
{
    if (!finding->works || !rights->ptrace_scope || rights->own.effective & CAPABILITY(SYS_PTRACE))
        return;
    finding->works = false;
    free(finding->summary);
    finding->summary = format_string("kernel.yama.ptrace_scope is %ld, which allows ptrace only on "
                                     "commands that Stackwell starts",
                                     rights->ptrace_scope);
    AUTO_FREE char *path = own_path();
    vector_push(&finding->commands, rights->own.bounding & CAPABILITY(SYS_PTRACE)
                                        ? format_string("sudo %s %s -p PID", path, command)
                                        : copy_string("docker run --cap-add SYS_PTRACE IMAGE"));
    vector_push(&finding->commands, copy_string("sudo sysctl kernel.yama.ptrace_scope=0"));
}

void rights_judge_machine(const struct rights *rights, struct finding *finding)
{
    finding->works =
        capabilities_cover(rights->own.effective, CAPABILITY(PERFMON)) || rights->paranoia <= 0;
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
    if (!(rights->own.effective & CAPABILITY(SYS_PTRACE)))
        vector_push(&finding->notes, copy_string("Without CAP_SYS_PTRACE, the code of other "
                                                 "users' processes cannot be read. Use sudo."));
    if (rights->in_pid_namespace)
        vector_push(&finding->notes, copy_string("Only this PID namespace is seen. For the whole "
                                                 "machine, give docker run: --pid host"));
}
