#include "ui/report/tree_table.h"

#include "analysis/short_tree.h"
#include "base/text.h"
#include "ui/fields.h"
#include "ui/names.h"
#include "ui/table.h"

#define LEAST_PERCENT 1.0

enum {
    NAME_WIDTH = 100,
    /* Past this margin, a path that does not fork goes straight down. */
    MARGIN_WIDTH_MAX = 48,
};

/* A node whose children are being listed. */
struct branch {
    uint32_t next, end; /* in `order`: those that get a row */
    uint32_t rest_count;
    uint64_t rest; /* the others, if together they get one */
    size_t margin_size;
};

struct tree_table {
    struct table text;
    const struct totals *totals;
    short_tree nodes;
    uint32_t *order;  /* the nodes but the root, by parent and then by total */
    uint32_t *starts; /* in `order`, by parent */
    VECTOR(struct branch) open;
    struct buffer margin;
};

static int compare_nodes(const void *left, const void *right, void *nodes)
{
    const struct short_node *a = (struct short_node *)nodes + *(const uint32_t *)left;
    const struct short_node *b = (struct short_node *)nodes + *(const uint32_t *)right;
    return compare_u64(a->parent, b->parent) ?: compare_u64(b->total, a->total) ?: (a > b) - (a < b);
}

static void sort_children(struct tree_table *table)
{
    uint32_t count = (uint32_t)table->nodes.count;
    table->order = allocate(count, sizeof *table->order);
    table->starts = allocate((size_t)count + 1, sizeof *table->starts);
    for (uint32_t id = 1; id < count; id++) {
        table->order[id - 1] = id;
        table->starts[table->nodes.items[id].parent + 1]++;
    }
    for (uint32_t id = 0; id < count; id++)
        table->starts[id + 1] += table->starts[id];
    qsort_r(table->order, count - 1, sizeof *table->order, compare_nodes, table->nodes.items);
}

static bool gets_a_row(const struct tree_table *table, uint64_t total)
{
    return percent_of(total, table->totals->event->measures.weight) >= LEAST_PERCENT;
}

static struct branch branch_of(const struct tree_table *table, uint32_t id)
{
    struct branch branch = {.next = table->starts[id], .end = table->starts[id]};
    for (uint32_t i = branch.next; i < table->starts[id + 1]; i++) {
        uint64_t total = table->nodes.items[table->order[i]].total;
        if (gets_a_row(table, total)) {
            branch.end++;
        } else {
            branch.rest += total;
            branch.rest_count++;
        }
    }
    branch.rest = gets_a_row(table, branch.rest) ? branch.rest : 0;
    return branch;
}

/* Gives the cell for the name. Processes stand at the margin, without a line to them. */
static struct buffer *start_row(struct tree_table *table, const struct short_node *node,
                                bool is_last)
{
    table_amount(&table->text, table->totals, node->total);
    if (node->self)
        table_share(&table->text, table->totals, node->self);
    else
        table_cell(&table->text);
    if (table->totals->event->measures.calls)
        buffer_add_string(table_cell(&table->text),
                          node->calls ? count_text(node->calls).text : "");
    function_id function = node->caption.function;
    table_module(&table->text, function ? module_name_of(table->totals->profile, function) : "");
    struct buffer *cell = table_cell(&table->text);
    if (table->open.count > 1)
        buffer_printf(cell, "%s%s", buffer_text(&table->margin), is_last ? "`- " : "|- ");
    return cell;
}

static void add_node(struct tree_table *table, uint32_t id, bool is_last)
{
    const struct short_node *node = &table->nodes.items[id];
    struct buffer *cell = start_row(table, node, is_last);
    CLEANUP(buffer_free) struct buffer name = {0};
    describe_name_and_line(&name, &node->caption);
    buffer_add_string(cell, node->skips_frames ? "... " : "");
    add_shortened(cell, buffer_text(&name), NAME_WIDTH);
    buffer_add_string(cell, node->caption.inlined ? " [inlined]" : "");
    buffer_add_string(cell, node->is_recursive ? " [recursive]" : "");
    struct branch branch = branch_of(table, id);
    bool goes_straight = is_last && branch.end - branch.next == 1 && !branch.rest &&
                         table->margin.size >= MARGIN_WIDTH_MAX;
    if (table->open.count > 1 && !goes_straight)
        buffer_add_string(&table->margin, is_last ? "   " : "|  ");
    branch.margin_size = table->margin.size;
    vector_push(&table->open, branch);
}

void tree_table_add(struct buffer *out, const struct totals *totals)
{
    struct tree_table table = {.totals = totals, .nodes = short_tree_of(totals)};
    table_amount_column(&table.text, "Total");
    table_column(&table.text, "Self", ALIGN_RIGHT);
    if (totals->event->measures.calls)
        table_column(&table.text, "Calls", ALIGN_RIGHT);
    table_column(&table.text, "Module", ALIGN_LEFT);
    table_column(&table.text, "Function", ALIGN_LEFT);
    sort_children(&table);
    vector_push(&table.open, branch_of(&table, 0));
    while (table.open.count) {
        struct branch *branch = vector_last(&table.open);
        table.margin.size = branch->margin_size;
        if (branch->next < branch->end) {
            uint32_t id = table.order[branch->next++];
            add_node(&table, id, branch->next == branch->end && !branch->rest);
            continue;
        }
        if (branch->rest)
            buffer_printf(start_row(&table, &(struct short_node){.total = branch->rest}, true),
                          "%s more, each under %g%%", count_text(branch->rest_count).text,
                          LEAST_PERCENT);
        table.open.count--;
    }
    table_finish(&table.text, out);
    vector_free(&table.nodes);
    vector_free(&table.open);
    buffer_free(&table.margin);
    free(table.order);
    free(table.starts);
}
