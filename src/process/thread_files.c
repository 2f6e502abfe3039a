#include "process/thread_files.h"

#include "base/hash.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As proc(5) numbers them. */
enum stat_field {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_FAULTS = 10,
    STAT_CHILDREN_FAULTS = 11,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_CHILDREN_USER_TIME = 16,
    STAT_CHILDREN_SYSTEM_TIME = 17,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_CODE_START = 26,
    STAT_CODE_END = 27,
    STAT_STACK_START = 28,
    STAT_CPU = 39,
    STAT_FIELDS
};

#define FORKED_WITHOUT_EXEC 0x40 /* PF_FORKNOEXEC */

struct line {
    char text[1024];
};

uint64_t date_of_start_ticks(uint64_t ticks)
{
    uint64_t boot = clock_nanoseconds(CLOCK_REALTIME) - clock_nanoseconds(CLOCK_BOOTTIME);
    return boot + ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

int thread_open_file(struct task_id id, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id.pid, id.tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_line(int descriptor, struct line *line)
{
    ssize_t size = descriptor < 0 ? -1 : pread(descriptor, line->text, sizeof line->text - 1, 0);
    line->text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool read_named_line(struct task_id id, const char *name, struct line *line)
{
    AUTO_CLOSE int descriptor = thread_open_file(id, name);
    return read_line(descriptor, line);
}

bool thread_read_times(struct task_id id, int schedstat, struct thread_times *times)
{
    struct line line;
    if (schedstat < 0 ? read_named_line(id, "schedstat", &line) : read_line(schedstat, &line)) {
        char *next = line.text;
        times->running = strtoull(next, &next, 10);
        times->runnable = strtoull(next, &next, 10);
        times->runs = strtoull(next, &next, 10);
        times->runs_are_known = true;
        return true;
    }
    /* Without CONFIG_SCHED_INFO there is no such file, and any thread may have run. */
    struct thread_stat stat;
    if (errno != ENOENT || !thread_read_stat(id, &stat))
        return false;
    *times = (struct thread_times){.running = stat.user_time + stat.system_time,
                                   .runs = clock_nanoseconds(CLOCK_MONOTONIC)};
    return true;
}

bool thread_read_stat(struct task_id id, struct thread_stat *stat)
{
    struct line line;
    if (!read_named_line(id, "stat", &line))
        return false;
    /* The name is not escaped, but nothing after it has a parenthesis. */
    const char *name = strchr(line.text, '(');
    char *next = strrchr(line.text, ')');
    if (!name || !next || next < name || strlen(next) < strlen(") R "))
        return false;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(next - name - 1), name + 1);
    stat->state = next[2];
    next += strlen(") R");
    uint64_t fields[STAT_FIELDS] = {0};
    for (int i = STAT_PARENT; i < STAT_FIELDS; i++)
        fields[i] = strtoull(next, &next, 10);

    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    stat->parent_pid = (int32_t)fields[STAT_PARENT];
    stat->cpu = (int32_t)fields[STAT_CPU];
    stat->user_time = fields[STAT_USER_TIME] * tick;
    stat->system_time = fields[STAT_SYSTEM_TIME] * tick;
    stat->faults = fields[STAT_FAULTS];
    stat->children_user_time = fields[STAT_CHILDREN_USER_TIME] * tick;
    stat->children_system_time = fields[STAT_CHILDREN_SYSTEM_TIME] * tick;
    stat->children_faults = fields[STAT_CHILDREN_FAULTS];
    stat->thread_count = fields[STAT_THREADS];
    stat->start_ticks = fields[STAT_START_TIME];
    stat->is_forked = fields[STAT_FLAGS] & FORKED_WITHOUT_EXEC;
    stat->code_start = fields[STAT_CODE_START];
    stat->code_end = fields[STAT_CODE_END];
    stat->main_stack_top = fields[STAT_STACK_START];
    stat->program = stat->main_stack_top && stat->code_start
                        ? hash_mix(stat->main_stack_top, stat->code_end)
                        : 0;
    return true;
}

/* "NUMBER ARGUMENT*6 SP PC", "-1 SP PC" or "running" */
bool thread_read_place(struct task_id id, struct blocked_place *place)
{
    struct line line;
    if (!read_named_line(id, "syscall", &line)) {
        errno = errno == EACCES ? EPERM : errno;
        return false;
    }
    char *next;
    memset(place, 0, sizeof *place);
    place->call.number = strtol(line.text, &next, 10);
    if (next == line.text) {
        errno = EAGAIN;
        return false;
    }
    for (int i = 0; place->call.number >= 0 && i < SYSTEM_CALL_ARGUMENTS; i++)
        place->call.arguments[i] = strtoull(next, &next, 16);
    place->stack_pointer = strtoull(next, &next, 16);
    place->program_counter = strtoull(next, &next, 16);
    return true;
}

/* "se.exec_start : MILLISECONDS.NANOSECONDS", after a line with the thread's name. */
uint64_t thread_switch_time(struct task_id id)
{
    struct line line;
    const char *label =
        read_named_line(id, "sched", &line) ? strstr(line.text, "\nse.exec_start  ") : NULL;
    char *next = label ? strchr(label, ':') : NULL;
    if (!next)
        return 0;
    uint64_t milliseconds = strtoull(next + 1, &next, 10);
    return *next == '.' ? milliseconds * MILLISECOND + strtoull(next + 1, NULL, 10) : 0;
}

/* glibc registers each thread's list of robust mutexes, whose head lies in the descriptor. */
uint64_t thread_descriptor_address(struct task_id id)
{
    void *head;
    size_t size;
    return syscall(SYS_get_robust_list, id.tid, &head, &size) == 0 ? (uintptr_t)head : 0;
}
