#include "user_timer.h"

#include "common/common.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In small pieces, since this may run on a small signal stack. 0 if the kernel does not tell. */
static uint64_t count_seccomp_filters(void)
{
    static const char label[] = "\nSeccomp_filters:\t";
    int file = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    char text[256];
    size_t matched = 0;
    uint64_t count = 0;
    for (long size; (size = syscall(SYS_read, file, text, sizeof text)) > 0;) {
        for (const char *next = text; next < text + size; next++) {
            if (!label[matched] && *next != '\n')
                count = count * 10 + (uint64_t)(*next - '0');
            else
                matched = *next == label[matched] ? matched + 1 : *next == '\n';
        }
    }
    syscall(SYS_close, file);
    return count;
}

static bool is_permitted(uint64_t permission)
{
    if (!permission)
        return false;
    return prctl(PR_GET_SECCOMP) <= 0 ||
           (permission > 1 && count_seccomp_filters() == permission - 1);
}

static bool send_signals_to_caller(int event)
{
    struct f_owner_ex owner = {F_OWNER_TID, own_thread_id()};
    return fcntl(event, F_SETOWN_EX, &owner) == 0 && fcntl(event, F_SETSIG, AGENT_SIGNAL) == 0 &&
           fcntl(event, F_SETFL, O_ASYNC) == 0;
}

bool user_timer_start(struct user_timer *timer, uint64_t permission, uint64_t period, bool repeats)
{
    user_timer_stop(timer);
    if (!is_permitted(permission))
        return false;
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = period,
                                         .disabled = true,
                                         .exclude_kernel = true,
                                         .exclude_hv = true};
    int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return false;
    void *mapping = send_signals_to_caller(event)
                        ? mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, event, 0)
                        : MAP_FAILED;
    if (mapping != MAP_FAILED) {
        timer->mapping = mapping;
        ioctl(event, repeats ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_REFRESH, repeats ? 0 : 1);
    }
    syscall(SYS_close, event);
    return timer->mapping;
}

void user_timer_stop(struct user_timer *timer)
{
    void *mapping = __atomic_exchange_n(&timer->mapping, NULL, __ATOMIC_SEQ_CST);
    if (mapping)
        munmap(mapping, (size_t)getpagesize());
}
