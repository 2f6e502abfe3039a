/*
 * Preloaded, it gives any machine the counters of a hybrid processor, as Linux presents them. The
 * CPU in $FIRST_KIND is of one kind, and the others are of another. Every counter is really the
 * clock.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

long syscall(long number, ...)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    struct perf_event_attr *asked = (void *)words[0];
    if (number != SYS_perf_event_open || words[0] == -1 || asked->type != PERF_TYPE_HARDWARE)
        return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);

    /* An event for any CPU counts on the first kind alone. Only that kind counts branches. */
    int first = atoi(getenv("FIRST_KIND"));
    int cpu = (int)words[2] < 0 ? first : (int)words[2];
    if (cpu != first && asked->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS) {
        errno = ENOENT;
        return -1;
    }
    struct perf_event_attr clock = *asked;
    clock.type = PERF_TYPE_SOFTWARE;
    clock.config = PERF_COUNT_SW_CPU_CLOCK;
    return real(number, &clock, words[1], cpu, words[3], words[4]);
}
