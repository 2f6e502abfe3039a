#include "sources/system_call.h"

#include <linux/futex.h>
#include <sys/syscall.h>

/* Newer than some headers, and the same on every architecture. */
enum {
    CALL_EPOLL_PWAIT2 = 441,
    CALL_FUTEX_WAITV = 449,
    CALL_FUTEX_WAIT = 455,
};

enum {
    SMALLEST_PAGE = 4096
};

enum trait {
    RESTARTS = 1, /* the kernel can give EINTR for a mere stop, before anything is done */
    FUTEX = 2,    /* the first argument is one */
    POLLS = 4,    /* the second argument counts descriptors */
    SELECTS = 8,  /* the first does */
};

struct known_call {
    long number;
    enum wait wait;
    unsigned traits;
};

// clang-format off
static const struct known_call known_calls[] = {
    {SYS_futex, WAIT_LOCK, FUTEX}, {CALL_FUTEX_WAIT, WAIT_LOCK, FUTEX},
    {CALL_FUTEX_WAITV, WAIT_LOCK, 0}, {SYS_flock, WAIT_LOCK, 0}, {SYS_fcntl, WAIT_LOCK, 0},
    {SYS_semop, WAIT_LOCK, RESTARTS}, {SYS_semtimedop, WAIT_LOCK, RESTARTS},

    {SYS_clock_nanosleep, WAIT_SLEEP, 0}, {SYS_nanosleep, WAIT_SLEEP, 0},
    {SYS_rt_sigsuspend, WAIT_SLEEP, 0}, {SYS_rt_sigtimedwait, WAIT_SLEEP, RESTARTS},

    {SYS_wait4, WAIT_CHILD, 0}, {SYS_waitid, WAIT_CHILD, 0}, {SYS_clone, WAIT_CHILD, 0},
    {SYS_clone3, WAIT_CHILD, 0},

    {SYS_read, WAIT_IO, RESTARTS}, {SYS_write, WAIT_IO, RESTARTS}, {SYS_readv, WAIT_IO, RESTARTS},
    {SYS_writev, WAIT_IO, RESTARTS}, {SYS_recvfrom, WAIT_IO, RESTARTS},
    {SYS_recvmsg, WAIT_IO, RESTARTS}, {SYS_recvmmsg, WAIT_IO, RESTARTS},
    {SYS_sendto, WAIT_IO, RESTARTS}, {SYS_sendmsg, WAIT_IO, RESTARTS},
    {SYS_sendmmsg, WAIT_IO, RESTARTS}, {SYS_accept, WAIT_IO, RESTARTS},
    {SYS_accept4, WAIT_IO, RESTARTS}, {SYS_connect, WAIT_IO, RESTARTS},
    {SYS_epoll_pwait, WAIT_IO, RESTARTS}, {CALL_EPOLL_PWAIT2, WAIT_IO, RESTARTS},
    {SYS_io_getevents, WAIT_IO, RESTARTS}, {SYS_io_uring_enter, WAIT_IO, RESTARTS},
    {SYS_ppoll, WAIT_IO, POLLS}, {SYS_pselect6, WAIT_IO, SELECTS},
    {SYS_pread64, WAIT_IO, 0}, {SYS_pwrite64, WAIT_IO, 0}, {SYS_preadv, WAIT_IO, 0},
    {SYS_pwritev, WAIT_IO, 0}, {SYS_preadv2, WAIT_IO, 0}, {SYS_pwritev2, WAIT_IO, 0},
    {SYS_sendfile, WAIT_IO, 0}, {SYS_splice, WAIT_IO, 0}, {SYS_copy_file_range, WAIT_IO, 0},
    {SYS_fsync, WAIT_IO, 0}, {SYS_fdatasync, WAIT_IO, 0}, {SYS_sync, WAIT_IO, 0},
    {SYS_syncfs, WAIT_IO, 0}, {SYS_msync, WAIT_IO, 0}, {SYS_fallocate, WAIT_IO, 0},
    {SYS_ftruncate, WAIT_IO, 0}, {SYS_openat, WAIT_IO, 0}, {SYS_close, WAIT_IO, 0},
    {SYS_statx, WAIT_IO, 0}, {SYS_getdents64, WAIT_IO, 0}, {SYS_unlinkat, WAIT_IO, 0},
    {SYS_mkdirat, WAIT_IO, 0}, {SYS_renameat, WAIT_IO, 0}, {SYS_renameat2, WAIT_IO, 0},
    {SYS_ioctl, WAIT_IO, 0}, {SYS_io_submit, WAIT_IO, 0}, {SYS_msgrcv, WAIT_IO, 0},
    {SYS_msgsnd, WAIT_IO, 0}, {SYS_mq_timedreceive, WAIT_IO, 0}, {SYS_mq_timedsend, WAIT_IO, 0},

#ifdef SYS_poll /* architectures that are older than aarch64 */
    {SYS_poll, WAIT_IO, POLLS}, {SYS_epoll_wait, WAIT_IO, RESTARTS},
    {SYS_pause, WAIT_SLEEP, 0}, {SYS_vfork, WAIT_CHILD, 0}, {SYS_open, WAIT_IO, 0}, {SYS_stat, WAIT_IO, 0},
    {SYS_unlink, WAIT_IO, 0}, {SYS_rename, WAIT_IO, 0}, {SYS_mkdir, WAIT_IO, 0},
#endif
#ifdef SYS_select
    {SYS_select, WAIT_IO, SELECTS},
#endif
#ifdef SYS_futex_time64 /* 32-bit ones */
    {SYS_futex_time64, WAIT_LOCK, FUTEX}, {SYS_fcntl64, WAIT_LOCK, 0},
    {SYS_clock_nanosleep_time64, WAIT_SLEEP, 0}, {SYS_rt_sigtimedwait_time64, WAIT_SLEEP, RESTARTS},
    {SYS_ppoll_time64, WAIT_IO, POLLS}, {SYS_pselect6_time64, WAIT_IO, SELECTS},
    {SYS__newselect, WAIT_IO, SELECTS}, {SYS_recv, WAIT_IO, RESTARTS},
    {SYS_send, WAIT_IO, RESTARTS}, {SYS_fstatat64, WAIT_IO, 0},
#else
    {SYS_newfstatat, WAIT_IO, 0},
#endif
};
// clang-format on

/*
 * A sleep, a poll() or a futex wait that was stopped goes on as restart_syscall, with its first
 * arguments still in place: a clock, an address and a count, or an address and an operation.
 */
static long resumed_call(const struct system_call *call)
{
    uint32_t second = (uint32_t)call->arguments[1];
    if (call->arguments[0] < SMALLEST_PAGE || call->arguments[1] > UINT32_MAX)
        return SYS_clock_nanosleep;
    uint32_t operation = second & (uint32_t)FUTEX_CMD_MASK;
    if (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET)
        return second == operation ? SYS_restart_syscall : SYS_futex; /* the first is ambiguous */
    return SYS_ppoll;
}

static struct known_call look_up(const struct system_call *call)
{
    long number = call->number == SYS_restart_syscall ? resumed_call(call) : call->number;
    for (size_t i = 0; i < COUNT_OF(known_calls); i++)
        if (known_calls[i].number == number)
            return known_calls[i];
    return (struct known_call){number, number < 0 ? WAIT_PAGE_FAULT : WAIT_OTHER, 0};
}

uint64_t system_call_futex(const struct system_call *call)
{
    return look_up(call).traits & FUTEX ? call->arguments[0] : 0;
}

enum wait system_call_wait(const struct system_call *call, const struct known_python *python)
{
    struct known_call known = look_up(call);
    /* The GIL is the only lock inside _PyRuntime that a thread sleeps on directly. */
    if (known.traits & FUTEX && call->arguments[0] - python->process.runtime < python->runtime_size)
        return WAIT_GIL;
    bool watches_nothing = (known.traits & POLLS && !(uint32_t)call->arguments[1]) ||
                           (known.traits & SELECTS && !(uint32_t)call->arguments[0]);
    return watches_nothing ? WAIT_SLEEP : known.wait;
}

bool system_call_can_restart(const struct system_call *call)
{
    return look_up(call).traits & RESTARTS;
}
