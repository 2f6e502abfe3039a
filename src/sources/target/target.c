#include "sources/target/target.h"

#include "base/system.h"
#include "runtimes/runtime.h"

#include <fts.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

void target_free(struct target *target)
{
    id_list_free(&target->pids);
    free(target->cgroup);
}

static bool add_process(struct target *target, int32_t id, struct error *error)
{
    const char *remedy = "Look up the number with `pgrep -a NAME`.";
    struct task_status status;
    if (!procfs_read_status(id, &status))
        return fail(error, remedy, "there is no process %d", id);
    if (!procfs_live_thread(status.pid))
        return fail(error, remedy, "process %d has already ended", id);
    if (status.pid == getpid())
        return fail(error, remedy, "process %d is Stackwell itself", id);
    if (!id_list_contains(&target->pids, status.pid))
        vector_push(&target->pids.ids, status.pid);
    return true;
}

bool target_add_processes(struct target *target, const char *list, struct error *error)
{
    target->kind = TARGET_PROCESSES;
    for (const char *next = list;;) {
        char *end;
        long id = strtol(next, &end, 10);
        if (id <= 0 || id > INT32_MAX || (*end && *end != ','))
            return fail_usage(error, "For example: -p 1234,5678",
                              "'%s' is not a list of process numbers", list);
        if (!add_process(target, (int32_t)id, error))
            return false;
        if (!*end)
            return true;
        next = end + 1;
    }
}

static bool is_cgroup(const char *path)
{
    struct statfs system;
    AUTO_FREE char *members = format_string("%s/cgroup.procs", path);
    return statfs(members, &system) == 0 &&
           (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

bool target_set_cgroup(struct target *target, const char *path, struct error *error)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/perf_event/", "/sys/fs/cgroup/",
                                        "/sys/fs/cgroup/unified/", "/sys/fs/cgroup/system.slice/"};
    for (size_t i = 0; i < COUNT_OF(roots) && path[0]; i++) {
        AUTO_FREE char *folder = format_string("%s%s", roots[i], path);
        if (is_cgroup(folder)) {
            target->kind = TARGET_CGROUP;
            free(target->cgroup);
            target->cgroup = TAKE(folder);
            return true;
        }
    }
    return fail(error,
                "Give a folder under /sys/fs/cgroup, such as system.slice/nginx.service. "
                "/proc/PID/cgroup names the one that a process is in.",
                "there is no cgroup '%s'", path);
}

static void list_cgroup(char *folder, struct id_list *pids)
{
    FTS *walk =
        fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (strcmp(entry->fts_name, "cgroup.procs") == 0)
            procfs_list_ids_in(entry->fts_path, pids);
    fts_close(walk);
}

static void add_children(int32_t pid, struct id_list *pids)
{
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(pid, &tids);
    vector_for_each (tid, &tids.ids)
        procfs_list_children(pid, *tid, pids);
}

void target_list_processes(const struct target *target, struct id_list *pids)
{
    if (target->kind == TARGET_MACHINE) {
        procfs_list_processes(pids);
    } else if (target->kind == TARGET_CGROUP) {
        list_cgroup(target->cgroup, pids);
    } else {
        vector_for_each (pid, &target->pids.ids)
            vector_push(&pids->ids, *pid);
        for (size_t i = 0; i < pids->ids.count && !target->is_one_program; i++)
            add_children(pids->ids.items[i], pids);
    }
}

bool process_runs_interpreter(int32_t pid)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    procfs_read_mappings(pid, procfs_live_thread(pid), &list);
    struct root *root = NULL;
    bool is_found = false;
    for (size_t i = 0; i < list.mappings.count && !is_found; i++) {
        struct mapped_file file =
            mapped_file_open(&list.mappings.items[i], clock_nanoseconds(CLOCK_REALTIME), &root);
        AUTO_FREE struct interpreter *found =
            file.binary ? interpreter_in_binary(file.binary) : NULL;
        is_found = found;
        mapped_file_free(&file);
    }
    root_release(root);
    return is_found;
}

bool target_runs_interpreter(const struct target *target)
{
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(target, &pids);
    vector_for_each (pid, &pids.ids)
        if (process_runs_interpreter(*pid))
            return true;
    return false;
}
