/* The flame graph of one profile as an image, coloured by layer. */
#include "formats/format.h"

#include "base/text.h"
#include "formats/flame/image.h"

struct layered_image {
    struct flame_image image;
    const struct totals *totals;
    struct flame_look *looks; /* by caption, once it has been described */
};

/* Neighbours of one layer differ a little, by their names. */
static struct flame_look look_of_layer(enum layer layer, const char *name)
{
    unsigned hash = 4;
    for (; *name; name++)
        hash = (hash * 31 + (uint8_t)*name) % 1009;
    const struct layer_style *style = layer_style(layer);
    return (struct flame_look){
        .hue = style->hue, .saturation = style->saturation, .lightness = 68 + (int)(hash % 9)};
}

static void add_amount(struct buffer *text, const char *title, const struct totals *totals,
                       uint64_t weight)
{
    buffer_add_string(text, title);
    buffer_add_string(text, fixed_text(percent_of(weight, totals->event->measures.weight), 2).text);
    buffer_add_string(text, "% (");
    describe_weight(text, totals, weight);
    buffer_add_byte(text, ')');
}

static const char *describe(const struct flame_image *image, uint32_t id, struct buffer *lines)
{
    const struct layered_image *layered = CONTAINER_OF(image, struct layered_image, image);
    const struct profile *profile = layered->totals->profile;
    const struct caption *caption = &image->tree->captions.items[id];
    const char *module =
        profile->modules.items[profile->functions.items[caption->function].module].name;
    if (caption->function) {
        buffer_add_string(lines, layer_style(caption->layer)->name);
        buffer_add_string(lines, *module ? " in " : "");
        buffer_add(lines, module, strlen(module) + 1);
    }
    describe_source(lines, profile, caption);
    buffer_add_byte(lines, '\0');
    layered->looks[id] = look_of_layer(caption->layer, caption->name);
    return module;
}

static struct flame_look paint(const struct flame_image *image, const struct call_node *node,
                               struct flame_facts *facts, struct buffer *lines)
{
    (void)facts;
    const struct layered_image *layered = CONTAINER_OF(image, struct layered_image, image);
    add_amount(lines, "total ", layered->totals, node->total);
    add_amount(lines, ", self ", layered->totals, node->self);
    buffer_add_byte(lines, '\0');
    return layered->looks[node->caption];
}

static void add_legend(struct flame_image *image, const struct totals *totals)
{
    bool used[LAYER_COUNT] = {0};
    vector_for_each (caption, &image->tree->captions)
        used[caption->layer] = caption->function;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        if (!used[layer])
            continue;
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_add_string(&text, layer_style(layer)->name);
        if (totals->by_layer[layer])
            buffer_printf(&text, " %.1f%%",
                          percent_of(totals->by_layer[layer], totals->event->measures.weight));
        flame_image_add_key(image, look_of_layer(layer, ""), buffer_text(&text));
    }
}

static void svg_write(const struct totals *totals, struct stream *stream)
{
    CLEANUP(call_tree_free)
    struct call_tree tree =
        call_tree_build_above(totals, flame_least_weight(totals->event->measures.weight));
    AUTO_FREE struct flame_look *looks = allocate(tree.captions.count, sizeof *looks);
    struct layered_image layered = {
        {.tree = &tree, .describe = describe, .paint = paint}, totals, looks};
    struct flame_image *image = &layered.image;
    flame_image_add_title(image, totals_title(totals));
    add_legend(image, totals);
    CLEANUP(buffer_free) struct buffer trust = {0};
    describe_amount(&trust, totals);
    buffer_add_string(&trust, ", ");
    describe_trust(&trust, totals);
    flame_image_add_paragraph(image, buffer_text(&trust));
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(totals);
    flame_image_add_remarks(image, &remarks);
    flame_image_write(image, stream);
}

const struct format svg_format = {
    .name = "svg",
    .description = "a flame graph as an image",
    .file_names = {"*.svg"},
    .omits_lines = true,
    .write_totals = svg_write,
};
