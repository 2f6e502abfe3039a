/* The page of web/, with the profile in it as the JSON that web/call_tree.js describes. */
#include "formats/flame/flame.h"

#include "base/text.h"
#include "formats/flame/web_files.h"
#include "profile/call_tree.h"

#include <inttypes.h>

/* The policy makes the browser itself refuse any request. */
static const char page_start[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n";

/* Adds `before`, and then the text as the page should show it. */
static void add_text(struct buffer *out, const char *before, const char *text)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    buffer_add_printable(&printable, text);
    buffer_add_string(out, before);
    buffer_add_json(out, buffer_text(&printable));
}

static void add_facts(struct buffer *out, const struct totals *totals)
{
    CLEANUP(buffer_free) struct buffer trust = {0};
    describe_amount(&trust, totals);
    buffer_add_string(&trust, ", ");
    describe_trust(&trust, totals);
    add_text(out, "\"title\":", totals_title(totals));
    add_text(out, ",\"trust\":", buffer_text(&trust));
    add_text(out, ",\"unit\":", totals->type.unit);
    buffer_add_string(out, ",\"remarks\":[");
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(totals);
    for (size_t i = 0; i < remarks.count; i++)
        add_text(out, i ? "," : "", remarks.items[i]);
    buffer_add_string(out, "],\n\"layers\":[");
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        const struct layer_style *style = layer_style(layer);
        add_text(out, layer ? ",{\"name\":" : "{\"name\":", style->name);
        buffer_printf(out, ",\"hue\":%d,\"saturation\":%d,\"weight\":%" PRIu64 "}", style->hue,
                      style->saturation, totals->by_layer[layer]);
    }
    buffer_add_byte(out, ']');
}

static void add_label(struct buffer *out, const struct profile *profile, const struct label *label)
{
    const struct function *function = &profile->functions.items[label->function];
    CLEANUP(buffer_free) struct buffer text = {0};
    describe_label(&text, label);
    add_text(out, "{\"name\":", label->name);
    add_text(out, ",\"text\":", buffer_text(&text));
    add_text(out, ",\"module\":", profile->modules.items[function->module].path);
    text.size = 0;
    describe_source(&text, profile, label);
    add_text(out, ",\"source\":", buffer_text(&text));
    buffer_printf(out, ",\"layer\":%d}", label->layer);
}

enum column {
    COLUMN_LABEL,
    COLUMN_DEPTH,
    COLUMN_SELF,
    COLUMN_SAMPLES,
    COLUMN_COUNT
};

static void add_column(struct stream *stream, const struct call_tree *tree, enum column column)
{
    static const char *const keys[COLUMN_COUNT] = {"label", "depth", "self", "samples"};
    buffer_printf(&stream->pending, ",\n\"%s\":", keys[column]);
    vector_for_each (node, &tree->nodes) {
        uint64_t values[COLUMN_COUNT] = {node->label, node->depth, node->self, node->samples};
        buffer_printf(&stream->pending, "%c%" PRIu64, node->depth ? ',' : '[', values[column]);
        stream_drain(stream);
    }
    buffer_add_byte(&stream->pending, ']');
}

static void add_profile(struct stream *stream, const struct totals *totals)
{
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_build(totals);
    struct buffer *out = &stream->pending;
    buffer_add_byte(out, '{');
    add_facts(out, totals);
    buffer_add_string(out, ",\n\"labels\":[");
    for (size_t i = 0; i < tree.labels.count; i++) {
        buffer_add_string(out, i ? ",\n" : "");
        add_label(out, totals->profile, &tree.labels.items[i]);
        stream_drain(stream);
    }
    buffer_add_byte(out, ']');
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        add_column(stream, &tree, column);
    buffer_add_byte(out, '}');
}

void html_write(const struct totals *totals, struct stream *stream)
{
    struct buffer *out = &stream->pending;
    buffer_printf(out, "%s<title>", page_start);
    buffer_add_xml(out, totals_title(totals));
    buffer_printf(out, " - Stackwell</title>\n<style>\n%s</style>\n</head>\n<body>\n%s",
                  web_page_style, web_page_markup);
    buffer_add_string(out, "<script id=\"profile\" type=\"application/json\">");
    add_profile(stream, totals);
    buffer_printf(out, "</script>\n<script>\n\"use strict\";\n%s</script>\n</body>\n</html>\n",
                  web_page_script);
}
