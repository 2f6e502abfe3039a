#include "ui/report/report.h"

#include "resolve/offline/disk_code.h"
#include "ui/fields.h"
#include "ui/names.h"
#include "ui/report/instruction_listing.h"
#include "ui/report/listing_text.h"

enum {
    PIECES_MAX = 20
};

static const struct annotation_style style = {.whole_up_to = 250, .context = 12};

static bool is_among(const function_list *functions, function_id function)
{
    vector_for_each (id, functions)
        if (*id == function)
            return true;
    return false;
}

static void add_piece(struct buffer *out, const struct totals *totals,
                      const struct source_finder *sources, const function_list *wanted,
                      const struct annotation *piece)
{
    if (!is_among(wanted, piece->host)) {
        AUTO_FREE char *inlined = title_of_function(totals->profile, wanted->items[0], piece->host);
        add_listing_heading(out, totals, inlined, &piece->wanted.cost);
        out->size--; /* the next heading begins with a blank line */
    }
    AUTO_FREE char *host = title_of_function(totals->profile, piece->host, 0);
    AUTO_FREE char *title =
        format_string("%s%s", host, piece->has_inlined_samples ? " with what it inlines" : "");
    add_listing_heading(out, totals, title, &piece->sum.cost);
    CLEANUP(listing_free) listing rows = {0};
    listing_add_instructions(&rows, sources, piece);
    add_listing(out, totals, &rows);
}

bool report_instructions(struct buffer *out, const struct totals *totals, const char *name,
                         const char *symfs, struct error *error)
{
    AUTO_FREE function_list functions = {0};
    if (!find_functions(totals->profile, name, &functions, error))
        return false;
    CLEANUP(cost_tree_free) struct cost_tree tree = cost_tree_of(totals);
    CLEANUP(disk_code_free) struct disk_code disk = disk_code_new(symfs);
    CLEANUP(annotations_free)
    struct annotations found =
        annotations_of(&tree, functions.items, functions.count, &disk.supplier);
    if (!check_has_instructions(totals, functions.items[0], &found, error))
        return false;
    size_t count = min_u64(found.list.count, PIECES_MAX);
    for (size_t i = 0; i < count; i++)
        if (!annotation_list(&found.list.items[i], &tree, style, error))
            return false;

    add_basis_of_shares(out, totals);
    add_field(out, "Sampled:", "a share of the samples in that code itself, as in perf annotate.");
    add_field(out, "Note:", annotation_caveat(found.list.items, &totals->type));
    AUTO_FREE char *missing = note_on_missing_code(totals, &found);
    add_field(out, "Note:", missing);
    CLEANUP(source_finder_free)
    struct source_finder sources = source_finder_new(totals, SOURCE_FOR_USER);
    for (size_t i = 0; i < count; i++)
        add_piece(out, totals, &sources, &functions, &found.list.items[i]);
    if (found.list.count > count)
        buffer_printf(out, "\nand %zu cheaper ones\n", found.list.count - count);
    return true;
}
