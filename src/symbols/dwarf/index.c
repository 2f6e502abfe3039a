#include "symbols/dwarf/index.h"

#include "symbols/dwarf/split_unit.h"
#include "symbols/dwarf/walk.h"

#include <dwarf.h>

struct inlined_call {
    Dwarf_Die entry;
    uint32_t caller; /* a row of the same function, or NO_ROW */
    uint32_t depth;  /* 1 for a call that the real function makes */
};

struct inlined_calls {
    VECTOR(struct inlined_call) list;
    struct spans spans;
};

struct subprogram {
    Dwarf_Die entry;
    struct inlined_calls *calls; /* NULL until needed */
};

struct unit {
    Dwarf_Die entry;
    struct split_unit *split; /* or NULL */
    bool indexed;
    VECTOR(struct subprogram) functions;
    struct spans spans;
    /* The linker moves discarded code to address 0, from where it can reach over real code. */
    uint64_t discarded_end;
};

struct dwarf_index {
    const struct dwarf_file *file;
    struct split_finder split_finder;
    VECTOR(struct unit) units;
    struct spans spans;
    /* Entries can share one long list of ranges, so the file's size does not bound their sum. */
    uint64_t ranges_left;
};

/* Adds a copy of `span` for each range of real code. Returns how far discarded code reaches. */
static uint64_t add_ranges(struct dwarf_index *index, const struct unit *unit, Dwarf_Die *entry,
                           struct spans *spans, struct span span)
{
    uint64_t discarded_end = 0;
    Dwarf_Addr base;
    for (ptrdiff_t next = 0; index->ranges_left; index->ranges_left--) {
        next = unit->split
                   ? split_unit_ranges(unit->split, entry, next, &base, &span.start, &span.end)
                   : dwarf_ranges(entry, next, &base, &span.start, &span.end);
        if (next <= 0)
            break;
        if (spans_find(&index->file->code, span.start))
            spans_add(spans, span);
        else if (span.start <= 1)
            discarded_end = max_u64(discarded_end, span.end);
    }
    return discarded_end;
}

/* Where several claim the same code, as copies of a template do, the linker kept the first. */
static struct span first_wins(size_t row)
{
    return (struct span){.rank = -(int32_t)row, .row = (uint32_t)row};
}

static void add_unit(struct dwarf_index *index, Dwarf_Die *entry)
{
    size_t known = index->spans.list.count;
    struct unit unit = {.entry = *entry};
    unit.discarded_end =
        add_ranges(index, &unit, entry, &index->spans, first_wins(index->units.count));
    if (index->spans.list.count > known)
        vector_push(&index->units, unit);
}

struct dwarf_index *dwarf_index_new(const struct binary *binary, struct dwarf_file *file)
{
    struct dwarf_index *index = allocate(1, sizeof *index);
    index->file = file;
    index->split_finder = (struct split_finder){.binary = binary, .skeletons = file};
    index->ranges_left = (uint64_t)file->binary->status.st_size;
    /* Not by .debug_aranges, which clang leaves out, nor dwarf_get_units(), which opens .dwo. */
    Dwarf_Off next;
    size_t header_size;
    for (Dwarf_Off offset = 0;
         dwarf_nextcu(file->dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0 &&
         next > offset;
         offset = next) {
        Dwarf_Die entry;
        if (dwarf_offdie(file->dwarf, offset + header_size, &entry))
            add_unit(index, &entry);
    }
    spans_flatten(&index->spans);
    return index;
}

static void free_unit(struct unit *unit)
{
    vector_for_each (function, &unit->functions) {
        if (function->calls) {
            vector_free(&function->calls->list);
            spans_free(&function->calls->spans);
            free(function->calls);
        }
    }
    vector_free(&unit->functions);
    spans_free(&unit->spans);
    split_unit_close(unit->split);
}

void dwarf_index_free(struct dwarf_index *index)
{
    if (!index)
        return;
    vector_for_each (unit, &index->units)
        free_unit(unit);
    vector_free(&index->units);
    split_finder_free(&index->split_finder);
    spans_free(&index->spans);
    free(index);
}

static bool is_block(int tag)
{
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type || is_block(tag);
}

static void index_functions(struct dwarf_index *index, struct unit *unit)
{
    unit->split = split_unit_open(&index->split_finder, &unit->entry);
    if (unit->split)
        index->ranges_left += split_unit_size(unit->split);
    struct dwarf_walk walk;
    for (dwarf_walk_start(&walk, unit->split ? split_unit_entry(unit->split) : &unit->entry);
         dwarf_walk_next(&walk);) {
        int tag = dwarf_tag(walk.entry);
        walk.descend = may_hold_functions(tag);
        if (tag != DW_TAG_subprogram)
            continue;
        size_t known = unit->spans.list.count;
        uint64_t end =
            add_ranges(index, unit, walk.entry, &unit->spans, first_wins(unit->functions.count));
        unit->discarded_end = max_u64(unit->discarded_end, end);
        if (unit->spans.list.count > known)
            vector_push(&unit->functions, (struct subprogram){.entry = *walk.entry});
    }
    spans_flatten(&unit->spans);
    unit->indexed = true;
}

static struct inlined_calls *index_calls(struct dwarf_index *index, const struct unit *unit,
                                         const Dwarf_Die *function)
{
    struct inlined_calls *calls = allocate(1, sizeof *calls);
    struct dwarf_walk walk;
    for (dwarf_walk_start(&walk, function); dwarf_walk_next(&walk);) {
        int tag = dwarf_tag(walk.entry);
        walk.descend = tag == DW_TAG_inlined_subroutine || is_block(tag);
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        uint32_t depth = walk.row < calls->list.count ? calls->list.items[walk.row].depth + 1 : 1;
        vector_push(&calls->list, (struct inlined_call){*walk.entry, walk.row, depth});
        walk.row = (uint32_t)calls->list.count - 1;
        /* The deepest wins, and among those the first. */
        int32_t rank = (int32_t)(depth << 20 | (0xfffff - (uint32_t)min_u64(walk.row, 0xfffff)));
        add_ranges(index, unit, walk.entry, &calls->spans,
                   (struct span){.rank = rank, .row = walk.row});
    }
    spans_flatten(&calls->spans);
    return calls;
}

static void locate_in_function(struct dwarf_index *index, const struct unit *unit,
                               struct subprogram *function, uint64_t address,
                               struct dwarf_location *location)
{
    if (!function->calls)
        function->calls = index_calls(index, unit, &function->entry);
    location->functions[0] = function->entry;
    location->count = 1;
    const struct span *span = spans_find(&function->calls->spans, address);
    for (uint32_t row = span ? span->row : NO_ROW; row != NO_ROW;) {
        const struct inlined_call *call = &function->calls->list.items[row];
        if (call->depth < SOURCE_FRAMES_MAX) {
            location->functions[call->depth] = call->entry;
            location->count++;
        } else {
            location->cut = true;
        }
        row = call->caller;
    }
}

bool dwarf_index_locate(struct dwarf_index *index, uint64_t address,
                        struct dwarf_location *location)
{
    const struct span *span = spans_find(&index->spans, address);
    if (!span)
        return false;
    struct unit *unit = &index->units.items[span->row];
    if (!unit->indexed)
        index_functions(index, unit);
    location->unit = &unit->entry;
    location->split_file = unit->split ? split_unit_file(unit->split) : NULL;
    if (location->split_file && dwarf_file_changed(location->split_file))
        return false;
    location->count = 0;
    location->cut = false;
    span = spans_find(&unit->spans, address);
    if (span)
        locate_in_function(index, unit, &unit->functions.items[span->row], address, location);
    /* libdw sorts all rows of a unit into one list, where those of discarded code look real. */
    location->is_under_discarded = address < unit->discarded_end;
    location->lacks_split_unit = !unit->split && !location->count && split_unit_name(&unit->entry);
    bool is_sure = !location->cut && !location->is_under_discarded;
    location->row = is_sure ? dwarf_getsrc_die(&unit->entry, address) : NULL;
    return true;
}
