#include "process/source/file.h"

#include "profile/kept_sources.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    SOURCE_SIZE_MAX = 16 << 20
};

void source_file_free(struct source_file *file)
{
    free(file->path);
    vector_free(&file->lines);
    buffer_free(&file->text);
    *file = (struct source_file){0};
}

bool source_file_load(struct source_file *file, int descriptor, const char *path,
                      struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_size > SOURCE_SIZE_MAX)
        return fail(error, NULL, "%s is larger than %d MB", path, SOURCE_SIZE_MAX >> 20);
    /* The time of access is evidence in age.h. Only its owner or root can spare it. */
    fcntl(descriptor, F_SETFL, O_NOATIME);
    CLEANUP(buffer_free) struct buffer text = {0};
    size_t size = (size_t)status.st_size;
    ssize_t taken = pread(descriptor, buffer_extend(&text, size + 1), size, 0);
    /* Its times are taken afterwards, so that they cover an edit during the read. */
    struct timespec accessed = status.st_atim;
    if (taken < 0 || fstat(descriptor, &status) != 0)
        return fail_errno(error, NULL, "cannot read %s", path);
    status.st_atim = accessed;
    text.size = (size_t)taken;
    if (memchr(text.bytes, '\0', text.size))
        return fail(error, NULL, "%s is not text", path);
    *file = (struct source_file){.path = copy_string(path),
                                 .status = status,
                                 .version = source_version_of(text.bytes, text.size),
                                 .text = text};
    text = (struct buffer){0};
    file->lines = split_lines(buffer_text(&file->text));
    file->line_count = (uint32_t)file->lines.count;
    return true;
}

bool source_file_from_profile(struct source_file *file, const struct profile *profile,
                              const char *path)
{
    uint32_t last = 0;
    kept_source_for_each (probe, profile, path) {
        const struct kept_source *row = &profile->kept_sources.items[probe.row];
        if (row->path == path && row->line_count)
            last = (uint32_t)max_u64(last, row->lines[row->line_count - 1].number);
    }
    if (last)
        *file = (struct source_file){
            .path = copy_string(path), .line_count = last, .keeper = profile, .kept_path = path};
    return last;
}

const char *source_file_line(const struct source_file *file, uint64_t number)
{
    if (!number || number > file->line_count)
        return NULL;
    return file->keeper ? kept_source_line(file->keeper, file->kept_path, (uint32_t)number)
                        : file->lines.items[number - 1];
}
