#include "formats/flame/image.h"

#include "base/text.h"
#include "formats/flame/web_files.h"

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

/* Of the narrowest frames, those that straddle a pixel stand in for the rest. */
static bool is_drawn(const struct flame_image *image, uint64_t start, uint64_t total)
{
    double left = (double)start * image->scale;
    double width = (double)total * image->scale;
    return width >= NARROWEST_FRAME || floor(left) < floor(left + width);
}

static void lay_out(struct flame_image *image)
{
    uint64_t whole = image->tree->nodes.items[0].total;
    image->scale = whole ? (IMAGE_WIDTH - 2.0 * MARGIN) / (double)whole : 0;
    VECTOR(uint64_t) next_start = {0}; /* by depth */
    vector_push(&next_start, 0);
    vector_for_each (node, &image->tree->nodes) {
        vector_resize(&next_start, (size_t)node->depth + 2);
        uint64_t start = next_start.items[node->depth];
        next_start.items[node->depth] += node->total;
        next_start.items[node->depth + 1] = start;
        if (is_drawn(image, start, node->total)) {
            vector_push(&image->boxes, (struct flame_box){node, start});
            image->rows = (uint32_t)max_u64(image->rows, node->depth + 1);
        }
    }
    vector_free(&next_start);
}

/* The colour is in hexadecimal, which more image programs understand than hsl(). */
static void add_look(struct buffer *out, struct flame_look look)
{
    double lightness = look.lightness / 100.0;
    double spread = look.saturation / 100.0 * fmin(lightness, 1 - lightness);
    static const int phases[] = {0, 8, 4}; /* of red, green and blue, in twelfths of the circle */
    buffer_add_string(out, " fill=\"#");
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        double phase = fmod(phases[i] + look.hue / 30.0, 12);
        double value = lightness - spread * fmax(-1, fmin(fmin(phase - 3, 9 - phase), 1));
        buffer_printf(out, "%02lx", lround(255 * value));
    }
    buffer_add_string(out, look.dashed ? "\" stroke=\"#3b5b8c\" stroke-dasharray=\"3 2\"" : "\"");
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

void flame_image_add_title(struct flame_image *image, const char *text)
{
    buffer_printf(&image->header, "<text id=\"title\" x=\"%d\" y=\"%d\">", MARGIN,
                  TITLE_HEIGHT - MARGIN);
    add_fitted(&image->header, text, TITLE_CHARACTERS);
    buffer_add_string(&image->header, "</text>\n");
    image->top = TITLE_HEIGHT;
}

void flame_image_add_key(struct flame_image *image, struct flame_look look, const char *text)
{
    struct buffer *out = &image->header;
    if (image->key_x <= 0) {
        image->key_x = MARGIN;
        image->top += ROW_HEIGHT;
    }
    int top = image->top - ROW_HEIGHT;
    buffer_printf(out, "<rect x=\"%.0f\" y=\"%d\" width=\"11\" height=\"11\"", image->key_x,
                  top + 3);
    add_look(out, look);
    buffer_printf(out, "/><text x=\"%.0f\" y=\"%d\">", image->key_x + 15, top + BASELINE);
    buffer_add_xml(out, text);
    buffer_add_string(out, "</text>\n");
    image->key_x += (double)(text_length(text) + 4) * CHARACTER_WIDTH;
}

static void add_paragraph(struct flame_image *image, const char *style, const char *text)
{
    struct buffer *out = &image->header;
    image->key_x = 0;
    while (*text) {
        size_t size = text_prefix_size(text, LINE_CHARACTERS);
        const char *space = text[size] ? memrchr(text, ' ', size) : NULL;
        size = space ? (size_t)(space - text) + 1 : size;
        CLEANUP(buffer_free) struct buffer row = {0};
        buffer_add(&row, text, size);
        buffer_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", style, MARGIN,
                      image->top + BASELINE);
        buffer_add_xml(out, buffer_text(&row));
        buffer_add_string(out, "</text>\n");
        image->top += ROW_HEIGHT;
        text += size;
    }
}

void flame_image_add_paragraph(struct flame_image *image, const char *text)
{
    add_paragraph(image, "trust", text);
}

void flame_image_add_remarks(struct flame_image *image, const remark_list *remarks)
{
    vector_for_each (remark, remarks)
        add_paragraph(image, "remark", *remark);
}

static void add_box(struct buffer *out, const struct flame_image *image,
                    const struct flame_box *box)
{
    const struct call_node *node = box->node;
    CLEANUP(buffer_free) struct buffer name = {0};
    CLEANUP(remark_list_free) remark_list details = {0};
    describe_caption(&name, &image->tree->captions.items[node->caption]);
    struct flame_look look = image->paint(image, node, &details);
    buffer_printf(out, "<g data-place=\"%" PRIu64 " %" PRIu64 " %u\"><title>", box->start,
                  node->total, node->depth);
    buffer_add_xml(out, buffer_text(&name));
    vector_for_each (line, &details) {
        buffer_add_string(out, **line ? "\n" : "");
        buffer_add_xml(out, *line);
    }

    double x = MARGIN + (double)box->start * image->scale;
    double width = fmax((double)node->total * image->scale, NARROWEST_FRAME);
    uint64_t y = (uint64_t)image->top + (uint64_t)node->depth * ROW_HEIGHT;
    buffer_printf(out, "</title><rect x=\"%.2f\" y=\"%" PRIu64 "\" width=\"%.2f\" height=\"%d\"", x,
                  y, width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1);
    add_look(out, look);
    buffer_printf(out, "/><text x=\"%.1f\" y=\"%" PRIu64 "\">", x + CHARACTER_WIDTH / 2,
                  y + BASELINE);
    size_t characters = (size_t)(width / CHARACTER_WIDTH);
    if (characters > 3)
        add_fitted(out, buffer_text(&name), characters - 1);
    buffer_add_string(out, "</text></g>\n");
}

static void add_start(struct buffer *out, const struct flame_image *image)
{
    uint64_t height = (uint64_t)image->top + (uint64_t)image->rows * ROW_HEIGHT + MARGIN;
    if (!image->inside_html)
        buffer_add_string(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    buffer_printf(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu64
        "\" viewBox=\"0 0 %d %" PRIu64 "\" data-margin=\"%d\" data-character-width=\"%g\"%s>\n"
        "<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
        IMAGE_WIDTH, height, IMAGE_WIDTH, height, MARGIN, CHARACTER_WIDTH,
        image->boxes.count < image->tree->nodes.count ? " data-omitted=\"\"" : "", web_svg_style);
}

void flame_image_write(struct flame_image *image, struct stream *stream)
{
    struct buffer *out = &stream->pending;
    image->top += MARGIN;
    lay_out(image);
    add_start(out, image);
    buffer_printf(out, "%s<g id=\"frames\">\n", buffer_text(&image->header));
    vector_for_each (box, &image->boxes) {
        add_box(out, image, box);
        stream_drain(stream);
    }
    buffer_printf(out, "</g>\n<script><![CDATA[\n\"use strict\";\n%s]]></script>\n</svg>\n",
                  web_svg_script);
    vector_free(&image->boxes);
    buffer_free(&image->header);
}
