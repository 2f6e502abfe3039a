#include "calls/session/functions.h"

#include "abi/calls_machine.h"
#include "calls/base/own_maps.h"
#include "calls/session/questions.h"

#include <dlfcn.h>
#include <string.h>

enum {
    BUCKET_BITS = 15,
    MAPPINGS_MAX = 1024,
};

/* Two threads may both add one function. That does no harm: it gets the same name twice. */
struct function_index {
    _Atomic uint32_t buckets[1 << BUCKET_BITS];
    struct {
        uint32_t next;
        bool is_retired;
    } entries[CALLS_FUNCTIONS_MAX];
};

static struct function_index *known;
/* For each mapping that the stackwell process has told of, the function that it told it for. */
static _Atomic uint32_t witnesses[MAPPINGS_MAX];
static _Atomic uint32_t witness_count;

bool functions_prepare(void)
{
    known = reserve_memory(sizeof *known);
    return known;
}

struct own_range functions_range(void)
{
    return (struct own_range){(uintptr_t)known, (uintptr_t)(known + 1)};
}

void functions_forget_mappings(void)
{
    witness_count = 0;
}

static _Atomic uint32_t *bucket_of(uint64_t hash)
{
    return &known->buckets[hash * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)];
}

/* The start of `size` more items, or `limit` if there is no room. */
static uint32_t take_room(_Atomic uint32_t *count, uint32_t size, uint32_t limit)
{
    uint32_t start = *count < limit ? atomic_fetch_add(count, size) : limit;
    return start < limit && size <= limit - start ? start : limit;
}

static uint32_t add_function(_Atomic uint32_t *bucket, const struct call_function *function)
{
    uint32_t id = take_room(&trace_link.memory->function_count, 1, CALLS_FUNCTIONS_MAX);
    if (id == CALLS_FUNCTIONS_MAX)
        return FUNCTION_LOST;
    trace_link.memory->functions[id] = *function;
    uint32_t *next = &known->entries[id].next;
    for (*next = *bucket; !atomic_compare_exchange_weak(bucket, next, id);)
        ;
    return id;
}

static const struct call_function *find_witness(uintptr_t address)
{
    for (uint32_t i = up_to(witness_count, MAPPINGS_MAX); i-- > 0;) {
        const struct call_function *witness = &trace_link.memory->functions[witnesses[i]];
        if (address >= witness->mapping_start && address < witness->mapping_end)
            return witness;
    }
    return NULL;
}

/* With no call of memcpy(), which uses vector registers. */
static void add_text(uint32_t *place, const void *bytes, size_t size)
{
    for (const volatile char *next = bytes; size--; next++)
        trace_link.memory->text[(*place)++] = *next;
}

static bool note_mapping(const struct own_mapping *mapping, void *context)
{
    struct call_function *function = context;
    if (function->address >= mapping->end)
        return true;
    uint64_t now = cycle_counter();
    uint32_t text = take_room(&trace_link.memory->text_size, (uint32_t)(sizeof now + mapping->size),
                              CALLS_TEXT_SIZE);
    if (function->address < mapping->start || text == CALLS_TEXT_SIZE)
        return false;
    uint32_t next = text;
    add_text(&next, &now, sizeof now);
    add_text(&next, mapping->line, mapping->size);
    function->text = text;
    function->mapping_start = mapping->start;
    function->mapping_end = mapping->end;
    return false;
}

/*
 * Only the stackwell process knows names, and it should see a mapping while that is still there. If
 * it does not answer, it gets a note of the mapping for later.
 */
static bool is_wanted(struct call_thread *asker, uint32_t id)
{
    struct call_function *function = &trace_link.memory->functions[id];
    const struct call_function *witness = find_witness((uintptr_t)function->address);
    if (witness)
        function->text = witness->text;
    if (witness && (function->verdict != VERDICT_NONE || !trace_link.patterns))
        return function->verdict != VERDICT_UNWANTED;
    asker->question = id;
    bool is_answered = link_ask();
    asker->question = 0;
    if (!is_answered && !witness && !trace_link.is_over) {
        SHELTERED;
        own_maps_visit(note_mapping, function);
    }
    if (!witness)
        witnesses[witness_count++ % MAPPINGS_MAX] = id;
    if (trace_link.patterns && !is_answered && function->verdict == VERDICT_NONE)
        trace_link.memory->facts |= CALLS_VERDICT_MISSED;
    return function->verdict != VERDICT_UNWANTED;
}

uint32_t function_at(struct call_thread *asker, uintptr_t address, enum hook_kind kind)
{
    _Atomic uint32_t *bucket = bucket_of(address);
    uint32_t id = *bucket;
    while (id && (trace_link.memory->functions[id].address != address || function_is_retired(id)))
        id = known->entries[id].next;
    if (!id)
        id = add_function(bucket, &(struct call_function){.address = address, .kind = kind});
    return id == FUNCTION_LOST || is_wanted(asker, id) ? id : 0;
}

bool function_is_retired(uint32_t function)
{
    return function < CALLS_FUNCTIONS_MAX && known->entries[function].is_retired;
}

static void retire_mapping(const struct call_function *witness)
{
    const struct call_memory *memory = trace_link.memory;
    for (uint32_t id = up_to(memory->function_count, CALLS_FUNCTIONS_MAX); --id;)
        if (memory->functions[id].address >= witness->mapping_start &&
            memory->functions[id].address < witness->mapping_end)
            known->entries[id].is_retired = true;
}

void functions_retire_unloaded(void)
{
    struct call_memory *memory = trace_link.memory;
    bool any = false;
    for (uint32_t id = 1; id < up_to(memory->function_count, CALLS_FUNCTIONS_MAX); id++) {
        const struct call_function *function = &memory->functions[id];
        Dl_info library;
        if (function->mapping_end && !function_is_retired(id) &&
            !dladdr((void *)(uintptr_t)function->address, &library)) {
            retire_mapping(function);
            any = true;
        }
    }
    if (!any)
        return;
    witness_count = 0;
    memory->unloads++;
    link_begin_epoch();
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    return hash;
}

static bool is_described_as(uint32_t id, enum hook_kind kind, const char *name, const char *origin,
                            uint32_t line)
{
    const struct call_function *function = &trace_link.memory->functions[id];
    const char *text = trace_link.memory->text + function->text;
    return function->kind == kind && function->line == line &&
           strncmp(text, name, CALLS_STRING_MAX - 1) == 0 &&
           strncmp(text + strlen(text) + 1, origin, CALLS_STRING_MAX - 1) == 0;
}

uint32_t function_define(enum hook_kind kind, const char *name, const char *origin, uint32_t line)
{
    _Atomic uint32_t *bucket = bucket_of(hash_text(hash_text(line, name), origin));
    for (uint32_t id = *bucket; id; id = known->entries[id].next)
        if (is_described_as(id, kind, name, origin, line))
            return id;
    struct call_memory *memory = trace_link.memory;
    uint32_t name_size = (uint32_t)strnlen(name, CALLS_STRING_MAX - 1);
    uint32_t origin_size = (uint32_t)strnlen(origin, CALLS_STRING_MAX - 1);
    uint32_t text = take_room(&memory->text_size, name_size + origin_size + 2, CALLS_TEXT_SIZE);
    if (text == CALLS_TEXT_SIZE)
        return FUNCTION_LOST;
    memcpy(memory->text + text, name, name_size);
    memcpy(memory->text + text + name_size + 1, origin, origin_size);
    return add_function(bucket, &(struct call_function){.kind = kind, .text = text, .line = line});
}
