#include "analysis/comparison/matching.h"

#include "base/map.h"
#include "base/system.h"
#include "profile/kept_sources.h"
#include "profile/level.h"
#include "profile/namesakes.h"
#include "profile/shown_name.h"
#include "profile/unnamed.h"

#define UNNAMED_CODE "[code without symbols]"
#define BOTH_SIDES (1U << BEFORE | 1U << AFTER)
#define DIGITS "0123456789"

/* Only within one of these can names match. Text formats do not tell .NET from native code. */
enum family {
    FAMILY_PROCESS,
    FAMILY_KERNEL,
    FAMILY_INTERPRETED,
    FAMILY_OTHER,
};

/* One caption of one run. Its strings are the matching's, so equal ones are the same pointer. */
struct candidate {
    enum family family;
    const char *name;
    bool lacks_symbol; /* it stands for all such code in its module */
    uint32_t line;
    const char *module; /* as much of the origin as tells it from the others of its side */
    struct namesake traits;
    uint32_t run, caption;
    uint32_t namesake; /* its position among those of its name */
};

struct matcher {
    struct matching result;
    const run_list *runs;
    const struct call_tree *trees;
    struct map build_sides; /* by build id: a bit for each side that has it */
    VECTOR(struct candidate) candidates;
    namesake_list namesakes;
    VECTOR(const struct candidate *) models; /* of each of those */
};

static const char *intern(struct matcher *matcher, const char *text)
{
    return string_pool_intern(&matcher->result.strings, text);
}

static const struct profile *profile_of(const struct matcher *matcher,
                                        const struct candidate *candidate)
{
    return matcher->runs->items[candidate->run].totals->profile;
}

static uint64_t *sides_of_build(struct matcher *matcher, const char *build_id)
{
    return &map_insert(&matcher->build_sides, (uintptr_t)intern(matcher, build_id))->number;
}

static enum family family_of(const struct function *function)
{
    if (function->kind == CODE_KERNEL)
        return FAMILY_KERNEL;
    return code_is_interpreted(function->kind) ? FAMILY_INTERPRETED : FAMILY_OTHER;
}

/* DWARF knows a lambda by its line, "{lambda:51}", which an edit changes. Gives the last. */
static uint32_t drop_line_numbers(char *name)
{
    static const char *const marks[] = {"{lambda:", "{unnamed type:"};
    uint32_t line = 0;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        for (char *next = name; (next = strstr(next, marks[i]));) {
            next += strlen(marks[i]);
            line = (uint32_t)strtoul(next, NULL, 10);
            const char *rest = next + strspn(next, DIGITS);
            memmove(next, rest, strlen(rest) + 1);
        }
    return line;
}

/* A profile that has been through text has in its names what others have beside them. */
static void read_name(struct matcher *matcher, const struct function *function,
                      struct candidate *candidate)
{
    struct namesake *traits = &candidate->traits;
    AUTO_FREE char *name = copy_string(function->bare_name);
    struct shown_name shown = shown_name_cut(name, &matcher->result.strings);
    uint32_t line = drop_line_numbers(name);
    candidate->name = intern(matcher, name);
    traits->signature =
        intern(matcher, *function->signature ? function->signature : shown.signature);
    traits->variant = intern(matcher, *function->variant ? function->variant : shown.variant);
    traits->file = intern(matcher, *function->file ? function->file : shown.file);
    traits->line = function->line ?: shown.line ?: line;
    if (*shown.origin)
        traits->origin = candidate->module = shown.origin;
}

static void identify_function(struct matcher *matcher, const struct caption *caption,
                              struct candidate *candidate)
{
    struct namesake *traits = &candidate->traits;
    const struct profile *profile = profile_of(matcher, candidate);
    const struct function *function = &profile->functions.items[caption->function];
    const struct module *module = &profile->modules.items[function->module];
    const char *address = address_in_name(caption->name);
    bool is_same_build = *sides_of_build(matcher, module->build_id) == BOTH_SIDES;
    candidate->family = family_of(function);
    if (address && !is_same_build) {
        candidate->name = intern(matcher, UNNAMED_CODE);
        candidate->lacks_symbol = true;
        traits->origin = candidate->module = string_pool_add(
            &matcher->result.strings, caption->name, (size_t)(address - caption->name));
        return;
    }
    candidate->line = caption->line;
    traits->origin = intern(matcher, function_origin(profile, function));
    candidate->module =
        intern(matcher, *function->origin ? function->origin : base_name(traits->origin));
    read_name(matcher, function, candidate);
    if (is_same_build)
        traits->version = (uintptr_t)intern(matcher, module->build_id);
    else if (code_is_interpreted(function->kind))
        traits->version = kept_source_version(profile, function->file).version;
    for (uint32_t i = 0; i < COUNT_OF(traits->text) && function->line; i++) {
        const char *text = kept_source_line(profile, function->file, function->line + i);
        traits->text[i] = text ? intern(matcher, text + strspn(text, " \t")) : NULL;
    }
}

static void add_candidates(struct matcher *matcher, uint32_t run)
{
    enum side side = matcher->runs->items[run].side;
    const caption_list *captions = &matcher->trees[run].captions;
    const char *none = intern(matcher, "");
    matcher->result.caption_of[run] = allocate(captions->count, sizeof(uint32_t));
    for (uint32_t i = 1; i < captions->count; i++) {
        struct candidate candidate = {
            .name = none,
            .traits = {.side = side, .file = none, .signature = none, .variant = none},
            .run = run,
            .caption = i};
        if (captions->items[i].function)
            identify_function(matcher, &captions->items[i], &candidate);
        else
            candidate.traits.origin = candidate.module = intern(matcher, captions->items[i].name);
        vector_push(&matcher->candidates, candidate);
    }
}

static int compare_names(const struct candidate *a, const struct candidate *b)
{
    return compare_u64(a->family, b->family) ?: strcmp(a->name, b->name) ?: compare_u64(a->line, b->line);
}

/* Equal for the captions of one function, such as its inlined and its own code. */
static int compare_functions(const struct candidate *a, const struct candidate *b)
{
    return compare_names(a, b)
               ?: strcmp(a->module, b->module)
               ?: strcmp(a->traits.file, b->traits.file)
               ?: strcmp(a->traits.signature, b->traits.signature)
               ?: compare_u64(a->traits.signature[0] == '(' ? 0 : a->traits.line,
                              b->traits.signature[0] == '(' ? 0 : b->traits.line)
               ?: strcmp(a->traits.variant, b->traits.variant)
               ?: compare_u64(a->traits.side, b->traits.side);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return compare_functions(a, b) ?: compare_u64(a->run, b->run) ?: compare_u64(a->caption, b->caption);
}

static const struct caption *caption_of(const struct matcher *matcher,
                                        const struct candidate *candidate)
{
    return &matcher->trees[candidate->run].captions.items[candidate->caption];
}

/* A caption that is described as `model` is. `namesakes` has met the models of its name. */
static uint32_t add_caption(struct matcher *matcher, const struct candidate *model,
                            struct namesakes *namesakes)
{
    const struct profile *profile = profile_of(matcher, model);
    struct caption caption = *caption_of(matcher, model);
    const struct function *function = &profile->functions.items[caption.function];
    const char *module = base_name(function_origin(profile, function));
    CLEANUP(buffer_free) struct buffer name = {0};
    if (model->lacks_symbol)
        buffer_printf(&name, "%s %s", model->module, UNNAMED_CODE);
    else if (caption.function && caption.name == function->bare_name)
        namesakes_spell(namesakes, profile, function, &name);
    if (name.size)
        caption.name = intern(matcher, buffer_text(&name));
    if (caption.inlined) {
        caption.inlined = false;
        caption.layer = layer_of_function(function, false);
    }
    vector_push(&matcher->result.captions, caption);
    vector_push(&matcher->result.functions,
                (struct matched_function){
                    caption.origin && strchr(caption.origin, '/') ? caption.origin : module,
                    function->kind});
    return (uint32_t)matcher->result.captions.count - 1;
}

/* Each set of namesakes that are one function gets a caption, by the position of its leader. */
static void add_captions(struct matcher *matcher, uint32_t *captions)
{
    const namesake_list *all = &matcher->namesakes;
    /* Two that each were alone on their side may now need to be told apart. */
    CLEANUP(namesakes_free) struct namesakes registry = {0};
    for (uint32_t i = 0; all->count > 1 && i < all->count; i++) {
        const struct profile *profile = profile_of(matcher, matcher->models.items[i]);
        if (all->items[i].leader == i && !(all->count == 2 && all->items[!i].leader == i))
            namesakes_meet(
                &registry, profile,
                &profile->functions.items[caption_of(matcher, matcher->models.items[i])->function]);
    }
    for (uint32_t i = 0; i < all->count; i++)
        if (all->items[i].leader == i)
            captions[i] = add_caption(matcher, matcher->models.items[i], &registry);
}

static void match_namesakes(struct matcher *matcher, struct candidate *first,
                            const struct candidate *end)
{
    matcher->namesakes.count = matcher->models.count = 0;
    for (struct candidate *member = first; member < end; member++) {
        if (member == first || compare_functions(member - 1, member)) {
            vector_push(&matcher->namesakes, member->traits);
            vector_push(&matcher->models, member);
        }
        member->namesake = (uint32_t)matcher->namesakes.count - 1;
    }
    pair_namesakes(&matcher->namesakes);
    AUTO_FREE uint32_t *captions = allocate(matcher->namesakes.count, sizeof *captions);
    add_captions(matcher, captions);
    for (const struct candidate *member = first; member < end; member++)
        matcher->result.caption_of[member->run][member->caption] =
            captions[matcher->namesakes.items[member->namesake].leader];
}

struct matching matching_build(const run_list *runs, const struct call_tree *trees)
{
    struct matcher matcher = {.runs = runs, .trees = trees};
    matcher.result.caption_of = allocate(runs->count + 1, sizeof(uint32_t *));
    vector_push(&matcher.result.captions, trees[runs->count - 1].captions.items[0]);
    vector_push(&matcher.result.functions, (struct matched_function){.module = ""});
    vector_for_each (run, runs)
        vector_for_each (module, &run->totals->profile->modules)
            if (*module->build_id)
                *sides_of_build(&matcher, module->build_id) |= 1U << run->side;
    for (uint32_t run = 0; run < runs->count; run++)
        add_candidates(&matcher, run);
    vector_sort(&matcher.candidates, compare_candidates);
    struct candidate *items = matcher.candidates.items;
    for (size_t first = 0, end = 0; first < matcher.candidates.count; first = end) {
        while (end < matcher.candidates.count && !compare_names(&items[first], &items[end]))
            end++;
        match_namesakes(&matcher, items + first, items + end);
    }
    vector_free(&matcher.candidates);
    vector_free(&matcher.namesakes);
    vector_free(&matcher.models);
    map_free(&matcher.build_sides);
    return matcher.result;
}

void matching_free(struct matching *matching)
{
    vector_free(&matching->captions);
    vector_free(&matching->functions);
    for (uint32_t **captions = matching->caption_of; *captions; captions++)
        free(*captions);
    free(matching->caption_of);
    string_pool_free(&matching->strings);
}
