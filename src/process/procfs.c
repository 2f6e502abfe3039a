#include "process/procfs.h"

#include "base/map.h"
#include "base/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel gives the first namespace of each kind a fixed number. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define INITIAL_PID_NAMESPACE 0xeffffffcU

void id_list_free(struct id_list *list)
{
    vector_free(&list->ids);
}

bool id_list_contains(const struct id_list *list, int32_t id)
{
    vector_for_each (member, &list->ids)
        if (*member == id)
            return true;
    return false;
}

struct proc_path proc_path(int32_t id, const char *name)
{
    struct proc_path file;
    snprintf(file.path, sizeof file.path, "/proc/%d/%s", id, name);
    return file;
}

static void list_numbered_entries(const char *path, struct id_list *list)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int32_t id = (int32_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            vector_push(&list->ids, id);
    }
    closedir(folder);
}

void procfs_list_processes(struct id_list *pids)
{
    list_numbered_entries("/proc", pids);
}

void procfs_list_threads(int32_t pid, struct id_list *tids)
{
    list_numbered_entries(proc_path(pid, "task").path, tids);
}

/* A cgroup lists a process outside our PID namespace as 0. */
void procfs_list_ids_in(const char *path, struct id_list *list)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!read_file(path, &text))
        return;
    char *end = buffer_text(&text);
    for (char *next = NULL; next != end;) {
        next = end;
        int32_t id = (int32_t)strtol(next, &end, 10);
        if (id > 0 && id != getpid() && !id_list_contains(list, id))
            vector_push(&list->ids, id);
    }
}

void procfs_list_children(int32_t pid, int32_t tid, struct id_list *pids)
{
    AUTO_FREE char *path = format_string("/proc/%d/task/%d/children", pid, tid);
    procfs_list_ids_in(path, pids);
}

bool procfs_has_thread(int32_t pid, int32_t tid)
{
    AUTO_FREE char *path = format_string("/proc/%d/task/%d", pid, tid);
    return access(path, F_OK) == 0;
}

bool procfs_read(int32_t id, const char *name, struct buffer *contents)
{
    bool is_read = read_file(proc_path(id, name).path, contents);
    buffer_text(contents);
    return is_read;
}

/* The kernel escapes newlines in the name, so a label cannot be forged. */
const char *procfs_value(const char *status, const char *label)
{
    const char *found = strstr(status, label);
    return found ? found + strlen(label) : "";
}

uint64_t procfs_last_number(const char *status, const char *label, uint64_t fallback)
{
    const char *value = procfs_value(status, label);
    const char *tab = memrchr(value, '\t', strcspn(value, "\n"));
    return tab ? strtoull(tab, NULL, 10) : fallback;
}

uint64_t procfs_auxiliary_value(int32_t tid, unsigned long type)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    procfs_read(tid, "auxv", &contents);
    unsigned long entry[2];
    for (size_t at = 0; at + sizeof entry <= contents.size; at += sizeof entry) {
        memcpy(entry, contents.bytes + at, sizeof entry);
        if (entry[0] == type)
            return entry[1];
    }
    return 0;
}

bool procfs_read_status(int32_t tid, struct task_status *status)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    if (!procfs_read(tid, "status", &contents))
        return false;
    const char *text = contents.bytes;
    const char *name = procfs_value(text, "Name:\t");
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
    status->pid = (int32_t)strtol(procfs_value(text, "\nTgid:"), NULL, 10);
    status->parent_pid = (int32_t)strtol(procfs_value(text, "\nPPid:"), NULL, 10);
    status->tracer_tid = (int32_t)strtol(procfs_value(text, "\nTracerPid:"), NULL, 10);
    status->inner_tid = (int32_t)procfs_last_number(text, "\nNSpid:", (uint32_t)tid);
    status->is_zombie = *procfs_value(text, "\nState:\t") == 'Z';
    status->is_running = *procfs_value(text, "\nState:\t") == 'R';
    status->is_stopped = *procfs_value(text, "\nState:\t") == 'T';
    status->blocked_signals = strtoull(procfs_value(text, "\nSigBlk:"), NULL, 16);
    status->pending_signals = strtoull(procfs_value(text, "\nSigPnd:"), NULL, 16);
    status->seccomp_filters = procfs_last_number(
        text, "\nSeccomp_filters:", procfs_last_number(text, "\nSeccomp:", 0) > 0);
    return status->pid > 0;
}

int32_t procfs_live_thread(int32_t pid)
{
    struct task_status status;
    if (!procfs_read_status(pid, &status))
        return 0;
    if (!status.is_zombie)
        return pid;
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(pid, &tids);
    vector_for_each (tid, &tids.ids)
        if (procfs_read_status(*tid, &status) && !status.is_zombie)
            return *tid;
    return 0;
}

bool procfs_is_stopped(int32_t pid)
{
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(pid, &tids);
    struct task_status status;
    vector_for_each (tid, &tids.ids)
        if (procfs_read_status(*tid, &status) && status.is_stopped)
            return true;
    return false;
}

void mapping_list_free(struct mapping_list *list)
{
    vector_free(&list->mappings);
    vector_free(&list->of_files);
    buffer_free(&list->text);
}

/* Reads a number and steps over the one character after it. */
static uint64_t take_number(char **next, int base)
{
    uint64_t number = strtoull(*next, next, base);
    *next += **next != '\0';
    return number;
}

bool procfs_parse_mapping(char *line, struct memory_mapping *mapping)
{
    mapping->start = take_number(&line, 16);
    mapping->size = take_number(&line, 16) - mapping->start;
    /* A loader reserves the space between segments, without any access. */
    if (strlen(line) < 5 || starts_with(line, "---"))
        return false;
    mapping->is_data = line[2] != 'x';
    mapping->is_private = line[3] == 'p';
    line += 5;
    mapping->file_offset = take_number(&line, 16);
    uint32_t major = (uint32_t)take_number(&line, 16);
    mapping->device = key_of_pair(major, (uint32_t)take_number(&line, 16));
    mapping->inode = take_number(&line, 10);
    mapping->path = line + strspn(line, " ");
    return !mapping->is_data;
}

bool procfs_read_mappings(int32_t pid, int32_t tid, struct mapping_list *list)
{
    AUTO_CLOSE int maps = open(proc_path(tid, "maps").path, O_RDONLY | O_CLOEXEC);
    return maps >= 0 && procfs_read_mappings_from(maps, pid, tid, list);
}

static const struct memory_mapping *find_in(const struct memory_mapping *mappings, size_t count,
                                            uint64_t address)
{
    size_t after = count_up_to(mappings, count, sizeof *mappings,
                               offsetof(struct memory_mapping, start), address);
    const struct memory_mapping *mapping = after ? &mappings[after - 1] : NULL;
    return mapping && address - mapping->start < mapping->size ? mapping : NULL;
}

const struct memory_mapping *mapping_list_find(const struct mapping_list *list, uint64_t address)
{
    return find_in(list->mappings.items, list->mappings.count, address);
}

static void link_followers(struct mapping_list *list)
{
    for (size_t i = list->mappings.count; i-- > 0;) {
        struct memory_mapping *mapping = &list->mappings.items[i];
        uint64_t end = mapping->start + mapping->size + mapping->reserved_after;
        const struct memory_mapping *next = mapping_list_find(list, end);
        if (!next)
            next = find_in(list->of_files.items, list->of_files.count, end);
        if (next && mapping_is_anonymous(next->path))
            mapping->follower = next->follower;
        else if (next && next->is_private && next->file_offset && next->inode != mapping->inode)
            mapping->follower = next;
    }
}

bool procfs_read_mappings_from(int maps, int32_t pid, int32_t tid, struct mapping_list *list)
{
    uint64_t now = clock_nanoseconds(CLOCK_REALTIME);
    lseek(maps, 0, SEEK_SET);
    if (!read_all(maps, SIZE_MAX, &list->text))
        return false;
    /* It comes a page at a time, and simply stops if the process ends or execs in between. */
    if (pread(maps, &(char){0}, 1, 0) != 1)
        list->text.size = 0;
    mapping_list_parse(list, pid, tid, now);
    return true;
}

void mapping_list_parse(struct mapping_list *list, int32_t pid, int32_t tid, uint64_t listed_at)
{
    char *rest = buffer_text(&list->text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct memory_mapping mapping = {
            .pid = pid, .tid = tid, .build_id = "", .listed_at = listed_at};
        struct memory_mapping *last = list->mappings.count ? vector_last(&list->mappings) : NULL;
        if (procfs_parse_mapping(line, &mapping))
            vector_push(&list->mappings, mapping);
        if (mapping.inode)
            vector_push(&list->of_files, mapping);
        else if (!mapping.path && last && last->start + last->size == mapping.start)
            last->reserved_after = mapping.size;
    }
    link_followers(list);
}

bool mapping_list_has_inode(const struct mapping_list *list, uint64_t inode, const char *path)
{
    vector_for_each (mapping, &list->of_files)
        if (mapping->inode == inode && starts_with(mapping->path, path))
            return true;
    return false;
}

static uint32_t nested_namespace(const char *path, ino_t initial)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino != initial ? (uint32_t)status.st_ino : 0;
}

uint32_t procfs_nested_pid_namespace(void)
{
    return nested_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}

uint32_t procfs_nested_user_namespace(void)
{
    return nested_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE);
}

bool procfs_check(struct error *error)
{
    return strtol(read_link("/proc/self").path, NULL, 10) == getpid() ||
           fail(error, "Mount it: mount -t proc proc /proc",
                "/proc is missing, or belongs to another PID namespace");
}
