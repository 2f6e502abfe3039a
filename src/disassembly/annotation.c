#include "disassembly/annotation.h"

#include "disassembly/printer.h"
#include "profile/heap.h"

#include <inttypes.h>

enum {
    OWN_NAME_SIZE_MAX = 32, /* a longer one is left out of the branches within its function */
    SHARED_DIGITS_MAX = 4,
};

struct gathering {
    const struct profile *profile;
    struct code_supplier *supplier;
    bool *is_wanted; /* by function; NULL for all */
    struct annotations found;
    struct map positions; /* in the list, by the address of a kept_code */
};

/* What is known of one frame. */
struct frame_verdict {
    bool is_judged, is_wanted;
    const struct kept_code *code;
};

static struct frame_verdict judge_frame(const struct gathering *gathering, frame_id id)
{
    const struct frame *frame = &gathering->profile->frames.items[id];
    struct frame_verdict verdict = {.is_judged = true, .is_wanted = !gathering->is_wanted};
    for (uint32_t i = 0; i < frame->location_count && gathering->is_wanted; i++)
        verdict.is_wanted |= gathering->is_wanted[frame->locations[i].function];
    verdict.code = verdict.is_wanted ? kept_code_of_frame(gathering->profile, frame) : NULL;
    if (verdict.is_wanted && !verdict.code && gathering->supplier)
        verdict.code = gathering->supplier->find(gathering->supplier, gathering->profile, frame);
    return verdict;
}

static frame_id *frames_by_node(const struct cost_tree *tree)
{
    frame_id *frames = allocate(tree->nodes.count, sizeof *frames);
    for (stack_id id = 1; id < tree->profile->stacks.count; id++) {
        frame_id frame = tree->profile->stacks.items[id].frame;
        if (tree->profile->frames.items[frame].location_count)
            frames[tree->node_of_stack[id]] = frame;
    }
    return frames;
}

static struct annotation *annotation_for(struct gathering *gathering, const struct kept_code *code,
                                         const struct frame *frame)
{
    uint32_t position = map_position(&gathering->positions, (uintptr_t)code);
    if (position == gathering->found.list.count)
        vector_push(&gathering->found.list,
                    (struct annotation){.code = code, .host = frame->locations[0].function});
    return &gathering->found.list.items[position];
}

/* The rest of a function into which a wanted one is inlined has its costs too. */
static void find_hosts(const struct gathering *gathering, struct frame_verdict *verdicts)
{
    const struct profile *profile = gathering->profile;
    CLEANUP(hash_index_free) struct hash_index by_host = {0};
    vector_for_each (annotation, &gathering->found.list)
        hash_index_add(&by_host, annotation->host,
                       (uint32_t)(annotation - gathering->found.list.items));
    for (frame_id id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        if (!verdicts[id].is_judged || verdicts[id].is_wanted)
            continue;
        hash_index_for_each (probe, &by_host, frame->locations[0].function) {
            const struct annotation *annotation = &gathering->found.list.items[probe.row];
            if (annotation->host == frame->locations[0].function &&
                frame->address - annotation->code->start < annotation->code->size &&
                (!annotation->code->module ||
                 kept_code_of_frame(profile, frame) == annotation->code))
                verdicts[id].code = annotation->code;
        }
    }
}

static int compare_annotations(const void *left, const void *right)
{
    const struct annotation *a = left;
    const struct annotation *b = right;
    return compare_u64(b->wanted.cost.self, a->wanted.cost.self)
               ?: compare_u64(b->wanted.cost.total, a->wanted.cost.total)
               ?: compare_u64(a->nodes.items[0].node, b->nodes.items[0].node);
}

static void add_node(struct annotation *annotation, const struct cost_tree *tree,
                     struct annotated_node added)
{
    uint32_t flags = tree->profile->frames.items[added.frame].flags;
    vector_push(&annotation->nodes, added);
    fold_tree_node(&annotation->sum, tree, added.node);
    if (added.is_wanted)
        fold_tree_node(&annotation->wanted, tree, added.node);
    if (!(flags & FRAME_RETURN))
        annotation->sampled += node_cost(tree, added.node).self;
    annotation->has_inlined_samples |= place_of_node(tree, added.node)->is_inlined;
    annotation->moves_samples |= (flags & FRAME_INTERRUPTED) != 0;
}

struct annotations annotations_of(const struct cost_tree *tree, const function_id *functions,
                                  size_t count, struct code_supplier *supplier)
{
    const struct profile *profile = tree->profile;
    AUTO_FREE bool *is_wanted = count ? allocate(profile->functions.count, sizeof(bool)) : NULL;
    for (size_t i = 0; i < count; i++)
        is_wanted[functions[i]] = true;
    struct gathering gathering = {profile, supplier, .is_wanted = is_wanted};
    AUTO_FREE frame_id *frames = frames_by_node(tree);
    AUTO_FREE struct frame_verdict *verdicts = allocate(profile->frames.count, sizeof *verdicts);
    cost_tree_for_each (id, tree) {
        struct frame_verdict *verdict = &verdicts[frames[id]];
        if (!frames[id] || verdict->is_judged)
            continue;
        *verdict = judge_frame(&gathering, frames[id]);
        if (verdict->code)
            annotation_for(&gathering, verdict->code, &profile->frames.items[frames[id]]);
    }
    find_hosts(&gathering, verdicts);
    cost_tree_for_each (id, tree) {
        const struct frame_verdict *verdict = &verdicts[frames[id]];
        if (verdict->code)
            add_node(annotation_for(&gathering, verdict->code, &profile->frames.items[frames[id]]),
                     tree, (struct annotated_node){id, frames[id], verdict->is_wanted});
        else if (verdict->is_wanted)
            fold_tree_node(&gathering.found.missing, tree, id);
    }
    map_free(&gathering.positions);
    vector_sort(&gathering.found.list, compare_annotations);
    return gathering.found;
}

void annotations_free(struct annotations *annotations)
{
    vector_for_each (annotation, &annotations->list) {
        vector_for_each (row, &annotation->rows)
            free(row->text);
        vector_free(&annotation->rows);
        vector_free(&annotation->nodes);
    }
    vector_free(&annotations->list);
    *annotations = (struct annotations){0};
}

struct instruction_cost {
    struct line_cost cost;
    uint64_t sampled;
    bool is_listed;
};

struct lister {
    struct annotation *annotation;
    const struct cost_tree *tree;
    struct annotation_style style;
    bool is_generated;
    struct printer printer;
    instruction_list instructions;
    struct instruction_cost *costs; /* for each of those */
    struct map names;               /* by address */
};

static void lister_free(struct lister *lister)
{
    printer_close(&lister->printer);
    vector_free(&lister->instructions);
    free(lister->costs);
    map_free(&lister->names);
}

static void decode(struct lister *lister)
{
    const struct kept_code *code = lister->annotation->code;
    AUTO_FREE address_list starts = {0};
    vector_for_each (node, &lister->annotation->nodes) {
        const struct frame *frame = &lister->tree->profile->frames.items[node->frame];
        vector_push(&starts, frame->address + (frame->flags & FRAME_RETURN ? 1 : 0));
    }
    lister->instructions = instructions_of(code->encoding, kept_code_bytes(code), &starts);
    for (uint32_t i = 0; i < code->target_count; i++) {
        const struct code_target *target = &code->targets[i];
        struct machine_instruction *own =
            instruction_around(&lister->instructions, target->address);
        if (own)
            own->is_entry = true;
        else
            map_insert(&lister->names, target->address)->pointer =
                (void *)code->texts[target->name];
    }
    instructions_link(&lister->instructions);
    lister->costs = allocate(lister->instructions.count, sizeof *lister->costs);
}

static void list_around(struct lister *lister, size_t position)
{
    size_t context = lister->style.context;
    for (size_t i = position - min_u64(position, context);
         i <= position + context && i < lister->instructions.count; i++)
        lister->costs[i].is_listed = true;
}

static void weigh(struct lister *lister)
{
    const struct cost_tree *tree = lister->tree;
    CLEANUP(fold_free) struct fold by_callee = {0};
    vector_for_each (node, &lister->annotation->nodes) {
        const struct frame *frame = &tree->profile->frames.items[node->frame];
        const struct tree_node *weighed = &tree->nodes.items[node->node];
        const struct machine_instruction *at =
            instruction_around(&lister->instructions, frame->address);
        if (!at)
            continue;
        uint32_t own = (uint32_t)(at - lister->instructions.items);
        uint32_t cause = frame->flags & FRAME_INTERRUPTED ? at->cause : own;
        lister->costs[own].sampled +=
            frame->flags & FRAME_RETURN ? 0 : node_cost(tree, node->node).self;
        fold_tree_node(&lister->costs[cause].cost.sum, tree, node->node);
        for (uint32_t id = node->node + 1; id < weighed->end; id = tree->nodes.items[id].end) {
            uint64_t call = key_of_pair(cause, place_of_node(tree, id)->location->function);
            if (node_is_present(tree, id))
                fold_tree_node(fold_at(&by_callee, call), tree, id);
        }
        if (node->is_wanted) {
            list_around(lister, own);
            list_around(lister, cause);
        }
    }
    vector_for_each (row, &by_callee.rows)
        line_cost_add_callee(&lister->costs[row->key >> 32].cost, (function_id)row->key,
                             row->sum.cost.total);
}

static uint64_t label_of(const struct lister *lister, uint64_t address)
{
    return address - (lister->is_generated ? lister->annotation->code->start : 0);
}

/* The addresses and the constants in generated code are values that its process had. */
static void hide_large_numbers(struct buffer *text)
{
    for (char *number = buffer_text(text); (number = strstr(number, "0x"));) {
        number += strlen("0x");
        size_t digits = strspn(number, "0123456789abcdef");
        if (digits <= SHARED_DIGITS_MAX)
            continue;
        memset(number, '.', 3);
        memmove(number + 3, number + digits, strlen(number + digits) + 1);
        text->size -= digits - 3;
    }
}

static void add_own_target(const struct lister *lister, uint64_t target, struct buffer *text)
{
    const char *name = lister->tree->profile->functions.items[lister->annotation->host].bare_name;
    uint64_t offset = target - lister->annotation->code->start;
    buffer_printf(text, " %" PRIx64, label_of(lister, target));
    if (!offset)
        buffer_printf(text, " <%s>", name);
    else if (!lister->is_generated)
        buffer_printf(text, " <%s+0x%" PRIx64 ">", strlen(name) > OWN_NAME_SIZE_MAX ? "" : name,
                      offset);
}

static struct annotation_row row_of_instruction(struct lister *lister, size_t position)
{
    const struct machine_instruction *instruction = &lister->instructions.items[position];
    struct annotation_row row = {
        .kind = ANNOTATION_INSTRUCTION,
        .cost = lister->costs[position].cost,
        .sampled = lister->costs[position].sampled,
        .label = label_of(lister, instruction->address),
        .is_target = position && (instruction->is_target || instruction->is_entry),
        .has_target =
            instruction->target && instruction_around(&lister->instructions, instruction->target),
        .target = label_of(lister, instruction->target),
    };
    struct buffer text = {0};
    if (instruction->flow == FLOW_DATA && lister->style.is_for_sharing)
        buffer_add_string(&text, "(data)");
    else
        printer_add(&lister->printer, instruction, &text);
    const char *name = map_pointer(&lister->names, instruction->target ?: instruction->reference);
    if (instruction->target && !row.has_target && !(name && lister->is_generated))
        buffer_printf(&text, " %s%" PRIx64, lister->is_generated ? "0x" : "", instruction->target);
    if (lister->is_generated && lister->style.is_for_sharing)
        hide_large_numbers(&text);
    if (row.has_target)
        add_own_target(lister, instruction->target, &text);
    else if (name)
        buffer_printf(&text, " <%s>", name);
    row.names_callee = instruction->flow == FLOW_CALL && (name || row.has_target);
    row.text = buffer_text(&text);
    return row;
}

static struct annotation_row row_of_place(const struct kept_code *code,
                                          const struct code_line *line)
{
    struct buffer text = {0};
    if (line->inlined)
        buffer_printf(&text, "in %s", code->texts[line->inlined]);
    if (line->inlined && line->own_line)
        buffer_printf(&text, ", inlined at line %u", line->own_line);
    return (struct annotation_row){ANNOTATION_PLACE, buffer_text(&text),
                                   .cost = {.file = code->texts[line->file], .line = line->line},
                                   .own_line = line->own_line};
}

static void add_rows(struct lister *lister)
{
    struct annotation *annotation = lister->annotation;
    const struct kept_code *code = annotation->code;
    bool is_whole = lister->instructions.count <= lister->style.whole_up_to;
    uint32_t lines_begun = 0;
    uint32_t lines_shown = 0;
    size_t skipped = 0;
    for (size_t i = 0; i < lister->instructions.count; i++) {
        uint64_t offset = lister->instructions.items[i].address - code->start;
        while (lines_begun < code->line_count && code->lines[lines_begun].offset <= offset)
            lines_begun++;
        if (!is_whole && !lister->costs[i].is_listed) {
            if (!skipped++)
                vector_push(&annotation->rows, (struct annotation_row){ANNOTATION_SKIPPED,
                                                                       .text = copy_string("...")});
            /* An `it` that is not listed still gives the next instructions their conditions. */
            if (code->encoding == ENCODING_THUMB)
                free(row_of_instruction(lister, i).text);
            continue;
        }
        if (lines_begun && (lines_begun != lines_shown || skipped))
            vector_push(&annotation->rows, row_of_place(code, &code->lines[lines_begun - 1]));
        lines_shown = lines_begun;
        skipped = 0;
        vector_push(&annotation->rows, row_of_instruction(lister, i));
    }
}

bool annotation_list(struct annotation *annotation, const struct cost_tree *tree,
                     struct annotation_style style, struct error *error)
{
    CLEANUP(lister_free)
    struct lister lister = {annotation, tree, style,
                            .is_generated = tree->profile->functions.items[annotation->host].kind !=
                                            CODE_NATIVE};
    if (!printer_open(&lister.printer, annotation->code, error))
        return false;
    decode(&lister);
    weigh(&lister);
    add_rows(&lister);
    return true;
}

bool has_instruction_costs(const struct event_type *type)
{
    return !(type->attributes & TYPE_COUNTED);
}

const char *annotation_caveat(const struct annotation *annotation, const struct event_type *type)
{
    if (annotation->moves_samples)
        return "A timer's sample lands on the instruction after the slow one. Sampled shows where "
               "they landed. Self has them on the instruction that ran before, unless several lead "
               "there.";
    if (!annotation->sampled || type->is_tracepoint || type->attributes & TYPE_OF_MEMORY)
        return "";
    if (type->attributes & (TYPE_CPU_TIME | TYPE_WALL_TIME))
        return "A timer's sample tends to land after the slow instruction. These costs are where "
               "the samples landed.";
    return "A hardware counter's sample lands some instructions after its cause, unless the event "
           "is precise (:p).";
}
