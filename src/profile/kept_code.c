#include "profile/kept_code.h"

#include "base/text.h"

enum {
    ROWS_PER_FUNCTION_MAX = 256, /* bounds each look-up */
    NAME_LENGTH_LIMIT = 200,
};

static bool same_bytes(const struct kept_code *a, const struct kept_code *b)
{
    return a->start == b->start && a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

static struct kept_code copy_parts(struct profile *profile, const struct kept_code *code)
{
    struct arena *arena = &profile->arena;
    const char **texts = arena_allocate(arena, code->text_count * sizeof *texts);
    for (uint32_t i = 0; i < code->text_count; i++)
        texts[i] = profile_intern(profile, code->texts[i]);
    struct kept_code added = *code;
    added.texts = texts;
    added.bytes = arena_copy(arena, code->bytes, code->size);
    added.lines = arena_copy(arena, code->lines, code->line_count * sizeof *code->lines);
    added.targets = arena_copy(arena, code->targets, code->target_count * sizeof *code->targets);
    profile->kept_code_size += code->size;
    return added;
}

void profile_add_kept_code(struct profile *profile, const struct kept_code *code)
{
    size_t row_count = 0;
    struct kept_code added = {0};
    kept_code_for_each(probe, profile, code->function)
    {
        const struct kept_code *known = &profile->kept_code.items[probe.row];
        bool is_same = known->function == code->function && same_bytes(known, code);
        if (++row_count == ROWS_PER_FUNCTION_MAX || (is_same && known->module == code->module))
            return;
        added = is_same && !added.size ? *known : added;
    }
    added = added.size ? added : copy_parts(profile, code);
    added.module = code->module;
    hash_index_add(&profile->kept_code_index, code->function, (uint32_t)profile->kept_code.count);
    vector_push(&profile->kept_code, added);
}

bool kept_code_holds(const struct kept_code *code, const struct frame *frame)
{
    return frame->location_count && frame->locations[0].function == code->function &&
           frame->address - code->start < code->size &&
           (!frame->module || frame->module == code->module);
}

const struct kept_code *kept_code_of_frame(const struct profile *profile, const struct frame *frame)
{
    const struct kept_code *found = NULL;
    kept_code_for_each(probe, profile, frame->location_count ? frame->locations[0].function : 0)
    {
        const struct kept_code *code = &profile->kept_code.items[probe.row];
        if (!kept_code_holds(code, frame))
            continue;
        if (found && found->bytes != code->bytes)
            return NULL;
        found = code;
    }
    kept_code_for_each(probe, profile,
                       found ? found->function
                             : 0) if (found &&
                                      profile->kept_code.items[probe.row].bytes ==
                                          found->bytes) return &profile->kept_code.items[probe.row];
    return found;
}

void code_draft_begin(struct code_draft *draft, enum code_encoding encoding, struct cursor bytes)
{
    draft->code = (struct kept_code){.encoding = encoding, .start = bytes.origin};
    buffer_add(&draft->bytes, bytes.bytes, bytes.size);
    string_pool_position(&draft->texts, "");
}

void code_draft_free(struct code_draft *draft)
{
    buffer_free(&draft->bytes);
    vector_free(&draft->lines);
    vector_free(&draft->targets);
    string_pool_free(&draft->texts);
}

static uint32_t position_of_name(struct code_draft *draft, const char *name)
{
    if (!name)
        return 0;
    int size = (int)text_prefix_size(name, NAME_LENGTH_LIMIT);
    AUTO_FREE char *cut = name[size] ? format_string("%.*s...", size, name) : NULL;
    return string_pool_position(&draft->texts, cut ?: name);
}

void code_draft_add_line(struct code_draft *draft, uint64_t address, const char *file,
                         uint32_t line, const char *inlined, uint32_t own_line)
{
    struct code_line added = {(uint32_t)(address - draft->code.start),
                              string_pool_position(&draft->texts, line ? file : ""), line,
                              position_of_name(draft, inlined), inlined ? own_line : 0};
    struct code_line last =
        draft->lines.count ? *vector_last(&draft->lines) : (struct code_line){0};
    last.offset = added.offset;
    if (memcmp(&last, &added, sizeof added) != 0)
        vector_push(&draft->lines, added);
}

void code_draft_add_target(struct code_draft *draft, uint64_t address, const char *name)
{
    vector_push(&draft->targets, (struct code_target){address, position_of_name(draft, name)});
}

const struct kept_code *code_draft_finish(struct code_draft *draft)
{
    struct kept_code *code = &draft->code;
    code->bytes = (const uint8_t *)draft->bytes.bytes;
    code->size = (uint32_t)draft->bytes.size;
    code->lines = draft->lines.items;
    code->line_count = (uint32_t)draft->lines.count;
    code->targets = draft->targets.items;
    code->target_count = (uint32_t)draft->targets.count;
    code->texts = draft->texts.strings.items;
    code->text_count = (uint32_t)draft->texts.strings.count;
    return code;
}
