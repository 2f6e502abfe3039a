#include "symbols/dwarf/index.h"

#include "symbols/dwarf/split_unit.h"
#include "symbols/dwarf/unit_ranges.h"
#include "symbols/dwarf/walk.h"

#include <dwarf.h>

/* A unit, a function of a unit, or a call that is inlined into a function at any depth. */
struct code_entry {
    struct dwarf_function own;
    Dwarf_Off unread; /* where that is, if it is a unit's and has not been needed yet; or 0 */
    struct code_table *inner; /* its functions or its inlined calls; NULL until needed */
    uint32_t caller;          /* of a call: a row of the same table, or NO_ROW */
    uint32_t depth;           /* 1 for a call that the real function makes */
    /* The linker moves discarded code to address 0, from where it can reach over real code. */
    uint64_t discarded_end;
};

/* The entries inside one other, by address. */
struct code_table {
    VECTOR(struct code_entry) rows;
    struct spans spans;
    struct split_unit *split; /* if they are the functions of one; otherwise NULL */
};

struct dwarf_index {
    const struct dwarf_file *file;
    struct split_finder split_finder;
    struct code_table *units;
    /* Entries can share one long list of ranges, so the file's size does not bound their sum. */
    uint64_t ranges_left;
};

/* Adds it if it is of real code. Otherwise it may tell how far discarded code reaches. */
static void add_range(const struct dwarf_index *index, struct code_table *table, struct span span,
                      uint64_t *discarded_end)
{
    if (spans_find(&index->file->code, span.start))
        spans_add(&table->spans, span);
    else if (span.start <= 1)
        *discarded_end = max_u64(*discarded_end, span.end);
}

/* Adds a copy of `span` for each range of real code. Returns how far discarded code reaches. */
static uint64_t add_ranges(struct dwarf_index *index, const struct split_unit *split,
                           Dwarf_Die *entry, struct code_table *table, struct span span)
{
    uint64_t discarded_end = 0;
    Dwarf_Addr base;
    for (ptrdiff_t next = 0; index->ranges_left; index->ranges_left--) {
        next = split ? split_unit_ranges(split, entry, next, &base, &span.start, &span.end)
                     : dwarf_ranges(entry, next, &base, &span.start, &span.end);
        if (next <= 0)
            break;
        add_range(index, table, span, &discarded_end);
    }
    return discarded_end;
}

/* Where several claim the same code, as copies of a template do, the linker kept the first. */
static struct span span_of_next_row(const struct code_table *table)
{
    return (struct span){.rank = -(int32_t)table->rows.count, .row = (uint32_t)table->rows.count};
}

static uint64_t add_if_code(struct dwarf_index *index, struct code_table *table, Dwarf_Die *entry)
{
    size_t known = table->spans.list.count;
    uint64_t end = add_ranges(index, table->split, entry, table, span_of_next_row(table));
    if (table->spans.list.count > known)
        vector_push(&table->rows, (struct code_entry){.own.entry = *entry, .discarded_end = end});
    return end;
}

static struct code_entry *find_entry(const struct code_table *table, uint64_t address)
{
    const struct span *span = spans_find(&table->spans, address);
    return span ? &table->rows.items[span->row] : NULL;
}

static void free_table(struct code_table *table)
{
    if (!table)
        return;
    vector_for_each (row, &table->rows)
        free_table(row->inner);
    vector_free(&table->rows);
    spans_free(&table->spans);
    split_unit_close(table->split);
    free(table);
}

static void add_listed_unit(struct dwarf_index *index, struct unit_range_list list, Dwarf_Off entry)
{
    struct code_table *units = index->units;
    size_t known = units->spans.list.count;
    struct code_entry unit = {.unread = entry};
    for (struct span span = span_of_next_row(units); unit_ranges_next(&list, &span);)
        add_range(index, units, span, &unit.discarded_end);
    if (units->spans.list.count > known)
        vector_push(&units->rows, unit);
}

static void index_units(struct dwarf_index *index, struct dwarf_file *file)
{
    CLEANUP(unit_ranges_free) struct unit_ranges ranges = unit_ranges_read(file);
    Dwarf_Off entry;
    for (Dwarf_Off start = 0, next = 0; dwarf_pass_unit(file->dwarf, &next, &entry); start = next) {
        struct unit_range_list list;
        Dwarf_Die unit;
        if (unit_ranges_find(&ranges, start, &list))
            add_listed_unit(index, list, entry);
        else if (dwarf_offdie(file->dwarf, entry, &unit))
            add_if_code(index, index->units, &unit);
    }
    spans_flatten(&index->units->spans);
}

struct dwarf_index *dwarf_index_new(const struct binary *binary, struct dwarf_file *file)
{
    struct dwarf_index *index = allocate(1, sizeof *index);
    index->file = file;
    index->split_finder = (struct split_finder){.binary = binary, .skeletons = file};
    index->ranges_left = (uint64_t)file->binary->status.st_size;
    index->units = allocate(1, sizeof *index->units);
    index_units(index, file);
    return index;
}

void dwarf_index_free(struct dwarf_index *index)
{
    if (!index)
        return;
    free_table(index->units);
    split_finder_free(&index->split_finder);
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

static void index_functions(struct dwarf_index *index, struct code_entry *unit)
{
    struct code_table *functions = unit->inner = allocate(1, sizeof *functions);
    struct split_unit *split = functions->split =
        split_unit_open(&index->split_finder, &unit->own.entry);
    if (split)
        index->ranges_left += split->info.size + split->ranges.section.size;
    struct dwarf_walk walk;
    for (dwarf_walk_start(&walk, split ? &split->entry : &unit->own.entry);
         dwarf_walk_next(&walk);) {
        int tag = walk.layout->tag;
        walk.descend = may_hold_functions(tag);
        if (tag == DW_TAG_subprogram && walk.layout->has_addresses)
            unit->discarded_end =
                max_u64(unit->discarded_end, add_if_code(index, functions, &walk.entry));
    }
    spans_flatten(&functions->spans);
}

static void index_calls(struct dwarf_index *index, const struct split_unit *split,
                        struct code_entry *function)
{
    struct code_table *calls = function->inner = allocate(1, sizeof *calls);
    struct dwarf_walk walk;
    for (dwarf_walk_start(&walk, &function->own.entry); dwarf_walk_next(&walk);) {
        int tag = walk.layout->tag;
        walk.descend = tag == DW_TAG_inlined_subroutine || is_block(tag);
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        uint32_t depth = walk.row < calls->rows.count ? calls->rows.items[walk.row].depth + 1 : 1;
        vector_push(&calls->rows, (struct code_entry){
                                      .own.entry = walk.entry, .caller = walk.row, .depth = depth});
        walk.row = (uint32_t)calls->rows.count - 1;
        /* The deepest wins, and among those the first. */
        int32_t rank = (int32_t)(depth << 20 | (0xfffff - (uint32_t)min_u64(walk.row, 0xfffff)));
        add_ranges(index, split, &walk.entry, calls, (struct span){.rank = rank, .row = walk.row});
    }
    spans_flatten(&calls->spans);
}

static void locate_in_function(struct dwarf_index *index, const struct split_unit *split,
                               struct code_entry *function, uint64_t address,
                               struct dwarf_location *location)
{
    if (!function->inner)
        index_calls(index, split, function);
    location->functions[0] = &function->own;
    location->count = 1;
    const struct span *span = spans_find(&function->inner->spans, address);
    for (uint32_t row = span ? span->row : NO_ROW; row != NO_ROW;) {
        struct code_entry *call = &function->inner->rows.items[row];
        if (call->depth < SOURCE_FRAMES_MAX) {
            location->functions[call->depth] = &call->own;
            location->count++;
        } else {
            location->cut = true;
        }
        row = call->caller;
    }
}

bool dwarf_index_covers_any(const struct dwarf_index *index, uint64_t start, uint64_t end)
{
    const struct spans *units = &index->units->spans;
    size_t count = vector_count_up_to(&units->list, start, end - 1);
    return count && units->list.items[count - 1].end > start;
}

bool dwarf_index_locate(struct dwarf_index *index, uint64_t address,
                        struct dwarf_location *location)
{
    struct code_entry *unit = find_entry(index->units, address);
    if (!unit ||
        (unit->unread && !dwarf_offdie(index->file->dwarf, unit->unread, &unit->own.entry)))
        return false;
    unit->unread = 0;
    if (!unit->inner)
        index_functions(index, unit);
    const struct split_unit *split = unit->inner->split;
    location->unit = &unit->own.entry;
    location->split_file = split ? split->file : NULL;
    if (location->split_file && dwarf_file_changed(location->split_file))
        return false;
    location->count = 0;
    location->cut = false;
    struct code_entry *function = find_entry(unit->inner, address);
    if (function)
        locate_in_function(index, split, function, address, location);
    /* All rows of a unit are sorted into one list, where those of discarded code look real. */
    location->is_under_discarded = address < unit->discarded_end;
    location->lacks_split_unit = !split && !location->count && split_unit_name(&unit->own.entry);
    return true;
}
