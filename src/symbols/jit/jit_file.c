#include "symbols/jit/jit_file.h"

#include "base/system.h"

#include <fnmatch.h>
#include <unistd.h>

struct jit_file *jit_file_new(int descriptor, const char *path, bool is_dump)
{
    struct jit_file *file = allocate(1, sizeof *file);
    file->descriptor = descriptor;
    file->path = copy_string(path);
    file->list.is_dump = is_dump;
    return file;
}

void jit_file_free(struct jit_file *file)
{
    if (!file)
        return;
    close(file->descriptor);
    free(file->path);
    jit_list_free(&file->list);
    free(file);
}

static bool was_rewritten(const struct jit_file *file)
{
    char tail[sizeof file->tail];
    return pread(file->descriptor, tail, file->tail_size, (off_t)file->tail_offset) !=
               (ssize_t)file->tail_size ||
           memcmp(tail, file->tail, file->tail_size) != 0;
}

static void read_rest(struct jit_file *file, const struct jit_writing *writing)
{
    struct jit_list *list = &file->list;
    AUTO_FREE char *window = allocate(JIT_WINDOW_SIZE, 1);
    for (uint64_t offset = UINT64_MAX;
         !list->fault && list->offset != offset && list->offset < writing->end_offset;) {
        offset = list->offset;
        ssize_t size = pread(file->descriptor, window,
                             min_u64(writing->end_offset - offset, JIT_WINDOW_SIZE), (off_t)offset);
        if (size <= 0)
            return;
        file->tail_size = min_u64((size_t)size, sizeof file->tail);
        file->tail_offset = offset + (size_t)size - file->tail_size;
        memcpy(file->tail, window + size - file->tail_size, file->tail_size);
        jit_list_parse(list, cursor_over(window, (size_t)size), writing);
    }
}

void jit_file_catch_up(struct jit_file *file, uint64_t now, uint64_t wall_offset)
{
    struct stat status;
    if (fstat(file->descriptor, &status) != 0)
        return;
    uint64_t modified = nanoseconds_of(status.st_mtim);
    if (status.st_size != file->status.st_size ||
        modified != nanoseconds_of(file->status.st_mtim)) {
        if (was_rewritten(file)) {
            jit_list_free(&file->list);
            file->tail_size = 0;
        }
        struct jit_writing writing = {.earliest = file->read_at,
                                      .end_offset = (uint64_t)status.st_size};
        if (file->read_at)
            writing.latest = max_u64(min_u64(modified - wall_offset, now), file->read_at);
        read_rest(file, &writing);
    }
    file->status = status;
    file->read_at = now;
}

bool jit_file_is_whole(const struct jit_file *file)
{
    return !file->list.fault && file->list.entries.count &&
           file->list.offset == (uint64_t)file->status.st_size;
}

struct buffer jit_file_read_details(const struct jit_file *file, const struct jit_entry *entry)
{
    struct buffer details = {0};
    size_t size = (size_t)entry->details_size;
    if (pread(file->descriptor, buffer_extend(&details, size), size,
              (off_t)entry->details_offset) != (ssize_t)size)
        details.size = 0;
    return details;
}

bool jit_path_is_dump(const char *path)
{
    return fnmatch("jit-[0-9]*.dump", base_name(path), 0) == 0;
}
