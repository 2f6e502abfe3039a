#include "runtimes/python/codes.h"

#include "abi/python_object.h"
#include "abi/python_variant.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "process/task_memory.h"
#include "runtimes/python/line_table.h"

enum {
    GENERATION_SIZE = 16384,
    RECORD_HEAD_SIZE = offsetof(struct python_code_record, bytes),
    SIGHTINGS_MAX = 32, /* beyond it, a file is being compiled again and again */
};

/*
 * Before CPython 3.11 a line table has no columns. Two lambdas or comprehensions on one line then
 * differ in nothing that a sample shows but the address of their code, which gets them a number.
 */
struct shared_line {
    uint32_t count, last_number;
    struct sighting {
        int32_t pid;
        uint32_t number;
        uint64_t address;
    } sightings[SIGHTINGS_MAX];
};

struct code {
    char *name, *file;
    int32_t first_line;
    struct python_variant variant;
    struct map frames; /* by instruction and kind of entry */
    enum line_table_format line_table_format;
    size_t line_table_size;
    uint8_t line_table[];
};

static void free_generation(struct map *generation)
{
    map_for_each (entry, generation) {
        struct code *code = entry->value.pointer;
        map_free(&code->frames);
        free(code->name);
        free(code->file);
        free(code);
    }
    map_free(generation);
}

void python_codes_free(struct python_codes *codes)
{
    free_generation(&codes->current);
    free_generation(&codes->previous);
    map_free_with_values(&codes->lines);
}

ABI_INLINE bool host_read(void *host, void *copy, uint32_t size, uint64_t address)
{
    return read_task_memory(*(const int32_t *)host, copy, size, address) == size;
}

/*
 * Replaces the record if the same code object is still there and can be read whole. Returns its
 * new size, or 0.
 */
static size_t read_again(struct python_code_record *record, const struct python_layout *layout)
{
    AUTO_FREE struct python_walk *walk = allocate(1, sizeof *walk);
    walk->process.layout = *layout;
    if (!python_read_code(walk, &record->pid, record->address) ||
        python_code_identity(&walk->code) != record->identity)
        return 0;
    walk->record.key = record->key;
    walk->record.pid = record->pid;
    size_t size = python_describe_code(walk, &record->pid);
    if (!walk->record.complete)
        return 0;
    memcpy(record, &walk->record, size);
    return size;
}

static void decode_text(struct cursor characters, size_t width, struct buffer *text)
{
    while (cursor_remaining(&characters)) {
        uint32_t character = (uint32_t)cursor_unsigned(&characters, width);
        /* Python keeps the bytes of a file name that is not UTF-8 as these surrogates. */
        if (character >= 0xdc80 && character <= 0xdcff)
            buffer_add_byte(text, (uint8_t)character);
        else
            buffer_add_utf8(text, character);
    }
}

static struct code *code_from(const struct python_code_record *record, size_t size)
{
    struct cursor bytes = cursor_over(record->bytes, size - RECORD_HEAD_SIZE);
    CLEANUP(buffer_free) struct buffer name = {0};
    CLEANUP(buffer_free) struct buffer file = {0};
    decode_text(cursor_slice(&bytes, record->name_size), record->name_width, &name);
    decode_text(cursor_slice(&bytes, record->file_size), record->file_width, &file);
    const void *line_table = cursor_bytes(&bytes, record->line_table_size);
    if (!line_table || !*buffer_text(&name))
        return NULL;

    struct code *code = allocate(1, sizeof *code + record->line_table_size);
    code->name = copy_string(buffer_text(&name));
    code->file = copy_string(buffer_text(&file));
    code->first_line = record->first_line;
    code->line_table_format = record->line_table_format;
    code->line_table_size = record->line_table_size;
    memcpy(code->line_table, line_table, code->line_table_size);
    return code;
}

int32_t python_code_record_pid(struct cursor record)
{
    return (int32_t)cursor_number_at(&record, offsetof(struct python_code_record, pid),
                                     sizeof(int32_t));
}

/*
 * Nearly always 0. A fork keeps the addresses, and other processes have their own. So they share a
 * function only while its line is not known to have two.
 */
static uint32_t number_on_line(struct shared_line *line, int32_t pid, uint64_t address)
{
    bool has_another = line->last_number > 0;
    for (const struct sighting *seen = line->sightings; seen < line->sightings + line->count;
         seen++) {
        if (seen->address == address)
            return seen->number;
        has_another |= seen->pid == pid;
    }
    if (line->count < SIGHTINGS_MAX) {
        line->last_number += has_another;
        line->sightings[line->count++] = (struct sighting){pid, line->last_number, address};
    }
    return line->last_number;
}

static void find_variant(struct python_codes *codes, struct code *code,
                         const struct python_code_record *record)
{
    bool has_columns = code->line_table_format == LINES_BY_LOCATION;
    code->variant = python_variant_of(code->name, code->file, code->line_table,
                                      code->line_table_size, has_columns);
    /* Text that is given to exec() is often compiled many times. */
    if (has_columns || !*code->variant.text || code->file[0] == '<')
        return;
    uint64_t site = hash_mix(hash_bytes(code->name, strlen(code->name)),
                             hash_bytes(code->file, strlen(code->file)));
    site = hash_mix(site + (uint32_t)code->first_line,
                    hash_bytes(code->variant.text, strlen(code->variant.text)));
    uint32_t number =
        number_on_line(map_find_or_add(&codes->lines, site, sizeof(struct shared_line)),
                       record->pid, record->address);
    if (number)
        snprintf(code->variant.text, sizeof code->variant.text, "#%08x", (uint32_t)site + number);
}

void python_codes_add(struct python_codes *codes, struct cursor record,
                      const struct python_layout *layout)
{
    size_t size = min_u64(cursor_remaining(&record), sizeof(struct python_code_record));
    if (size < RECORD_HEAD_SIZE)
        return;
    AUTO_FREE struct python_code_record *copy = reallocate(NULL, 1, sizeof *copy);
    memcpy(copy, cursor_bytes(&record, size), size);
    if (map_find(&codes->current, copy->key))
        return;
    if (!copy->complete && layout) {
        size = read_again(copy, layout) ?: size;
    }
    struct code *code = code_from(copy, size);
    if (!code)
        return;
    find_variant(codes, code, copy);
    map_insert(&codes->current, copy->key)->pointer = code;
}

bool python_codes_expire(struct python_codes *codes)
{
    if (codes->current.count < GENERATION_SIZE)
        return false;
    if (codes->lines.count > GENERATION_SIZE)
        map_free_with_values(&codes->lines);
    free_generation(&codes->previous);
    codes->previous = codes->current;
    codes->current = (struct map){0};
    return true;
}

void python_codes_forget_frames(struct python_codes *codes)
{
    map_for_each (entry, &codes->current)
        map_free(&((struct code *)entry->value.pointer)->frames);
    map_for_each (entry, &codes->previous)
        map_free(&((struct code *)entry->value.pointer)->frames);
}

frame_id python_codes_frame(struct python_codes *codes, struct profile *profile,
                            const struct python_entry *entry)
{
    struct code *code = map_pointer(&codes->current, entry->value);
    if (!code)
        code = map_pointer(&codes->previous, entry->value);
    if (!code)
        return 0;
    /* Nuitka stores a line only before some calls, so it may be an earlier one. */
    bool has_line = entry->kind != PYTHON_COMPILED_FRAME;
    union map_value *known = map_insert(
        &code->frames, key_of_pair(entry->kind, has_line ? (uint32_t)entry->instruction : 0));
    if (!known->number) {
        struct function function = {.kind = CODE_PYTHON,
                                    .variant = code->variant.text,
                                    .name = code->name,
                                    .file = code->file,
                                    .line = (uint32_t)code->first_line};
        struct location location = {
            .function = profile_add_function(profile, &function),
            .line = !has_line ? 0
                              : python_line_at(code->line_table_format,
                                               cursor_over(code->line_table, code->line_table_size),
                                               code->first_line, entry->instruction),
            .file = code->file,
        };
        struct frame frame = {.kind = CODE_PYTHON,
                              .flags = entry->kind == PYTHON_CALLING_FRAME ? FRAME_CALLING : 0,
                              .locations = &location,
                              .location_count = 1};
        known->number = profile_add_frame(profile, &frame);
    }
    return (frame_id)known->number;
}
