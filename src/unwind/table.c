#include "unwind/table.h"

#include "base/map.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/sections.h"
#include "unwind/arm/code_survey.h"
#include "unwind/arm/exception_index.h"
#include "unwind/dwarf/cfi_program.h"

enum {
    /* How far the start-up code of a program or of the dynamic loader reaches from its entry. */
    ENTRY_CODE_SIZE = 80,
    DEBUG_FRAME_SIZE_MAX = 256 << 20,
};

struct unwind_table {
    struct binary *binary;
    const struct architecture *architecture;
    Elf *elf;
    struct cfi_section eh_frame, debug_frame;
    struct exception_index exception_index;
    struct code_survey *survey;
    bool debug_frame_tried;
    struct binary *debug_file;
    Elf *debug_elf;
    struct map sites;       /* by address and whether it is a return address */
    struct map frame_sizes; /* by address */
    struct arena arena;
    bool (*runtime_knows_frame)(const void *state, uint64_t address); /* or NULL */
    const void *runtime_state;
};

struct site *site_new(struct arena *arena, enum site_kind kind, const struct rule_set *rules)
{
    size_t count = 0;
    for (size_t number = 0; number < REGISTERS_MAX; number++)
        count += rules->registers[number].kind != RULE_SAME;
    struct site *site = arena_allocate(arena, sizeof *site + count * sizeof(struct rule));
    site->kind = (uint8_t)kind;
    site->function_start = rules->function_start;
    site->signal_frame = rules->signal_frame;
    site->return_register = rules->return_register;
    site->cfa = rules->cfa;
    site->cfa_addend = rules->cfa_addend;
    for (size_t number = 0; number < REGISTERS_MAX; number++) {
        if (rules->registers[number].kind == RULE_SAME)
            continue;
        site->rules[site->rule_count] = rules->registers[number];
        site->rules[site->rule_count++].target = (uint8_t)number;
    }
    return site;
}

bool site_finds_frame_record(const struct site *site, const struct architecture *architecture,
                             uint64_t *distance)
{
    if (site->cfa.kind != RULE_VALUE || site->cfa.base != architecture->stack_pointer)
        return false;
    for (const struct rule *rule = site->rules; rule < site->rules + site->rule_count; rule++) {
        if (rule->target == architecture->frame_pointer && rule->kind == RULE_STORED &&
            rule->base == BASE_CFA) {
            *distance = (uint64_t)site->cfa.offset + (uint64_t)rule->offset;
            return true;
        }
    }
    return false;
}

static struct cursor bytes_from(const struct unwind_table *table, uint64_t address, uint64_t limit)
{
    return binary_bytes_at(table->binary, table->elf, address, limit);
}

static void load_eh_frame(struct unwind_table *table)
{
    struct cfi_section *section = &table->eh_frame;
    GElf_Phdr segment;
    uint64_t address;
    for (int i = 0; gelf_getphdr(table->elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME &&
            cfi_section_use_header(section, bytes_from(table, segment.p_vaddr, segment.p_filesz),
                                   &address))
            section->bytes = bytes_from(table, address, UINT64_MAX);
    if (section->header_table.size)
        return;
    /* Static programs are linked without the header. */
    GElf_Shdr header;
    if (gelf_getshdr(section_named(table->elf, ".eh_frame"), &header))
        section->bytes = bytes_from(table, header.sh_addr, header.sh_size);
    cfi_section_build_index(section);
}

static void load_exception_index(struct unwind_table *table)
{
    GElf_Phdr segment;
    for (int i = 0; table->binary->machine == EM_ARM && gelf_getphdr(table->elf, i, &segment); i++)
        if (segment.p_type == PT_ARM_EXIDX)
            table->exception_index = (struct exception_index){
                bytes_from(table, segment.p_vaddr, segment.p_filesz),
                binary_segment_around(table->binary, table->elf, segment.p_vaddr)};
}

static bool load_debug_frame_of(struct unwind_table *table, Elf *elf)
{
    Elf_Scn *section = section_named(elf, ".debug_frame");
    GElf_Chdr compression;
    if (!section ||
        (gelf_getchdr(section, &compression) &&
         (compression.ch_size > DEBUG_FRAME_SIZE_MAX || elf_compress(section, 0, 0) < 0)))
        return false;
    const Elf_Data *data = elf_getdata(section, NULL);
    if (!data)
        return false;
    table->debug_frame.bytes = cursor_over(data->d_buf, data->d_size);
    cfi_section_build_index(&table->debug_frame);
    return true;
}

static void load_debug_frame(struct unwind_table *table)
{
    table->debug_frame_tried = true;
    if (load_debug_frame_of(table, table->elf))
        return;
    struct binary *file = debug_file_find(table->binary, DEBUG_SEARCH_DISK);
    CLEANUP(elf_end_indirect) Elf *elf = file ? elf_open(file->descriptor) : NULL;
    if (load_debug_frame_of(table, elf)) {
        table->debug_file = TAKE(file);
        table->debug_elf = TAKE(elf);
    }
    binary_release(file);
}

struct unwind_table *unwind_table_new(struct binary *binary)
{
    const struct architecture *architecture = architecture_of_machine(binary->machine);
    Elf *elf = architecture ? elf_open(binary->descriptor) : NULL;
    if (!elf)
        return NULL;
    struct unwind_table *table = allocate(1, sizeof *table);
    table->binary = binary_retain(binary);
    table->architecture = architecture;
    table->elf = elf;
    table->eh_frame.is_eh_frame = true;
    table->eh_frame.word_size = table->debug_frame.word_size = architecture->word_size;
    table->survey = architecture->instructions ? code_survey_new(elf) : NULL;
    load_eh_frame(table);
    load_exception_index(table);
    return table;
}

void unwind_table_free(struct unwind_table *table)
{
    if (!table)
        return;
    cfi_section_free(&table->eh_frame);
    cfi_section_free(&table->debug_frame);
    code_survey_free(table->survey);
    elf_end(table->debug_elf);
    binary_release(table->debug_file);
    elf_end(table->elf);
    binary_release(table->binary);
    map_free(&table->sites);
    map_free(&table->frame_sizes);
    arena_free(&table->arena);
    free(table);
}

void unwind_table_defer_to(struct unwind_table *table,
                           bool (*knows_frame)(const void *state, uint64_t address),
                           const void *state)
{
    table->runtime_knows_frame = knows_frame;
    table->runtime_state = state;
}

static bool find_entry(struct unwind_table *table, uint64_t address, struct cfi_entry *entry,
                       struct address_range *uncovered)
{
    if (cfi_section_find(&table->eh_frame, address, entry, uncovered))
        return true;
    if (!table->debug_frame_tried)
        load_debug_frame(table);
    return cfi_section_find(&table->debug_frame, address, entry, uncovered);
}

static struct site *described_site(struct unwind_table *table, const struct cfi_entry *entry,
                                   uint64_t address)
{
    struct rule_set rules = {.function_start = entry->start};
    enum site_kind kind = SITE_NO_RULES;
    if (cfi_program_run(entry, address, &rules))
        kind = rules.registers[rules.return_register].kind == RULE_UNDEFINED ? SITE_ROOT
                                                                             : SITE_DESCRIBED;
    if (table->architecture->correct_rules)
        table->architecture->correct_rules(entry, &rules);
    return site_new(&table->arena, kind, &rules);
}

/* A call can be the last instruction of its function, so look at the call itself. */
static uint64_t address_inside(const struct code_place *place)
{
    return (place->address & ~(uint64_t)place->architecture->thumb_bit) - place->is_return;
}

static bool is_entry_code(const struct unwind_table *table, const struct code_place *place)
{
    uint64_t entry = table->binary->entry & ~(uint64_t)table->architecture->thumb_bit;
    return entry >= place->uncovered.start && place->address - entry < ENTRY_CODE_SIZE;
}

static struct site *inferred_site(struct unwind_table *table, struct code_place *place)
{
    place->is_known_to_runtime =
        table->runtime_knows_frame && !is_entry_code(table, place) &&
        table->runtime_knows_frame(table->runtime_state, address_inside(place));
    struct rule_set rules = {0};
    enum inference inference = table->architecture->infer_rules(place, &rules);
    /* The index is exact at a call. Inference fails in no prologue or epilogue. */
    if ((inference == INFERRED_NOTHING || (inference == INFERRED_RULES && place->is_return)) &&
        exception_index_rules(&table->exception_index, address_inside(place), &rules))
        inference = INFERRED_RULES;
    enum site_kind kind = SITE_INFERRED;
    if (inference == INFERRED_THREAD_START)
        kind = SITE_ROOT;
    else if (inference == INFERENCE_NEEDLESS)
        kind = SITE_NO_RULES;
    else if (inference == INFERRED_NOTHING)
        kind = is_entry_code(table, place) ? SITE_ROOT : SITE_NO_RULES;
    struct site *site = site_new(&table->arena, kind, &rules);
    site->may_be_new_thread = inference == INFERRED_RULES_OR_NEW_THREAD;
    return site;
}

/* A coroutine's first function "returns" to the first instruction of a trampoline. */
static struct site *planted_root(struct unwind_table *table, uint64_t address)
{
    struct cfi_entry entry;
    if (!find_entry(table, address, &entry, &(struct address_range){0}) || entry.start != address)
        return NULL;
    struct site *site = entry.signal_frame
                            ? described_site(table, &entry, address)
                            : site_new(&table->arena, SITE_ROOT, &(struct rule_set){0});
    site->function_start = address;
    site->can_be_returned_to = entry.signal_frame;
    return site;
}

/* One without an unwind entry is a function of its own. */
static struct site *retpoline_site(struct unwind_table *table, const struct code_place *place)
{
    const struct architecture *architecture = table->architecture;
    uint64_t outside;
    uint32_t pushed;
    if (place->is_return || !architecture->is_in_retpoline ||
        !architecture->is_in_retpoline(place, &outside, &pushed))
        return NULL;
    struct cfi_entry entry;
    struct rule_set rules = {
        .cfa = rule_of(RULE_VALUE, architecture->stack_pointer, architecture->word_size),
        .return_register = architecture->program_counter};
    rules.registers[rules.return_register] =
        rule_of(RULE_STORED, BASE_CFA, -(int64_t)architecture->word_size);
    struct site *site = find_entry(table, outside, &entry, &(struct address_range){0})
                            ? described_site(table, &entry, outside)
                            : site_new(&table->arena, SITE_INFERRED, &rules);
    if (site->cfa.kind == RULE_VALUE && site->cfa.base == architecture->stack_pointer)
        site->cfa.offset += pushed;
    return site;
}

static struct code_place place_of(const struct unwind_table *table, uint64_t address,
                                  bool is_return)
{
    struct code_place place = {table->architecture, table->survey, .address = address,
                               .is_return = is_return};
    place.code = binary_segment_around(table->binary, table->elf, address_inside(&place));
    place.uncovered =
        (struct address_range){place.code.origin, place.code.origin + place.code.size};
    if (table->architecture->thumb_bit && !is_return)
        place.address = code_survey_with_thumb_bit(table->survey, place.code, address);
    return place;
}

static uint32_t saved_size_of(const struct site *site, const struct architecture *architecture)
{
    if (site->kind != SITE_DESCRIBED || site->signal_frame || site->may_be_new_thread ||
        site->cfa.kind != RULE_VALUE || site->cfa_addend)
        return 0;
    bool saves_return_address = false;
    uint64_t size = 0;
    for (const struct rule *rule = site->rules; rule < site->rules + site->rule_count; rule++) {
        if (rule->kind != RULE_STORED || rule->base != BASE_CFA || rule->offset < -INT32_MAX ||
            rule->offset > -(int64_t)architecture->word_size ||
            rule->target == architecture->stack_pointer)
            return 0;
        saves_return_address |= rule->target == site->return_register;
        size = max_u64(size, (uint64_t)-rule->offset);
    }
    return saves_return_address ? (uint32_t)size : 0;
}

static struct site *work_out_site(struct unwind_table *table, uint64_t address, bool is_return)
{
    const struct architecture *architecture = table->architecture;
    struct code_place place = place_of(table, address, is_return);
    bool after_call = is_return && architecture->follows_call(place.code, address);
    struct rule_set rules;
    struct cfi_entry entry = {0};
    struct site *site = retpoline_site(table, &place);
    if (site)
        return site;
    if (architecture->signal_return_rules && architecture->signal_return_rules(&place, &rules))
        site = site_new(&table->arena, SITE_INFERRED, &rules);
    else if (is_return && !after_call && (site = planted_root(table, address_inside(&place) + 1)))
        return site;
    else if (find_entry(table, address_inside(&place), &entry, &place.uncovered))
        site = described_site(table, &entry, address_inside(&place));
    else
        site = inferred_site(table, &place);
    site->is_return = is_return && !site->signal_frame;
    site->can_be_returned_to = after_call || site->signal_frame;
    site->may_be_new_thread |= architecture->is_in_clone && architecture->is_in_clone(&place);
    site->is_start_up =
        after_call && architecture->is_start_up &&
        architecture->is_start_up(&place, (struct address_range){entry.start, entry.end});
    site->saved_size = saved_size_of(site, architecture);
    return site;
}

struct site *unwind_table_site(struct unwind_table *table, uint64_t address, bool is_return)
{
    uint64_t key = address << 1 | is_return;
    struct site *site = map_pointer(&table->sites, key);
    if (!site) {
        site = binary_changed(table->binary)
                   ? site_new(&table->arena, SITE_NO_RULES, &(struct rule_set){0})
                   : work_out_site(table, address, is_return);
        map_insert(&table->sites, key)->pointer = site;
    }
    return site;
}

struct address_range unwind_table_function(struct unwind_table *table, uint64_t address)
{
    struct cfi_entry entry;
    return find_entry(table, address, &entry, &(struct address_range){0})
               ? (struct address_range){entry.start, entry.end}
               : (struct address_range){0};
}

bool unwind_table_is_thumb(struct unwind_table *table, uint64_t address)
{
    return place_of(table, address, false).address & table->architecture->thumb_bit;
}

uint32_t unwind_table_linked_frame_size(struct unwind_table *table, uint64_t address)
{
    const union map_value *known = map_find(&table->frame_sizes, address);
    if (known)
        return (uint32_t)known->number;
    struct cfi_entry entry;
    CLEANUP(frame_shapes_free) struct frame_shapes shapes = {0};
    if (table->architecture->find_frame_shapes && !binary_changed(table->binary) &&
        find_entry(table, address, &entry, &(struct address_range){0}))
        table->architecture->find_frame_shapes(
            bytes_from(table, entry.start, entry.end - entry.start), &shapes);
    const struct frame_shape *shape = frame_shapes_find(&shapes, address);
    uint32_t size = shape && shape->is_linked ? shape->size : 0;
    map_insert(&table->frame_sizes, address)->number = size;
    return size;
}

uint64_t unwind_table_callee(struct unwind_table *table, uint64_t return_address)
{
    if (!table->architecture->direct_callee || binary_changed(table->binary))
        return 0;
    return table->architecture->direct_callee(
        binary_segment_around(table->binary, table->elf, return_address - 1), return_address);
}
