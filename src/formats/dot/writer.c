/* The call graph for Graphviz, pruned to what fits a picture. */
#include "formats/format.h"

#include "base/text.h"
#include "formats/dot/pruning.h"

#include <math.h>

/* How text is set: in at most `rows` lines of `width` characters, each with `end` after it. */
struct wrapping {
    size_t width, rows;
    const char *end;
};

static const struct wrapping in_box = {.width = 40, .rows = 3, .end = "\\n"};
static const struct wrapping in_legend = {.width = 110, .rows = 3, .end = "\\l"};

/* Graphviz reads entities and backslashes in a quoted label. */
static void add_escaped(struct buffer *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"' || text[i] == '\\')
            buffer_add_byte(out, '\\');
        if (text[i] == '&')
            buffer_add_string(out, "&amp;");
        else
            buffer_add_byte(out, (uint8_t)text[i]);
    }
}

/* Breaks after a space or a colon, if the second half of the line has one. */
static size_t size_of_row(const char *text, size_t width)
{
    size_t size = text_prefix_size(text, width);
    for (size_t end = size; text[size] && end > size / 2; end--)
        if (strchr(" :", text[end - 1]) && text[end] != ':')
            return end;
    return size;
}

/* Empties `text` into the label. */
static void add_text(struct buffer *out, struct buffer *text, const struct wrapping *wrapping)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    buffer_add_printable(&printable, buffer_text(text));
    text->size = 0;
    const char *rest = buffer_text(&printable);
    for (size_t row = 1; *rest && row <= wrapping->rows; row++) {
        size_t size = size_of_row(rest, wrapping->width);
        add_escaped(out, rest, size);
        rest += size;
        buffer_printf(out, "%s%s", *rest && row == wrapping->rows ? "..." : "", wrapping->end);
    }
}

static void describe_share(struct buffer *text, const struct totals *totals, uint64_t weight)
{
    buffer_printf(text, "%.1f%% (", percent_of(weight, totals->event->measures.weight));
    describe_weight(text, totals, weight);
    buffer_add_byte(text, ')');
}

static void add_legend(struct buffer *out, const struct totals *totals,
                       const struct call_graph *graph, size_t all_count)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *command = profile_property(totals->profile, PROPERTY_COMMAND);
    buffer_add_string(out, "  label=\"");
    buffer_add_string(&text, command ? command : "");
    add_text(out, &text, &in_legend);
    describe_amount(&text, totals);
    buffer_add_string(&text, "; ");
    describe_trust(&text, totals);
    add_text(out, &text, &in_legend);
    describe_layers(&text, totals);
    add_text(out, &text, &in_legend);
    uint64_t shown = 0;
    vector_for_each (function, &graph->functions)
        shown += function->self;
    buffer_printf(&text, "%zu of %zu functions; their own cost is ", graph->functions.count,
                  all_count);
    describe_share(&text, totals, shown);
    if (graph->functions.count < all_count)
        buffer_add_string(&text, ". A dashed call passes through others.");
    add_text(out, &text, &in_legend);
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(totals);
    vector_for_each (remark, &remarks) {
        buffer_add_string(&text, *remark);
        add_text(out, &text, &in_legend);
    }
    buffer_add_string(out, " \\l\";\n");
}

static double fraction_of(const struct totals *totals, uint64_t weight)
{
    return percent_of(weight, totals->event->measures.weight) / 100;
}

static void add_function(struct buffer *out, const struct totals *totals, size_t position,
                         const struct function_cost *cost)
{
    const struct profile *profile = totals->profile;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(out, "  n%zu [label=\"", position);
    describe_caption(&text, &cost->caption);
    add_text(out, &text, &in_box);
    buffer_printf(
        &text, "%s%s",
        profile->modules.items[profile->functions.items[cost->caption.function].module].name,
        cost->caption.inlined ? " (inlined)" : "");
    add_text(out, &text, &in_box);
    if (cost->self) {
        buffer_add_string(&text, "self ");
        describe_share(&text, totals, cost->self);
        add_text(out, &text, &in_box);
    }
    buffer_add_string(&text, "total ");
    describe_share(&text, totals, cost->total);
    add_text(out, &text, &in_box);
    if (cost->calls)
        buffer_add_string(&text, number_of(cost->calls, "call").text);
    add_text(out, &text, &in_box);
    /* The hue is the layer's, as in the flame graph. Its own cost makes a box large and deep. */
    const struct layer_style *style = layer_style(cost->caption.layer);
    double heat = sqrt(fraction_of(totals, cost->self));
    double hue = style->hue / 360.0;
    buffer_printf(out, "\", fontsize=%.0f, fillcolor=\"%.3f %.3f 1\", color=\"%.3f 0.8 0.6\"];\n",
                  10 + 16 * heat, hue, 0.12 + 0.6 * heat, hue);
}

static void add_edge(struct buffer *out, const struct totals *totals, const struct call_edge *edge)
{
    double share = fraction_of(totals, edge->weight);
    buffer_printf(out, "  n%u -> n%u [label=\" %.1f%%", edge->caller, edge->callee, 100 * share);
    if (edge->calls) {
        buffer_add_string(out, "\\n ");
        buffer_add_string(out, number_of(edge->calls, "call").text);
    }
    buffer_printf(out, "\", penwidth=%.1f, weight=%.0f%s];\n", 0.7 + 4 * share, 1 + 99 * share,
                  edge->is_indirect ? ", style=dashed" : "");
}

static void dot_write(const struct totals *totals, struct stream *stream)
{
    CLEANUP(call_graph_free) struct call_graph graph = call_graph_build(totals);
    size_t all_count = graph.functions.count;
    prune_call_graph(&graph, totals->event->measures.weight);
    struct buffer *out = &stream->pending;
    buffer_add_string(out,
                      "digraph profile {\n"
                      "  graph [fontname=\"sans-serif\", labelloc=t, labeljust=l, ranksep=0.25];\n"
                      "  node [fontname=\"sans-serif\", shape=box, style=\"filled,rounded\"];\n"
                      "  edge [fontname=\"sans-serif\", fontsize=10, color=gray40];\n");
    add_legend(out, totals, &graph, all_count);
    for (size_t i = 0; i < graph.functions.count; i++)
        add_function(out, totals, i, &graph.functions.items[i]);
    vector_for_each (edge, &graph.edges)
        add_edge(out, totals, edge);
    buffer_add_string(out, "}\n");
}

const struct format dot_format = {
    .name = "dot",
    .description = "a call graph, for Graphviz",
    .file_names = {"*.dot", "*.gv"},
    .omits_lines = true,
    .write_totals = dot_write,
};
