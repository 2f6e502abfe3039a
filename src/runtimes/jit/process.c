#include "runtimes/jit/process.h"

#include "base/system.h"

#include <fcntl.h>
#include <unistd.h>

/* For the coarseness of file times, and for a process that was gone before we could ask its age. */
#define AGE_TOLERANCE SECOND
/* A recording may come through a pipe while its processes still run. */
#define ARCHIVE_INTERVAL (100 * MILLISECOND)

enum {
    FILE_SIZE_MAX = 256 << 20,
    PIECE_CODE_MAX = 1 << 20,
    PROCESS_CODE_MAX = 128 << 20,
};

char *perf_map_path(const char *folder, int32_t pid)
{
    return format_string("%s/perf-%d.map", folder, pid);
}

static bool is_live(const struct jit_process *process)
{
    return !process->table->archive;
}

uint64_t jit_process_now(const struct jit_process *process)
{
    return is_live(process) ? clock_nanoseconds(CLOCK_REALTIME) - process->table->wall_offset : 0;
}

/* Process numbers are used again, and anyone can write to /tmp. */
static bool is_own_file(const struct jit_process *process, const struct stat *status)
{
    return !is_live(process) ||
           (nanoseconds_of(status->st_mtim) + AGE_TOLERANCE >= process->facts.started_at &&
            (!process->has_facts || status->st_uid == process->facts.user || !status->st_uid));
}

/* Takes the descriptor, which may be -1. True if the place now holds that file. */
static bool take_file(struct jit_process *process, struct jit_file **place, int taken,
                      const char *path)
{
    AUTO_CLOSE int descriptor = taken;
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0 || !is_own_file(process, &status))
        return false;
    if (*place && same_file(&(*place)->status, &status))
        return true;
    jit_file_free(*place);
    *place = jit_file_new(take_descriptor(&descriptor), path, place == &process->dump);
    return true;
}

static bool open_file(struct jit_process *process, struct jit_file **place, const char *path)
{
    struct jit_archive *archive = process->table->archive;
    return take_file(process, place,
                     archive ? archive->open(archive, path) : root_open(process->root, path), path);
}

static void open_dump(struct jit_process *process, bool among_deleted)
{
    AUTO_FREE char *name = format_string("jit-%d.dump", process->facts.own_pid);
    AUTO_FREE char *path = TAKE(process->announced_dump);
    among_deleted |= path != NULL;
    if (!path && is_live(process))
        path = format_string("%s/%s", process->folder, name);
    if (!path || open_file(process, &process->dump, path) || !among_deleted || !is_live(process))
        return;
    AUTO_FREE char *link = process_find_open_file(process->pid, base_name(path), 0);
    if (link)
        take_file(process, &process->dump, root_open_link(process->root, link, O_RDONLY), path);
}

/* An open file is as good to us, and is not left behind if we are killed. */
static void read_list(struct jit_process *process, struct jit_file *file)
{
    if (!file)
        return;
    jit_file_catch_up(file, jit_process_now(process), process->table->wall_offset);
    if (process->removes_lists && file->status.st_nlink)
        root_remove(process->root, file->path);
}

void jit_process_reopen_dump(struct jit_process *process)
{
    open_dump(process, true);
    read_list(process, process->dump);
}

static void read_map(struct jit_process *process)
{
    if (!process->map || (!process->map->status.st_nlink && !process->removes_lists)) {
        AUTO_FREE char *path = perf_map_path(process->folder, process->facts.own_pid);
        open_file(process, &process->map, path);
    }
    read_list(process, process->map);
}

/* perf's usual clock is not that of the dump, but the dump was mapped just as it was begun. */
static void align_clocks(struct jit_process *process)
{
    struct jit_archive *archive = process->table->archive;
    const struct jit_list *list = &process->dump->list;
    if (process->announced_at && list->entries.count && !archive->has_monotonic_clock(archive))
        process->dump_clock_offset =
            (int64_t)(min_u64(list->created_at, list->entries.items[0].time) -
                      process->announced_at);
}

void jit_process_catch_up(struct jit_process *process, uint64_t time)
{
    if (process->read_until && time <= process->read_until)
        return;
    if (process->joined && process->joined->refresh)
        process->joined->refresh(process);
    process->read_until = is_live(process) ? jit_process_now(process) : time + ARCHIVE_INTERVAL;
    process->live_code.time = process->read_until;
    if (!process->dump || process->announced_dump)
        open_dump(process, false);
    read_list(process, process->dump);
    read_map(process);
    read_list(process, process->relayed);
    if (!is_live(process) && process->dump) {
        align_clocks(process);
        process->all_code_is_listed = jit_file_is_whole(process->dump);
    }
}

void jit_process_finish(struct jit_process *process)
{
    process->is_ending = true;
    process->read_until = 0;
    jit_process_catch_up(process, 0);
}

uint64_t jit_process_loaded_by(const struct jit_process *process)
{
    return process->facts.started_at + AGE_TOLERANCE;
}

static void *open_precompiled(const struct jit_process *process, const char *path, uint64_t bias)
{
    AUTO_CLOSE int file = root_open(process->root, path);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0 || status.st_size > FILE_SIZE_MAX ||
        nanoseconds_of(status.st_ctim) > jit_process_loaded_by(process))
        return NULL;
    size_t size = (size_t)status.st_size;
    AUTO_FREE void *bytes = reallocate(NULL, size, 1);
    return pread(file, bytes, size, 0) == (ssize_t)size
               ? process->runtime->files->open(cursor_over(bytes, size), path, bias)
               : NULL;
}

bool jit_process_list_file(struct jit_process *process, const char *path, uint64_t bias)
{
    if (!is_live(process) || map_find(&process->listed_files, bias))
        return false;
    void *file = open_precompiled(process, path, bias);
    map_insert(&process->listed_files, bias)->pointer = file;
    return file;
}

static struct jit_entry *find_precompiled(struct jit_process *process, uint64_t address)
{
    struct jit_entry *entry = jit_list_find(&process->precompiled, address, 0);
    if (entry)
        return entry;
    map_for_each (file, &process->listed_files)
        if (file->value.pointer)
            process->runtime->files->list(file->value.pointer, address, &process->precompiled);
    return jit_list_find(&process->precompiled, address, 0);
}

bool jit_process_lists_all_of(const struct jit_process *process, const struct image *image,
                              uint64_t bias)
{
    if (process->all_code_is_listed || !process->relayed || !image)
        return process->all_code_is_listed;
    return image->kind == CODE_JIT || map_pointer(&process->listed_files, bias);
}

/* Memory may hold other code by now. What is inferred from it is checked against the stack. */
static struct cursor read_code(struct jit_process *process, const struct jit_file *dump,
                               const struct jit_entry *entry)
{
    struct cursor code = {0};
    if (entry->size > PIECE_CODE_MAX || process->code_bytes > PROCESS_CODE_MAX)
        return code;
    size_t size = (size_t)entry->size;
    AUTO_FREE uint8_t *dumped = entry->code_offset && dump ? allocate(size, 1) : NULL;
    if (dumped && pread(dump->descriptor, dumped, size, (off_t)entry->code_offset) == (ssize_t)size)
        code = (struct cursor){.bytes = TAKE(dumped), .size = size, .origin = entry->start};
    else if (process->has_facts)
        code = live_code_read(&process->live_code, entry->start, entry->size);
    process->code_bytes += code.size;
    return code;
}

static struct jit_piece *piece_of(struct jit_process *process, const struct jit_file *dump,
                                  struct jit_entry *entry)
{
    if (entry->attached)
        return entry->attached;
    struct jit_piece *piece = entry->attached = allocate(1, sizeof *piece);
    piece->start = entry->start;
    piece->size = entry->size;
    jit_name_read(process->runtime, entry->name, &piece->name);
    buffer_text(&piece->name.name);
    if (!piece->name.is_interpreter)
        piece->code = read_code(process, dump, entry);
    if (piece->name.tierless_key && process->runtime)
        piece->name.replaces_caller = process->runtime->starts_as_replacement(piece->code);
    vector_push(&process->pieces, piece);
    return piece;
}

static bool is_replaced(struct jit_process *process, struct jit_piece *piece)
{
    if (piece->is_replaced || piece->checked_at == process->read_until)
        return piece->is_replaced;
    piece->checked_at = process->read_until;
    struct cursor now = live_code_read(&process->live_code, piece->start, piece->code.size);
    piece->is_replaced = now.size && memcmp(now.bytes, piece->code.bytes, now.size) != 0;
    free((void *)now.bytes);
    if (piece->is_replaced) {
        process->replacements++;
        live_code_forget_places(&process->live_code);
    }
    return piece->is_replaced;
}

/* A list that is written once does not tell when the runtime reuses a place. */
static struct jit_piece *unless_outdated(struct jit_process *process, struct jit_piece *piece)
{
    if (!process->runtime || !process->runtime->lists_late || process->dump)
        return piece;
    if (!piece->is_replaced && piece->checked_at != process->read_until)
        piece->is_replaced = live_code_has_replaced(&process->live_code, piece->code);
    piece->checked_at = process->read_until;
    return piece->is_replaced ? NULL : piece;
}

struct jit_piece *jit_process_find(struct jit_process *process, uint64_t address, uint64_t time)
{
    /* The runtime's own dump is prompter, and has the code. */
    struct jit_entry *entry = process->relayed && !process->all_code_is_listed
                                  ? jit_list_find(&process->relayed->list, address, time)
                                  : NULL;
    if (entry) {
        struct jit_piece *piece = piece_of(process, process->relayed, entry);
        /* It has the bytes of code that can be freed, whose successor may not be in it yet. */
        bool may_be_outdated = entry->code_offset && time > process->relayed_until;
        return may_be_outdated && is_replaced(process, piece) ? NULL : piece;
    }
    if (process->dump)
        entry = jit_list_find(&process->dump->list, address,
                              time + (uint64_t)process->dump_clock_offset);
    if (!entry && process->map) {
        entry = jit_list_find(&process->map->list, address, time);
        if (entry && !entry->attached && !is_live(process))
            piece_of(process, NULL, entry)->is_in_doubt =
                jit_list_has_other_before(&process->map->list, entry, address);
    }
    if (!entry)
        entry = find_precompiled(process, address);
    if (entry)
        return unless_outdated(process, piece_of(process, process->dump, entry));
    if (!process->parent)
        return NULL;
    jit_process_catch_up(process->parent, process->forked_at);
    return jit_process_find(process->parent, address, process->forked_at);
}

const struct frame_shape *jit_piece_shape(struct jit_piece *piece,
                                          const struct architecture *architecture, uint64_t address)
{
    if (!piece->has_shapes && piece->code.size && architecture->find_frame_shapes)
        architecture->find_frame_shapes(piece->code, &piece->shapes);
    piece->has_shapes = true;
    return frame_shapes_find(&piece->shapes, address);
}

bool jit_piece_replaces(const struct jit_piece *callee, const struct jit_piece *caller)
{
    return callee && caller && callee->name.replaces_caller && !caller->name.replaces_caller &&
           strcmp(callee->name.name.bytes, caller->name.name.bytes) == 0;
}

bool jit_piece_may_replace(const struct jit_piece *callee, const struct jit_piece *caller)
{
    return callee && caller && callee != caller && !callee->code.size &&
           callee->name.tierless_key && callee->name.tierless_key == caller->name.tierless_key;
}
