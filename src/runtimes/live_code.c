#include "runtimes/live_code.h"

#include "base/system.h"
#include "process/process_facts.h"
#include "process/root.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAPPINGS_INTERVAL (20 * MILLISECOND)

enum {
    PIECE_SIZE_MAX = 1 << 20,
    PLACES_MAX = 1 << 16,
    /* No page is smaller, so each block can be read either whole or not at all. */
    BLOCK_SIZE = 4096,
    BLOCKS_EACH_SIDE = 2,
    CALL_SIZE_MAX = 8,
};

struct place {
    bool has_before, has_shape;
    uint8_t before[CALL_SIZE_MAX];
    struct frame_shape shape;
};

void live_code_forget_places(struct live_code *code)
{
    map_for_each (entry, &code->places)
        free(entry->value.pointer);
    map_free(&code->places);
}

void live_code_free(struct live_code *code)
{
    live_code_forget_places(code);
    mapping_list_free(&code->mappings);
}

static const struct memory_mapping *find_mapping(const struct live_code *code, uint64_t address)
{
    vector_for_each (mapping, &code->mappings.mappings)
        if (address - mapping->start < mapping->size)
            return mapping;
    return NULL;
}

static int open_mapped(int32_t pid, const struct memory_mapping *mapping)
{
    struct root *root = root_of_process(pid);
    if (!root)
        return -1;
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    AUTO_FREE char *link =
        starts_with(path, "/memfd:") ? process_find_open_file(pid, base_name(path)) : NULL;
    AUTO_CLOSE int file = link ? root_open_link(root, link, O_RDONLY) : root_open(root, path);
    root_release(root);
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 && status.st_ino == mapping->inode
               ? take_descriptor(&file)
               : -1;
}

/* Yama lets a user sample a process, and open its files, but not read its memory. */
static bool read_from_file(struct live_code *code, uint64_t start, void *bytes, size_t size)
{
    uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    if (!find_mapping(code, start + size - 1) && now > code->mappings_read_at + MAPPINGS_INTERVAL) {
        mapping_list_free(&code->mappings);
        procfs_read_mappings(code->pid, code->pid, &code->mappings);
        code->mappings_read_at = now;
    }
    const struct memory_mapping *mapping = find_mapping(code, start);
    if (!mapping || size > mapping->start + mapping->size - start)
        return false;
    AUTO_CLOSE int file = open_mapped(code->pid, mapping);
    off_t offset = (off_t)(mapping->file_offset + start - mapping->start);
    return pread(file, bytes, size, offset) == (ssize_t)size;
}

static bool read_bytes(struct live_code *code, uint64_t start, void *bytes, size_t size)
{
    ssize_t got = process_vm_readv(code->pid, &(struct iovec){bytes, size}, 1,
                                   &(struct iovec){(void *)(uintptr_t)start, size}, 1, 0);
    return got == (ssize_t)size ||
           (got < 0 && errno == EPERM && read_from_file(code, start, bytes, size));
}

struct cursor live_code_read(struct live_code *code, uint64_t start, uint64_t size)
{
    AUTO_FREE uint8_t *bytes = size <= PIECE_SIZE_MAX ? allocate((size_t)size, 1) : NULL;
    if (!bytes || !read_bytes(code, start, bytes, (size_t)size))
        return (struct cursor){0};
    return (struct cursor){.bytes = TAKE(bytes), .size = (size_t)size, .origin = start};
}

/* `room` is for the block that has the address, and for those on each side. */
static struct cursor read_around(struct live_code *code, uint64_t address, uint8_t *room)
{
    const size_t middle = (size_t)BLOCKS_EACH_SIDE * BLOCK_SIZE;
    uint64_t origin = address - address % BLOCK_SIZE - middle;
    size_t start = middle;
    size_t end = middle;
    while (end <= 2 * middle && read_bytes(code, origin + end, room + end, BLOCK_SIZE))
        end += BLOCK_SIZE;
    while (start && end > middle &&
           read_bytes(code, origin + start - BLOCK_SIZE, room + start - BLOCK_SIZE, BLOCK_SIZE))
        start -= BLOCK_SIZE;
    return (struct cursor){.bytes = room + start, .size = end - start, .origin = origin + start};
}

static struct frame_shape shape_of(const struct architecture *architecture,
                                   const struct rule_set *rules)
{
    const struct rule *top = &rules->cfa;
    const struct rule *pointer = &rules->registers[architecture->frame_pointer];
    if (top->kind != RULE_VALUE || top->base != architecture->stack_pointer)
        return (struct frame_shape){.is_linked = top->base == architecture->frame_pointer};
    if (top->offset <= 0 || top->offset > INT32_MAX)
        return (struct frame_shape){0};
    struct frame_shape shape = {.size = (uint32_t)top->offset};
    if (pointer->kind == RULE_STORED && pointer->base == top->base && pointer->offset >= 0 &&
        pointer->offset < top->offset)
        shape.saved_at = (uint32_t)(top->offset - pointer->offset);
    else if (pointer->kind != RULE_VALUE || pointer->base != architecture->frame_pointer)
        shape.size = 0;
    return shape;
}

static struct place *place_at(struct live_code *code, uint64_t address)
{
    if (code->places.count == PLACES_MAX)
        live_code_forget_places(code);
    union map_value *slot = map_insert(&code->places, address);
    if (!slot->pointer)
        slot->pointer = allocate(1, sizeof(struct place));
    return slot->pointer;
}

struct cursor live_code_before(struct live_code *code, uint64_t address)
{
    struct place *known = place_at(code, address);
    if (!known->has_before)
        read_bytes(code, address - CALL_SIZE_MAX, known->before, CALL_SIZE_MAX);
    known->has_before = true;
    return (struct cursor){
        .bytes = known->before, .size = CALL_SIZE_MAX, .origin = address - CALL_SIZE_MAX};
}

const struct frame_shape *live_code_shape(struct live_code *code,
                                          const struct architecture *architecture, uint64_t address,
                                          bool is_return)
{
    struct place *known = place_at(code, address);
    if (known->has_shape)
        return &known->shape;
    known->has_shape = true;
    uint8_t room[(2 * BLOCKS_EACH_SIDE + 1) * BLOCK_SIZE];
    struct code_place place = {.architecture = architecture,
                               .code = read_around(code, address, room),
                               .address = address,
                               .is_return = is_return};
    place.uncovered =
        (struct address_range){place.code.origin, place.code.origin + place.code.size};
    struct rule_set rules;
    if (place.code.size && architecture->infer_rules(&place, &rules) == INFERRED_RULES &&
        !rules.signal_frame)
        known->shape = shape_of(architecture, &rules);
    /* A caller has aligned its stack, so a far jump within it was taken for a tail call. */
    if (is_return && known->shape.size == architecture->word_size)
        known->shape.size = 0;
    return &known->shape;
}
