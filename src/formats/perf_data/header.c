#include "formats/perf_data/header.h"

#include "formats/perf_data/perf_data.h"

enum {
    MAGIC_SIZE = 8,
    PIPE_HEADER_SIZE = 16,
    SECTION_ENTRY_SIZE = 16,
    OLDEST_HEADER_SIZE = 72, /* without the bits of the features */
    HEADER_SIZE = OLDEST_HEADER_SIZE + FEATURE_COUNT / 8,
};

static bool has_magic(struct cursor head, const char *magic)
{
    const void *start = cursor_bytes(&head, MAGIC_SIZE);
    return start && memcmp(start, magic, MAGIC_SIZE) == 0;
}

bool perf_data_recognize(struct cursor head)
{
    return has_magic(head, "PERFILE2") || has_magic(head, "2ELIFREP") ||
           has_magic(head, "PERFFILE");
}

static bool fail_empty(struct error *error, uint64_t size)
{
    return fail(error, "Copy the file again, or record again.",
                "the perf.data is cut short at offset %" PRIu64 ", before its first record", size);
}

static struct section take_section(struct cursor *bytes)
{
    struct section section;
    section.offset = cursor_u64(bytes);
    section.size = cursor_u64(bytes);
    return section;
}

static bool holds(const struct input *file, struct section section)
{
    return section.offset <= file->file_size && section.size <= file->file_size - section.offset;
}

/* `bytes` is over `memory`, and has as much of the section as the file holds. */
static bool load(const struct input *file, struct section section, struct buffer *memory,
                 struct cursor *bytes, struct error *error)
{
    uint64_t offset = min_u64(section.offset, file->file_size);
    size_t size = min_u64(section.size, file->file_size - offset);
    *bytes = (struct cursor){.origin = offset, .big_endian = file->big_endian};
    return size <= SECTION_SIZE_MAX
               ? read_at(file->source, offset, size, memory, bytes, error)
               : fail_malformed(error, offset, "a section has an impossible size");
}

/* Each entry is a perf_event_attr of the recorder's size, and the section of the event's ids. */
static bool read_events(const struct input *file, struct section section, uint64_t entry_size,
                        struct event_table *table, struct error *error)
{
    CLEANUP(buffer_free) struct buffer memory = {0};
    CLEANUP(buffer_free) struct buffer id_memory = {0};
    struct cursor entries;
    if (!load(file, section, &memory, &entries, error))
        return false;
    uint64_t id_bytes = 0;
    while (cursor_remaining(&entries)) {
        struct cursor attributes = cursor_slice(&entries, entry_size - SECTION_ENTRY_SIZE);
        struct section id_section = take_section(&entries);
        id_bytes += id_section.size;
        if (entries.failed || !holds(file, id_section) || id_bytes > file->file_size)
            return fail_malformed(error, attributes.origin, "an event or its ids do not fit");
        struct cursor ids;
        if (!load(file, id_section, &id_memory, &ids, error) ||
            !event_table_add(table, attributes, ids, error))
            return false;
    }
    return true;
}

static bool has_feature(struct cursor bits, size_t long_size, unsigned feature)
{
    struct cursor word = cursor_at(&bits, feature / (8 * long_size) * long_size);
    return cursor_unsigned(&word, long_size) >> feature % (8 * long_size) & 1;
}

/* The bits are in the recorder's longs, whose size only shows in that the lowest 32 are in use. */
static size_t long_size_of(struct cursor bits)
{
    return (uint32_t)cursor_u64(&bits) ? 8 : 4;
}

/* A table after the data has a section for each bit that is set. */
static bool read_features(const struct input *file, struct header *header, struct cursor bits,
                          struct metadata *metadata, struct error *error)
{
    CLEANUP(buffer_free) struct buffer table_memory = {0};
    CLEANUP(buffer_free) struct buffer memory = {0};
    struct section place = {header->data.offset + header->data.size,
                            (uint64_t)FEATURE_COUNT * SECTION_ENTRY_SIZE};
    struct cursor table;
    if (!load(file, place, &table_memory, &table, error))
        return false;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!has_feature(bits, long_size_of(bits), feature))
            continue;
        struct section section = take_section(&table);
        struct cursor bytes;
        if (table.failed || !holds(file, section))
            header->is_cut = true;
        else if (metadata_wants_feature(feature) &&
                 (!load(file, section, &memory, &bytes, error) ||
                  !metadata_take_feature(metadata, feature, bytes, error)))
            return false;
    }
    return true;
}

/* A finished file without records has its table of features where the first would be. */
static bool starts_with_features(const struct input *file, uint64_t offset)
{
    CLEANUP(buffer_free) struct buffer memory = {0};
    struct cursor bytes;
    if (!load(file, (struct section){offset, SECTION_ENTRY_SIZE}, &memory, &bytes,
              &(struct error){0}))
        return false;
    struct section first = take_section(&bytes);
    return !bytes.failed && first.offset > offset && holds(file, first);
}

static bool read_file_header(struct header *header, const struct input *file,
                             struct metadata *metadata, struct error *error)
{
    CLEANUP(buffer_free) struct buffer memory = {0};
    CLEANUP(buffer_free) struct buffer names_memory = {0};
    struct cursor bytes;
    if (!load(file, (struct section){0, HEADER_SIZE}, &memory, &bytes, error))
        return false;
    cursor_bytes(&bytes, MAGIC_SIZE);
    uint64_t size = cursor_u64(&bytes);
    uint64_t entry_size = cursor_u64(&bytes);
    struct section events = take_section(&bytes);
    header->data = take_section(&bytes);
    struct section legacy_names = take_section(&bytes);
    if (size < OLDEST_HEADER_SIZE)
        return fail_malformed(error, MAGIC_SIZE, "the header has an impossible size");
    struct cursor bits = cursor_slice(&bytes, min_u64(size, HEADER_SIZE) - OLDEST_HEADER_SIZE);
    if (bytes.failed || !holds(file, events) || header->data.offset > file->file_size)
        return fail_empty(error, file->file_size);
    if (header->data.offset < size || header->data.size > INT64_MAX)
        return fail_malformed(error, 0, "the header puts the data in an impossible place");
    if (!read_events(file, events, entry_size, &metadata->events, error) ||
        !load(file, legacy_names, &names_memory, &bytes, error))
        return false;
    event_table_take_legacy_names(&metadata->events, &bytes);
    header->is_unfinished = !header->data.size && !starts_with_features(file, header->data.offset);
    header->is_folder = has_feature(bits, long_size_of(bits), FEATURE_FOLDER);
    return header->is_unfinished || read_features(file, header, bits, metadata, error);
}

bool header_read(struct header *header, struct input *input, struct metadata *metadata,
                 struct error *error)
{
    struct cursor head;
    if (!input_peek(input, PIPE_HEADER_SIZE, &head, error))
        return false;
    if (head.size < PIPE_HEADER_SIZE)
        return fail_empty(error, head.size);
    /* The first version has the same magic in both byte orders. */
    head.big_endian = input->big_endian =
        has_magic(head, "PERFFILE") ? cursor_number_at(&head, MAGIC_SIZE, WORD_SIZE) > UINT32_MAX
                                    : has_magic(head, "2ELIFREP");
    header->is_pipe = cursor_number_at(&head, MAGIC_SIZE, WORD_SIZE) == PIPE_HEADER_SIZE;
    header->data.offset = PIPE_HEADER_SIZE;
    return header->is_pipe ||
           (input_as_file(input, error) && read_file_header(header, input, metadata, error));
}
