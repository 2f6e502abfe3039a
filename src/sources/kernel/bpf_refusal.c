#include "sources/kernel/bpf_refusal.h"

#include "base/system.h"
#include "sources/events/own_rights.h"
#include "sources/kernel/bpf_features.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define FOR_DETAILS "STACKWELL_DEBUG=1 shows the details."

enum {
    LOG_OF_FIGURES = 4 /* the kernel's BPF_LOG_STATS */
};

/* libbpf's callback has no context. Empty unless the verifier has refused a program. */
static char verdict[200];

/* The verifier's log ends with its reason, and then with figures that it prints in any case. */
static void keep_verdict(char *message)
{
    static const char *const endings[] = {"processed ", "verification time", "stack depth", "-- ",
                                          "libbpf: "};
    for (const char *line; (line = strsep(&message, "\n"));)
        if (*line && !starts_with_any(line, endings, COUNT_OF(endings)))
            snprintf(verdict, sizeof verdict, "%s", line);
}

static int take_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
    bool is_log = strstr(format, "PROG LOAD LOG");
    AUTO_FREE char *message = NULL;
    if ((level != LIBBPF_WARN && !is_log) || vasprintf(&message, format, arguments) < 0)
        return 0;
    if (getenv("STACKWELL_DEBUG"))
        fputs(message, stderr);
    if (is_log && level == LIBBPF_WARN)
        keep_verdict(message);
    return 0;
}

void bpf_listen_to_verifier(void)
{
    verdict[0] = '\0';
    libbpf_set_print(take_message);
}

void bpf_ask_for_verifier_figures(struct bpf_object *object)
{
    for (struct bpf_program *program = NULL;
         getenv("STACKWELL_DEBUG") && (program = bpf_object__next_program(object, program));)
        bpf_program__set_log_level(program, LOG_OF_FIGURES);
}

static const char *name_capabilities(uint64_t missing)
{
    if (missing == CAPABILITY(BPF))
        return "CAP_BPF";
    return missing == CAPABILITY(PERFMON) ? "CAP_PERFMON" : "CAP_BPF and CAP_PERFMON";
}

bool fail_bpf_not_permitted(struct error *error)
{
    if (errno == ENOSYS)
        return fail(error, "It has to be built with CONFIG_BPF_SYSCALL, and not filtered out.",
                    "this kernel has no BPF");
    if (errno != EPERM && errno != EACCES)
        return fail_errno(error, "It has to be built with CONFIG_BPF_EVENTS.",
                          "this kernel runs no BPF programs on perf events");
    struct own_rights rights = own_rights();
    const uint64_t needed = CAPABILITY(BPF) | CAPABILITY(PERFMON);
    if (rights.in_user_namespace)
        return fail(error, "Run stackwell as root on the host.",
                    "BPF is not permitted in a user namespace");
    if (!capabilities_cover(rights.effective, needed))
        return fail(error,
                    geteuid() && capabilities_cover(rights.bounding, needed)
                        ? "Run stackwell with sudo."
                        : "In a container, run as root with the capabilities that `stackwell "
                          "doctor` names.",
                    "BPF is not permitted without %s",
                    name_capabilities(needed & ~rights.effective));
    if (rights.has_seccomp_filter)
        return fail(error, "Let the filter allow the system call bpf.",
                    "BPF is not permitted by a seccomp filter");
    return fail_errno(error, "Look at the audit log of SELinux or AppArmor, and at ulimit -l.",
                      "BPF is not permitted, although we have the capabilities");
}

bool fail_bpf_load(unsigned clang_version, struct error *error)
{
    int cause = errno;
    struct rlimit locked;
    if (cause == EPERM && !*verdict && getrlimit(RLIMIT_MEMLOCK, &locked) == 0 &&
        locked.rlim_cur != RLIM_INFINITY)
        return fail(error, "Run stackwell with sudo, or with CAP_SYS_RESOURCE, or raise ulimit -l.",
                    "this kernel counts BPF's maps as locked memory, of which we may have %llu KiB",
                    (unsigned long long)locked.rlim_cur / 1024);
    if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, NULL) != 1)
        return fail(error, "It needs Linux 5.10 or later.",
                    "this kernel's BPF has no ring buffers");
    if (!bpf_reads_kernel_memory())
        return fail(
            error, LOCKDOWN_REMEDY,
            "the kernel's lockdown is in confidentiality mode, which keeps BPF from reading "
            "kernel memory");
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return fail(error, "It has to be built with CONFIG_DEBUG_INFO_BTF, and /sys mounted.",
                    "this kernel has no BTF (/sys/kernel/btf/vmlinux)");
    if (*verdict)
        return fail(error, "From Linux 5.10 on, that is a fault of Stackwell. " FOR_DETAILS,
                    "the kernel's verifier refused the BPF program that clang %u built: %s",
                    clang_version, verdict);
    errno = cause;
    return fail_errno(error, FOR_DETAILS, "cannot load the BPF program");
}
