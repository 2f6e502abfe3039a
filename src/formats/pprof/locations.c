#include "formats/pprof/parser.h"

#include "profile/gap.h"
#include "profile/level.h"
#include "profile/namesakes.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/reserved_names.h"
#include "runtimes/runtime.h"
#include "symbols/names.h"
#include "symbols/printed_names.h"

void pprof_read_mappings(struct parser *parser)
{
    vector_resize(&parser->frames, parser->locations.rows.count);
    vector_resize(&parser->known_functions, parser->functions.rows.count);
    for (size_t i = 0; i < parser->mappings.rows.count; i++) {
        struct cursor message = parser->mappings.rows.items[i];
        struct wire_numbers row = pprof_numbers(parser, message);
        struct memory_mapping mapping = {
            .start = row.of[MAPPING_START],
            .size = row.of[MAPPING_LIMIT] - row.of[MAPPING_START],
            .file_offset = row.of[MAPPING_OFFSET],
            .path = pprof_string(parser, row.of[MAPPING_FILE], message),
            .build_id = pprof_string(parser, row.of[MAPPING_BUILD_ID], message),
        };
        /* Go's own kind of build id is no evidence that we could check. */
        if (mapping.build_id[strspn(mapping.build_id, "0123456789abcdef")])
            mapping.build_id = "";
        mapped_code_add(&parser->code, &mapping);
        for (enum code_kind kind = 0; !mapping.start && kind <= CODE_JIT; kind++)
            if (mapping.size == LIMIT_OF_KIND(kind))
                vector_last(&parser->code.mappings)->kind = kind;
    }
}

/* Completes a function that has its kind and module. Its name may be left empty. */
static void read_function(struct parser *parser, size_t position, struct function *function)
{
    struct string_pool *strings = parser->code.profile->strings;
    struct cursor message = parser->functions.rows.items[position];
    struct wire_numbers row = pprof_numbers(parser, message);
    uint64_t name = row.of[FUNCTION_NAME] ? row.of[FUNCTION_NAME] : row.of[FUNCTION_SYSTEM_NAME];
    function->name = pprof_string(parser, name, message);
    function->file = pprof_string(parser, row.of[FUNCTION_FILE], message);
    function->line = (uint32_t)row.of[FUNCTION_START_LINE];
    recognize_synthetic(function);
    if (function->kind == CODE_NATIVE)
        function->kind = source_file_kind(function->file);
    bool is_bare = parser->file_is_ours || runtime_of_source_file(function->file);
    if (parser->file_is_ours) {
        const char *origin = function_origin(parser->code.profile, function);
        function->name =
            string_pool_add(strings, function->name, length_without_origin(function->name, origin));
    }
    if (is_bare)
        function->name = name_bounded(strings, function->name);
    else
        function_set_name(function, printed_name_parts(strings, function->name));
    if (code_is_interpreted(function->kind) || function->gap || function->wait)
        function->module = 0;
}

static const struct known_function *function_in(struct parser *parser, size_t position,
                                                const struct frame *frame)
{
    struct profile *profile = parser->code.profile;
    struct known_function *known = &parser->known_functions.items[position];
    if (known->is_known && known->kind == frame->kind && known->module == frame->module)
        return known;
    struct function function = {.kind = frame->kind, .module = frame->module};
    read_function(parser, position, &function);
    *known = (struct known_function){true, frame->kind, frame->module, .file = function.file};
    /* What Stackwell wrote has been through the rows already. */
    if (*function.name)
        known->id = parser->file_is_ours || function.kind != CODE_NATIVE
                        ? profile_add_function(profile, &function)
                        : runtimes_add_function(profile, function, 0, (struct native_context){0});
    return known;
}

/* Leaves the lines that have a name in `parser->lines`, innermost first. */
static void read_lines(struct parser *parser, struct cursor message, const struct frame *frame)
{
    parser->lines.count = 0;
    for (struct wire_field field; wire_next(&message, &field);) {
        if (field.number != LOCATION_LINE)
            continue;
        struct wire_numbers line = pprof_numbers(parser, field.bytes);
        if (!line.of[LINE_FUNCTION] && pprof_position(&parser->functions, 0) == NO_POSITION)
            continue;
        size_t position = pprof_find(parser, &parser->functions, line.of[LINE_FUNCTION], message);
        if (parser->failed)
            return;
        const struct known_function *function = function_in(parser, position, frame);
        uint32_t number = line.of[LINE_NUMBER] <= UINT32_MAX ? (uint32_t)line.of[LINE_NUMBER] : 0;
        if (function->id)
            vector_push(&parser->lines, (struct location){function->id, number, function->file});
    }
}

static frame_id frame_of_lines(struct parser *parser, struct frame frame, bool has_address)
{
    struct profile *profile = parser->code.profile;
    struct location *lines = parser->lines.items;
    for (size_t low = 0, high = parser->lines.count - 1; low < high; low++, high--) {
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
    frame.location_count = (uint32_t)parser->lines.count;
    return profile_add_named_frame(profile, &frame);
}

static frame_id make_frame(struct parser *parser, size_t position)
{
    struct cursor message = parser->locations.rows.items[position];
    struct wire_numbers row = pprof_numbers(parser, message);
    uint64_t address = row.of[LOCATION_ADDRESS];
    /* Some writers refer to a mapping that they leave out, and pprof accepts that. */
    size_t mapping = pprof_position(&parser->mappings, row.of[LOCATION_MAPPING]);
    struct frame frame =
        mapping == NO_POSITION
            ? (struct frame){.kind = foreign_code_kind("", address), .address = address}
            : mapped_code_locate(&parser->code, mapping, address);
    if (row.of[LOCATION_IS_FOLDED])
        profile_add_note(parser->code.profile, "The linker has merged identical functions, and the "
                                               "file names only one of each such set.");
    read_lines(parser, message, &frame);
    if (parser->lines.count)
        return frame_of_lines(parser, frame, address);
    if (mapping != NO_POSITION && address)
        return mapped_code_name(&parser->code, mapping, &frame);
    return mapped_code_stray_frame(&parser->code, address, 0);
}

frame_id pprof_frame(struct parser *parser, uint64_t id, struct cursor sample)
{
    size_t position = pprof_position(&parser->locations, id);
    if (position == NO_POSITION)
        return (frame_id)pprof_find(parser, &parser->locations, id, sample);
    frame_id *frame = &parser->frames.items[position];
    return *frame = *frame ?: make_frame(parser, position);
}
