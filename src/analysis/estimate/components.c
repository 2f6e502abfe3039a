/* Tarjan's strongly connected components, without recursion. */
#include "analysis/estimate/estimate.h"

struct progress {
    uint32_t number, lowest; /* in the order of first visits, from 1 */
    uint32_t next_arc;
    bool is_finished;
};

struct finder {
    struct estimate *estimate;
    bool with_cycles;
    struct progress *progress;
    uint32_t visit_count;
    position_list path, open;
};

static void enter(struct finder *finder, uint32_t node)
{
    finder->visit_count++;
    finder->progress[node] = (struct progress){finder->visit_count, finder->visit_count,
                                               finder->estimate->nodes[node].first_arc, false};
    vector_push(&finder->path, node);
    vector_push(&finder->open, node);
}

static void close_component(struct finder *finder, uint32_t first)
{
    struct estimate *estimate = finder->estimate;
    uint32_t component = (uint32_t)estimate->order.count;
    for (uint32_t member = NO_POSITION; member != first;) {
        member = finder->open.items[--finder->open.count];
        finder->progress[member].is_finished = true;
        estimate->nodes[member].component = component;
        vector_push(&estimate->order, member);
    }
}

static void walk_from(struct finder *finder, uint32_t root)
{
    const struct estimate *estimate = finder->estimate;
    for (enter(finder, root); finder->path.count;) {
        uint32_t node = *vector_last(&finder->path);
        struct progress *own = &finder->progress[node];
        if (own->next_arc == estimate->nodes[node].end_arc) {
            if (own->lowest == own->number)
                close_component(finder, node);
            finder->path.count--;
            continue;
        }
        uint32_t callee = estimate->arcs[own->next_arc].callee;
        if (callee != NO_POSITION && !finder->progress[callee].number) {
            enter(finder, callee); /* and come back to the same arc */
            continue;
        }
        if (callee != NO_POSITION && finder->with_cycles && !finder->progress[callee].is_finished)
            own->lowest = (uint32_t)min_u64(own->lowest, finder->progress[callee].lowest);
        own->next_arc++;
    }
}

void estimate_find_components(struct estimate *estimate, bool with_cycles)
{
    AUTO_FREE struct progress *progress = allocate(estimate->node_count, sizeof *progress);
    struct finder finder = {estimate, with_cycles, .progress = progress};
    for (int called = 0; called < 2; called++)
        for (uint32_t node = 0; node < estimate->node_count; node++)
            if (!progress[node].number && estimate->nodes[node].is_called == called)
                walk_from(&finder, node);
    vector_free(&finder.path);
    vector_free(&finder.open);
}

void estimate_as_one_component(struct estimate *estimate)
{
    for (uint32_t node = 0; node < estimate->node_count; node++)
        vector_push(&estimate->order, node);
}
