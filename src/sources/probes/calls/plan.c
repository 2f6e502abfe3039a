#include "sources/probes/calls/plan.h"

#include "base/system.h"
#include "sources/probes/code/entry.h"

enum {
    PARTS_MAX = 32,
    JUMPS_FOLLOWED_BACK = 2,
    /*
     * A hot function with more callers keeps its returns. Of one that may escape, the other return
     * sites get their probes when they are first used.
     */
    EARLY_SITES_MAX = 128,
};

typedef VECTOR(uint64_t) address_list;

/* What is known of one function while its jumps are followed. */
struct survey {
    const struct code_file *code;
    VECTOR(struct address_range) own, others;
    probe_instruction_list body, returns;
    bool may_escape, is_body_known;
};

static void survey_free(struct survey *survey)
{
    vector_free(&survey->own);
    vector_free(&survey->others);
    vector_free(&survey->body);
    vector_free(&survey->returns);
}

void call_planner_free(struct call_planner *planner)
{
    vector_free(&planner->resolvers);
    vector_free(&planner->refused);
}

function_list choose_functions(struct code_file *code, const glob_list *patterns)
{
    const char *path = code->binary->path;
    bool is_whole =
        glob_list_matches(patterns, path) || glob_list_matches(patterns, base_name(path));
    const glob_list everything = {(const char *[]){"*"}, 1, 1};
    return code_file_search(code, is_whole ? &everything : patterns);
}

static bool ranges_hold(const struct address_range *ranges, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++)
        if (range_holds(ranges[i], address))
            return true;
    return false;
}

bool function_owns(const struct probed_function *function, uint64_t address)
{
    return ranges_hold(function->parts, function->own_count, address);
}

bool function_jumps_to(const struct probed_function *function, uint64_t address)
{
    return ranges_hold(function->parts, function->part_count, address);
}

static void follow_jump(struct survey *survey, uint64_t target, bool is_from_own)
{
    if (ranges_hold(survey->own.items, survey->own.count, target) ||
        ranges_hold(survey->others.items, survey->others.count, target))
        return;
    struct address_range range = code_file_range_at(survey->code, target);
    if (!range_holds(range, target) || survey->own.count + survey->others.count == PARTS_MAX)
        survey->may_escape = true;
    else if (is_from_own && (code_file_is_cold(survey->code, target) ||
                             !code_file_frame_may_be_empty(survey->code, target)))
        vector_push(&survey->own, range);
    else
        vector_push(&survey->others, range);
}

static void survey_part(struct survey *survey, struct address_range range, bool is_own)
{
    AUTO_FREE probe_instruction_list list = code_file_instructions(survey->code, range);
    bool runs_on = true;
    vector_for_each (instruction, &list) {
        bool jumps = instruction->flow == GOES_AWAY || instruction->flow == GOES_EITHER_WAY;
        if (is_own)
            vector_push(&survey->body, *instruction);
        if (!instruction->is_padding)
            runs_on = instruction->flow == GOES_ON || instruction->flow == GOES_EITHER_WAY;
        if (instruction->flow == GOES_BACK && instruction->takes_probe)
            vector_push(&survey->returns, *instruction);
        else if (instruction->flow == GOES_BACK)
            survey->may_escape = true;
        else if (jumps && instruction->target)
            follow_jump(survey, instruction->target, is_own);
        else if (jumps && !(instruction > list.items && instruction[-1].is_addition))
            survey->may_escape |= code_file_frame_may_be_empty(survey->code, instruction->address);
    }
    survey->may_escape |= runs_on;
    survey->is_body_known &= list.count || !is_own;
}

static struct survey survey_of(const struct code_file *code, struct address_range range)
{
    struct survey survey = {.code = code, .is_body_known = true};
    vector_push(&survey.own, range);
    for (size_t i = 0; i < survey.own.count; i++)
        survey_part(&survey, survey.own.items[i], true);
    for (size_t i = 0; i < survey.others.count; i++)
        survey_part(&survey, survey.others.items[i], false);
    if (!survey.is_body_known)
        survey.body.count = 0;
    return survey;
}

static union probe_cookie cookie_for(const struct call_plan *plan, enum call_step_kind step,
                                     const struct landing *landing)
{
    const struct probe_instruction *instruction = &landing->instruction;
    int32_t slot = step == STEP_RETURN_SITE ? 0 : (int32_t)return_slot_size;
    union probe_cookie cookie = {0};
    cookie.step = (uint8_t)step;
    cookie.frame_offset = (int16_t)(slot - landing->stack_change);
    if (code_file_is_go(plan->file->code, instruction->address))
        cookie.flags |= PROBE_IN_GO;
    if (!instruction->is_emulated)
        cookie.flags |= PROBE_IS_STEPPED;
    return cookie;
}

static struct probe_site site_for(const struct call_plan *plan, enum call_step_kind step,
                                  const struct landing *landing)
{
    return probe_site_at(plan->file, landing->instruction.address, 0,
                         cookie_for(plan, step, landing));
}

static void add_site(struct call_plan *plan, enum call_step_kind step,
                     const struct landing *landing)
{
    vector_push(&plan->file->sites, site_for(plan, step, landing));
}

static void add_function(struct call_planner *planner, struct call_plan *plan,
                         const struct found_function *found)
{
    struct code_file *code = plan->file->code;
    CLEANUP(survey_free) struct survey survey = survey_of(code, found->range);
    struct landing landing = landing_of_entry(code, found->range, &survey.body,
                                              planner->landing_flags | LANDING_MAY_MOVE);
    if (!landing.instruction.size) {
        vector_push(&planner->refused, found->name);
        return;
    }
    bool is_whole = landing.instruction.flow == GOES_BACK;
    if (is_whole &&
        map_insert(&plan->returns, binary_offset_of(code->binary, landing.instruction.address))
            ->number++)
        return;
    add_site(plan, is_whole ? STEP_WHOLE_CALL : STEP_ENTRY, &landing);
    struct probed_function function = {
        .name = found->name,
        .start = found->range.start,
        .own_count = (uint32_t)survey.own.count,
        .probe = landing.instruction.address,
        .is_in_loop = landing.is_in_loop,
        .is_stepped = !is_whole && !landing.instruction.is_emulated,
        .may_escape = survey.may_escape && !is_whole,
    };
    function.needs_return_sites = function.may_escape;
    vector_for_each (instruction, &survey.returns)
        vector_push(&function.returns,
                    site_for(plan, STEP_RETURN, &(struct landing){.instruction = *instruction}));
    vector_for_each (range, &survey.others)
        vector_push(&survey.own, *range);
    function.part_count = (uint32_t)survey.own.count;
    function.parts = TAKE(survey.own.items);
    vector_push(&plan->functions, function);
    planner->room--;
}

bool call_plan_watch(const struct call_planner *planner, struct call_plan *plan, uint64_t address)
{
    if (map_find(&plan->return_sites, address))
        return false;
    const struct code_file *code = plan->file->code;
    struct landing landing = {0};
    if (architecture_of_host()->follows_call(code_file_segment(code, address), address))
        landing = landing_of_return_site(code, address, planner->landing_flags);
    map_insert(&plan->return_sites, address)->number = landing.instruction.size ? 0 : UINT64_MAX;
    if (!landing.instruction.size)
        return false;
    add_site(plan, STEP_RETURN_SITE, &landing);
    vector_last(&plan->file->sites)->cookie.distance =
        (uint16_t)(landing.instruction.address - address);
    return true;
}

/* Its end, if the bytes at an address are really an instruction; otherwise 0. */
static uint64_t confirm_instruction(const struct code_file *code, uint64_t address)
{
    AUTO_FREE probe_instruction_list list =
        code_file_instructions(code, code_file_range_at(code, address));
    size_t count = vector_count_up_to(&list, address, address);
    return count && list.items[count - 1].address == address ? address + list.items[count - 1].size
                                                             : 0;
}

static void watch_callers_of(const struct call_planner *planner, struct call_plan *plan,
                             struct probed_function *function, const address_list *calls)
{
    function->has_watched_callers = true;
    function->keeps_returns = calls->count > EARLY_SITES_MAX;
    if (function->keeps_returns && !function->may_escape)
        return;
    for (size_t i = 0; i < min_u64(calls->count, EARLY_SITES_MAX); i++) {
        uint64_t site = confirm_instruction(plan->file->code, calls->items[i]);
        if (site)
            call_plan_watch(planner, plan, site);
    }
}

/*
 * `targets` has a list for each function, to which it adds the calls. Gives the functions that
 * jump to those in turn, with the same lists.
 */
static struct map find_calls(const struct code_file *file, struct cursor code,
                             const struct map *targets, struct map *seen)
{
    struct map jumpers = {0};
    for (uint64_t address = code.origin; address < code.origin + code.size; address++) {
        bool is_call;
        uint64_t target = apparent_target(code, address, &is_call, &(bool){0});
        address_list *list = target ? map_pointer(targets, target) : NULL;
        if (list && is_call)
            vector_push(list, address);
        uint64_t jumper = list && !is_call && confirm_instruction(file, address)
                              ? code_file_range_at(file, address).start
                              : 0;
        if (jumper && !map_find(targets, jumper) && !map_insert(seen, jumper)->number++)
            map_insert(&jumpers, jumper)->pointer = list;
    }
    return jumpers;
}

void call_plan_watch_callers(const struct call_planner *planner, struct call_plan *plan)
{
    CLEANUP(map_free_with_values) struct map calls = {0};
    vector_for_each (function, &plan->functions)
        if ((function->may_escape || function->is_hot) && !function->has_watched_callers)
            map_find_or_add(&calls, function->start, sizeof(address_list));
    if (!calls.count)
        return;
    const struct code_file *file = plan->file->code;
    struct cursor code = code_file_segment(file, plan->functions.items[0].start);
    CLEANUP(map_free) struct map seen = {0};
    CLEANUP(map_free) struct map jumpers = find_calls(file, code, &calls, &seen);
    for (int depth = 0; jumpers.count && depth < JUMPS_FOLLOWED_BACK; depth++) {
        CLEANUP(map_free) struct map targets = jumpers;
        jumpers = find_calls(file, code, &targets, &seen);
    }
    vector_for_each (function, &plan->functions) {
        address_list *list = map_pointer(&calls, function->start);
        if (!list)
            continue;
        watch_callers_of(planner, plan, function, list);
        vector_free(list);
    }
}

/* The calls between a throw and its catch end there. */
static void watch_exceptions(const struct call_planner *planner, struct call_plan *plan)
{
    static const struct {
        const char *name;
        enum call_step_kind step;
    } helpers[] = {{"_Unwind_RaiseException", STEP_THROW}, {"__cxa_begin_catch", STEP_CATCH}};
    struct code_file *code = plan->file->code;
    for (size_t i = 0; i < COUNT_OF(helpers); i++) {
        struct address_range range = code_file_find(code, helpers[i].name);
        if (!range.start)
            continue;
        AUTO_FREE probe_instruction_list body = code_file_instructions(code, range);
        struct landing landing =
            landing_of_entry(code, range, &body, planner->landing_flags | LANDING_MAY_MOVE);
        if (landing.instruction.size)
            add_site(plan, helpers[i].step, &landing);
    }
}

void call_plan_list_returns(struct call_plan *plan)
{
    struct probed_file *file = plan->file;
    CLEANUP(map_free) struct map listed = {0};
    file->provisional.count = 0;
    file->generation++;
    vector_for_each (function, &plan->functions)
        vector_for_each (site, &function->returns)
            if (!map_find(&plan->returns, site->offset) &&
                !map_insert(&listed, site->offset)->number++)
                vector_push(&file->provisional, *site);
}

struct call_plan *call_plan_new(struct call_planner *planner, struct probed_file *file)
{
    struct call_plan *plan = allocate(1, sizeof *plan);
    plan->file = file;
    plan->found = choose_functions(file->code, planner->patterns);
    vector_for_each (found, &plan->found) {
        if (found->is_resolver)
            vector_push(&planner->resolvers, found->name);
        else if (planner->room)
            add_function(planner, plan, found);
        else
            planner->left_out++;
    }
    call_plan_list_returns(plan);
    vector_sort_by(&plan->functions, probe);
    file->is_wanted = plan->functions.count;
    call_plan_watch_callers(planner, plan);
    watch_exceptions(planner, plan);
    return plan;
}

void call_plan_free(struct call_plan *plan)
{
    if (!plan)
        return;
    vector_for_each (function, &plan->functions) {
        free(function->parts);
        vector_free(&function->returns);
    }
    vector_free(&plan->functions);
    vector_free(&plan->found);
    map_free(&plan->returns);
    map_free(&plan->return_sites);
    free(plan);
}

struct probed_function *call_plan_function(const struct call_plan *plan, uint64_t probe)
{
    size_t count = vector_count_up_to(&plan->functions, probe, probe);
    struct probed_function *function = count ? &plan->functions.items[count - 1] : NULL;
    return function && function->probe == probe ? function : NULL;
}
