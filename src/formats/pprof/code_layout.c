#include "formats/pprof/code_layout.h"

#include "process/address_space.h"
#include "resolve/offline/mapped_code.h"

/* Between where Linux puts programs that are position-independent and those that are not. */
#define SPARE_ADDRESS UINT64_C(0x100000000000)

enum {
    SPACING = 2 << 20, /* pprof joins neighbours, and a move must keep the alignment */
    RANGES_PER_MODULE_MAX = 64,
    MOVES_MAX = 1024,
};

static void release(struct event_writer *writer)
{
    struct code_layout *layout = layout_of(writer);
    tally_free(&layout->tally);
    vector_free(&layout->ranges);
    map_free(&layout->first_ranges);
    vector_free(&layout->placed);
    free(layout);
}

static bool holds(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->module_address < mapping->size;
}

static void add_range(struct code_layout *layout, const struct mapping *mapping)
{
    union map_value *first = map_insert(&layout->first_ranges, mapping->module);
    size_t count = 0;
    for (uint32_t next = (uint32_t)first->number; next; count++) {
        const struct code_range *known = &layout->ranges.items[next - 1];
        if (known->mapping.module_address == mapping->module_address &&
            known->mapping.size == mapping->size)
            return;
        next = known->next;
    }
    if (count == RANGES_PER_MODULE_MAX || mapping->start + mapping->size <= mapping->start)
        return;
    struct code_range added = {.mapping = *mapping, .next = (uint32_t)first->number};
    vector_push(&layout->ranges, added);
    first->number = layout->ranges.count;
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    struct code_layout *layout = CONTAINER_OF(sink, struct code_layout, writer.sink);
    if (event->kind == EVENT_MAPPING)
        add_range(layout, &event->mapping);
    return layout->tally.sink.accept(&layout->tally.sink, event, error);
}

struct event_writer *code_layout_writer_new(const struct writing *writing,
                                            bool (*finish)(struct event_writer *, struct error *))
{
    struct code_layout *layout = allocate(1, sizeof *layout);
    *layout = (struct code_layout){{{accept_event}, finish, release},
                                   writing,
                                   writing->profile,
                                   .free_address = SPARE_ADDRESS};
    tally_init(&layout->tally, writing->profile);
    return &layout->writer;
}

module_id module_of_frame(const struct profile *profile, const struct frame *frame)
{
    return frame->module || !frame->location_count
               ? frame->module
               : profile->functions.items[frame->locations[0].function].module;
}

struct code_range *code_layout_find(const struct code_layout *layout, const struct frame *frame)
{
    const union map_value *first =
        map_find(&layout->first_ranges, module_of_frame(layout->profile, frame));
    if (!first || frame->kind != CODE_NATIVE || (!frame->module && !frame->address))
        return NULL;
    /* A loader maps all of a file before it maps the parts, so the smallest is the real one. */
    struct code_range *best = NULL;
    for (uint32_t next = (uint32_t)first->number; next;) {
        struct code_range *range = &layout->ranges.items[next - 1];
        if (holds(&range->mapping, frame->address) &&
            (!best || range->mapping.size < best->mapping.size))
            best = range;
        next = range->next;
    }
    return best;
}

static void weigh_event(struct code_layout *layout, const struct event_tally *event,
                        struct code_range *const *ranges_of_frames)
{
    const struct stack *stacks = layout->profile->stacks.items;
    vector_for_each (entry, &event->entries) {
        for (stack_id id = entry->stack; id; id = stacks[id].caller) {
            struct code_range *range = ranges_of_frames[stacks[id].frame];
            if (!range || range->last_entry == entry)
                continue;
            range->last_entry = entry;
            range->weight += max_u64(entry->measures.samples, 1);
        }
    }
}

static void weigh_ranges(struct code_layout *layout, type_id only)
{
    const struct profile *profile = layout->profile;
    AUTO_FREE struct code_range **ranges = allocate(profile->frames.count, sizeof(void *));
    for (frame_id id = 1; id < profile->frames.count; id++)
        ranges[id] = code_layout_find(layout, &profile->frames.items[id]);
    for (type_id type = 0; type < profile->types.count; type++)
        if (only == TYPE_UNKNOWN || type == only)
            weigh_event(layout, tally_of_type(&layout->tally, type), ranges);
}

static int compare_ranges(const void *left, const void *right, void *context)
{
    const struct code_layout *layout = context;
    const struct code_range *a = &layout->ranges.items[*(const uint32_t *)left];
    const struct code_range *b = &layout->ranges.items[*(const uint32_t *)right];
    const struct module *modules = layout->profile->modules.items;
    int order = is_program_path(modules[b->mapping.module].path) -
                is_program_path(modules[a->mapping.module].path);
    order = order ? order : compare_u64(b->weight, a->weight);
    return order ? order : (a > b) - (a < b);
}

static bool is_taken(const struct address_space *space, const struct mapping *wanted)
{
    return address_space_find_within(space, wanted->start, wanted->start + wanted->size - 1);
}

void code_layout_arrange(struct code_layout *layout, type_id type)
{
    weigh_ranges(layout, type);
    for (uint32_t i = 0; i < layout->ranges.count; i++)
        if (layout->ranges.items[i].last_entry)
            vector_push(&layout->placed, i);
    if (layout->placed.count)
        qsort_r(layout->placed.items, layout->placed.count, sizeof(uint32_t), compare_ranges,
                layout);
    CLEANUP(address_space_free) struct address_space space = {0};
    vector_for_each (position, &layout->placed) {
        struct mapping *mapping = &layout->ranges.items[*position].mapping;
        /* Hardly any range is among the spare addresses, unless it is absurdly large. */
        for (int tries = 0; tries < MOVES_MAX && is_taken(&space, mapping); tries++) {
            mapping->start = layout->free_address + mapping->start % SPACING;
            layout->free_address += (mapping->size / SPACING + 2) * SPACING;
        }
        address_space_map(&space, &(struct region){.start = mapping->start,
                                                   .end = mapping->start + mapping->size});
    }
}
