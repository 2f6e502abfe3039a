#include "formats/pprof/locations.h"

#include "base/system.h"
#include "formats/pprof/schema.h"
#include "profile/gap.h"
#include "profile/level.h"
#include "profile/namesakes.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/reserved_names.h"
#include "runtimes/runtime.h"
#include "symbols/names.h"
#include "symbols/printed_names.h"

void pprof_locations_free(struct pprof_locations *locations)
{
    mapped_code_free(&locations->code);
    vector_free(&locations->frames);
    vector_free(&locations->lines);
}

bool pprof_locations_add_mappings(struct pprof_locations *locations, struct error *error)
{
    const struct pprof_tables *tables = locations->tables;
    vector_resize(&locations->frames, tables->locations.rows.count);
    for (size_t i = 0; i < tables->mappings.rows.count; i++) {
        struct cursor message = tables->mappings.rows.items[i];
        struct wire_numbers row = pprof_row(&tables->mappings, i);
        struct memory_mapping mapping = {
            .start = row.of[MAPPING_START],
            .size = row.of[MAPPING_LIMIT] - row.of[MAPPING_START],
            .file_offset = row.of[MAPPING_OFFSET],
        };
        if (!pprof_string(tables, row.of[MAPPING_FILE], message, &mapping.path, error) ||
            !pprof_string(tables, row.of[MAPPING_BUILD_ID], message, &mapping.build_id, error))
            return false;
        /* Go's own kind of build id is no evidence that we could check. */
        if (mapping.build_id[strspn(mapping.build_id, "0123456789abcdef")])
            mapping.build_id = "";
        mapped_code_add(&locations->code, &mapping);
    }
    return true;
}

/* Completes a function that has its kind and module. Its name may be left empty. */
static bool read_function(struct pprof_locations *locations, size_t position,
                          struct function *function, struct error *error)
{
    const struct pprof_tables *tables = locations->tables;
    struct string_pool *strings = &locations->code.profile->strings;
    struct cursor message = tables->functions.rows.items[position];
    struct wire_numbers row = pprof_row(&tables->functions, position);
    uint64_t name = row.of[FUNCTION_NAME] ? row.of[FUNCTION_NAME] : row.of[FUNCTION_SYSTEM_NAME];
    if (!pprof_string(tables, name, message, &function->name, error) ||
        !pprof_string(tables, row.of[FUNCTION_FILE], message, &function->file, error))
        return false;
    function->line = (uint32_t)row.of[FUNCTION_START_LINE];
    recognize_synthetic(function);
    if (function->kind == CODE_NATIVE)
        function->kind = source_file_kind(function->file);
    bool is_bare = locations->names_are_bare || runtime_of_source_file(function->file);
    if (locations->names_are_bare) {
        const char *origin = function_origin(locations->code.profile, function);
        function->name =
            string_pool_add(strings, function->name, length_without_origin(function->name, origin));
    }
    if (is_bare)
        function->name = name_bounded(strings, function->name);
    else
        function_set_name(function, printed_name_parts(strings, function->name));
    if (code_is_interpreted(function->kind) || function->gap || function->wait)
        function->module = 0;
    return true;
}

/* Leaves the lines that have a name in `locations->lines`, innermost first. */
static bool read_lines(struct pprof_locations *locations, struct cursor message,
                       const struct frame *frame, struct error *error)
{
    struct profile *profile = locations->code.profile;
    locations->lines.count = 0;
    for (struct wire_field field; wire_next(&message, &field);) {
        struct wire_numbers line;
        if (field.number != LOCATION_LINE)
            continue;
        if (!wire_numbers_of(field.bytes, &line))
            return pprof_fail(message, "is malformed", error);
        if (!line.of[LINE_FUNCTION] && !map_find(&locations->tables->functions.positions, 0))
            continue;
        size_t position;
        struct function function = {.kind = frame->kind, .module = frame->module};
        if (!pprof_find(&locations->tables->functions, line.of[LINE_FUNCTION], message, &position,
                        error) ||
            !read_function(locations, position, &function, error))
            return false;
        if (!*function.name)
            continue;
        uint32_t number = line.of[LINE_NUMBER] <= UINT32_MAX ? (uint32_t)line.of[LINE_NUMBER] : 0;
        /* What Stackwell wrote has been through the rows already. */
        function_id id =
            locations->names_are_bare || function.kind != CODE_NATIVE
                ? profile_add_function(profile, &function)
                : runtimes_add_function(profile, function, 0, (struct native_context){0});
        struct location location = {id, number, function.file};
        vector_push(&locations->lines, location);
    }
    return true;
}

static frame_id frame_of_lines(struct pprof_locations *locations, struct frame frame,
                               bool has_address)
{
    struct profile *profile = locations->code.profile;
    struct location *lines = locations->lines.items;
    for (size_t low = 0, high = locations->lines.count - 1; low < high; low++, high--) {
        struct location kept = lines[low];
        lines[low] = lines[high];
        lines[high] = kept;
    }
    const struct function *outermost = &profile->functions.items[lines[0].function];
    if (outermost->gap)
        return profile_add_gap(profile, outermost->gap);
    if (!has_address || code_is_interpreted(outermost->kind) || outermost->synthetic)
        frame = (struct frame){0};
    frame.kind = outermost->kind;
    frame.locations = lines;
    frame.location_count = (uint32_t)locations->lines.count;
    return profile_add_named_frame(profile, &frame);
}

static bool make_frame(struct pprof_locations *locations, size_t position, struct error *error)
{
    const struct pprof_tables *tables = locations->tables;
    struct cursor message = tables->locations.rows.items[position];
    struct wire_numbers row = pprof_row(&tables->locations, position);
    uint64_t address = row.of[LOCATION_ADDRESS];
    /* Some writers refer to a mapping that they leave out, and pprof accepts that. */
    const union map_value *mapping =
        map_find(&tables->mappings.positions, row.of[LOCATION_MAPPING]);
    struct frame frame = {.kind = foreign_code_kind("", address), .address = address};
    if (mapping)
        frame = mapped_code_locate(&locations->code, mapping->number, address);
    if (!read_lines(locations, message, &frame, error))
        return false;
    frame_id *id = &locations->frames.items[position];
    if (locations->lines.count)
        *id = frame_of_lines(locations, frame, address);
    else if (mapping && address)
        *id = mapped_code_name(&locations->code, mapping->number, &frame);
    else
        *id = mapped_code_stray_frame(&locations->code, address, 0);
    return true;
}

bool pprof_locations_frame(struct pprof_locations *locations, uint64_t id, struct cursor sample,
                           frame_id *frame, struct error *error)
{
    size_t position;
    if (!pprof_find(&locations->tables->locations, id, sample, &position, error) ||
        (!locations->frames.items[position] && !make_frame(locations, position, error)))
        return false;
    *frame = locations->frames.items[position];
    return true;
}
