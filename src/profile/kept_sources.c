#include "profile/kept_sources.h"

#include "base/map.h"

#include <libdeflate.h>

enum {
    ROWS_PER_PATH_MAX = 64 /* bounds each look-up; beyond it, only the version counts */
};

static bool same_lines(const struct kept_source *a, const struct kept_source *b)
{
    for (uint32_t i = 0; a->line_count == b->line_count && i < a->line_count; i++)
        if (a->lines[i].number != b->lines[i].number)
            return false;
    return a->line_count == b->line_count;
}

void profile_add_kept_source(struct profile *profile, const struct kept_source *source,
                             const struct string_pool *strings)
{
    struct kept_source added = *source;
    added.path = string_pool_intern(profile->strings, source->path);
    size_t row_count = 0;
    size_t others = 0; /* of another version */
    kept_source_for_each (probe, profile, added.path) {
        const struct kept_source *known = &profile->kept_sources.items[probe.row];
        if (known->path != added.path)
            continue;
        if (known->version == added.version && same_lines(known, &added))
            return;
        row_count++;
        others += known->version != added.version;
    }
    if (row_count >= ROWS_PER_PATH_MAX + (others == row_count))
        return;
    struct kept_line *lines =
        arena_copy(&profile->arena, source->lines, source->line_count * sizeof *lines);
    for (uint32_t i = 0; strings != profile->strings && i < source->line_count; i++)
        lines[i].text = string_pool_add(profile->strings, lines[i].text, STRING_SIZE_MAX);
    added.lines = lines;
    hash_index_add(&profile->kept_source_index, (uintptr_t)added.path,
                   (uint32_t)profile->kept_sources.count);
    vector_push(&profile->kept_sources, added);
}

struct kept_version kept_source_version(const struct profile *profile, const char *path)
{
    struct kept_version kept = {SOURCE_NOT_KEPT, 0};
    kept_source_for_each (probe, profile, path) {
        const struct kept_source *row = &profile->kept_sources.items[probe.row];
        if (row->path != path)
            continue;
        if (!row->version)
            return (struct kept_version){SOURCE_EDITED, 0};
        if (kept.knowledge == SOURCE_NOT_KEPT)
            kept = (struct kept_version){SOURCE_KEPT, row->version};
        else if (kept.version != row->version)
            kept = (struct kept_version){SOURCE_MIXED, 0};
    }
    return kept;
}

static int compare_to_line(const void *number, const void *line)
{
    return compare_u64(*(const uint32_t *)number, ((const struct kept_line *)line)->number);
}

const char *kept_source_line(const struct profile *profile, const char *path, uint32_t number)
{
    kept_source_for_each (probe, profile, path) {
        const struct kept_source *row = &profile->kept_sources.items[probe.row];
        const struct kept_line *line =
            row->path == path
                ? bsearch(&number, row->lines, row->line_count, sizeof *line, compare_to_line)
                : NULL;
        if (line)
            return line->text;
    }
    return NULL;
}

uint64_t source_version_of(const void *bytes, size_t size)
{
    return key_of_pair((uint32_t)size + 1, libdeflate_crc32(0, bytes, size));
}
