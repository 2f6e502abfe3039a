#include "sources/heap/oom.h"

#include "base/system.h"
#include "base/text.h"
#include "process/procfs.h"

#define READING_INTERVAL (2 * SECOND)
#define CGROUPS "/sys/fs/cgroup"
#define NOT_KNOWN UINT64_MAX
/* The first version of cgroups gives a huge number for no limit. */
#define NO_LIMIT (UINT64_C(1) << 60)

/* The number after a label, such as "\noom_kill ", or at the start of the file for "". */
static uint64_t number_in(const char *folder, const char *name, const char *label)
{
    AUTO_FREE char *path = format_string("%s/%s", folder, name);
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *found = read_file(path, &text) ? strstr(buffer_text(&text), label) : NULL;
    char *end = NULL;
    uint64_t number = found ? strtoull(found + strlen(label), &end, 10) : 0;
    return found && end > found + strlen(label) ? number : NOT_KNOWN;
}

static uint64_t kills_on_machine(void)
{
    uint64_t kills = number_in("/proc", "vmstat", "\noom_kill ");
    return kills == NOT_KNOWN ? 0 : kills;
}

void oom_watch_update(struct oom_watch *watch, uint64_t now)
{
    if (now < watch->next_reading)
        return;
    uint64_t kills = kills_on_machine();
    watch->explained = watch->next_reading ? max_u64(watch->explained, watch->pending) : kills;
    watch->pending = kills;
    watch->next_reading = now + READING_INTERVAL;
}

char *memory_cgroup_of(int32_t pid)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_add_byte(&text, '\n');
    if (!procfs_read(pid, "cgroup", &text))
        return NULL;
    const char *old = strstr(buffer_text(&text), ":memory:");
    const char *line = old ?: strstr(buffer_text(&text), "\n0::");
    const char *path = line ? strchr(line, '/') : NULL;
    return path ? format_string(CGROUPS "%s%.*s", old ? "/memory" : "", (int)strcspn(path, "\n"),
                                path)
                : NULL;
}

/* The lowest on the way to the root. */
static void describe_limit(struct buffer *text, const char *cgroup)
{
    AUTO_FREE char *folder = copy_string(cgroup ?: "");
    AUTO_FREE char *owner = NULL;
    uint64_t lowest = NO_LIMIT;
    for (; strlen(folder) >= strlen(CGROUPS); *strrchr(folder, '/') = '\0') {
        uint64_t limit = min_u64(number_in(folder, "memory.max", ""),
                                 number_in(folder, "memory.limit_in_bytes", ""));
        if (limit >= lowest)
            continue;
        lowest = limit;
        free(owner);
        owner = copy_string(base_name(folder));
    }
    if (!owner) {
        buffer_add_string(text, "the machine, or a cgroup out of our sight, had no more");
        return;
    }
    buffer_printf(text, "its cgroup %s has a limit of %s", owner, size_text(lowest).text);
}

/* Its cgroup may be gone by now, or not be mounted. Otherwise it has to have counted a kill too. */
bool oom_watch_explains(struct oom_watch *watch, const char *cgroup, struct buffer *limit)
{
    if (kills_on_machine() <= watch->explained ||
        (cgroup && min_u64(number_in(cgroup, "memory.events", "\noom_kill "),
                           number_in(cgroup, "memory.oom_control", "\noom_kill ")) == 0))
        return false;
    watch->explained++;
    describe_limit(limit, cgroup);
    return true;
}
