/* A flame graph as an image, with the root at the top. web/svg.js brings it to life. */
#include "formats/flame/flame.h"

#include "base/text.h"
#include "formats/flame/web_files.h"
#include "profile/call_tree.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    IMAGE_WIDTH = 1200,
    MARGIN = 10,
    ROW_HEIGHT = 18,
    BASELINE = 13, /* below the top of a row */
    TITLE_HEIGHT = 34,
    TITLE_CHARACTERS = 125,
    LINE_CHARACTERS = 162,
};

#define CHARACTER_WIDTH 7.25
#define NARROWEST_FRAME 0.1

/* A node that is wide enough to be drawn. */
struct box {
    const struct call_node *node;
    uint64_t start; /* the weight to its left */
};

struct picture {
    const struct totals *totals;
    struct call_tree tree;
    double scale; /* pixels for one unit of weight */
    VECTOR(struct box) boxes;
    uint32_t rows;
    int top; /* of what is written next */
};

/* Of the narrowest frames, those that straddle a pixel stand in for the rest. */
static bool is_drawn(const struct picture *picture, uint64_t start, uint64_t total)
{
    double left = (double)start * picture->scale;
    double width = (double)total * picture->scale;
    return width >= NARROWEST_FRAME || floor(left) < floor(left + width);
}

static void lay_out(struct picture *picture)
{
    uint64_t whole = picture->tree.nodes.items[0].total;
    picture->scale = whole ? (IMAGE_WIDTH - 2.0 * MARGIN) / (double)whole : 0;
    VECTOR(uint64_t) next_start = {0}; /* by depth */
    vector_push(&next_start, 0);
    vector_for_each (node, &picture->tree.nodes) {
        vector_resize(&next_start, (size_t)node->depth + 2);
        uint64_t start = next_start.items[node->depth];
        next_start.items[node->depth] += node->total;
        next_start.items[node->depth + 1] = start;
        if (is_drawn(picture, start, node->total)) {
            vector_push(&picture->boxes, (struct box){node, start});
            picture->rows = (uint32_t)max_u64(picture->rows, node->depth + 1);
        }
    }
    vector_free(&next_start);
}

/* In hexadecimal, which more image programs understand than hsl(). */
static void add_colour(struct buffer *out, enum layer layer, const char *name)
{
    unsigned hash = 4;
    for (; *name; name++)
        hash = (hash * 31 + (uint8_t)*name) % 1009;
    const struct layer_style *style = layer_style(layer);
    double lightness = (68 + hash % 9) / 100.0;
    double spread = style->saturation / 100.0 * (1 - lightness);
    static const int phases[] = {0, 8, 4}; /* of red, green and blue, in twelfths of the circle */
    buffer_add_byte(out, '#');
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        double phase = fmod(phases[i] + style->hue / 30.0, 12);
        double value = lightness - spread * fmax(-1, fmin(fmin(phase - 3, 9 - phase), 1));
        buffer_printf(out, "%02lx", lround(255 * value));
    }
}

/* Adds as much of the text as fits in `room` characters. */
static void add_fitted(struct buffer *out, const char *text, size_t room)
{
    CLEANUP(buffer_free) struct buffer shown = {0};
    buffer_add_printable(&shown, text);
    if (text_length(buffer_text(&shown)) > room) {
        shown.size = text_prefix_size(shown.bytes, room - 1);
        buffer_add_string(&shown, "…");
    }
    buffer_add_xml(out, buffer_text(&shown));
}

/* Text across the image, broken at spaces into as many rows as it needs. */
static void add_paragraph(struct buffer *out, struct picture *picture, const char *style,
                          const char *text)
{
    while (*text) {
        size_t size = text_prefix_size(text, LINE_CHARACTERS);
        const char *space = text[size] ? memrchr(text, ' ', size) : NULL;
        size = space ? (size_t)(space - text) + 1 : size;
        CLEANUP(buffer_free) struct buffer row = {0};
        buffer_add(&row, text, size);
        buffer_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", style, MARGIN,
                      picture->top + BASELINE);
        buffer_add_xml(out, buffer_text(&row));
        buffer_add_string(out, "</text>\n");
        picture->top += ROW_HEIGHT;
        text += size;
    }
}

static void add_legend(struct buffer *out, struct picture *picture)
{
    const struct totals *totals = picture->totals;
    bool used[LAYER_COUNT] = {0};
    vector_for_each (label, &picture->tree.labels)
        used[label->layer] = label->function;
    double x = MARGIN;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        if (!used[layer])
            continue;
        buffer_printf(out, "<rect x=\"%.0f\" y=\"%d\" width=\"11\" height=\"11\" fill=\"", x,
                      picture->top + 3);
        add_colour(out, layer, "");
        buffer_printf(out, "\"/><text x=\"%.0f\" y=\"%d\">", x + 15, picture->top + BASELINE);
        size_t start = out->size;
        buffer_add_string(out, layer_style(layer)->name);
        if (totals->by_layer[layer])
            buffer_printf(out, " %.1f%%",
                          percent_of(totals->by_layer[layer], totals->event->weight));
        x += (double)(out->size - start + 4) * CHARACTER_WIDTH;
        buffer_add_string(out, "</text>\n");
    }
    picture->top += ROW_HEIGHT;
}

static void add_header(struct buffer *out, struct picture *picture)
{
    buffer_printf(out, "<text id=\"title\" x=\"%d\" y=\"%d\">", MARGIN, TITLE_HEIGHT - MARGIN);
    add_fitted(out, totals_title(picture->totals), TITLE_CHARACTERS);
    buffer_add_string(out, "</text>\n");
    picture->top = TITLE_HEIGHT;
    add_legend(out, picture);
    CLEANUP(buffer_free) struct buffer trust = {0};
    describe_amount(&trust, picture->totals);
    buffer_add_string(&trust, ", ");
    describe_trust(&trust, picture->totals);
    add_paragraph(out, picture, "trust", buffer_text(&trust));
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(picture->totals);
    vector_for_each (remark, &remarks)
        add_paragraph(out, picture, "remark", *remark);
    picture->top += MARGIN;
}

/* Adds a line to a tooltip, unless the text is empty, and empties the text. */
static void add_tooltip_line(struct buffer *out, struct buffer *text)
{
    if (text->size)
        buffer_add_byte(out, '\n');
    buffer_add_xml(out, buffer_text(text));
    text->size = 0;
}

/* What follows the name in a frame's tooltip. */
static void add_details(struct buffer *out, const struct totals *totals,
                        const struct call_node *node, const struct label *label)
{
    const struct profile *profile = totals->profile;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "total %.2f%% (", percent_of(node->total, totals->event->weight));
    describe_weight(&text, totals, node->total);
    buffer_printf(&text, "), self %.2f%% (", percent_of(node->self, totals->event->weight));
    describe_weight(&text, totals, node->self);
    buffer_add_byte(&text, ')');
    add_tooltip_line(out, &text);
    if (label->function) {
        const char *module =
            profile->modules.items[profile->functions.items[label->function].module].name;
        buffer_printf(&text, "%s%s%s", layer_style(label->layer)->name, *module ? " in " : "",
                      module);
        add_tooltip_line(out, &text);
    }
    describe_source(&text, profile, label);
    add_tooltip_line(out, &text);
}

static void add_box(struct buffer *out, const struct picture *picture, const struct box *box)
{
    const struct call_node *node = box->node;
    const struct label *label = &picture->tree.labels.items[node->label];
    CLEANUP(buffer_free) struct buffer name = {0};
    describe_label(&name, label);
    buffer_printf(out, "<g data-place=\"%" PRIu64 " %" PRIu64 " %u\"><title>", box->start,
                  node->total, node->depth);
    buffer_add_xml(out, buffer_text(&name));
    add_details(out, picture->totals, node, label);

    double x = MARGIN + (double)box->start * picture->scale;
    double width = fmax((double)node->total * picture->scale, NARROWEST_FRAME);
    uint64_t y = (uint64_t)picture->top + (uint64_t)node->depth * ROW_HEIGHT;
    buffer_printf(out,
                  "</title><rect x=\"%.2f\" y=\"%" PRIu64 "\" width=\"%.2f\" height=\"%d\" fill=\"",
                  x, y, width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1);
    add_colour(out, label->layer, label->name);
    buffer_printf(out, "\"/><text x=\"%.1f\" y=\"%" PRIu64 "\">", x + CHARACTER_WIDTH / 2,
                  y + BASELINE);
    size_t characters = (size_t)(width / CHARACTER_WIDTH);
    if (characters > 3)
        add_fitted(out, buffer_text(&name), characters - 1);
    buffer_add_string(out, "</text></g>\n");
}

static void add_start(struct buffer *out, const struct picture *picture)
{
    uint64_t height = (uint64_t)picture->top + (uint64_t)picture->rows * ROW_HEIGHT + MARGIN;
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu64
                  "\" viewBox=\"0 0 %d %" PRIu64
                  "\" data-margin=\"%d\" data-character-width=\"%g\"%s>\n"
                  "<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  IMAGE_WIDTH, height, IMAGE_WIDTH, height, MARGIN, CHARACTER_WIDTH,
                  picture->boxes.count < picture->tree.nodes.count ? " data-omitted=\"\"" : "",
                  web_svg_style);
}

void svg_write(const struct totals *totals, struct stream *stream)
{
    struct buffer *out = &stream->pending;
    struct picture picture = {.totals = totals, .tree = call_tree_build(totals)};
    lay_out(&picture);
    /* The header decides the height, which has to be written before it. */
    CLEANUP(buffer_free) struct buffer header = {0};
    add_header(&header, &picture);
    add_start(out, &picture);
    buffer_printf(out, "%s<g id=\"frames\">\n", buffer_text(&header));
    vector_for_each (box, &picture.boxes) {
        add_box(out, &picture, box);
        stream_drain(stream);
    }
    buffer_printf(out, "</g>\n<script><![CDATA[\n\"use strict\";\n%s]]></script>\n</svg>\n",
                  web_svg_script);
    vector_free(&picture.boxes);
    call_tree_free(&picture.tree);
}
