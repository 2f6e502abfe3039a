#include "sources/probes/placement.h"

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "runtimes/image.h"
#include "sources/probes/target_files.h"

#include <errno.h>

enum {
    RETIRED_MAX = 64
};

/* Its files, each with a struct coverage. That stays empty for one whose probes are shared. */
struct probed_process {
    struct map files;
};

static struct placement *from_listener(struct process_listener *listener)
{
    return CONTAINER_OF(listener, struct placement, listener);
}

static void note_change(struct process_listener *listener, int32_t pid, uint64_t time)
{
    union map_value *first = map_insert(&from_listener(listener)->changed, (uint32_t)pid);
    first->number = first->number ?: time;
}

static void retire_all(struct placement *placement, descriptor_list *held)
{
    vector_for_each (descriptor, held)
        vector_push(&placement->retired, *descriptor);
    vector_free(held);
}

static void uncover(struct placement *placement, struct coverage *coverage)
{
    retire_all(placement, &coverage->lasting);
    retire_all(placement, &coverage->provisional);
    *coverage = (struct coverage){0};
}

static void retire(struct placement *placement, struct probed_process *process)
{
    map_for_each (entry, &process->files)
        uncover(placement, entry->value.pointer);
    map_free_with_values(&process->files);
    free(process);
}

static void note_end(struct process_listener *listener, int32_t pid)
{
    vector_push(&from_listener(listener)->ended.ids, pid);
}

/* Only now, since what it has mapped last may not have been looked at before its end. */
static void forget_ended(struct placement *placement)
{
    vector_for_each (pid, &placement->ended.ids) {
        struct probed_process *process = map_pointer(&placement->processes, (uint32_t)*pid);
        if (!process || resolver_is_running(placement->resolver, *pid))
            continue;
        retire(placement, process);
        map_remove(&placement->processes, (uint32_t)*pid);
    }
    for (size_t i = 0; placement->ended.ids.count && i < FOLLOWED_CACHE_SIZE; i++)
        placement->uprobes.handles.control->followed[i] = 0;
    placement->ended.ids.count = 0;
}

void placement_init(struct placement *placement)
{
    placement->listener = (struct process_listener){.remove = note_end, .map = note_change};
}

void placement_withdraw(struct placement *placement)
{
    map_for_each (entry, &placement->processes)
        retire(placement, entry->value.pointer);
    map_free(&placement->processes);
    vector_for_each (file, &placement->files)
        uncover(placement, &(*file)->shared);
    uprobes_remove(&placement->retired, true);
}

void placement_free(struct placement *placement)
{
    placement_withdraw(placement);
    vector_for_each (file, &placement->files) {
        binary_release((*file)->original);
        code_file_free((*file)->code);
        vector_free(&(*file)->sites);
        vector_free(&(*file)->provisional);
        free(*file);
    }
    vector_free(&placement->files);
    map_free(&placement->file_index);
    map_free(&placement->by_description);
    id_list_free(&placement->ended);
    map_free(&placement->changed);
    uprobes_free(&placement->uprobes);
}

struct probe_site probe_site_at(const struct probed_file *file, uint64_t address,
                                uint64_t semaphore, union probe_cookie cookie)
{
    struct probe_site site = {binary_offset_of(file->code->binary, address), 0, cookie};
    vector_for_each (segment, &file->code->binary->segments)
        if (semaphore && semaphore - segment->address < segment->size)
            site.semaphore = semaphore - segment->address + segment->file_offset;
    return site;
}

/* As pidof would tell. Before a command has started, its program is the first file. */
static bool others_run_program(const struct placement *placement, const struct probed_file *file,
                               int32_t pid)
{
    struct stat program;
    if (file->original->is_program)
        program = file->original->status;
    else if (placement->request->target->kind == TARGET_COMMAND && !placement->is_running)
        program = placement->files.items[0]->original->status;
    else if (stat(proc_path(pid, "exe").path, &program) != 0)
        return true;
    CLEANUP(id_list_free) struct id_list everyone = {0};
    CLEANUP(id_list_free) struct id_list ours = {0};
    procfs_list_processes(&everyone);
    target_list_processes(placement->request->target, &ours);
    vector_for_each (other, &everyone.ids) {
        struct stat status;
        if (stat(proc_path(*other, "exe").path, &status) == 0 && same_file(&status, &program) &&
            !id_list_contains(&ours, *other))
            return true;
    }
    return false;
}

static bool should_share(const struct placement *placement, const struct probed_file *file,
                         int32_t pid)
{
    if (placement->request->target->kind == TARGET_MACHINE)
        return true;
    return file->is_wanted && !is_system_library(file->original) &&
           !placement->uprobes.handles.control->is_narrowed &&
           !others_run_program(placement, file, pid);
}

struct probed_file *placement_file(struct placement *placement, const struct mapped_file *mapped,
                                   int32_t pid)
{
    if (!mapped->binary || !mapped->original)
        return NULL;
    const struct stat *status = &mapped->original->status;
    union map_value *known =
        map_insert(&placement->file_index, hash_mix(hash_mix(status->st_dev, status->st_ino),
                                                    nanoseconds_of(status->st_mtim)));
    struct probed_file *file = known->pointer;
    if (!file) {
        known->pointer = file = allocate(1, sizeof *file);
        vector_push(&placement->files, file);
        file->original = binary_retain(mapped->original);
        file->fingerprint = mapped->fingerprint;
        file->code = code_file_new(mapped->binary);
        if (file->code)
            placement->plan(placement, file);
        file->is_shared = file->was_shared = should_share(placement, file, pid);
    }
    return file->code ? file : NULL;
}

static bool has_code_of(const struct probed_file *file, const struct mapped_file *mapped)
{
    const struct binary *binary = mapped->binary;
    if (!file->code || !binary)
        return false;
    return *binary->build_id ? strcmp(binary->build_id, file->original->build_id) == 0
                             : mapped->fingerprint == file->fingerprint;
}

/* The resolver takes all copies of a file for one. */
static struct probed_file *file_like(const struct placement *placement, int32_t pid,
                                     const struct mapped_file *mapped)
{
    const struct probed_process *process = map_pointer(&placement->processes, (uint32_t)pid);
    struct probed_file *found = NULL;
    vector_for_each (file, &placement->files)
        if (has_code_of(*file, mapped) &&
            (!found || (process && map_find(&process->files, (uintptr_t)*file))))
            found = *file;
    return found;
}

struct probed_file *placement_file_at(struct placement *placement, int32_t pid, uint64_t address,
                                      uint64_t *bias)
{
    const struct address_space *space = resolver_address_space(placement->resolver, pid);
    const struct region *region = space ? address_space_find(space, address) : NULL;
    *bias = region ? region->bias : 0;
    return region ? file_like(placement, pid, &region->image->file) : NULL;
}

/* A file that was overwritten in place has other instructions at those offsets. */
static bool place(struct placement *placement, const struct uprobe_batch *batch,
                  descriptor_list *held, struct error *error)
{
    if (batch->count && binary_changed(batch->file))
        return fail(error, "Start the program again.", "%s has been overwritten",
                    batch->file->path);
    return !batch->count || uprobes_place(&placement->uprobes, batch, held, error) ||
           error->number == ESRCH;
}

/* Returns come first, so that no call is seen to begin and not to end. */
static bool complete(struct placement *placement, const struct probed_file *file,
                     struct coverage *coverage, int32_t pid, struct error *error)
{
    uint8_t flags = file->is_shared ? PROBE_IS_SHARED : file->was_shared ? PROBE_IS_SUCCESSOR : 0;
    descriptor_list outdated = {0};
    bool is_placed = true;
    if (coverage->generation != file->generation) {
        outdated = coverage->provisional;
        coverage->provisional = (descriptor_list){0};
        coverage->generation = file->generation;
        is_placed = place(placement,
                          &(struct uprobe_batch){file->original, file->provisional.items,
                                                 file->provisional.count, pid, flags},
                          &coverage->provisional, error);
    }
    size_t placed = coverage->count;
    coverage->count = file->sites.count;
    if (placed < file->sites.count)
        is_placed &= place(placement,
                           &(struct uprobe_batch){file->original, file->sites.items + placed,
                                                  file->sites.count - placed, pid, flags},
                           &coverage->lasting, error);
    uprobes_remove(&outdated, false);
    return is_placed;
}

static struct coverage *coverage_in(struct placement *placement, struct probed_file *file,
                                    int32_t pid)
{
    struct probed_process *process =
        map_find_or_add(&placement->processes, (uint32_t)pid, sizeof *process);
    struct coverage *own = map_find_or_add(&process->files, (uintptr_t)file, sizeof *own);
    return file->is_shared ? &file->shared : own;
}

bool placement_cover(struct placement *placement, struct probed_file *file, int32_t pid,
                     struct error *error)
{
    return complete(placement, file, coverage_in(placement, file, pid), file->is_shared ? 0 : pid,
                    error);
}

bool placement_refresh(struct placement *placement, struct probed_file *file, struct error *error)
{
    bool is_covered = true;
    if (file->is_shared)
        return complete(placement, file, &file->shared, 0, error);
    map_for_each (entry, &placement->processes) {
        const struct probed_process *process = entry->value.pointer;
        struct coverage *coverage = map_pointer(&process->files, (uintptr_t)file);
        is_covered &= !coverage || complete(placement, file, coverage, (int32_t)entry->key, error);
    }
    return is_covered;
}

static struct probed_file *file_of_mapping(struct placement *placement,
                                           const struct memory_mapping *mapping)
{
    if (mapping_is_anonymous(mapping->path))
        return NULL;
    struct probed_file *file = map_pointer(&placement->by_description, mapping_digest(mapping));
    if (file && !binary_changed(file->original))
        return file;
    struct root *root = NULL;
    CLEANUP(mapped_file_free)
    struct mapped_file mapped = mapped_file_open(mapping, clock_nanoseconds(CLOCK_REALTIME), &root);
    root_release(root);
    file = placement_file(placement, &mapped, mapping->pid);
    map_insert(&placement->by_description, mapping_digest(mapping))->pointer = file;
    return file;
}

static void note_delay(struct placement *placement, uint64_t since)
{
    placement->late_count++;
    placement->latest = max_u64(placement->latest, kernel_clock() - since);
}

/* Its program may run again, and shared probes are then in time. */
static bool cover_ended(struct placement *placement, int32_t pid, uint64_t since,
                        struct error *error)
{
    const struct address_space *space = resolver_address_space(placement->resolver, pid);
    bool is_covered = true;
    if (!space)
        return true;
    address_space_for_each (region, space) {
        const struct mapped_file *mapped = &region->image->file;
        struct probed_file *file = file_like(placement, pid, mapped);
        if (!file && mapped->binary && mapped->binary->root &&
            !mapping_is_anonymous(mapped->binary->path)) {
            struct binary *binary = binary_open(mapped->binary->root, mapped->binary->path);
            file = placement_file(
                placement, &(struct mapped_file){binary, mapped->fingerprint, binary, false}, pid);
            binary_release(binary);
        }
        if (file && file->is_wanted && !coverage_in(placement, file, pid)->count)
            note_delay(placement, since);
        if (file && file->is_shared)
            is_covered &= placement_refresh(placement, file, error);
    }
    return is_covered;
}

/* `since` is when it has changed, or 0 if nothing can have been missed yet. */
static bool cover_process(struct placement *placement, int32_t pid, uint64_t since,
                          struct error *error)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    if (!procfs_read_mappings(pid, procfs_live_thread(pid), &list) || !list.mappings.count)
        return !since || cover_ended(placement, pid, since, error);
    bool is_covered = true;
    vector_for_each (mapping, &list.mappings) {
        struct probed_file *file = file_of_mapping(placement, mapping);
        if (!file)
            continue;
        bool is_late = since && file->is_wanted && !coverage_in(placement, file, pid)->count;
        is_covered &= placement_cover(placement, file, pid, error);
        if (is_late)
            note_delay(placement, since);
    }
    return is_covered;
}

bool placement_cover_all(struct placement *placement, struct error *error)
{
    CLEANUP(id_list_free) struct id_list pids = {0};
    enum target_kind kind = placement->request->target->kind;
    if (kind != TARGET_MACHINE && kind != TARGET_COMMAND)
        resolver_list_processes(placement->resolver, &pids);
    bool is_covered = true;
    vector_for_each (pid, &pids.ids)
        is_covered &= cover_process(placement, *pid, 0, error);
    map_free(&placement->changed);
    return is_covered;
}

/* The successors are in place before they count, so that no call is missed or counted twice. */
static bool narrow(struct placement *placement, struct error *error)
{
    bool is_covered = true;
    vector_for_each (file, &placement->files) {
        (*file)->is_shared = false;
        is_covered &= placement_refresh(placement, *file, error);
        uncover(placement, &(*file)->shared);
    }
    placement->uprobes.handles.control->is_narrowed = true;
    uprobes_remove(&placement->retired, false);
    return is_covered;
}

bool placement_update(struct placement *placement, struct error *error)
{
    bool is_covered = true;
    map_for_each (entry, &placement->changed)
        if (placement->request->target->kind != TARGET_MACHINE)
            is_covered &= cover_process(placement, (int32_t)entry->key, entry->value.number, error);
    map_free(&placement->changed);
    forget_ended(placement);
    volatile struct probe_control *control = placement->uprobes.handles.control;
    if (control->has_met_stranger && !control->is_narrowed)
        is_covered &= narrow(placement, error);
    if (placement->retired.count >= RETIRED_MAX)
        uprobes_remove(&placement->retired, false);
    return is_covered;
}

void placement_add_notes(const struct placement *placement, const char *things)
{
    if (placement->late_count)
        profile_add_note(placement->request->profile,
                         "%s, the probes had to follow a new process or library, which took up to "
                         "%s. Its %s before then are missing. Attach with -p once it has started.",
                         placement->late_count == 1 ? "Once"
                                                    : number_of(placement->late_count, "time").text,
                         duration_text(placement->latest).text, things);
}
