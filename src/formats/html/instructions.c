/* The hot instructions that go into a page, as web/page/instructions.js describes them. */
#include "formats/html/page.h"

#include "base/hash.h"
#include "disassembly/annotation.h"

#include <inttypes.h>

enum {
    MOST_BYTES = 512 << 10,
    SHARE_MIN_INVERSE = 500, /* of a function's own cost */
};

static const struct annotation_style style = {.context = 8, .is_for_sharing = true};

struct page_code {
    struct json *json;
    const struct cost_tree *tree;
    struct map positions; /* of the page's functions, by key_of() */
    size_t limit;
};

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

/* The totals have another profile than the page's stacks. */
static uint64_t key_of(const struct profile *profile, function_id id)
{
    const struct function *function = &profile->functions.items[id];
    const struct module *module = &profile->modules.items[function->module];
    return hash_mix(
        hash_mix(hash_text(function->name), hash_text(function->file) + function->line),
        hash_mix(hash_text(module->path), hash_text(module->build_id) + module->variant));
}

/* The real one, and then those that have run inlined in it. */
static void add_functions(const struct page_code *page, const struct annotation *piece)
{
    const struct profile *profile = page->tree->profile;
    CLEANUP(map_free) struct map seen = {0};
    json_array(page->json, "functions");
    vector_for_each (node, &piece->nodes) {
        const struct frame *frame = &profile->frames.items[node->frame];
        for (uint32_t i = 0; i < frame->location_count; i++) {
            function_id function = frame->locations[i].function;
            if (map_insert(&seen, function)->number++)
                continue;
            const union map_value *position = map_find(&page->positions, key_of(profile, function));
            json_number(page->json, NULL, position ? position->number : 0);
        }
    }
    json_end(page->json);
}

static void add_row(const struct page_code *page, const struct annotation_row *row)
{
    struct json *json = page->json;
    json_array(json, NULL);
    if (row->kind == ANNOTATION_PLACE) {
        json_text(json, NULL, row->cost.file);
        json_number(json, NULL, row->cost.line);
        json_text(json, NULL, row->text);
    } else if (row->kind == ANNOTATION_INSTRUCTION) {
        AUTO_FREE char *label = format_string("%" PRIx64, row->label);
        CLEANUP(buffer_free) struct buffer callees = {0};
        if (!row->names_callee)
            describe_callees(&callees, page->tree->profile, &row->cost);
        json_text(json, NULL, label);
        json_number(json, NULL, row->is_target);
        json_text(json, NULL, row->text);
        json_text(json, NULL, buffer_text(&callees));
        if (row->sampled || row->cost.sum.cost.total) {
            json_number(json, NULL, row->sampled);
            json_number(json, NULL, row->cost.sum.cost.self);
            json_number(json, NULL, row->cost.sum.cost.total);
        }
    }
    json_end(json);
}

static void add_piece(const struct page_code *page, struct annotation *piece, type_id type,
                      uint32_t position, uint64_t whole)
{
    struct json *json = page->json;
    struct error error;
    bool is_listed = annotation_list(piece, page->tree, style, &error);
    AUTO_FREE char *failure =
        is_listed ? NULL : format_string("No instructions: %s. %s", error.cause, error.remedy);
    json_object(json, NULL);
    json_number(json, "event", position);
    add_functions(page, piece);
    json_text(json, "note",
              failure ?: annotation_caveat(piece, &page->tree->profile->types.items[type]));
    json_number(json, "whole", whole);
    json_number(json, "sampled", piece->sampled);
    json_array(json, "rows");
    vector_for_each (row, &piece->rows)
        add_row(page, row);
    json_end(json);
    json_end(json);
}

static void add_event(const struct page_code *page, type_id type, uint32_t position, uint64_t whole)
{
    CLEANUP(annotations_free) struct annotations found = annotations_of(page->tree, NULL, 0, NULL);
    vector_for_each (piece, &found.list)
        if (piece->sampled && piece->sampled >= whole / SHARE_MIN_INVERSE &&
            page->json->out->size < page->limit)
            add_piece(page, piece, type, position, whole);
}

void page_add_instructions(struct json *json, const struct writing *writing,
                           const uint32_t *event_of_type)
{
    const struct totals *totals = writing->totals;
    json_rows(json, "instructions");
    if (writing->options->no_source || !totals->profile->kept_code.count) {
        json_end(json);
        return;
    }
    CLEANUP(cost_tree_free) struct cost_tree tree = cost_tree_build(totals->profile, false);
    struct page_code page = {json, &tree, .limit = json->out->size + MOST_BYTES};
    for (function_id id = 1; id < writing->profile->functions.count; id++)
        map_insert(&page.positions, key_of(writing->profile, id))->number = id;
    for (type_id type = 0; type < writing->profile->types.count; type++) {
        const struct event_tally *event = tally_of_type(totals->tally, type);
        if ((!event_of_type[type] && event != totals->event) || !event->entries.count ||
            !has_instruction_costs(&totals->profile->types.items[type]))
            continue;
        cost_tree_weigh(&tree, event);
        add_event(&page, type, event_of_type[type], event->measures.weight);
    }
    map_free(&page.positions);
    json_end(json);
}
