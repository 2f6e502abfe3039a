#include "ui/report/report.h"

#include "base/text.h"
#include "ui/fields.h"
#include "ui/names.h"
#include "ui/report/listing.h"

enum {
    NAMESAKES_MAX = 20,
    INLINED_MAX = 10,
    INLINED_PERCENT_MIN = 1,
    CALLEE_SIZE_MAX = 100,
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
    return order ? order : compare_u64(a->function, b->function);
}

static cost_list costs_of(const struct cost_tree *tree, const function_id *functions, size_t count,
                          function_id host)
{
    cost_list list = {0};
    for (size_t i = 0; i < count; i++) {
        struct line_costs costs = line_costs_of(tree, functions[i], host);
        if (costs.lines.count)
            vector_push(&list, costs);
        else
            line_costs_free(&costs);
    }
    vector_sort(&list, compare_costs);
    return list;
}

static void add_share(struct buffer *line, const struct totals *totals, uint64_t weight)
{
    if (weight)
        buffer_printf(line, "%6.2f%% ", percent_of(weight, totals->event->measures.weight));
    else
        buffer_printf(line, "%8s", "");
}

/* Everything goes through here, and so is escaped. */
static void end_line(struct buffer *out, struct buffer *line)
{
    while (line->size && line->bytes[line->size - 1] == ' ')
        line->size--;
    add_printable_line(out, buffer_text(line));
    line->size = 0;
}

static void add_source_line(struct buffer *line, const struct totals *totals,
                            const struct listing_row *row)
{
    add_share(line, totals, row->cost ? row->cost->sum.cost.self : 0);
    add_share(line, totals, row->cost ? row->cost->sum.cost.total : 0);
    buffer_printf(line, "%6.0u  %s", row->line, row->text);
    CLEANUP(buffer_free) struct buffer callees = {0};
    if (row->cost)
        describe_callees(&callees, totals->profile, row->cost);
    if (!callees.size)
        return;
    buffer_add_string(line, *row->text ? "    -> " : "-> ");
    if (callees.size > CALLEE_SIZE_MAX)
        add_short_name(line, buffer_text(&callees));
    else
        buffer_add_string(line, buffer_text(&callees));
}

static void add_heading(struct buffer *line, const struct totals *totals,
                        const struct line_costs *costs, function_id host)
{
    const struct profile *profile = totals->profile;
    buffer_add_string(line, profile->functions.items[costs->function].name);
    if (host)
        buffer_printf(line, " [inlined in %s]", profile->functions.items[host].name);
    else
        buffer_printf(line, " (%s)", module_name_of(profile, costs->function));
    buffer_printf(line, ": self %.2f%% (",
                  percent_of(costs->sum.cost.self, totals->event->measures.weight));
    describe_weight(line, totals, costs->sum.cost.self);
    buffer_printf(line, "), total %.2f%% (",
                  percent_of(costs->sum.cost.total, totals->event->measures.weight));
    describe_weight(line, totals, costs->sum.cost.total);
    buffer_add_byte(line, ')');
}

static void add_function(struct buffer *out, const struct totals *totals,
                         const struct source_finder *sources, const struct line_costs *costs,
                         function_id host)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_add_byte(out, '\n');
    add_heading(&line, totals, costs, host);
    end_line(out, &line);
    CLEANUP(listing_free)
    listing rows = listing_of(totals->profile, sources, costs, LISTING_FUNCTION);
    bool has_titles = false;
    vector_for_each (row, &rows) {
        if (row->kind == LISTING_LINE && !has_titles)
            buffer_printf(out, "%7s %7s %6s\n", "Self", "Total", "Line");
        has_titles |= row->kind == LISTING_LINE;
        if (row->kind == LISTING_LINE)
            add_source_line(&line, totals, row);
        else
            buffer_printf(&line, "%*s", row->kind == LISTING_SKIPPED ? 22 : 0, row->text);
        end_line(out, &line);
    }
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

bool report_source(struct buffer *out, const struct totals *totals, const char *name,
                   struct error *error)
{
    AUTO_FREE function_list found = {0};
    bool exists = find_functions(totals->profile, name, &found, error);
    CLEANUP(cost_tree_free) struct cost_tree tree = cost_tree_of(totals);
    CLEANUP(cost_list_free) cost_list list = costs_of(&tree, found.items, found.count, 0);
    if (!exists || !check_any_has_lines(totals, &list, name, error))
        return false;
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_add_string(&line, "Shares are of ");
    describe_amount(&line, totals);
    buffer_add_string(&line, "; ");
    describe_trust(&line, totals);
    end_line(out, &line);
    if (list.count > 1)
        buffer_printf(out, "%zu functions match; --source FILE:NAME chooses among them.\n",
                      list.count);
    CLEANUP(source_finder_free)
    struct source_finder sources = source_finder_new(totals, SOURCE_FOR_USER);
    for (size_t i = 0; i < min_u64(list.count, NAMESAKES_MAX); i++) {
        add_function(out, totals, &sources, &list.items[i], 0);
        add_inlined(out, totals, &tree, &sources, &list.items[i]);
    }
    if (list.count > NAMESAKES_MAX)
        buffer_printf(out, "\nand %zu cheaper ones\n", list.count - NAMESAKES_MAX);
    return true;
}
