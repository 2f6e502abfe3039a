#include "ui/browser/outline.h"

#include "base/hash.h"
#include "base/text.h"
#include "ui/names.h"

#include <strings.h>

enum {
    /* The expansion is recursive, and an input's stacks can be of any depth. */
    ROW_LEVELS_MAX = 2000
};

/* The shares, of the row where it began, down to which rows open by themselves. */
#define DEEP_PERCENT 0.5
#define HOT_PATH_PERCENT 20.0

void outline_free(struct outline *outline)
{
    buffer_free(&outline->filter);
    map_free(&outline->expansions);
    vector_free(&outline->rows);
}

/* One of the places in the tree that a row stands for. */
struct place {
    uint32_t node;
    uint32_t origin; /* whose time it is: `node`, or where the way up through the callers began */
    uint32_t next;   /* of the same row: a position plus one */
    struct cost cost;
};

typedef VECTOR(struct place) place_list;

struct group {
    struct row row;
    uint32_t first;    /* a position in `places` plus one */
    bool is_recursive; /* some of its places lie under others, which only a function's own do */
    struct folded_cost sum;
};

/* The rows that come directly under one row, on one side of it. */
struct siblings {
    place_list places;
    VECTOR(struct group) groups;
};

static void siblings_free(struct siblings *siblings)
{
    vector_free(&siblings->places);
    vector_free(&siblings->groups);
}

struct filler {
    struct outline *outline;
    const struct selection *selection;
    const struct cost_tree *tree;
    uint32_t *group_of_subject; /* a position plus one, while siblings are being gathered */
    /* Lists of the nodes of each subject, in preorder. They are made when a function is open. */
    uint32_t *first_of_subject, *next_of_node;
    place_list unordered;
    VECTOR(struct siblings) spares; /* emptied, to save allocating for each row */
};

static uint64_t sort_value(const struct cost *cost, enum sort_key key)
{
    const uint64_t values[SORT_KEY_COUNT] = {cost->self, cost->total, cost->waiting, cost->calls};
    return values[key];
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct row *a = left;
    const struct row *b = right;
    enum sort_key key = *(const enum sort_key *)context;
    int order = key == SORT_NAME
                    ? strcasecmp(a->name, b->name)
                    : compare_u64(sort_value(&b->cost, key), sort_value(&a->cost, key));
    order = order ? order : compare_u64(b->cost.total, a->cost.total);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : compare_u64(a->key, b->key);
}

/* Each item starts with its row. */
static void sort_rows(void *items, size_t count, size_t size, enum sort_key key)
{
    if (count > 1)
        qsort_r(items, count, size, compare_rows, &key);
}

static void add_place(struct filler *filler, struct siblings *siblings, const struct group *parent,
                      enum relation relation, const struct place *place)
{
    const struct tree_node *nodes = filler->tree->nodes.items;
    const struct tree_node *node = &nodes[place->node];
    const struct tree_place *level = place_of_node(filler->tree, place->node);
    uint32_t *position = &filler->group_of_subject[level->subject];
    if (!*position) {
        const struct subject *subject = &filler->tree->subjects.items[level->subject];
        struct row row = {.key = hash_mix(hash_mix(parent->row.key, relation),
                                          keys_of_subject(filler->selection, subject).own),
                          .subject = subject,
                          .name = subject->caption.name,
                          .relation = relation,
                          .is_inlined = true};
        vector_push(&siblings->groups, (struct group){.row = row});
        *position = (uint32_t)siblings->groups.count;
    }
    struct group *group = &siblings->groups.items[*position - 1];
    group->row.is_inlined &= level->is_inlined;
    if (!parent->is_recursive) {
        cost_add(&group->sum.cost, &place->cost);
    } else if (!fold_node(&group->sum, place->origin, nodes[place->origin].end, &place->cost)) {
        /* Only the outermost place leads on, or recursion would multiply the rows. */
        struct cost *outermost = &siblings->places.items[group->first - 1].cost;
        outermost->self += place->cost.self;
        outermost->calls += place->cost.calls;
        return;
    }
    group->row.can_open |= relation == RELATION_CALLER
                               ? node->parent != 0
                               : node_has_callees(filler->tree, place->node);
    vector_push(&siblings->places, *place);
    vector_last(&siblings->places)->next = group->first;
    group->first = (uint32_t)siblings->places.count;
}

static int compare_origins(const void *left, const void *right)
{
    return compare_u64(((const struct place *)left)->origin, ((const struct place *)right)->origin);
}

/* A fold takes nodes in preorder, and the callees of nested places come mixed. */
static void add_in_preorder(struct filler *filler, struct siblings *siblings,
                            const struct group *parent, enum relation relation)
{
    bool is_sorted = true;
    for (size_t i = 1; i < filler->unordered.count; i++)
        is_sorted &= filler->unordered.items[i - 1].origin < filler->unordered.items[i].origin;
    if (!is_sorted)
        vector_sort(&filler->unordered, compare_origins);
    vector_for_each (place, &filler->unordered)
        add_place(filler, siblings, parent, relation, place);
    filler->unordered.count = 0;
}

static struct siblings gather(struct filler *filler, const struct place *places,
                              const struct group *parent, enum relation relation)
{
    const struct tree_node *nodes = filler->tree->nodes.items;
    struct siblings siblings = {0};
    if (filler->spares.count)
        siblings = filler->spares.items[--filler->spares.count];
    for (uint32_t next = parent->first; next; next = places[next - 1].next) {
        const struct place *place = &places[next - 1];
        const struct tree_node *node = &nodes[place->node];
        if (relation == RELATION_CALLER) {
            if (node->parent)
                add_place(filler, &siblings, parent, relation,
                          &(struct place){node->parent, place->origin, .cost = place->cost});
            continue;
        }
        for (uint32_t id = place->node + 1; id < node->end; id = nodes[id].end) {
            if (!node_is_present(filler->tree, id))
                continue;
            struct place callee = {id, id, .cost = node_cost(filler->tree, id)};
            if (parent->is_recursive)
                vector_push(&filler->unordered, callee);
            else
                add_place(filler, &siblings, parent, relation, &callee);
        }
    }
    if (filler->unordered.count)
        add_in_preorder(filler, &siblings, parent, relation);
    vector_for_each (group, &siblings.groups) {
        filler->group_of_subject[group->row.subject - filler->tree->subjects.items] = 0;
        group->row.cost = group->sum.cost;
    }
    sort_rows(siblings.groups.items, siblings.groups.count, sizeof(struct group), SORT_TOTAL);
    return siblings;
}

static uint64_t part_of(uint64_t weight, double percent)
{
    return (uint64_t)((double)weight * percent / 100);
}

/*
 * Adds the row, and tells whether it is open. Unless the user has chosen, it is if its total
 * reaches `*threshold`, which is updated for the rows under it.
 */
static bool add_row(struct filler *filler, struct row *row, bool open_anyway, uint64_t *threshold)
{
    const union map_value *chosen = map_find(&filler->outline->expansions, row->key);
    enum row_expansion expansion = chosen ? (enum row_expansion)chosen->number : EXPANSION_DEFAULT;
    row->can_open &= row->level < ROW_LEVELS_MAX;
    row->is_open = row->can_open && (expansion ? expansion != EXPANSION_CLOSED
                                               : open_anyway || row->cost.total >= *threshold);
    if (expansion == EXPANSION_DEEP)
        *threshold = part_of(row->cost.total, DEEP_PERCENT);
    vector_push(&filler->outline->rows, *row);
    return row->is_open;
}

/* As in perf, a path that does not fork opens as one piece and is not indented. */
static void add_siblings(struct filler *filler,
                         const struct place *places, // NOLINT(misc-no-recursion)
                         const struct group *parent, enum relation relation, bool parent_is_alone,
                         uint64_t threshold)
{
    struct siblings siblings = gather(filler, places, parent, relation);
    bool is_root = !parent->row.subject;
    bool alone = siblings.groups.count == 1 && parent->row.relation;
    vector_for_each (group, &siblings.groups) {
        group->row.level = is_root ? 0 : parent->row.level + 1;
        group->row.indent = is_root ? 0 : parent->row.indent + !(alone && parent_is_alone);
        uint64_t inner_threshold = threshold;
        if (add_row(filler, &group->row, alone, &inner_threshold))
            add_siblings(filler, siblings.places.items, group, relation, alone, inner_threshold);
    }
    siblings.places.count = siblings.groups.count = 0;
    vector_push(&filler->spares, siblings);
}

static void list_occurrences(struct filler *filler)
{
    const struct cost_tree *tree = filler->tree;
    filler->first_of_subject = allocate(tree->subjects.count, sizeof(uint32_t));
    filler->next_of_node = allocate(tree->nodes.count, sizeof(uint32_t));
    for (uint32_t id = (uint32_t)tree->nodes.count; id-- > 1;) {
        if (!node_is_present(tree, id))
            continue;
        uint32_t *first = &filler->first_of_subject[place_of_node(tree, id)->subject];
        filler->next_of_node[id] = *first;
        *first = id;
    }
}

static void add_function(struct filler *filler, struct row row, uint64_t threshold)
{
    if (!add_row(filler, &row, false, &threshold))
        return;
    const struct tree_node *nodes = filler->tree->nodes.items;
    CLEANUP(siblings_free) struct siblings own = {0};
    struct group group = {.row = row};
    if (!filler->first_of_subject)
        list_occurrences(filler);
    for (uint32_t id = filler->first_of_subject[row.subject - filler->tree->subjects.items]; id;
         id = filler->next_of_node[id]) {
        if (group.first) {
            struct place *previous = vector_last(&own.places);
            previous->next = (uint32_t)own.places.count + 1;
            group.is_recursive |= id < nodes[previous->node].end;
        }
        vector_push(&own.places, (struct place){id, id, .cost = node_cost(filler->tree, id)});
        group.first = 1;
    }
    add_siblings(filler, own.places.items, &group, RELATION_CALLER, false, threshold);
    add_siblings(filler, own.places.items, &group, RELATION_CALLEE, false, threshold);
}

static bool passes_filter(struct outline *outline, const char *name, const char *other_name)
{
    const char *filter = buffer_text(&outline->filter);
    return !*filter || strcasestr(name, filter) || strcasestr(other_name, filter);
}

static uint64_t threshold_of_all(const struct filler *filler)
{
    const struct outline *outline = filler->outline;
    uint64_t whole = filler->selection->totals.event->measures.weight;
    if (outline->all == EXPANSION_DEEP)
        return part_of(whole, DEEP_PERCENT);
    bool shows_hot_path = outline->tab == TAB_TREE && outline->all == EXPANSION_DEFAULT;
    return shows_hot_path ? part_of(whole, HOT_PATH_PERCENT) : UINT64_MAX;
}

static void fill_functions(struct filler *filler)
{
    struct outline *outline = filler->outline;
    AUTO_FREE VECTOR(struct row) top = {0};
    vector_for_each (subject, &filler->tree->subjects)
        if (selection_lists(filler->selection, subject) &&
            passes_filter(outline, subject->caption.name,
                          module_name_of(filler->tree->profile, subject->caption.function)))
            vector_push(&top, (struct row){.key = keys_of_subject(filler->selection, subject).own,
                                           .subject = subject,
                                           .name = subject->caption.name,
                                           .cost = subject->sum.cost,
                                           .can_open = true,
                                           .is_inlined = subject->is_inlined});
    sort_rows(top.items, top.count, sizeof *top.items, outline->sort);
    vector_for_each (row, &top)
        add_function(filler, *row, threshold_of_all(filler));
}

static void fill_modules(struct filler *filler)
{
    const struct cost_tree *tree = filler->tree;
    /* The sums of a module are kept at the first of its subjects, which stands for it. */
    CLEANUP(map_free) struct map firsts = {0};
    AUTO_FREE struct folded_cost *sums = allocate(tree->subjects.count, sizeof *sums);
    AUTO_FREE size_t *first_of = allocate(tree->subjects.count, sizeof *first_of);
    for (size_t id = 1; id < tree->subjects.count; id++)
        if (tree->subjects.items[id].is_present) {
            union map_value *first = map_insert(&firsts, filler->selection->keys.items[id].module);
            first_of[id] = first->number = first->number ?: id;
        }
    cost_tree_for_each (id, tree)
        fold_tree_node(&sums[first_of[place_of_node(tree, id)->subject]], tree, id);
    map_for_each (first, &firsts) {
        const struct subject *subject = &tree->subjects.items[first->value.number];
        struct row row = {first->key, subject, .cost = sums[first->value.number].cost,
                          .name = module_name_of(tree->profile, subject->caption.function)};
        if (passes_filter(filler->outline, row.name, ""))
            vector_push(&filler->outline->rows, row);
    }
}

static void fill_tasks(struct filler *filler, enum zoom_kind kind)
{
    const struct profile *profile = filler->selection->profile;
    AUTO_FREE subtotal_list tasks = selection_tasks(filler->selection, kind, NULL);
    vector_for_each (task, &tasks) {
        const char *process = process_of_thread(profile, task->example->thread)->name;
        const char *thread = profile->threads.items[task->example->thread].name;
        const char *name = kind == ZOOM_THREAD && *thread ? thread : process;
        struct cost cost = {task->measures.weight, task->measures.weight, task->waiting,
                            task->measures.calls};
        if (passes_filter(filler->outline, name, process))
            vector_push(&filler->outline->rows, (struct row){.key = task->key,
                                                             .thread = task->example->thread,
                                                             .name = *name ? name : "[unknown]",
                                                             .cost = cost});
    }
}

void outline_fill(struct outline *outline, const struct selection *selection)
{
    AUTO_FREE uint32_t *scratch = allocate(selection->tree.subjects.count, sizeof *scratch);
    struct filler filler = {outline, selection, &selection->tree, .group_of_subject = scratch};
    outline->rows.count = 0;
    if (outline->tab == TAB_FUNCTIONS) {
        fill_functions(&filler);
    } else if (outline->tab == TAB_TREE) {
        add_siblings(&filler, &(struct place){0}, &(struct group){.first = 1}, RELATION_CALLEE,
                     false, threshold_of_all(&filler));
    } else {
        if (outline->tab == TAB_MODULES)
            fill_modules(&filler);
        else
            fill_tasks(&filler, outline->tab == TAB_THREADS ? ZOOM_THREAD : ZOOM_PROCESS);
        sort_rows(outline->rows.items, outline->rows.count, sizeof(struct row), outline->sort);
    }
    free(filler.first_of_subject);
    free(filler.next_of_node);
    vector_free(&filler.unordered);
    vector_for_each (spare, &filler.spares)
        siblings_free(spare);
    vector_free(&filler.spares);
}

size_t outline_rows_under(const struct outline *outline, size_t position)
{
    size_t end = position + 1;
    while (end < outline->rows.count &&
           outline->rows.items[end].level > outline->rows.items[position].level)
        end++;
    return end - position - 1;
}
