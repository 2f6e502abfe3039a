#include "ui/report/row_choice.h"

#include "base/text.h"

struct ranked_function {
    uint64_t key;
    size_t position;
    struct function_cost cost;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_function *a = left;
    const struct ranked_function *b = right;
    return compare_u64(b->key, a->key) ?: compare_u64(a->position, b->position);
}

void sort_functions(struct call_graph *graph, enum row_order order)
{
    if (order != ORDER_TOTAL && order != ORDER_CALLS)
        return;
    AUTO_FREE VECTOR(struct ranked_function) ranked = {0};
    vector_for_each (cost, &graph->functions)
        vector_push(&ranked,
                    (struct ranked_function){order == ORDER_TOTAL ? cost->total : cost->calls,
                                             ranked.count, *cost});
    vector_sort(&ranked, compare_ranks);
    for (size_t i = 0; i < ranked.count; i++)
        graph->functions.items[i] = ranked.items[i].cost;
}

void add_rows_left_out(struct buffer *out, struct row_choice choice, size_t count)
{
    if (rows_shown(choice, count) < count)
        buffer_printf(out, "  and %s more\n", count_text(count - choice.limit).text);
}
