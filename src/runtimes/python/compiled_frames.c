#include "runtimes/python/compiled_frames.h"

#include "base/map.h"

enum {
    /* A generator is handed down through a few calls on the way to its own function. */
    HANDOVER_FRAMES_MAX = 8
};

/* A native frame that has the address of a compiled frame. */
struct holder {
    uint64_t entry, native;
    bool in_register; /* a word on the stack may be left from an earlier call */
};

struct search {
    const struct interpreted_stack *stack;
    struct map entries; /* by the low half of that address */
    VECTOR(struct holder) holders;
};

static void search_free(struct search *search)
{
    map_free(&search->entries);
    vector_free(&search->holders);
}

static void consider(struct search *search, size_t native, uint64_t value, bool in_register)
{
    const union map_value *entry = map_find(&search->entries, (uint32_t)value);
    if (entry)
        vector_push(&search->holders, (struct holder){entry->number, native, in_register});
}

/* Where a frame has saved its caller's register by this rule, or 0. */
static uint64_t slot_of(const struct native_frame *native, const struct rule *rule)
{
    return rule->kind == RULE_STORED && rule->base == BASE_CFA
               ? native->stack_high + (uint64_t)rule->offset
               : 0;
}

static bool is_saved_register(const struct native_frame *native, uint64_t slot)
{
    for (size_t i = 0; native->site && i < native->site->rule_count; i++)
        if (slot_of(native, &native->site->rules[i]) == slot)
            return true;
    return false;
}

/* A register is a function's own if it has saved it and changed it. They go on to the caller's. */
static void search_frame(struct search *search, size_t position, struct registers *registers)
{
    const struct native_frame *native = &search->stack->natives[position];
    const struct stack_memory *memory = search->stack->memory;
    uint64_t value;
    for (size_t i = 0; native->site && i < native->site->rule_count; i++) {
        const struct rule *rule = &native->site->rules[i];
        if (!stack_read(memory, slot_of(native, rule), memory->word_size, &value))
            continue;
        uint64_t own;
        if (register_get(registers, rule->target, &own) && own != value)
            consider(search, position, own, true);
        register_set(registers, rule->target, value);
    }
    for (uint64_t slot = native->stack_low;
         slot < native->stack_high && stack_read(memory, slot, memory->word_size, &value);
         slot += memory->word_size)
        if (!is_saved_register(native, slot))
            consider(search, position, value, false);
}

static int compare_holders(const void *first, const void *second)
{
    const struct holder *a = first;
    const struct holder *b = second;
    return compare_u64(a->entry, b->entry) ?: compare_u64(a->native, b->native);
}

static void find_holders(struct search *search)
{
    const struct interpreted_stack *stack = search->stack;
    for (size_t i = 0; i < stack->entry_count; i++)
        if (python_entries(stack)[i].kind == PYTHON_COMPILED_FRAME)
            map_insert(&search->entries, (uint32_t)python_entries(stack)[i].instruction)->number =
                i;
    struct registers registers = *stack->registers;
    for (size_t i = 0; i < stack->native_count; i++)
        search_frame(search, i, &registers);
    vector_sort(&search->holders, compare_holders);
}

/* The native frame from `first` up to `end` that runs an entry, or `end` if none has it. */
static size_t choose_holder(const struct search *search, size_t entry, size_t first, size_t end)
{
    size_t chosen = end;
    if (!search->holders.items)
        return chosen;
    for (size_t i = vector_count_up_to(&search->holders, entry, entry);
         i-- > 0 && search->holders.items[i].entry == entry;) {
        const struct holder *holder = &search->holders.items[i];
        if (holder->native >= first && holder->native < chosen &&
            (chosen == end ||
             (holder->in_register && chosen - holder->native <= HANDOVER_FRAMES_MAX)))
            chosen = (size_t)holder->native;
    }
    return chosen;
}

/* Places the compiled entries before `end_entry` among the native frames `first` to `end`. */
static void place_between(struct python_interleaving *interleaving, const struct search *search,
                          size_t end_entry, size_t first, size_t end)
{
    const struct interpreted_stack *stack = search->stack;
    struct python_span *spans = interleaving->spans.items;
    for (size_t entry = end_entry;
         entry-- > 0 && python_entries(stack)[entry].kind == PYTHON_COMPILED_FRAME;) {
        size_t holder = choose_holder(search, entry, first, end);
        if (holder < end) {
            spans[holder].first = entry;
            spans[holder].end = entry + 1;
            interleaving->outer.first = max_u64(interleaving->outer.first, entry + 1);
            end = holder;
        } else if (end < stack->native_count && spans[end].first == entry + 1 &&
                   choose_holder(search, entry, end, end + 1) == end) {
            spans[end].first = entry; /* its function was inlined into the caller's */
        } else if (end && (end < stack->native_count || stack->reaches_root)) {
            spans[end - 1].is_missing = true;
        }
    }
}

void python_place_compiled_frames(struct python_interleaving *interleaving,
                                  const struct interpreted_stack *stack)
{
    CLEANUP(search_free) struct search search = {.stack = stack};
    find_holders(&search);
    size_t first = 0;
    size_t next_entry = 0;
    for (size_t i = 0; i < stack->native_count; i++) {
        struct python_span span = interleaving->spans.items[i];
        if (!span.end)
            continue;
        place_between(interleaving, &search, span.first, first, i);
        first = i + 1;
        next_entry = span.end;
    }
    /* Then come those of the next run, which has no activation among the native frames. */
    size_t end_entry = next_entry + 1;
    while (end_entry < stack->entry_count &&
           python_entries(stack)[end_entry].kind == PYTHON_COMPILED_FRAME)
        end_entry++;
    if (next_entry < stack->entry_count)
        place_between(interleaving, &search, end_entry, first, stack->native_count);
}
