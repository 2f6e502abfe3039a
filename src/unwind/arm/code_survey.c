#include "unwind/arm/code_survey.h"

#include "base/map.h"
#include "symbols/elf/elf_symbols.h"

#include <gelf.h>

enum {
    FUNCTION_SIZE_MAX = 256 << 10,
    PROLOGUE_DISTANCE_MAX = 64 << 10,
    PROLOGUES_TRIED_MAX = 64, /* a pool of addresses can hold many false ones */
    /* How much can stand between a first change of the stack pointer and the saving of the link. */
    PREAMBLE_SIZE_MAX = 24,
    GUESS_DISTANCE_MAX = 1024,
    EVIDENCE_ENOUGH = 6,
};

struct code_survey {
    Elf *elf;
    bool has_read_symbols;
    VECTOR(struct elf_symbol) symbols; /* sorted, and without their names */
    struct map functions;              /* by start */
};

struct code_survey *code_survey_new(Elf *elf)
{
    struct code_survey *survey = allocate(1, sizeof *survey);
    survey->elf = elf;
    return survey;
}

void code_survey_free(struct code_survey *survey)
{
    if (!survey)
        return;
    map_for_each (entry, &survey->functions)
        function_map_free(entry->value.pointer);
    map_free(&survey->functions);
    vector_free(&survey->symbols);
    free(survey);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct elf_symbol *a = left;
    const struct elf_symbol *b = right;
    return a->start != b->start ? compare_u64(a->start, b->start) : compare_u64(a->size, b->size);
}

static void read_symbols(struct code_survey *survey)
{
    survey->has_read_symbols = true;
    CLEANUP(elf_symbols_free) struct elf_symbols all = {0};
    elf_symbols_read(&all, survey->elf);
    vector_for_each (symbol, &all.list)
        if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC)
            vector_push(&survey->symbols, (struct elf_symbol){symbol->start, symbol->size,
                                                              .is_thumb = symbol->is_thumb});
    /* The function before the start-up code must not be thought to run on into it. */
    GElf_Ehdr header;
    if (gelf_getehdr(survey->elf, &header))
        vector_push(&survey->symbols, (struct elf_symbol){without_thumb_bit(header.e_entry),
                                                          .is_thumb = header.e_entry & 1});
    vector_sort(&survey->symbols, compare_symbols);
}

/* The symbol around an address, or NULL. Narrows `bounds` to the space between its neighbours. */
static const struct elf_symbol *symbol_around(struct code_survey *survey, uint64_t address,
                                              struct address_range *bounds)
{
    if (!survey->has_read_symbols)
        read_symbols(survey);
    size_t count = vector_count_up_to(&survey->symbols, start, address);
    const struct elf_symbol *before = count ? &survey->symbols.items[count - 1] : NULL;
    if (before && address - before->start < before->size)
        return before;
    if (before)
        bounds->start = max_u64(bounds->start, before->start + before->size);
    if (survey->symbols.items && count < survey->symbols.count)
        bounds->end = min_u64(bounds->end, survey->symbols.items[count].start);
    return NULL;
}

/*
 * 1 for a word that is typical of A32, -1 for one of Thumb. Most of A32 has the condition "always",
 * which would make the upper half a short branch in Thumb. The commonest halves of Thumb would be
 * rare conditions. Vector instructions and constants look the same in both.
 */
static int evidence_at(struct cursor code, uint64_t address)
{
    const unsigned rare_conditions = 1 << 4 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 9;
    code = code_at(code, address);
    uint32_t word = cursor_u32(&code);
    unsigned top = word >> 24;
    if (top >= 0xe0 && top <= 0xe5)
        return 1;
    bool is_wide_thumb = top == 0xf0 || top == 0xf1 || (top >= 0xf6 && top <= 0xf8);
    return is_wide_thumb || rare_conditions >> (top >> 4) & 1 ? -1 : 0;
}

uint64_t code_survey_with_thumb_bit(struct code_survey *survey, struct cursor code,
                                    uint64_t address)
{
    if (address % 4 == 2)
        return address | 1;
    address -= address % 4; /* an odd one is a return address less one */
    const struct elf_symbol *symbol = symbol_around(survey, address, &(struct address_range){0});
    if (symbol)
        return address | symbol->is_thumb;
    int evidence = 0;
    for (unsigned distance = 0; distance < GUESS_DISTANCE_MAX && abs(evidence) < EVIDENCE_ENOUGH;
         distance += 4)
        evidence +=
            evidence_at(code, address + distance) + evidence_at(code, address - 4 - distance);
    return address | (evidence <= 0);
}

static struct function_map *function_at(const struct code_place *place, uint64_t start,
                                        uint64_t end, bool is_exact)
{
    union map_value *known = map_insert(&place->survey->functions, start << 1 | is_exact);
    if (!known->pointer)
        known->pointer =
            function_map_new(place, start, min_u64(end, start + FUNCTION_SIZE_MAX), is_exact);
    return known->pointer;
}

/* Whether the code at `start` takes room on the stack, and then runs straight to `prologue`. */
static bool is_preamble(const struct code_place *place, uint64_t start, uint64_t prologue)
{
    const struct architecture *architecture = place->architecture;
    struct path path = path_from(start);
    while (path.address < prologue) {
        struct instruction instruction = path_decode(&path, place);
        path_execute(&path, architecture, &instruction);
        struct value stack = path.state.registers[architecture->stack_pointer];
        if (instruction.control != CONTROL_NEXT || stack.kind != VALUE_COMPUTED ||
            stack.offset >= 0)
            return false;
    }
    return path.address == prologue;
}

/* Room for arguments, or a large frame, is taken before the link register is saved. */
static struct function_map *function_with_prologue(const struct code_place *place,
                                                   uint64_t prologue, struct address_range bounds)
{
    unsigned step = place->architecture->instructions->alignment;
    struct function_map *plain = function_at(place, prologue, bounds.end, false);
    struct function_map *best = plain;
    for (uint64_t back = step; back <= PREAMBLE_SIZE_MAX && back <= prologue - bounds.start &&
                               !function_map_is_proven(best);
         back += step)
        if (is_preamble(place, prologue - back, prologue))
            best = function_at(place, prologue - back, bounds.end, false);
    return best;
}

/* Other bytes can look like a prologue, so a function that returns is preferred. */
static enum coverage rules_by_prologue(const struct code_place *place, struct address_range bounds,
                                       enum adoption adoption, struct rule_set *rules)
{
    const struct instruction_set *set = place->architecture->instructions;
    enum coverage coverage = OUTSIDE;
    uint64_t last = place->address - (place->is_return ? set->alignment : 0);
    int tried = 0;
    for (uint64_t back = 0;
         back < PROLOGUE_DISTANCE_MAX && back + bounds.start <= last && tried < PROLOGUES_TRIED_MAX;
         back += set->alignment) {
        if (!set->saves_link(place->code, last - back))
            continue;
        struct function_map *function = function_with_prologue(place, last - back, bounds);
        bool is_proven = function_map_is_proven(function);
        if (is_proven || coverage == OUTSIDE) {
            enum coverage found = function_map_rules(function, place, adoption, rules);
            coverage = found == OUTSIDE ? coverage : found;
        }
        if (is_proven)
            break;
        tried++;
    }
    return coverage;
}

enum coverage code_survey_rules(const struct code_place *place, enum adoption adoption,
                                struct rule_set *rules)
{
    struct address_range bounds = place->uncovered;
    uint64_t inside = without_thumb_bit(place->address) - place->is_return;
    const struct elf_symbol *symbol = symbol_around(place->survey, inside, &bounds);
    if (!symbol)
        return rules_by_prologue(place, bounds, adoption, rules);
    struct function_map *function =
        function_at(place, symbol->start | symbol->is_thumb, symbol->start + symbol->size, true);
    enum coverage coverage = function_map_rules(function, place, adoption, rules);
    rules->function_start = symbol->start;
    return coverage;
}
