#include "runtimes/jit/live_code.h"

#include "base/system.h"
#include "process/process_facts.h"
#include "process/root.h"
#include "process/task_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAPPINGS_INTERVAL (20 * MILLISECOND)
/* Following instructions may take this long, and then a share of the time that has passed. */
#define FIRST_ALLOWANCE (200 * MILLISECOND)

enum {
    PIECE_SIZE_MAX = 1 << 20,
    PLACES_MAX = 1 << 16,
    /* No page is smaller, so each block can be read either whole or not at all. */
    BLOCK_SIZE = 4096,
    BLOCKS_EACH_SIDE = 2,
    WINDOWS_MAX = 256,
    /* How far a function may reach that does not return within a window. */
    LARGE_FUNCTION_REACH = 256 << 10,
    CALL_SIZE_MAX = 8,
    EXCERPT_SIZE = 64,
    COMPARED_SIZE_MAX = 256,
    TIME_SHARE_INVERSE = 20,
};

struct place {
    bool was_read, has_shape;
    bool is_in_doubt; /* it was just replaced, so a sample may be of either code */
    uint64_t read_at;
    struct cursor excerpt; /* over `bytes` */
    uint8_t bytes[EXCERPT_SIZE];
    struct frame_shape shape;
    /* By whether it is a return address. */
    bool was_followed[2];
    struct step_attempt steps[2];
};

/* A block with those on each side, as far as they could be read. */
struct window {
    struct cursor code; /* over `room` */
    uint8_t room[(2 * BLOCKS_EACH_SIDE + 1) * BLOCK_SIZE];
};

void live_code_forget_places(struct live_code *code)
{
    map_free_with_values(&code->places);
    map_free_with_values(&code->windows);
    arena_free(&code->rules);
}

void live_code_free(struct live_code *code)
{
    live_code_forget_places(code);
    mapping_list_free(&code->mappings);
    if (code->memfd_inode)
        close_indirect(&code->memfd);
}

static int open_mapped(int32_t pid, const struct memory_mapping *mapping)
{
    struct root *root = root_of_process(pid);
    if (!root)
        return -1;
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    AUTO_FREE char *link =
        starts_with(path, "/memfd:") ? process_find_open_file(pid, base_name(path), 0) : NULL;
    AUTO_CLOSE int file = link ? root_open_link(root, link, O_RDONLY) : root_open(root, path);
    root_release(root);
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 && status.st_ino == mapping->inode
               ? take_descriptor(&file)
               : -1;
}

/* A memfd is kept open, since to find it takes a look at each descriptor of the process. */
static ssize_t read_mapped(struct live_code *code, const struct memory_mapping *mapping,
                           uint64_t start, void *bytes, size_t size)
{
    off_t offset = (off_t)(mapping->file_offset + start - mapping->start);
    if (!starts_with(mapping->path, "/memfd:")) {
        AUTO_CLOSE int file = mapping->inode ? open_mapped(code->pid, mapping) : -1;
        return pread(file, bytes, size, offset);
    }
    if (code->memfd_inode != mapping->inode) {
        if (code->memfd_inode)
            close_indirect(&code->memfd);
        code->memfd = open_mapped(code->pid, mapping);
        code->memfd_inode = mapping->inode;
    }
    return pread(code->memfd, bytes, size, offset);
}

/* Yama lets a user sample a process, and open its files, but not read its memory. */
static bool read_from_file(struct live_code *code, uint64_t start, void *bytes, size_t size)
{
    uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    if (!mapping_list_find(&code->mappings, start + size - 1) &&
        now > code->mappings_read_at + MAPPINGS_INTERVAL) {
        mapping_list_free(&code->mappings);
        procfs_read_mappings(code->pid, code->pid, &code->mappings);
        code->mappings_read_at = now;
    }
    const struct memory_mapping *mapping = mapping_list_find(&code->mappings, start);
    if (!mapping || size > mapping->start + mapping->size - start)
        return false;
    return read_mapped(code, mapping, start, bytes, size) == (ssize_t)size;
}

static bool read_bytes(struct live_code *code, uint64_t start, void *bytes, size_t size)
{
    errno = 0;
    return read_task_memory(code->pid, bytes, size, start) == size ||
           (errno == EPERM && read_from_file(code, start, bytes, size));
}

struct cursor live_code_read(struct live_code *code, uint64_t start, uint64_t size)
{
    AUTO_FREE uint8_t *bytes = size <= PIECE_SIZE_MAX ? allocate((size_t)size, 1) : NULL;
    if (!bytes || !read_bytes(code, start, bytes, (size_t)size))
        return (struct cursor){0};
    return (struct cursor){.bytes = TAKE(bytes), .size = (size_t)size, .origin = start};
}

bool live_code_has_replaced(struct live_code *code, struct cursor earlier)
{
    uint8_t now[COMPARED_SIZE_MAX];
    size_t size = min_u64(earlier.size, sizeof now);
    if (!size || !read_bytes(code, earlier.origin, now, size))
        return false;
    size_t changes = 0;
    for (size_t i = 0; i < size; i++)
        changes += now[i] != earlier.bytes[i];
    return changes > size / 2;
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

static struct cursor kept_window(const struct live_code *code, uint64_t address)
{
    const struct window *window = map_pointer(&code->windows, address / BLOCK_SIZE);
    return window ? window->code : (struct cursor){0};
}

/* As it is now or, if it is gone, as it was last read. */
static struct cursor window_around(struct live_code *code, uint64_t address)
{
    AUTO_FREE struct window *window = allocate(1, sizeof *window);
    window->code = read_around(code, address, window->room);
    if (window->code.size) {
        if (code->windows.count == WINDOWS_MAX)
            map_free_with_values(&code->windows);
        union map_value *kept = map_insert(&code->windows, address / BLOCK_SIZE);
        free(kept->pointer);
        kept->pointer = TAKE(window);
    }
    return kept_window(code, address);
}

/* The blocks before and after the address's own may be absent. */
static struct cursor read_excerpt(struct live_code *code, uint64_t address, uint8_t *room)
{
    uint64_t start = address - CALL_SIZE_MAX;
    uint64_t end = start + EXCERPT_SIZE;
    if (!read_bytes(code, start, room, EXCERPT_SIZE)) {
        uint64_t block = address - address % BLOCK_SIZE;
        start = max_u64(start, block);
        end = min_u64(end, block + BLOCK_SIZE);
        if (end - start >= EXCERPT_SIZE || !read_bytes(code, start, room, (size_t)(end - start)))
            return (struct cursor){0};
    }
    return (struct cursor){.bytes = room, .size = (size_t)(end - start), .origin = start};
}

/* Whether the bytes have the excerpt of a place, and so are the same code. */
static bool has_place(struct cursor bytes, const struct place *place)
{
    struct cursor part = cursor_from(&bytes, place->excerpt.origin, place->excerpt.size);
    return part.size && part.size == place->excerpt.size &&
           memcmp(part.bytes, place->bytes, part.size) == 0;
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

/* Zeros were no code, and operands farther on may be patched. */
static bool has_replaced(struct cursor excerpt, struct cursor before)
{
    struct cursor old = cursor_from(&before, excerpt.origin, 2 * (uint64_t)CALL_SIZE_MAX);
    for (size_t i = 0; i < min_u64(old.size, excerpt.size); i++)
        if (old.bytes[i] && old.bytes[i] != excerpt.bytes[i])
            return true;
    return false;
}

/* Runtimes put new code in the place of old. */
static struct place *place_at(struct live_code *code, uint64_t address)
{
    if (code->places.count == PLACES_MAX)
        live_code_forget_places(code);
    struct place *place = map_find_or_add(&code->places, address, sizeof *place);
    if (place->was_read && place->read_at == code->time)
        return place;

    uint8_t room[EXCERPT_SIZE];
    struct cursor now = read_excerpt(code, address, room);
    struct cursor before = place->excerpt.size ? place->excerpt : kept_window(code, address);
    if (!now.size && !place->excerpt.size)
        now = cursor_from(&before, address - CALL_SIZE_MAX, EXCERPT_SIZE);
    place->is_in_doubt = false;
    if (now.size && !has_place(now, place)) {
        *place = (struct place){.excerpt = now, .is_in_doubt = has_replaced(now, before)};
        place->excerpt.bytes = memcpy(place->bytes, now.bytes, now.size);
    }
    place->was_read = true;
    place->read_at = code->time;
    return place;
}

struct cursor live_code_excerpt(struct live_code *code, uint64_t address)
{
    return place_at(code, address)->excerpt;
}

static struct code_place place_in(struct cursor bytes, uint64_t address, bool is_return)
{
    return (struct code_place){.architecture = architecture_of_host(),
                               .code = bytes,
                               .address = address,
                               .is_return = is_return,
                               .uncovered = {bytes.origin, bytes.origin + bytes.size}};
}

static bool follow(struct code_place place, enum tail_calls tail_calls, const struct place *known,
                   struct rule_set *rules)
{
    place.tail_calls = tail_calls;
    return has_place(place.code, known) && place.architecture->follow_to_return(&place, rules);
}

static struct step_attempt find_step(struct live_code *code, struct address_range mapping,
                                     const struct place *known, uint64_t address, bool is_return)
{
    struct rule_set rules;
    struct code_place near = place_in(window_around(code, address), address, is_return);
    bool returns = follow(near, TAIL_CALLS_NONE, known, &rules);
    if (!returns) {
        uint64_t start = address - min_u64(address - mapping.start, LARGE_FUNCTION_REACH);
        uint64_t end = address + min_u64(mapping.end - address, LARGE_FUNCTION_REACH);
        struct cursor wide = live_code_read(code, start, end - start);
        returns = follow(place_in(wide, address, is_return), TAIL_CALLS_NONE, known, &rules);
        free((void *)wide.bytes);
    }
    if (!returns && !follow(near, TAIL_CALLS_INDIRECT, known, &rules))
        return (struct step_attempt){0};
    return (struct step_attempt){.way = STEP_BY_RULES,
                                 .rules = site_new(&code->rules, SITE_INFERRED, &rules),
                                 .checks_alignment = !returns};
}

struct step_attempt live_code_step(struct live_code *code, struct address_range mapping,
                                   uint64_t address, bool is_return)
{
    struct place *known = place_at(code, address);
    if (known->is_in_doubt)
        return (struct step_attempt){0};
    code->first_time = code->first_time ?: code->time;
    uint64_t passed = code->time - min_u64(code->time, code->first_time);
    if (!known->was_followed[is_return] && known->excerpt.size &&
        architecture_of_host()->follow_to_return &&
        code->time_spent < FIRST_ALLOWANCE + passed / TIME_SHARE_INVERSE) {
        uint64_t began = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        known->steps[is_return] = find_step(code, mapping, known, address, is_return);
        known->was_followed[is_return] = true;
        code->time_spent += clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - began;
    }
    return known->steps[is_return];
}

const struct frame_shape *live_code_shape(struct live_code *code,
                                          const struct architecture *architecture, uint64_t address,
                                          bool is_return)
{
    struct place *known = place_at(code, address);
    if (known->has_shape)
        return &known->shape;
    known->has_shape = true;
    struct code_place place = place_in(window_around(code, address), address, is_return);
    struct rule_set rules;
    if (place.code.size && architecture->infer_rules(&place, &rules) == INFERRED_RULES &&
        !rules.signal_frame)
        known->shape = shape_of(architecture, &rules);
    /* A caller has aligned its stack, so a far jump within it was taken for a tail call. */
    if (is_return && known->shape.size == architecture->word_size)
        known->shape.size = 0;
    return &known->shape;
}
