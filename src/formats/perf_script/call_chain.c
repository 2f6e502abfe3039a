#include "formats/perf_script/call_chain.h"

#include "base/system.h"
#include "formats/perf_script/frame_line.h"
#include "profile/gap.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/reserved_names.h"
#include "runtimes/runtime.h"
#include "symbols/printed_names.h"

enum {
    KNOWN_SIZE_MAX = 24 << 20 /* beyond this, all lines are forgotten */
};

struct known_line {
    const char *text;
    size_t length;
    bool is_source, inlined;
    frame_id frame; /* of this line on its own, once that has been needed */
    uint64_t address;
};

static void forget_lines(struct call_chain *chain)
{
    vector_free(&chain->known);
    hash_index_free(&chain->index);
    arena_free(&chain->texts);
    map_free(&chain->composite_frames);
    chain->text_size = 0;
}

void call_chain_free(struct call_chain *chain)
{
    forget_lines(chain);
    vector_free(&chain->links);
    vector_free(&chain->locations);
}

static bool find_line(const struct call_chain *chain, const char *line, size_t length,
                      bool is_source, uint32_t *position)
{
    uint64_t hash = seeded_bytes(line, length);
    hash_index_for_each (probe, &chain->index, hash) {
        const struct known_line *known = &chain->known.items[probe.row];
        if (known->length == length && known->is_source == is_source &&
            memcmp(known->text, line, length) == 0) {
            *position = probe.row;
            return true;
        }
    }
    return false;
}

static uint32_t intern_line(struct call_chain *chain, const char *line, bool is_source)
{
    struct known_line added = {.length = strlen(line), .is_source = is_source};
    uint32_t position;
    if (find_line(chain, line, added.length, is_source, &position))
        return position;
    added.text = arena_copy(&chain->texts, line, added.length);
    chain->text_size += added.length + 2 * sizeof added;
    AUTO_FREE char *copy = copy_string(line);
    if (is_source) {
        added.inlined = source_line_parse(copy).inlined;
    } else {
        struct frame_line frame = frame_line_parse(copy);
        added.inlined = frame.inlined;
        added.address = frame.address;
    }
    hash_index_add(&chain->index, seeded_bytes(line, added.length), (uint32_t)chain->known.count);
    vector_push(&chain->known, added);
    return (uint32_t)chain->known.count - 1;
}

bool call_chain_add_known(struct call_chain *chain, const char *line, size_t length)
{
    struct chain_link link = {0};
    if (!find_line(chain, line, length, false, &link.frame))
        return false;
    vector_push(&chain->links, link);
    return true;
}

void call_chain_add_frame(struct call_chain *chain, const char *line)
{
    struct chain_link link = {.frame = intern_line(chain, line, false)};
    vector_push(&chain->links, link);
}

void call_chain_add_source(struct call_chain *chain, const char *line)
{
    vector_last(&chain->links)->source = intern_line(chain, line, true) + 1;
}

/* simpleperf's "libfoo.so[+1a40]" is our "libfoo.so+0x1a40". */
static bool is_module_and_offset(const char *symbol, const char *module_name, uint64_t *offset)
{
    if (!starts_with(symbol, module_name) || !starts_with(symbol + strlen(module_name), "[+"))
        return false;
    char *end;
    *offset = strtoull(symbol + strlen(module_name) + strlen("[+"), &end, 16);
    return strcmp(end, "]") == 0;
}

static function_id add_function(struct profile *profile, const struct frame *frame, char *symbol)
{
    function_id listed =
        frame->kind == CODE_JIT ? runtimes_add_printed_jit_function(profile, symbol) : 0;
    if (listed)
        return listed;
    struct function function = {.kind = frame->kind, .module = frame->module, .name = symbol};
    const struct module *module = &profile->modules.items[frame->module];
    enum code_kind interpreted = source_file_kind(module->path);
    uint64_t offset;
    if (interpreted != CODE_NATIVE) {
        function = (struct function){interpreted, .name = symbol, .file = module->path};
    } else if (!*symbol) {
        function = function_for_module(profile, frame->kind, frame->module);
    } else if (is_module_and_offset(symbol, module->name, &offset)) {
        return profile_add_unnamed_function(profile, frame->kind, frame->module, offset,
                                            ROLE_ORDINARY);
    } else {
        function_set_name(&function, printed_name_parts(&profile->strings, symbol));
        return runtimes_add_function(profile, function, 0, (struct native_context){0});
    }
    return profile_add_function(profile, &function);
}

/* perf-map-agent writes the methods that a JVM has inlined as "outer->inner". */
static char *cut_inlined_methods(char *symbol)
{
    char *arrow = strstr(symbol, "->");
    if (!arrow || arrow == symbol || !arrow[2] || strchr(symbol, ' ') || strstr(symbol, "operator"))
        return NULL;
    *arrow = '\0';
    return arrow + strlen("->");
}

static void add_locations(struct call_chain *chain, const struct frame *frame, char *symbol,
                          uint32_t source)
{
    while (symbol) {
        char *inner = frame->kind == CODE_JIT ? cut_inlined_methods(symbol) : NULL;
        struct location location = {add_function(chain->profile, frame, symbol), .file = ""};
        vector_push(&chain->locations, location);
        symbol = inner;
    }
    if (!source)
        return;
    AUTO_FREE char *text = copy_string(chain->known.items[source - 1].text);
    struct source_line parsed = source_line_parse(text);
    vector_last(&chain->locations)->line = parsed.line;
    vector_last(&chain->locations)->file =
        string_pool_intern(&chain->profile->strings, parsed.file);
}

/* The links are those of one address, so the last is the real function. */
static frame_id make_frame(struct call_chain *chain, const struct chain_link *links, size_t count)
{
    struct profile *profile = chain->profile;
    struct frame frame = {0};
    chain->locations.count = 0;
    for (size_t i = count; i-- > 0;) {
        AUTO_FREE char *text = copy_string(chain->known.items[links[i].frame].text);
        struct frame_line line = frame_line_parse(text);
        struct function synthetic = {.name = line.symbol};
        if (count == 1 && line.module[0] != '/')
            recognize_synthetic(&synthetic);
        if (synthetic.synthetic)
            return synthetic.gap ? profile_add_gap(profile, synthetic.gap)
                                 : profile_add_bare_frame(profile, &synthetic);
        if (i == count - 1) {
            frame.kind = foreign_code_kind(line.module, line.address);
            frame.module = profile_add_module(profile, line.module, NULL);
            frame.address = line.address;
        }
        add_locations(chain, &frame, line.symbol, links[i].source);
    }
    frame.locations = chain->locations.items;
    frame.location_count = (uint32_t)chain->locations.count;
    frame.kind = profile->functions.items[frame.locations[0].function].kind;
    if (!chain->keeps_addresses || code_is_interpreted(frame.kind)) {
        frame.module = 0;
        frame.address = 0;
    }
    return profile_add_named_frame(profile, &frame);
}

static frame_id frame_of_links(struct call_chain *chain, const struct chain_link *links,
                               size_t count)
{
    if (count == 1 && !links->source) {
        struct known_line *known = &chain->known.items[links->frame];
        if (!known->frame)
            known->frame = make_frame(chain, links, count);
        return known->frame;
    }
    union map_value *known =
        map_insert(&chain->composite_frames, seeded_bytes(links, count * sizeof *links));
    if (!known->number)
        known->number = make_frame(chain, links, count);
    return (frame_id)known->number;
}

/*
 * perf also says "(inlined)" of a real function that its debug information calls otherwise than
 * its symbol does. Then the next line has another address.
 */
static bool is_inlined_into(const struct call_chain *chain, struct chain_link link,
                            struct chain_link host)
{
    const struct known_line *known = chain->known.items;
    return (known[link.frame].inlined || (link.source && known[link.source - 1].inlined)) &&
           known[link.frame].address == known[host.frame].address;
}

stack_id call_chain_take_stack(struct call_chain *chain)
{
    const struct chain_link *links = chain->links.items;
    stack_id stack = 0;
    for (size_t end = chain->links.count, start; end > 0; end = start) {
        for (start = end - 1; start > 0 && is_inlined_into(chain, links[start - 1], links[start]);)
            start--;
        stack = profile_add_stack(chain->profile, stack,
                                  frame_of_links(chain, links + start, end - start));
    }
    chain->links.count = 0;
    if (chain->text_size > KNOWN_SIZE_MAX)
        forget_lines(chain);
    return stack;
}
