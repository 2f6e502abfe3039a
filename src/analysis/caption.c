#include "analysis/caption.h"

#include "base/map.h"
#include "base/system.h"
#include "profile/namesakes.h"

uint32_t caption_intern(caption_list *captions, struct hash_index *index,
                        const struct caption *caption)
{
    uint64_t hash = seeded_mix((uintptr_t)caption->name ^ (uintptr_t)caption->file << 1,
                               key_of_pair(caption->function, caption->line));
    hash_index_for_each (probe, index, hash) {
        const struct caption *known = &captions->items[probe.row];
        if (known->function == caption->function && known->name == caption->name &&
            known->file == caption->file && known->line == caption->line &&
            known->inlined == caption->inlined && known->is_hidden == caption->is_hidden)
            return probe.row;
    }
    hash_index_add(index, hash, (uint32_t)captions->count);
    vector_push(captions, *caption);
    return (uint32_t)captions->count - 1;
}

struct caption caption_of_location(const struct profile *profile, const struct location *location,
                                   bool inlined, bool lines)
{
    const struct function *function = &profile->functions.items[location->function];
    struct caption caption = {
        .function = location->function,
        .name = function->name,
        .file = function->file,
        .inlined = inlined,
        .layer = layer_of_function(function, inlined),
        .origin = function->caption_needs_origin ? function->origin : NULL,
    };
    if (lines && location->line) {
        caption.file = *location->file ? location->file : function->file;
        caption.line = location->line;
    }
    return caption;
}

void describe_caption(struct buffer *text, const struct caption *caption)
{
    buffer_add_string(text, caption->name);
    bool is_python = caption->layer == LAYER_PYTHON;
    if (caption->origin && !is_python)
        buffer_printf(text, ORIGIN_MARK "%s)", caption->origin);
    if (!*caption->file)
        return;
    const char *file = caption->origin && is_python ? caption->origin : base_name(caption->file);
    if (caption->line)
        buffer_printf(text, " (%s:%u)", file, caption->line);
    else if (is_python)
        buffer_printf(text, " (%s)", file);
}

void describe_name_and_line(struct buffer *text, const struct caption *caption)
{
    buffer_add_string(text, caption->name);
    if (caption->line && *caption->file)
        buffer_printf(text, " (%s:%u)", base_name(caption->file), caption->line);
}

void describe_source(struct buffer *text, const struct profile *profile,
                     const struct caption *caption)
{
    uint32_t line =
        caption->line ? caption->line : profile->functions.items[caption->function].line;
    buffer_add_string(text, caption->file);
    if (*caption->file && line)
        buffer_printf(text, ":%u", line);
}
