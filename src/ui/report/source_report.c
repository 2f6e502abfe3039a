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

typedef VECTOR(struct line_costs) cost_list; /* largest first */

static void cost_list_free(cost_list *list)
{
    vector_for_each (costs, list)
        line_costs_free(costs);
    vector_free(list);
}

static int compare_costs(const void *left, const void *right)
{
    const struct line_costs *a = left;
    const struct line_costs *b = right;
    int order = compare_u64(b->sum.cost.total, a->sum.cost.total);
    return order ?: compare_u64(a->function, b->function) ?: strcmp(a->lines.items->file, b->lines.items->file);
}

/* Takes the costs. */
static void add_if_any(cost_list *list, struct line_costs costs)
{
    if (costs.lines.count)
        vector_push(list, costs);
    else
        line_costs_free(&costs);
}

static cost_list costs_of(const struct cost_tree *tree, const function_id *functions, size_t count,
                          function_id host)
{
    cost_list list = {0};
    for (size_t i = 0; i < count; i++)
        add_if_any(&list, line_costs_of(tree, functions[i], host));
    vector_sort(&list, compare_costs);
    return list;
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
    CLEANUP(cost_list_free)
    cost_list list = costs_of(tree, host->inlined.items, host->inlined.count, host->function);
    size_t shown = 0;
    vector_for_each (costs, &list)
        if (percent_of(costs->sum.cost.self, host->sum.cost.total) >= INLINED_PERCENT_MIN &&
            shown++ < INLINED_MAX)
            add_function(out, totals, sources, costs, host->function);
}

static bool check_any_has_lines(const struct totals *totals, const cost_list *list,
                                const char *name, struct error *error)
{
    fail(error, "Choose another event with --event.", "%s has no samples of %s", name,
         totals->type.name);
    vector_for_each (costs, list)
        if (check_has_lines(totals->profile, costs, error))
            return true;
    return false;
}

static bool find_costs(const struct cost_tree *tree, const char *name, cost_list *list,
                       struct error *error)
{
    AUTO_FREE function_list functions = {0};
    if (find_functions(tree->profile, name, &functions, error)) {
        *list = costs_of(tree, functions.items, functions.count, 0);
        return true;
    }
    AUTO_FREE text_list paths = {0};
    if (!find_source_files(tree->profile, name, &paths, error))
        return false;
    vector_for_each (path, &paths)
        add_if_any(list, line_costs_of_file(tree, *path));
    vector_sort(list, compare_costs);
    return true;
}

bool report_source(struct buffer *out, const struct totals *totals, const char *name,
                   struct error *error)
{
    CLEANUP(cost_tree_free) struct cost_tree tree = cost_tree_of(totals);
    CLEANUP(cost_list_free) cost_list list = {0};
    if (!find_costs(&tree, name, &list, error) || !check_any_has_lines(totals, &list, name, error))
        return false;
    add_basis_of_shares(out, totals);
    if (list.count > 1)
        buffer_printf(out, "%zu %s chooses among them.\n", list.count,
                      list.items->function ? "functions match; --source FILE:NAME"
                                           : "files match; more of the path");
    CLEANUP(source_finder_free)
    struct source_finder sources = source_finder_new(totals, SOURCE_FOR_USER);
    for (size_t i = 0; i < min_u64(list.count, NAMESAKES_MAX); i++) {
        const struct line_costs *costs = &list.items[i];
        if (costs->function) {
            add_function(out, totals, &sources, costs, 0);
            add_inlined(out, totals, &tree, &sources, costs);
        } else {
            add_file(out, totals, &sources, costs);
        }
    }
    if (list.count > NAMESAKES_MAX)
        buffer_printf(out, "\nand %zu cheaper ones\n", list.count - NAMESAKES_MAX);
    return true;
}
