#include "formats/flame/image.h"

#include "base/hexadecimal.h"
#include "base/map.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/flame/boxes.h"
#include "formats/flame/web_files.h"
#include "profile/templates.h"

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
    TOOLTIP_CHARACTERS = 400, /* of each of its lines */
    FRAME_BYTES = 5 << 20,    /* of all frames together */
};

#define CHARACTER_WIDTH 7.25

/* The colour is in hexadecimal, which more image programs understand than hsl(). */
static uint32_t colour_of(struct flame_look look)
{
    double lightness = look.lightness / 100.0;
    double spread = look.saturation / 100.0 * fmin(lightness, 1 - lightness);
    static const int phases[] = {0, 8, 4}; /* of red, green and blue, in twelfths of the circle */
    uint32_t colour = 0;
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        double phase = fmod(phases[i] + look.hue / 30.0, 12);
        double value = lightness - spread * fmax(-1, fmin(fmin(phase - 3, 9 - phase), 1));
        colour = colour << 8 | (uint8_t)lround(255 * value);
    }
    return colour;
}

static void add_look(struct buffer *out, struct flame_image *image, struct flame_look look)
{
    union map_value *colour = map_insert(
        &image->colours,
        key_of_pair((uint32_t)look.hue, (uint32_t)(look.saturation << 16 | look.lightness)));
    colour->number = colour->number ?: colour_of(look);
    buffer_add_string(out, " fill=\"#");
    for (int shift = 16; shift >= 0; shift -= 8)
        put_hexadecimal_byte(buffer_extend(out, 2), (uint8_t)(colour->number >> shift));
    buffer_add_string(out, look.dashed ? "\" stroke=\"#3b5b8c\" stroke-dasharray=\"3 2\"" : "\"");
}

/* Adds as much of the text as fits in `room` characters. */
static void add_fitted(struct buffer *out, const char *text, size_t room)
{
    /* Escapes only make it longer. */
    size_t start = out->size;
    buffer_add_xml(out, text);
    if (out->size - start <= room)
        return;
    out->size = start;
    CLEANUP(buffer_free) struct buffer shown = {0};
    buffer_add_printable(&shown, text);
    if (shown.size > room && text_length(buffer_text(&shown)) > room) {
        shown.size = text_prefix_size(shown.bytes, room - 1);
        buffer_add_string(&shown, "…");
    }
    buffer_add_xml(out, buffer_text(&shown));
}

/* The part after the first "::" outside brackets, or NULL. A lambda needs the function around it.
 */
static const char *inner_scope_of(const char *name)
{
    size_t depth = 0;
    for (; *name; name++) {
        depth += strchr("([{", *name) != NULL;
        depth -= depth && strchr(")]}", *name);
        if (!depth && starts_with(name, "::") && name[2] != '{' &&
            !starts_with(name + 2, "operator()"))
            return name + 2;
    }
    return NULL;
}

/* Drops what says least, as web/short_names.js does: template arguments, then the outer scopes. */
static void add_fitted_name(struct buffer *out, const char *name, size_t room)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    CLEANUP(buffer_free) struct buffer plain = {0};
    buffer_add_printable(&printable, name);
    name = buffer_text(&printable);
    if (printable.size <= room) {
        buffer_add_xml(out, name);
        return;
    }
    if (text_length(name) > room) {
        add_without_arguments(&plain, name, "<…>");
        name = buffer_text(&plain);
    }
    for (const char *inner; name[text_prefix_size(name, room)] && (inner = inner_scope_of(name));)
        name = inner;
    add_fitted(out, name, room);
}

void flame_image_add_title(struct flame_image *image, const char *text)
{
    buffer_printf(&image->header, "<text class=\"title\" x=\"%d\" y=\"%d\">", MARGIN,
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
    buffer_printf(out, "<g class=\"key\"><rect x=\"%.0f\" y=\"%d\" width=\"11\" height=\"11\"",
                  image->key_x, top + 3);
    add_look(out, image, look);
    buffer_printf(out, "/><text x=\"%.0f\" y=\"%d\">", image->key_x + 15, top + BASELINE);
    buffer_add_xml(out, text);
    buffer_add_string(out, "</text></g>\n");
    image->key_x += (double)(text_length(text) + 4) * CHARACTER_WIDTH;
}

static void add_paragraph(struct flame_image *image, const char *style, const char *text)
{
    struct buffer *out = &image->header;
    image->key_x = 0;
    buffer_printf(out, "<g class=\"%s\">", style);
    while (*text) {
        size_t size = text_prefix_size(text, LINE_CHARACTERS);
        const char *space = text[size] ? memrchr(text, ' ', size) : NULL;
        size = space ? (size_t)(space - text) + 1 : size;
        CLEANUP(buffer_free) struct buffer row = {0};
        buffer_add(&row, text, size);
        buffer_printf(out, "<text x=\"%d\" y=\"%d\">", MARGIN, image->top + BASELINE);
        buffer_add_xml(out, buffer_text(&row));
        buffer_add_string(out, "</text>");
        image->top += ROW_HEIGHT;
        text += size;
    }
    buffer_add_string(out, "</g>\n");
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

static inline void add_number(struct buffer *out, const char *before, uint64_t number)
{
    buffer_add(out, before, strlen(before));
    buffer_add_decimal(out, number);
}

static inline void add_fixed(struct buffer *out, const char *before, double value, int decimals)
{
    buffer_add(out, before, strlen(before));
    buffer_add_string(out, fixed_text(value, decimals).text);
}

/* Some of the drafts' texts. */
struct piece {
    uint32_t start, size;
};

/* What all boxes of a caption have in common. */
struct caption_draft {
    struct piece opening; /* from the places to the name in the tooltip; empty until it is made */
    struct piece details;
};

/*
 * A box is drafted once, to learn its size. How far down it goes depends on which boxes are left
 * out, so a draft has a value of y to come between each two pieces.
 */
struct box_draft {
    struct piece pieces[3];
};

struct drafts {
    struct flame_image *image;
    struct buffer texts, caption_texts;
    struct caption_draft *captions;
    VECTOR(struct box_draft) boxes;
    struct buffer lines, measured;
};

static struct piece piece_since(const struct buffer *texts, size_t start)
{
    return (struct piece){(uint32_t)start, (uint32_t)(texts->size - start)};
}

static void add_piece(struct buffer *out, const struct buffer *texts, struct piece piece)
{
    buffer_add(out, texts->bytes + piece.start, piece.size);
}

/* Empties `lines`. */
static void add_lines(struct buffer *out, struct buffer *lines)
{
    for (size_t next = 0; next < lines->size; next += strlen(lines->bytes + next) + 1) {
        if (lines->bytes[next])
            buffer_add_byte(out, '\n');
        add_fitted(out, lines->bytes + next, TOOLTIP_CHARACTERS);
    }
    lines->size = 0;
}

static void add_name(struct buffer *out, struct drafts *drafts, const struct caption *caption,
                     size_t room)
{
    describe_caption(&drafts->lines, caption);
    add_fitted_name(out, buffer_text(&drafts->lines), room);
    drafts->lines.size = 0;
}

static const struct caption_draft *draft_caption(struct drafts *drafts, uint32_t id)
{
    struct caption_draft *draft = &drafts->captions[id];
    if (draft->opening.size)
        return draft;
    struct flame_image *image = drafts->image;
    const struct caption *caption = &image->tree->captions.items[id];
    struct buffer *out = &drafts->caption_texts;
    size_t start = out->size;
    const char *module = image->describe(image, id, &drafts->lines);
    add_lines(out, &drafts->lines);
    draft->details = piece_since(out, start);
    start = out->size;
    if (caption->function) {
        uint32_t file = string_pool_position(&image->places, caption->file);
        add_number(out, "\" data-in=\"", string_pool_position(&image->places, module));
        add_number(out, " ", file);
    }
    buffer_add_string(out, "\"><title>");
    add_name(out, drafts, caption, TOOLTIP_CHARACTERS);
    draft->opening = piece_since(out, start);
    return draft;
}

static struct box_draft draft_box(struct drafts *drafts, const struct flame_box *box)
{
    struct flame_image *image = drafts->image;
    struct buffer *out = &drafts->texts;
    const struct call_node *node = box->node;
    const struct caption_draft *caption = draft_caption(drafts, node->caption);
    struct flame_facts facts = {0};
    struct flame_look look = image->paint(image, node, &facts, &drafts->lines);
    struct box_draft draft;
    size_t start = out->size;
    add_number(out, "<g data-place=\"", box->start);
    add_number(out, " ", node->total);
    add_number(out, " ", node->depth);
    if (image->is_comparison) {
        add_number(out, " ", facts.before);
        add_number(out, " ", facts.after);
    }
    add_piece(out, &drafts->caption_texts, caption->opening);
    add_lines(out, &drafts->lines);
    add_piece(out, &drafts->caption_texts, caption->details);
    double x = MARGIN + (double)box->start * image->scale;
    add_fixed(out, "</title><rect x=\"", x, 2);
    buffer_add_string(out, "\" y=\"");
    draft.pieces[0] = piece_since(out, start);

    start = out->size;
    double width = fmax((double)node->total * image->scale, NARROWEST_FRAME);
    add_fixed(out, "\" width=\"", width > 2 ? width - 0.5 : width, 2);
    add_number(out, "\" height=\"", ROW_HEIGHT - 1);
    buffer_add_byte(out, '"');
    add_look(out, image, look);
    add_fixed(out, "/><text x=\"", x + CHARACTER_WIDTH / 2, 1);
    buffer_add_string(out, "\" y=\"");
    draft.pieces[1] = piece_since(out, start);

    start = out->size;
    buffer_add_string(out, "\">");
    size_t characters = (size_t)(width / CHARACTER_WIDTH);
    if (characters > 3)
        add_name(out, drafts, &image->tree->captions.items[node->caption], characters - 1);
    buffer_add_string(out, "</text></g>\n");
    draft.pieces[2] = piece_since(out, start);
    return draft;
}

static uint64_t top_of(const struct flame_image *image, const struct flame_box *box)
{
    return (uint64_t)image->top + (uint64_t)box->node->depth * ROW_HEIGHT;
}

static void add_box(struct buffer *out, const struct drafts *drafts, const struct flame_box *box)
{
    const struct piece *pieces = drafts->boxes.items[box->rank].pieces;
    add_piece(out, &drafts->texts, pieces[0]);
    buffer_add_decimal(out, top_of(drafts->image, box));
    add_piece(out, &drafts->texts, pieces[1]);
    buffer_add_decimal(out, top_of(drafts->image, box) + BASELINE);
    add_piece(out, &drafts->texts, pieces[2]);
}

static void add_places(struct buffer *out, const struct flame_image *image, size_t first)
{
    for (size_t i = first; i < image->places.strings.count; i++) {
        buffer_add_string(out, "<desc>");
        buffer_add_xml(out, image->places.strings.items[i]);
        buffer_add_string(out, "</desc>\n");
    }
}

/* With the places that it is the first to need. */
static size_t measure_box(const struct flame_box *box, void *context)
{
    struct drafts *drafts = context;
    struct flame_image *image = drafts->image;
    size_t known_places = image->places.strings.count;
    size_t start = drafts->texts.size;
    struct box_draft draft = draft_box(drafts, box);
    vector_push(&drafts->boxes, draft);
    drafts->measured.size = 0;
    buffer_add_decimal(&drafts->measured, top_of(image, box));
    buffer_add_decimal(&drafts->measured, top_of(image, box) + BASELINE);
    add_places(&drafts->measured, image, known_places);
    return drafts->texts.size - start + drafts->measured.size;
}

/* A node that has only calls has no width in any image, and is not missed. */
static size_t note_omissions(struct flame_image *image, const flame_box_list *boxes)
{
    size_t count = image->tree->left_out;
    vector_for_each (node, &image->tree->nodes)
        count += node->total > 0;
    count -= boxes->count;
    if (count) {
        AUTO_FREE char *note = format_string(
            "Left out, as the narrowest and deepest: %s.%s", number_of(count, "frame").text,
            image->is_comparison ? "" : " An .html output has them all.");
        flame_image_add_paragraph(image, note);
    }
    return count;
}

static void add_start(struct buffer *out, const struct flame_image *image,
                      const flame_box_list *boxes, bool has_omissions)
{
    uint64_t rows = 0;
    vector_for_each (box, boxes)
        rows = max_u64(rows, box->node->depth + 1);
    uint64_t height = (uint64_t)image->top + rows * ROW_HEIGHT + MARGIN;
    if (!image->inside_html)
        buffer_add_string(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu64
                  "\" viewBox=\"0 0 %d %" PRIu64
                  "\" data-top=\"%d\" data-margin=\"%d\" data-character-width=\"%g\"%s>\n",
                  IMAGE_WIDTH, height, IMAGE_WIDTH, height, image->top, MARGIN, CHARACTER_WIDTH,
                  has_omissions ? " data-omitted=\"\"" : "");
    buffer_printf(out,
                  "<style>\n%s</style>\n"
                  "<rect id=\"paper\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  web_svg_style);
}

uint64_t flame_least_weight(uint64_t whole)
{
    /* A little less, for the sake of rounding. */
    return (uint64_t)(0.999 * NARROWEST_FRAME / (IMAGE_WIDTH - 2.0 * MARGIN) * (double)whole);
}

void flame_image_write(struct flame_image *image, struct stream *stream)
{
    struct buffer *out = &stream->pending;
    uint64_t whole = image->tree->nodes.items[0].total;
    image->scale = whole ? (IMAGE_WIDTH - 2.0 * MARGIN) / (double)whole : 0;
    struct drafts drafts = {
        image, .captions = allocate(image->tree->captions.count, sizeof *drafts.captions)};
    /* Room that stays unused costs nothing, unlike growing. */
    buffer_extend(&drafts.texts, FRAME_BYTES);
    drafts.texts.size = 0;
    AUTO_FREE flame_box_list boxes =
        flame_boxes_choose(image->tree, image->scale, FRAME_BYTES, measure_box, &drafts);
    bool has_omissions = note_omissions(image, &boxes);
    image->top += MARGIN;
    add_start(out, image, &boxes, has_omissions);
    buffer_printf(out, "<g id=\"header\">\n%s</g>\n<g id=\"frames\">\n",
                  buffer_text(&image->header));
    vector_for_each (box, &boxes) {
        add_box(out, &drafts, box);
        stream_drain(stream);
    }
    buffer_add_string(out, "</g>\n<defs id=\"places\">\n");
    add_places(out, image, 0);
    buffer_printf(out, "</defs>\n<script><![CDATA[\n\"use strict\";\n%s]]></script>\n</svg>\n",
                  web_svg_script);
    buffer_free(&drafts.texts);
    buffer_free(&drafts.measured);
    buffer_free(&drafts.caption_texts);
    buffer_free(&drafts.lines);
    vector_free(&drafts.boxes);
    free(drafts.captions);
    map_free(&image->colours);
    string_pool_free(&image->places);
    buffer_free(&image->header);
}
