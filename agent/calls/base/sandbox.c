#include "calls/base/sandbox.h"

#include "calls/base/link.h"
#include "common/seccomp.h"

#include <sys/syscall.h>

#define ALLOWS_ALL(numbers) allows_all(numbers, sizeof(numbers) / sizeof *(numbers))

static const short essential[] = {SYS_rt_sigprocmask, SYS_mmap,   SYS_munmap, SYS_mremap,
                                  SYS_getpid,         SYS_gettid, SYS_futex};
static const short for_files[] = {SYS_openat, SYS_read, SYS_close};
static const short for_knocking[] = {SYS_socket, SYS_connect, SYS_close};
static const short for_joining[] = {SYS_prlimit64, SYS_memfd_create, SYS_ftruncate,
                                    SYS_fcntl,     SYS_pwrite64,     SYS_madvise,
                                    SYS_getppid,   SYS_sendmsg,      SYS_nanosleep};
static const short for_timers[] = {SYS_timer_create, SYS_timer_settime, SYS_timer_delete,
                                   SYS_rt_sigaction, SYS_rt_sigreturn,  SYS_sigaltstack,
                                   SYS_mprotect,     SYS_clock_gettime};
static const short others[] = {SYS_prctl, SYS_getsockopt, SYS_tgkill, SYS_capget,
                               SYS_sched_getaffinity};

static uint64_t known_filters;
/* The program has given up new privileges, and we have not seen the filter that usually follows. */
static _Atomic bool suspects_filter;
static _Atomic bool has_unseen_filter;

bool sandbox_prepare(const struct agent_invitation *invitation)
{
    suspects_filter = has_unseen_filter = false;
    known_filters = seccomp_filter_count();
    return known_filters <= invitation->filters;
}

static bool allows_all(const short *numbers, size_t count)
{
    while (count && seccomp_allows(numbers[count - 1]))
        count--;
    return !count;
}

static bool knows_all_filters(void)
{
    return !suspects_filter && !has_unseen_filter;
}

bool sandbox_allows(long number)
{
    return knows_all_filters() && seccomp_allows(number) &&
           (number != SYS_process_vm_readv ||
            trace_link.invitation.permitted & AGENT_MAY_READ_MEMORY);
}

bool sandbox_allows_reading_files(void)
{
    return knows_all_filters() && ALLOWS_ALL(for_files);
}

bool sandbox_allows_knocking(void)
{
    return knows_all_filters() && ALLOWS_ALL(for_knocking);
}

bool sandbox_allows_timers(void)
{
    return knows_all_filters() && ALLOWS_ALL(for_timers);
}

/* A filter that lets a program fork is unlikely to kill it for reading a file. */
bool sandbox_allows_joining(void)
{
    if (!ALLOWS_ALL(for_files) || !ALLOWS_ALL(for_knocking) || !ALLOWS_ALL(for_joining))
        return false;
    if (suspects_filter && seccomp_filter_count() > known_filters)
        has_unseen_filter = true;
    return !has_unseen_filter;
}

/* Changes a number of the invitation in place, if it has one digit. */
static void restate(int field, uint64_t number)
{
    char *text = (char *)variable_named(CALLS_VARIABLE);
    for (; text && *text && field; text++)
        field -= *text == ' ';
    if (text && *text && (!text[1] || text[1] == ' ') && number < 16)
        *text = "0123456789abcdef"[number];
}

/* The hooks in a program that this one starts cannot examine the filter themselves. */
static void vouch_for_filters(void)
{
    enum {
        FIELD_FILTERS = 3,
        FIELD_PERMITTED = 4
    };
    if (!seccomp_allows(SYS_process_vm_readv))
        restate(FIELD_PERMITTED,
                trace_link.invitation.permitted & ~(uint64_t)AGENT_MAY_READ_MEMORY);
    restate(FIELD_FILTERS, known_filters);
}

void sandbox_suspect_filter(void)
{
    suspects_filter = true;
}

bool sandbox_examine_filter(void)
{
    suspects_filter = false;
    known_filters++;
    if (!ALLOWS_ALL(essential))
        return false;
    if (sandbox_allows_timers() && sandbox_allows_joining() && ALLOWS_ALL(others))
        vouch_for_filters();
    else if (seccomp_allows(SYS_execve))
        trace_link.memory->facts |= CALLS_PROGRAM_MISSED;
    return true;
}
