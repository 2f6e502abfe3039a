#include "process/process_facts.h"

#include "base/system.h"
#include "process/mapped_file.h"
#include "process/procfs.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

enum {
    START_TIME_FIELD = 22,
    CODE_START_FIELD = 26,
    CODE_END_FIELD = 27,
    FIELD_AFTER_NAME = 3,
};

static uint64_t number_in(const char *stat_line, int wanted)
{
    const char *field = strrchr(stat_line, ')');
    for (int number = FIELD_AFTER_NAME; field && number <= wanted; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

bool process_facts_read(int32_t pid, struct process_facts *facts)
{
    CLEANUP(buffer_free) struct buffer status = {0};
    CLEANUP(buffer_free) struct buffer stat_line = {0};
    if (!procfs_read(pid, "status", &status) || !procfs_read(pid, "stat", &stat_line))
        return false;
    facts->own_pid = (int32_t)procfs_last_number(status.bytes, "\nNSpid:", (uint32_t)pid);
    facts->user = (uid_t)procfs_last_number(status.bytes, "\nUid:", 0);
    facts->start_ticks = number_in(stat_line.bytes, START_TIME_FIELD);
    facts->started_at = clock_nanoseconds(CLOCK_REALTIME) - clock_nanoseconds(CLOCK_BOOTTIME) +
                        facts->start_ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    procfs_read(pid, "cmdline", &facts->arguments);
    procfs_read(pid, "environ", &facts->environment);
    return true;
}

void process_facts_free(struct process_facts *facts)
{
    buffer_free(&facts->arguments);
    buffer_free(&facts->environment);
}

const char *process_facts_variable(const struct process_facts *facts, const char *name)
{
    const struct buffer *all = &facts->environment;
    for (size_t at = 0; at < all->size; at += strlen(all->bytes + at) + 1)
        if (starts_with(all->bytes + at, name) && all->bytes[at + strlen(name)] == '=')
            return all->bytes + at + strlen(name) + 1;
    return NULL;
}

bool process_facts_mention(const struct process_facts *facts, const char *text)
{
    return facts->arguments.size &&
           memmem(facts->arguments.bytes, facts->arguments.size, text, strlen(text));
}

bool process_code_range(int32_t tid, uint64_t *start, uint64_t *end)
{
    /* The process's own file would add up the times of all its threads. */
    AUTO_FREE char *name = format_string("task/%d/stat", tid);
    CLEANUP(buffer_free) struct buffer stat_line = {0};
    procfs_read(tid, name, &stat_line);
    *start = number_in(stat_line.bytes, CODE_START_FIELD);
    *end = number_in(stat_line.bytes, CODE_END_FIELD);
    return *start < *end;
}

static bool leads_to_name(const char *link, const char *name)
{
    char target[PATH_MAX] = "";
    if (readlink(link, target, sizeof target - 1) < 0)
        return false;
    AUTO_FREE char *path = mapping_plain_path(target);
    return strcmp(base_name(path), name) == 0;
}

char *process_find_open_file(int32_t pid, const char *name, uint64_t inode)
{
    AUTO_FREE char *path = format_string("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    char *newest = NULL;
    uint64_t newest_time = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO_FREE char *link = format_string("%s/%s", path, entry->d_name);
        struct stat status;
        if (!leads_to_name(link, name) || stat(link, &status) != 0 ||
            (inode && status.st_ino != inode))
            continue;
        /* Emptying a file makes it new, but of no use. */
        uint64_t time = status.st_size ? nanoseconds_of(status.st_mtim) : 0;
        if (time >= newest_time) {
            free(newest);
            newest = TAKE(link);
            newest_time = time;
        }
    }
    if (folder)
        closedir(folder);
    return newest;
}
