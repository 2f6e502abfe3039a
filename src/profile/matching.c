#include "profile/matching.h"

#include "base/map.h"
#include "base/system.h"
#include "profile/level.h"

#define UNNAMED_CODE "[code without symbols]"
#define BOTH_SIDES (1U << BEFORE | 1U << AFTER)

/* Only within one of these can names match. Text formats do not tell .NET from native code. */
enum family {
    FAMILY_PROCESS,
    FAMILY_KERNEL,
    FAMILY_PYTHON,
    FAMILY_OTHER,
};

/* One label of one side. Its strings are the matching's, so equal ones are the same pointer. */
struct candidate {
    enum family family;
    const char *name;
    uint32_t line;
    const char *origin; /* what tells namesakes apart */
    enum side side;
    uint32_t label;
};

struct matcher {
    struct matching result;
    const struct profile *const *profiles;
    const struct call_tree *trees;
    struct map build_sides; /* by build id: a bit for each side that has it */
    VECTOR(struct candidate) candidates;
};

static const char *intern(struct matcher *matcher, const char *text)
{
    return string_pool_intern(&matcher->result.strings, text);
}

static uint64_t *sides_of_build(struct matcher *matcher, const char *build_id)
{
    return &map_insert(&matcher->build_sides, (uintptr_t)intern(matcher, build_id))->number;
}

/* Where "+0x1a40" starts in the name of code without a symbol, or NULL. */
static const char *address_in(const char *name)
{
    const char *plus = strrchr(name, '+');
    if (!plus || !starts_with(plus, "+0x") || !plus[3])
        return NULL;
    return plus[3 + strspn(plus + 3, "0123456789abcdef")] ? NULL : plus;
}

static enum family family_of(const struct function *function)
{
    if (function->kind == CODE_KERNEL)
        return FAMILY_KERNEL;
    return function->kind == CODE_PYTHON ? FAMILY_PYTHON : FAMILY_OTHER;
}

static void identify_function(struct matcher *matcher, const struct label *label,
                              struct candidate *candidate)
{
    const struct profile *profile = matcher->profiles[candidate->side];
    const struct function *function = &profile->functions.items[label->function];
    const struct module *module = &profile->modules.items[function->module];
    const char *address = address_in(label->name);
    candidate->family = family_of(function);
    if (address && *sides_of_build(matcher, module->build_id) != BOTH_SIDES) {
        candidate->name = intern(matcher, UNNAMED_CODE);
        candidate->origin =
            string_pool_add(&matcher->result.strings, label->name, (size_t)(address - label->name));
        return;
    }
    AUTO_FREE char *origin = format_string("%s/%s", module->name, base_name(function->file));
    candidate->name = intern(matcher, label->name);
    candidate->line = label->line;
    candidate->origin = intern(matcher, origin);
}

static void add_candidates(struct matcher *matcher, enum side side)
{
    const label_list *labels = &matcher->trees[side].labels;
    matcher->result.label_of[side] = allocate(labels->count, sizeof(uint32_t));
    for (uint32_t i = 1; i < labels->count; i++) {
        struct candidate candidate = {.side = side, .label = i};
        if (labels->items[i].function) {
            identify_function(matcher, &labels->items[i], &candidate);
        } else {
            candidate.name = intern(matcher, "");
            candidate.origin = intern(matcher, labels->items[i].name);
        }
        vector_push(&matcher->candidates, candidate);
    }
}

static int compare_names(const struct candidate *a, const struct candidate *b)
{
    int order = compare_u64(a->family, b->family);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : compare_u64(a->line, b->line);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = compare_names(a, b);
    order = order ? order : strcmp(a->origin, b->origin);
    return order ? order
                 : compare_u64(key_of_pair(a->side, a->label), key_of_pair(b->side, b->label));
}

/* A label that is described as `model` is. */
static uint32_t add_label(struct matcher *matcher, const struct candidate *model)
{
    const struct profile *profile = matcher->profiles[model->side];
    struct label label = matcher->trees[model->side].labels.items[model->label];
    const struct function *function = &profile->functions.items[label.function];
    struct matched_function matched = {base_name(function_origin(profile, function)),
                                       function->kind};
    if (strcmp(model->name, UNNAMED_CODE) == 0) {
        AUTO_FREE char *name = format_string("%s %s", model->origin, UNNAMED_CODE);
        label.name = intern(matcher, name);
    }
    if (label.inlined) {
        label.inlined = false;
        label.layer = layer_of_function(function, false);
    }
    vector_push(&matcher->result.labels, label);
    vector_push(&matcher->result.functions, matched);
    return (uint32_t)matcher->result.labels.count - 1;
}

/* The end of the run of candidates that have the origin of the first. */
static const struct candidate *end_of_origin(const struct candidate *first,
                                             const struct candidate *end)
{
    const struct candidate *next = first;
    while (next < end && next->origin == first->origin)
        next++;
    return next;
}

/*
 * If the namesakes that only one side has are to be one: the one that describes it, or else NULL.
 */
static const struct candidate *find_moved(const struct candidate *first,
                                          const struct candidate *end)
{
    size_t left_over[SIDE_COUNT] = {0};
    const struct candidate *model = NULL;
    for (const struct candidate *run = first, *next; run < end; run = next) {
        next = end_of_origin(run, end);
        if (run->side != next[-1].side)
            continue;
        left_over[run->side]++;
        model = run->side == AFTER ? run : model;
    }
    /* Processes have no name to go by, so only a single one can have been renamed. */
    if (first->family == FAMILY_PROCESS && (left_over[BEFORE] != 1 || left_over[AFTER] != 1))
        return NULL;
    return left_over[BEFORE] ? model : NULL;
}

static void match_namesakes(struct matcher *matcher, const struct candidate *first,
                            const struct candidate *end)
{
    const struct candidate *moved = find_moved(first, end);
    uint32_t moved_label = moved ? add_label(matcher, moved) : 0;
    for (const struct candidate *run = first, *next; run < end; run = next) {
        next = end_of_origin(run, end);
        bool is_left_over = run->side == next[-1].side;
        uint32_t label = moved && is_left_over ? moved_label : add_label(matcher, next - 1);
        for (const struct candidate *member = run; member < next; member++)
            matcher->result.label_of[member->side][member->label] = label;
    }
}

struct matching matching_build(const struct profile *const profiles[SIDE_COUNT],
                               const struct call_tree trees[SIDE_COUNT])
{
    struct matcher matcher = {.profiles = profiles, .trees = trees};
    vector_push(&matcher.result.labels, trees[AFTER].labels.items[0]);
    vector_push(&matcher.result.functions, (struct matched_function){.module = ""});
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        vector_for_each (module, &profiles[side]->modules)
            if (*module->build_id)
                *sides_of_build(&matcher, module->build_id) |= 1U << side;
    add_candidates(&matcher, BEFORE);
    add_candidates(&matcher, AFTER);
    vector_sort(&matcher.candidates, compare_candidates);
    const struct candidate *items = matcher.candidates.items;
    for (size_t first = 0, end = 0; first < matcher.candidates.count; first = end) {
        while (end < matcher.candidates.count && !compare_names(&items[first], &items[end]))
            end++;
        match_namesakes(&matcher, items + first, items + end);
    }
    vector_free(&matcher.candidates);
    map_free(&matcher.build_sides);
    return matcher.result;
}

void matching_free(struct matching *matching)
{
    vector_free(&matching->labels);
    vector_free(&matching->functions);
    free(matching->label_of[BEFORE]);
    free(matching->label_of[AFTER]);
    string_pool_free(&matching->strings);
}
