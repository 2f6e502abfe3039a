#include "analysis/comparison/comparison.h"

#include "analysis/comparison/leads.h"
#include "analysis/comparison/steps.h"

#include <math.h>

static int compare_sizes(double a, double b)
{
    return (fabs(a) > fabs(b)) - (fabs(a) < fabs(b));
}

static int compare_changes(const void *left, const void *right)
{
    const struct function_change *a = left;
    const struct function_change *b = right;
    int order = compare_sizes(b->explained, a->explained);
    order = order ? order : is_beyond_noise(b->self) - is_beyond_noise(a->self);
    order = order ? order : compare_sizes(b->self.growth, a->self.growth);
    order = order ? order : compare_sizes(b->total.growth, a->total.growth);
    return order ? order : (a->caption > b->caption) - (a->caption < b->caption);
}

static void compare_functions(struct comparison *comparison, const struct call_tree *trees)
{
    AUTO_FREE struct amounts *sums = comparison_sum_functions(comparison, trees);
    size_t with_self = 0;
    for (size_t i = 0; i < comparison->tree.captions.count; i++) {
        bool has_self = sums[i].self.weights[BEFORE] || sums[i].self.weights[AFTER];
        with_self += has_self;
        if (has_self || comparison->tree.captions.items[i].function)
            vector_push(
                &comparison->functions,
                (struct function_change){.caption = &comparison->tree.captions.items[i],
                                         .function = comparison->matching.functions.items[i],
                                         .amounts = sums[i]});
    }
    comparison->deviations = deviations_for(with_self);
    vector_for_each (function, &comparison->functions) {
        function->self = change_of(comparison, &function->amounts.self);
        function->total = change_of(comparison, &function->amounts.total);
    }
    find_leads(comparison, trees);
    vector_sort(&comparison->functions, compare_changes);
}

struct comparison comparison_build(const run_list *runs, struct comparison_options options)
{
    struct comparison comparison = {.runs = runs, .options = options, .by_share = options.by_share};
    AUTO_FREE struct call_tree *trees = allocate(runs->count, sizeof *trees);
    for (size_t run = 0; run < runs->count; run++)
        trees[run] = call_tree_build(runs->items[run].totals);
    comparison_choose_scale(&comparison);
    comparison.matching = matching_build(runs, trees);
    comparison_merge_trees(&comparison, trees);
    comparison_compare_wholes(&comparison);
    compare_functions(&comparison, trees);
    for (size_t run = 0; run < runs->count; run++)
        call_tree_free(&trees[run]);
    comparison_add_remarks(&comparison);
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    free(comparison->names[BEFORE]);
    free(comparison->names[AFTER]);
    remark_list_free(&comparison->remarks);
    matching_free(&comparison->matching);
    call_tree_free(&comparison->tree);
    free(comparison->nodes);
    vector_free(&comparison->functions);
}
