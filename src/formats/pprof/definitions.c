#include "formats/pprof/definitions.h"

#include "base/hash.h"
#include "base/text.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/wire.h"
#include "profile/namesakes.h"
#include "resolve/offline/foreign_code.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void pprof_definitions_free(struct pprof_definitions *definitions)
{
    buffer_free(&definitions->output);
    string_pool_free(&definitions->strings);
    map_free(&definitions->mapping_ids);
    map_free(&definitions->function_ids);
    vector_free(&definitions->has_location);
}

uint64_t pprof_define_string(struct pprof_definitions *definitions, const char *text)
{
    size_t count = definitions->strings.strings.count;
    uint32_t index = string_pool_position(&definitions->strings, text);
    if (index == count) {
        CLEANUP(buffer_free) struct buffer printable = {0};
        buffer_add_printable(&printable, text);
        wire_move_bytes(&definitions->output, PROFILE_STRING, &printable);
    }
    return index;
}

void pprof_add_comment(struct pprof_definitions *definitions, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    wire_add_number(&definitions->output, PROFILE_COMMENT, pprof_define_string(definitions, text));
}

/* `mapping` has no size if only its module is known. */
static uint64_t define_mapping(struct pprof_definitions *definitions, const struct mapping *mapping,
                               enum code_kind kind)
{
    uint64_t key = hash_mix(key_of_pair(mapping->module, kind), mapping->start + mapping->size);
    union map_value *known = map_insert(&definitions->mapping_ids, key);
    if (known->number)
        return known->number;
    uint64_t id = known->number = definitions->mapping_ids.count;
    const struct module *module = &definitions->layout->profile->modules.items[mapping->module];
    CLEANUP(buffer_free) struct buffer message = {0};
    wire_add_number(&message, MAPPING_ID, id);
    wire_add_number(&message, MAPPING_START, mapping->start);
    wire_add_number(&message, MAPPING_LIMIT,
                    mapping->size ? mapping->start + mapping->size : LIMIT_OF_KIND(kind));
    wire_add_number(&message, MAPPING_OFFSET, mapping->file_offset);
    wire_add_number(&message, MAPPING_FILE, pprof_define_string(definitions, module->path));
    wire_add_number(&message, MAPPING_BUILD_ID, pprof_define_string(definitions, module->build_id));
    /* Without these, pprof names the addresses again from whatever file is at that path. */
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        wire_add_number(&message, field, true);
    wire_move_bytes(&definitions->output, PROFILE_MAPPING, &message);
    if (mapping->size && foreign_code_kind(module->path, mapping->start) != CODE_NATIVE)
        pprof_add_comment(definitions, COMMENT_NATIVE "%s", module->path);
    return id;
}

void pprof_definitions_begin(struct pprof_definitions *definitions)
{
    const struct code_layout *layout = definitions->layout;
    vector_resize(&definitions->has_location, layout->profile->frames.count);
    pprof_define_string(definitions, "");
    vector_for_each (position, &layout->placed)
        define_mapping(definitions, &layout->ranges.items[*position].mapping, CODE_NATIVE);
}

/* A line has no file of its own there, so a function is repeated for each file of its lines. */
static uint64_t define_function(struct pprof_definitions *definitions,
                                const struct location *location)
{
    const struct function *function =
        &definitions->layout->profile->functions.items[location->function];
    const char *file = location->line && *location->file ? location->file : function->file;
    uint64_t file_index = pprof_define_string(definitions, file);
    union map_value *known = map_insert(&definitions->function_ids,
                                        key_of_pair(location->function, (uint32_t)file_index));
    if (known->number)
        return known->number;
    known->number = definitions->function_ids.count;
    /* pprof and Pyroscope add up the functions of one name, wherever they are. */
    CLEANUP(buffer_free) struct buffer name = {0};
    add_unique_name(&name, function);
    /* With a system name, pprof would take it for mangled and strip its template arguments. */
    CLEANUP(buffer_free) struct buffer message = {0};
    wire_add_number(&message, FUNCTION_ID, known->number);
    wire_add_number(&message, FUNCTION_NAME, pprof_define_string(definitions, buffer_text(&name)));
    wire_add_number(&message, FUNCTION_FILE, file_index);
    wire_add_number(&message, FUNCTION_START_LINE, file == function->file ? function->line : 0);
    wire_move_bytes(&definitions->output, PROFILE_FUNCTION, &message);
    return known->number;
}

uint64_t pprof_define_location(struct pprof_definitions *definitions, frame_id id)
{
    if (definitions->has_location.items[id])
        return id;
    definitions->has_location.items[id] = true;
    const struct profile *profile = definitions->layout->profile;
    const struct frame *frame = &profile->frames.items[id];
    const struct code_range *range = code_layout_find(definitions->layout, frame);
    struct mapping mapping =
        range ? range->mapping : (struct mapping){module_of_frame(profile, frame), 0, 0, 0, 0};
    CLEANUP(buffer_free) struct buffer message = {0};
    CLEANUP(buffer_free) struct buffer line = {0};
    wire_add_number(&message, LOCATION_ID, id);
    wire_add_number(&message, LOCATION_MAPPING, define_mapping(definitions, &mapping, frame->kind));
    wire_add_number(&message, LOCATION_ADDRESS,
                    range ? address_in_range(range, frame) : frame->address);
    for (uint32_t i = frame->location_count; i-- > 0;) {
        wire_add_number(&line, LINE_FUNCTION, define_function(definitions, &frame->locations[i]));
        wire_add_number(&line, LINE_NUMBER, frame->locations[i].line);
        wire_move_bytes(&message, LOCATION_LINE, &line);
    }
    wire_move_bytes(&definitions->output, PROFILE_LOCATION, &message);
    return id;
}
