#include "ui/report/instruction_listing.h"

#include "base/system.h"
#include "base/text.h"
#include "ui/names.h"

#include <ctype.h>

enum {
    SOURCE_LENGTH_MAX = 120,
};

/* A file that no frame names cannot be checked against the code, so it is not read. */
static void read_if_sampled(const struct source_finder *sources, const char *path,
                            struct source_file *file)
{
    map_for_each (claim, &sources->claims) {
        const char *sampled = (const char *)(uintptr_t)claim->key;
        if (strcmp(sampled, path) == 0)
            source_finder_read(sources, sampled, file, &(struct error){0});
    }
}

static void add_source_text(struct buffer *text, const char *line)
{
    while (isspace((uint8_t)*line))
        line++;
    size_t size = text_prefix_size(line, SOURCE_LENGTH_MAX);
    buffer_add_string(text, size ? "  " : "");
    for (size_t i = 0; i < size; i++)
        buffer_add_byte(text, line[i] == '\t' ? ' ' : (uint8_t)line[i]);
    buffer_add_string(text, line[size] ? "..." : "");
}

/* `files` has those that were asked for so far, by the address of their paths. */
static char *text_of_place(const struct source_finder *sources, struct map *files,
                           const struct annotation_row *place)
{
    const char *path = place->cost.file;
    struct source_file *file = map_pointer(files, (uintptr_t)path);
    if (!file) {
        file = map_find_or_add(files, (uintptr_t)path, sizeof *file);
        read_if_sampled(sources, path, file);
    }
    struct buffer text = {0};
    if (place->cost.line)
        buffer_printf(&text, "%s:%u", base_name(path), place->cost.line);
    else
        buffer_add_string(&text, "(no line information)");
    add_source_text(&text, source_file_line(file, place->cost.line) ?: "");
    if (*place->text) {
        buffer_add_string(&text, "    [");
        add_short_name(&text, place->text);
        buffer_add_byte(&text, ']');
    }
    return buffer_text(&text);
}

void listing_add_instructions(listing *rows, const struct source_finder *sources,
                              const struct annotation *annotation)
{
    CLEANUP(map_free_with_values) struct map files = {0};
    vector_for_each (row, &annotation->rows) {
        struct listing_row added = {.annotation = annotation, .annotated = row};
        if (row->kind == ANNOTATION_PLACE) {
            added.kind = LISTING_PLACE;
            added.text = text_of_place(sources, &files, row);
        } else {
            added.kind = row->kind == ANNOTATION_SKIPPED ? LISTING_SKIPPED : LISTING_INSTRUCTION;
            added.text = copy_string(row->text);
            added.cost = row->cost.sum.cost.total ? &row->cost : NULL;
        }
        vector_push(rows, added);
    }
    map_for_each (entry, &files)
        source_file_free(entry->value.pointer);
}

bool check_has_instructions(const struct totals *totals, function_id function,
                            const struct annotations *found, struct error *error)
{
    const struct function *row = &totals->profile->functions.items[function];
    const struct module *module = &totals->profile->modules.items[row->module];
    if (!has_instruction_costs(&totals->type))
        return fail(error, "Sample the program with `stackwell record`.",
                    "traced calls have no instructions");
    if (found->list.count)
        return true;
    if (code_is_interpreted(row->kind))
        return fail(error, "Its source has the cost of each line.",
                    "%s is interpreted, so it has no instructions", row->name);
    if (row->synthetic || row->kind == CODE_KERNEL)
        return fail(error, row->synthetic ? NULL : "Kernel frames have only names.",
                    "%s has no instructions to show", row->name);
    if (!found->missing.cost.total)
        return fail(error, "Choose another event with --event.", "%s has no samples of %s",
                    row->name, totals->type.name);
    const char *remedy = profile_property(totals->profile, PROPERTY_SAMPLER)
                             ? "A recording keeps the code of its hot functions, unless it has "
                               "--no-source. Record for longer, or raise the rate with -F."
                             : "A recording of `stackwell record` keeps the code of its hot "
                               "functions.";
    if (row->kind != CODE_NATIVE || !*module->build_id)
        return fail(error, remedy, "the profile has not kept the code of %s", row->name);
    fail(error, NULL,
         "the profile has not kept the code of %s, and no %s with the build id %s has it",
         row->name, module->path, module->build_id);
    return fail_remedy(error, "Name that file's folder with --symfs. %s", remedy);
}

char *note_on_missing_code(const struct totals *totals, const struct annotations *found)
{
    const struct cost *cost = &found->missing.cost;
    uint64_t whole = totals->event->measures.weight;
    return cost->total
               ? format_string("Not listed, since that code was not kept: self %.2f%%, "
                               "total %.2f%%.",
                               percent_of(cost->self, whole), percent_of(cost->total, whole))
               : NULL;
}
