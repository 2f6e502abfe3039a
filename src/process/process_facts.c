#include "process/process_facts.h"

#include "base/system.h"
#include "process/thread_files.h"

#include <dirent.h>

bool process_facts_read(int32_t pid, struct process_facts *facts)
{
    CLEANUP(buffer_free) struct buffer status = {0};
    struct thread_stat stat;
    if (!procfs_read(pid, "status", &status) ||
        !thread_read_stat((struct task_id){pid, pid}, &stat))
        return false;
    facts->own_pid = (int32_t)procfs_last_number(status.bytes, "\nNSpid:", (uint32_t)pid);
    facts->user = (uid_t)procfs_last_number(status.bytes, "\nUid:", 0);
    facts->start_ticks = stat.start_ticks;
    facts->started_at = date_of_start_ticks(stat.start_ticks);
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

char *process_find_open_file(int32_t pid, const char *name, uint64_t inode)
{
    AUTO_FREE char *path = format_string("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    char *newest = NULL;
    uint64_t newest_time = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO_FREE char *link = format_string("%s/%s", path, entry->d_name);
        AUTO_FREE char *target = mapping_plain_path(read_link(link).path);
        struct stat status;
        if (strcmp(base_name(target), name) != 0 || stat(link, &status) != 0 ||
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
