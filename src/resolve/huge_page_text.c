#include "resolve/huge_page_text.h"

#include "base/system.h"
#include "process/task_memory.h"
#include "process/thread_files.h"

#include <unistd.h>

enum {
    LARGEST_PAGE = 64 << 10,
    COMPARED_BLOCKS = 4,
    COMPARED_BLOCK_SIZE = 256,
};

struct search {
    struct images *images;
    struct live_process *process;
    const struct memory_mapping *mapping;
    uint64_t mapped_at;
    bool is_live;
};

struct likeness {
    size_t same, other; /* of the bytes in memory that are not zero */
};

static struct likeness compare(const struct search *search, const struct binary *binary,
                               const struct segment *text, uint64_t bias)
{
    const struct memory_mapping *mapping = search->mapping;
    uint64_t start = max_u64(mapping->start - bias, text->address);
    uint64_t end = min_u64(mapping->start - bias + mapping->size, text->address + text->size);
    struct likeness likeness = {0};
    for (uint64_t block = 0; search->is_live && block < COMPARED_BLOCKS; block++) {
        uint64_t address = start + (end - start) / COMPARED_BLOCKS * block;
        uint8_t in_memory[COMPARED_BLOCK_SIZE];
        uint8_t in_file[COMPARED_BLOCK_SIZE];
        size_t size = read_task_memory(mapping->tid, in_memory,
                                       min_u64(sizeof in_memory, end - address), address + bias);
        ssize_t read = pread(binary->descriptor, in_file, size,
                             (off_t)(address - text->address + text->file_offset));
        for (ssize_t i = 0; i < read; i++) {
            likeness.same += in_memory[i] && in_memory[i] == in_file[i];
            likeness.other += in_memory[i] && in_memory[i] != in_file[i];
        }
    }
    return likeness;
}

/*
 * Breakpoints and patches change a few bytes. The memory may also be out of reach, or not yet
 * filled, and then the copy must lie within the pages of the original.
 */
static bool is_copy_of(const struct search *search, const struct region *candidate)
{
    const struct binary *binary = candidate->image ? candidate->image->file.binary : NULL;
    if (!binary || search->mapping->start < candidate->bias)
        return false;
    uint64_t start = search->mapping->start - candidate->bias;
    uint64_t end = start + search->mapping->size;
    vector_for_each (text, &binary->segments) {
        if (!text->executable || end <= text->address || text->address + text->size <= start)
            continue;
        struct likeness likeness = compare(search, binary, text, candidate->bias);
        if (likeness.same || likeness.other)
            return likeness.same > 2 * likeness.other;
        return start + LARGEST_PAGE > text->address &&
               end < text->address + text->size + LARGEST_PAGE;
    }
    return false;
}

static struct image *image_of(const struct search *search, const struct memory_mapping *mapping)
{
    return images_open(search->images, mapping, search->mapped_at, &search->process->root);
}

/* What follows the copy is the rest of the code, or else the start of the next segment. */
static struct region by_follower(const struct search *search, const struct memory_mapping *follower)
{
    struct image *image = follower ? image_of(search, follower) : NULL;
    if (!image)
        return (struct region){0};
    bool is_after_text = false;
    vector_for_each (segment, &image->file.binary->segments) {
        is_after_text |= segment->executable;
        if (is_after_text && segment->executable != follower->is_data &&
            follower->file_offset < segment->file_offset + segment->size)
            return (struct region){.bias = follower->start - follower->file_offset +
                                           segment->file_offset - segment->address,
                                   .image = image};
    }
    return (struct region){0};
}

/* libhugetlbfs unmaps all of the program, but the kernel remembers where its code was. */
static struct region by_program(const struct search *search)
{
    const struct memory_mapping *mapping = search->mapping;
    struct thread_stat task;
    if (!thread_read_stat((struct task_id){mapping->tid, mapping->tid}, &task) ||
        task.code_start >= task.code_end || task.code_end <= mapping->start ||
        mapping->start + mapping->size <= task.code_start)
        return (struct region){0};
    struct proc_path link = proc_path(mapping->tid, "exe");
    struct link_target target = read_link(link.path);
    struct stat status;
    if (!*target.path || stat(link.path, &status) != 0)
        return (struct region){0};
    struct memory_mapping program = *mapping;
    program.path = target.path;
    program.device = mapping_device_of(&status);
    program.inode = status.st_ino;
    struct image *image = image_of(search, &program);
    if (image)
        vector_for_each (segment, &image->file.binary->segments)
            if (segment->executable)
                return (struct region){.bias = task.code_start - segment->address, .image = image};
    return (struct region){0};
}

static bool take_if_original(const struct search *search, struct region candidate,
                             struct region *region)
{
    if (!is_copy_of(search, &candidate))
        return false;
    region->image = candidate.image;
    region->bias = candidate.bias;
    return true;
}

bool huge_page_text_find(struct images *images, struct live_process *process,
                         const struct memory_mapping *mapping, uint64_t mapped_at, bool is_live,
                         struct region *region)
{
    /* A copy can begin with the ELF header, but it never has a file that stays. */
    if (region->image->file.binary && !mapping_is_deleted(mapping->path))
        return false;
    const struct search search = {images, process, mapping, mapped_at, is_live};
    if (mapping->listed_at)
        return take_if_original(&search, by_follower(&search, mapping->follower), region) ||
               take_if_original(&search, by_program(&search), region);

    const struct region *before = address_space_find(&process->space, mapping->start);
    if (!before || !before->image->file.binary)
        before = address_space_find(&process->space, mapping->start + mapping->size / 2);
    if (!before || !before->image->file.binary)
        return false;
    if (before->image->file.binary->is_program)
        return take_if_original(&search, *before, region);
    /* Nothing reports that a library is unloaded, and generated code may well take its place. */
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    if (is_live)
        procfs_read_mappings(mapping->pid, mapping->tid, &list);
    const struct memory_mapping *listed = mapping_list_find(&list, mapping->start);
    return listed && take_if_original(&search, by_follower(&search, listed->follower), region);
}
