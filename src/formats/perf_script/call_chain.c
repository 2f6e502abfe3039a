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

/* What a line is found by. */
struct line_key {
    struct word text;
    uint64_t form; /* its kind, and what counts of an address that the text leaves out */
};

struct known_line {
    struct line_key key;
    char *text; /* with the address that it had last, which is `address` */
    uint64_t address;
    enum line_kind kind;
    bool inlined;
    uint32_t next;  /* the position of the frame that followed it last */
    frame_id frame; /* of this line on its own, once that has been needed */
    /* The stack that it has extended last, and the result. */
    stack_id caller, stack;
};

static void forget_lines(struct call_chain *chain)
{
    vector_free(&chain->known);
    hash_index_free(&chain->index);
    arena_free(&chain->texts);
    map_free(&chain->composite_frames);
    chain->text_size = chain->latest = 0;
}

void call_chain_free(struct call_chain *chain)
{
    forget_lines(chain);
    map_free(&chain->kinds);
    map_free(&chain->functions);
    vector_free(&chain->links);
    vector_free(&chain->locations);
}

/* Broken chains are full of addresses that never come again, all with the same text after them. */
static bool find_key(const struct call_chain *chain, struct word line, enum line_kind kind,
                     struct line_key *key, uint64_t *address)
{
    const char *end = kind == LINE_SOURCE ? line.start : take_hexadecimal(line, address);
    *key = (struct line_key){line, kind};
    if (end && kind != LINE_SOURCE && !chain->keeps_addresses) {
        key->text.start = end;
        key->form =
            key_of_pair((uint32_t)(end - line.start), kind << 1 | is_kernel_address(*address));
    }
    return end;
}

static uint64_t hash_of(const struct line_key *key)
{
    return seeded_bytes(key->text.start, word_length(key->text)) + key->form;
}

static struct known_line *find_line(const struct call_chain *chain, const struct line_key *key)
{
    hash_index_for_each (probe, &chain->index, hash_of(key)) {
        struct known_line *known = &chain->known.items[probe.row];
        if (known->key.form == key->form && words_are_equal(known->key.text, key->text))
            return known;
    }
    return NULL;
}

static void link_line(struct call_chain *chain, const struct known_line *known)
{
    uint32_t position = (uint32_t)(known - chain->known.items);
    if (known->kind == LINE_SOURCE) {
        vector_last(&chain->links)->source = position + 1;
        return;
    }
    if (chain->latest)
        chain->known.items[chain->latest - 1].next = position;
    vector_push(&chain->links,
                (struct chain_link){position, 0, known->address == chain->latest_address});
    chain->latest = position + 1;
    chain->latest_address = known->address;
}

/* A function is mostly called from where it was called the last time. */
static struct known_line *find_expected(const struct call_chain *chain, struct word line,
                                        enum line_kind kind)
{
    struct known_line *all = chain->known.items;
    struct known_line *known = chain->latest ? &all[all[chain->latest - 1].next] : NULL;
    return known && known->kind == kind &&
                   words_are_equal((struct word){known->text, known->key.text.end}, line)
               ? known
               : NULL;
}

size_t call_chain_add_expected(struct call_chain *chain, struct word *text, size_t limit)
{
    const struct known_line *all = chain->known.items;
    struct word rest = *text;
    size_t count = 0;
    for (; chain->latest && count < limit; count++) {
        const struct known_line *known = &all[all[chain->latest - 1].next];
        size_t length = (size_t)(known->key.text.end - known->text);
        if (known->kind != LINE_TABBED_FRAME || length >= word_length(rest) ||
            rest.start[length] != '\n' || memcmp(rest.start, known->text, length) != 0)
            break;
        link_line(chain, known);
        rest.start += length + 1;
    }
    *text = rest;
    return count;
}

bool call_chain_add_known(struct call_chain *chain, struct word line, enum line_kind kind)
{
    struct known_line *known = find_expected(chain, line, kind);
    if (!known) {
        struct line_key key;
        uint64_t address = 0;
        if (!find_key(chain, line, kind, &key, &address) || !(known = find_line(chain, &key)))
            return false;
        memcpy(known->text, line.start, (size_t)(key.text.start - line.start));
        known->address = address;
    }
    link_line(chain, known);
    return true;
}

void call_chain_add(struct call_chain *chain, const char *line, enum line_kind kind)
{
    size_t length = strlen(line);
    if (call_chain_add_known(chain, (struct word){line, line + length}, kind))
        return;
    struct known_line added = {.text = arena_copy(&chain->texts, line, length), .kind = kind};
    find_key(chain, (struct word){added.text, added.text + length}, kind, &added.key,
             &added.address);
    added.inlined = is_marked_as_inlined(line);
    chain->text_size += length + 2 * sizeof added;
    hash_index_add(&chain->index, hash_of(&added.key), (uint32_t)chain->known.count);
    vector_push(&chain->known, added);
    link_line(chain, vector_last(&chain->known));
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
        function_set_name(&function, printed_name_parts(profile->strings, symbol));
        return runtimes_add_function(profile, function, 0, (struct native_context){0});
    }
    return profile_add_function(profile, &function);
}

static function_id find_function(struct call_chain *chain, const struct frame *frame, char *symbol)
{
    union map_value *known =
        map_insert(&chain->functions, seeded_mix(seeded_bytes(symbol, strlen(symbol)),
                                                 key_of_pair(frame->module, frame->kind)));
    known->number = known->number ?: add_function(chain->profile, frame, symbol);
    return (function_id)known->number;
}

static enum code_kind find_kind(struct call_chain *chain, module_id module,
                                const struct frame_line *line)
{
    union map_value *known =
        map_insert(&chain->kinds, key_of_pair(module, is_kernel_address(line->address)));
    known->number = known->number ?: foreign_code_kind(line->module, line->address) + 1;
    return (enum code_kind)(known->number - 1);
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
        struct location location = {find_function(chain, frame, symbol), .file = ""};
        vector_push(&chain->locations, location);
        symbol = inner;
    }
    if (!source)
        return;
    AUTO_FREE char *text = copy_string(chain->known.items[source - 1].text);
    struct source_line parsed = source_line_parse(text);
    vector_last(&chain->locations)->line = parsed.line;
    vector_last(&chain->locations)->file = string_pool_intern(chain->profile->strings, parsed.file);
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
            frame.module = profile_add_module(profile, line.module, NULL);
            frame.kind = find_kind(chain, frame.module, &line);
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

static stack_id extend_by_line(struct call_chain *chain, stack_id caller,
                               const struct chain_link *link)
{
    struct known_line *known = &chain->known.items[link->frame];
    if (!known->frame)
        known->frame = make_frame(chain, link, 1);
    if (!known->stack || known->caller != caller)
        known->stack = profile_add_stack(chain->profile, caller, known->frame);
    known->caller = caller;
    return known->stack;
}

static stack_id extend(struct call_chain *chain, stack_id caller, const struct chain_link *links,
                       size_t count)
{
    if (count == 1 && !links->source)
        return extend_by_line(chain, caller, links);
    union map_value *known =
        map_insert(&chain->composite_frames, seeded_bytes(links, count * sizeof *links));
    if (!known->number)
        known->number = make_frame(chain, links, count);
    return profile_add_stack(chain->profile, caller, (frame_id)known->number);
}

/*
 * perf also says "(inlined)" of a real function that its debug information calls otherwise than
 * its symbol does. Then the next line has another address.
 */
static bool is_inlined_into(const struct call_chain *chain, struct chain_link link,
                            struct chain_link host)
{
    const struct known_line *known = chain->known.items;
    return host.has_callee_address &&
           (known[link.frame].inlined || (link.source && known[link.source - 1].inlined));
}

stack_id call_chain_take_stack(struct call_chain *chain)
{
    const struct chain_link *links = chain->links.items;
    stack_id stack = 0;
    for (size_t end = chain->links.count, start; end > 0; end = start) {
        for (start = end - 1; start > 0 && is_inlined_into(chain, links[start - 1], links[start]);)
            start--;
        stack = extend(chain, stack, links + start, end - start);
    }
    chain->links.count = 0;
    if (chain->text_size > KNOWN_SIZE_MAX)
        forget_lines(chain);
    return stack;
}
