#include "common/seccomp.h"

#include "abi/machine.h"
#include "common/common.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

enum {
    CALL_NUMBERS = 512,
    /* A filter that takes more to follow, for one call, is taken to forbid it. */
    STEPS_MAX = 4 * BPF_MAXINSNS,
    BRANCHES_MAX = 64,
};

#if defined(MACHINE_X86_64)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(MACHINE_AARCH64)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_ARM
#endif

static atomic_bool is_forbidden[CALL_NUMBERS];

/* The two functions are variadic in libc, which passes their arguments in the same way. */
EXPORTED long guarded_syscall(long number, long a, long b, long c, long d, long e, long f,
                              long g) __asm__("syscall");
EXPORTED int guarded_prctl(int option, long a, long b, long c, long d) __asm__("prctl");

/* For calls before our constructor. They can come from inside malloc(), where dlsym() must not. */
static long early_syscall(long number, long a, long b, long c, long d, long e, long f, long g)
{
    (void)g;
#if defined(MACHINE_X86_64)
    register long fourth __asm__("r10") = d, fifth __asm__("r8") = e, sixth __asm__("r9") = f;
    long result = number;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
#elif defined(MACHINE_AARCH64)
    register long result __asm__("x0") = a, second __asm__("x1") = b, third __asm__("x2") = c;
    register long fourth __asm__("x3") = d, fifth __asm__("x4") = e, sixth __asm__("x5") = f;
    register long which __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(result)
                     : "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth), "r"(which)
                     : "memory");
#else
    register long result __asm__("r0") = a, second __asm__("r1") = b, third __asm__("r2") = c;
    register long fourth __asm__("r3") = d, fifth __asm__("r4") = e, sixth __asm__("r5") = f;
    /* r7 takes the number, but may be Thumb's frame pointer. */
    __asm__ volatile("mov ip, r7; mov r7, %[number]; svc 0; mov r7, ip"
                     : "+r"(result)
                     : "r"(second), "r"(third), "r"(fourth), "r"(fifth),
                       "r"(sixth), [number] "r"(number)
                     : "ip", "memory");
#endif
    long given = result;
    if (given >= 0 || given < -4095)
        return given;
    errno = (int)-given;
    return -1;
}

static int early_prctl(int option, long a, long b, long c, long d)
{
    return (int)early_syscall(SYS_prctl, option, a, b, c, d, 0, 0);
}

static __typeof__(guarded_syscall) *real_syscall = early_syscall;
static __typeof__(guarded_prctl) *real_prctl = early_prctl;

__attribute__((constructor(101))) static void find_next_definitions(void)
{
    __typeof__(guarded_syscall) *next_syscall = find_real("syscall");
    __typeof__(guarded_prctl) *next_prctl = find_real("prctl");
    if (next_syscall && next_syscall != guarded_syscall)
        real_syscall = next_syscall;
    if (next_prctl && next_prctl != guarded_prctl)
        real_prctl = next_prctl;
}

/* One way through a filter. Only its accumulator is followed, and only where it is known. */
struct path {
    uint32_t next, value;
    bool is_known;
};

static bool takes_jump(struct sock_filter rule, uint32_t value)
{
    switch (BPF_OP(rule.code)) {
    case BPF_JEQ:
        return value == rule.k;
    case BPF_JGT:
        return value > rule.k;
    case BPF_JGE:
        return value >= rule.k;
    default:
        return value & rule.k;
    }
}

static bool lets_through(struct sock_filter rule)
{
    uint32_t action = rule.k & SECCOMP_RET_ACTION_FULL;
    return BPF_RVAL(rule.code) == BPF_K &&
           (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG);
}

/* Follows both ways of each jump that depends on an argument. */
static bool filter_allows(const struct sock_fprog *filter, uint32_t number)
{
    struct path paths[BRANCHES_MAX];
    paths[0] = (struct path){0};
    size_t count = 1;
    for (int steps = 0; count && steps < STEPS_MAX; steps++) {
        struct path *path = &paths[count - 1];
        if (path->next >= filter->len || count == BRANCHES_MAX)
            return false;
        struct sock_filter rule = filter->filter[path->next++];
        if (BPF_CLASS(rule.code) == BPF_RET) {
            if (!lets_through(rule))
                return false;
            count--;
        } else if (rule.code == (BPF_LD | BPF_W | BPF_ABS)) {
            bool is_number = rule.k == offsetof(struct seccomp_data, nr);
            path->is_known = is_number || rule.k == offsetof(struct seccomp_data, arch);
            path->value = is_number ? number : OWN_ARCHITECTURE;
        } else if (rule.code == (BPF_ALU | BPF_AND | BPF_K)) {
            path->value &= rule.k;
        } else if (rule.code == (BPF_JMP | BPF_JA)) {
            path->next += rule.k;
        } else if (BPF_CLASS(rule.code) != BPF_JMP) {
            path->is_known = false;
        } else if (path->is_known && BPF_SRC(rule.code) == BPF_K) {
            path->next += takes_jump(rule, path->value) ? rule.jt : rule.jf;
        } else {
            paths[count++] = (struct path){path->next + rule.jt, path->value, path->is_known};
            path->next += rule.jf;
        }
    }
    return !count;
}

/* `filter` is NULL for the strict mode, which leaves nothing that we use. */
static void expect_filter(const struct sock_fprog *filter)
{
    int saved = errno;
    before_sandbox();
    errno = saved;
    for (uint32_t number = 0; number < CALL_NUMBERS; number++)
        if (!filter || !filter_allows(filter, number))
            is_forbidden[number] = true;
    if (after_reading_filter)
        after_reading_filter();
    errno = saved;
}

/* Programs ask whether the kernel has seccomp by passing no filter, or flags that are invalid. */
static void see_seccomp(bool is_strict, bool is_filter, long address)
{
    const struct sock_fprog *filter = (const void *)address;
    if (is_strict)
        expect_filter(NULL);
    else if (is_filter && filter && filter->len && filter->filter)
        expect_filter(filter);
}

static void see_prctl(int option, long first, long second)
{
    if (option == PR_SET_SECCOMP) {
        see_seccomp(first == SECCOMP_MODE_STRICT, first == SECCOMP_MODE_FILTER, second);
    } else if (option == PR_SET_NO_NEW_PRIVS) {
        int saved = errno;
        before_sandbox();
        errno = saved;
    }
}

/* Both end in a jump, so that no frame of ours stands in the program's stacks. */

long guarded_syscall(long number, long a, long b, long c, long d, long e, long f, long g)
{
    if (number == SYS_seccomp)
        see_seccomp((int)a == SECCOMP_SET_MODE_STRICT && !(int)b && !c,
                    (int)a == SECCOMP_SET_MODE_FILTER, c);
    else if (number == SYS_prctl)
        see_prctl((int)a, b, c);
    return real_syscall(number, a, b, c, d, e, f, g);
}

int guarded_prctl(int option, long a, long b, long c, long d)
{
    see_prctl(option, a, b);
    return real_prctl(option, a, b, c, d);
}

bool seccomp_allows(long number)
{
    return number >= 0 && number < CALL_NUMBERS && !is_forbidden[number];
}

uint64_t seccomp_filter_count(void)
{
    uint64_t count;
    if (proc_read_number("/proc/thread-self/status", "\nSeccomp_filters:\t", &count))
        return count;
    if (proc_read_number("/proc/thread-self/status", "\nSeccomp:\t", &count))
        return count > 0;
    return real_prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}
