#include "ui/report/report.h"

#include "base/system.h"
#include "base/text.h"
#include "ui/names.h"
#include "ui/report/listing_text.h"

enum {
    NAMESAKES_MAX = 20,
    INLINED_MAX = 10,
    INLINED_PERCENT_MIN = 1,
};

static int compare_totals(const void *left, const void *right)
{
    const struct line_total *a = left;
    const struct line_total *b = right;
    int order = compare_u64(b->sum.cost.total, a->sum.cost.total);
    return order ?: a->path ? strcmp(a->path, b->path) : compare_u64(a->function, b->function);
}

/* Leaves those that have a cost, largest first. */
static void rank(const struct cost_tree *tree, line_total_list *list, function_id host)
{
    line_totals_find(tree, list, host);
    size_t count = 0;
    vector_for_each (total, list)
        if (total->is_present)
            list->items[count++] = *total;
    list->count = count;
    vector_sort(list, compare_totals);
}

static struct line_costs costs_of(const struct cost_tree *tree, const struct line_total *total,
                                  function_id host)
{
    return total->path ? line_costs_of_file(tree, total->path)
                       : line_costs_of(tree, total->function, host);
}

static void add_function(struct buffer *out, const struct totals *totals,
                         const struct source_finder *sources, const struct line_costs *costs,
                         function_id host)
{
    AUTO_FREE char *title = title_of_function(totals->profile, costs->function, host);
    add_listing_heading(out, totals, title, &costs->sum.cost);
    CLEANUP(listing_free)
    listing rows = listing_of(totals->profile, sources, costs, LISTING_FUNCTION);
    add_listing(out, totals, &rows);
}

static void add_file(struct buffer *out, const struct totals *totals,
                     const struct source_finder *sources, const struct line_costs *costs)
{
    add_listing_heading(out, totals, base_name(costs->lines.items->file), &costs->sum.cost);
    CLEANUP(listing_free)
    listing rows = listing_of(totals->profile, sources, costs, LISTING_WHOLE_FILE);
    add_listing(out, totals, &rows);
}

static void add_inlined(struct buffer *out, const struct totals *totals,
                        const struct cost_tree *tree, const struct source_finder *sources,
                        const struct line_costs *host)
{
    AUTO_FREE line_total_list list = {0};
    vector_for_each (function, &host->inlined)
        vector_push(&list, (struct line_total){.function = *function});
    rank(tree, &list, host->function);
    size_t shown = 0;
    vector_for_each (total, &list) {
        if (percent_of(total->sum.cost.self, host->sum.cost.total) < INLINED_PERCENT_MIN ||
            shown++ >= INLINED_MAX)
            continue;
        CLEANUP(line_costs_free) struct line_costs costs = costs_of(tree, total, host->function);
        add_function(out, totals, sources, &costs, host->function);
    }
}

static bool check_any_has_lines(const struct totals *totals, const struct cost_tree *tree,
                                const line_total_list *list, const char *name, struct error *error)
{
    vector_for_each (total, list)
        if (total->has_lines)
            return true;
    if (!list->count)
        return fail(error, "Choose another event with --event.", "%s has no samples of %s", name,
                    totals->type.name);
    CLEANUP(line_costs_free) struct line_costs costs = costs_of(tree, vector_last(list), 0);
    return check_has_lines(totals->profile, &costs, error);
}

static bool find_matches(const struct cost_tree *tree, const char *name, line_total_list *list,
                         struct error *error)
{
    AUTO_FREE function_list functions = {0};
    AUTO_FREE text_list paths = {0};
    if (!find_functions(tree->profile, name, &functions, error) &&
        !find_source_files(tree->profile, name, &paths, error))
        return false;
    vector_for_each (function, &functions)
        vector_push(list, (struct line_total){.function = *function});
    vector_for_each (path, &paths)
        vector_push(list, (struct line_total){.path = *path});
    rank(tree, list, 0);
    return true;
}

bool report_source(struct buffer *out, const struct totals *totals, const char *name,
                   struct error *error)
{
    CLEANUP(cost_tree_free) struct cost_tree tree = cost_tree_of(totals);
    AUTO_FREE line_total_list list = {0};
    if (!find_matches(&tree, name, &list, error) ||
        !check_any_has_lines(totals, &tree, &list, name, error))
        return false;
    add_basis_of_shares(out, totals);
    if (list.count > 1)
        buffer_printf(out, "%zu %s chooses among them.\n", list.count,
                      list.items->function ? "functions match; --source FILE:NAME"
                                           : "files match; more of the path");
    CLEANUP(source_finder_free)
    struct source_finder sources = source_finder_new(totals, SOURCE_FOR_USER);
    for (size_t i = 0; i < min_u64(list.count, NAMESAKES_MAX); i++) {
        CLEANUP(line_costs_free) struct line_costs costs = costs_of(&tree, &list.items[i], 0);
        if (costs.function) {
            add_function(out, totals, &sources, &costs, 0);
            add_inlined(out, totals, &tree, &sources, &costs);
        } else {
            add_file(out, totals, &sources, &costs);
        }
    }
    if (list.count > NAMESAKES_MAX)
        buffer_printf(out, "\nand %zu cheaper ones\n", list.count - NAMESAKES_MAX);
    return true;
}
