#include "process/source/age.h"

#include "base/system.h"
#include "process/thread_files.h"

/* A script that starts a program may first write its files, and a program may generate modules. */
#define START_UP_TIME (5 * SECOND)

enum {
    ANCESTORS_MAX = 16,
};

enum source_age source_age_of(const struct stat *status, const struct code_dates *dates)
{
    uint64_t modified = nanoseconds_of(status->st_mtim);
    uint64_t changed = nanoseconds_of(status->st_ctim);
    if (dates->recorded == 1)
        return SOURCE_IS_UNDATED;
    /* A rename or a copy can keep the time of modification. A further link sets the other one. */
    uint64_t replaced = status->st_nlink > 1 ? modified : changed;
    if (dates->recorded && replaced > dates->recorded)
        return SOURCE_IS_NEWER_THAN_PROFILE;
    uint64_t written = min_u64(modified, changed);
    if (dates->built && written > dates->built)
        return SOURCE_IS_NEWER_THAN_BINARY;
    bool was_read_since = nanoseconds_of(status->st_atim) > changed;
    if (dates->started && (written > dates->started + (was_read_since ? START_UP_TIME : 0) ||
                           min_u64(replaced, changed) > dates->started + START_UP_TIME))
        return SOURCE_IS_NEWER_THAN_PROCESS;
    return SOURCE_IS_CURRENT;
}

const char *source_age_description(enum source_age age)
{
    static const char *const descriptions[] = {
        [SOURCE_IS_CURRENT] = "",
        [SOURCE_IS_NEWER_THAN_BINARY] = "has changed since the program was built",
        [SOURCE_IS_NEWER_THAN_PROCESS] = "has changed since the process started",
        [SOURCE_IS_NEWER_THAN_PROFILE] = "has changed since the recording began",
        [SOURCE_IS_UNDATED] = "may have changed, and the input has no date to tell by",
    };
    return descriptions[age];
}

static bool run_same_program(int32_t pid, int32_t other_pid)
{
    struct stat program;
    struct stat other;
    return stat(proc_path(pid, "exe").path, &program) == 0 &&
           stat(proc_path(other_pid, "exe").path, &other) == 0 && same_file(&program, &other);
}

uint64_t process_start_date(int32_t pid)
{
    uint64_t date = 0;
    struct thread_stat task;
    for (int i = 0; i < ANCESTORS_MAX && thread_read_stat((struct task_id){pid, pid}, &task); i++) {
        date = date_of_start_ticks(task.start_ticks + 1);
        /* A daemon's parent has only adopted it. */
        if (!task.is_forked || !run_same_program(pid, task.parent_pid))
            break;
        pid = task.parent_pid;
    }
    return date;
}

static bool names_a_file(const struct profile *profile)
{
    vector_for_each (frame, &profile->frames)
        for (uint32_t i = 0; i < frame->location_count; i++)
            if (frame->locations[i].line ||
                profile->functions.items[frame->locations[i].function].line)
                return true;
    return false;
}

void note_date_of_input(struct profile *profile, int descriptor)
{
    if (profile->kept_sources.count || profile_property(profile, PROPERTY_MADE_BY) ||
        !names_a_file(profile))
        return;
    uint64_t date = profile_start_date(profile);
    struct stat status;
    if (!date && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        date = nanoseconds_of(status.st_mtim);
    profile_add_number(profile, PROPERTY_MADE_BY, date ?: 1);
}
