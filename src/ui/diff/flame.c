/*
 * A comparison by call path. Each frame is as wide as the larger of its two sides, so that code
 * which has vanished is drawn as well as code which is new.
 */
#include "ui/diff/diff.h"

#include "base/text.h"
#include "formats/flame/image.h"
#include "formats/folded/folded.h"

#include <math.h>
#include <string.h>

struct differential_image {
    struct flame_image image;
    const struct comparison *comparison;
};

static const struct flame_look unchanged = {.hue = 220, .saturation = 8, .lightness = 88};

/* `strength` runs from -1, for code that has vanished, to 1 for code that is new. */
static struct flame_look look_of_change(double strength)
{
    return (struct flame_look){.hue = strength > 0 ? 6 : 212,
                               .saturation = 85,
                               .lightness = (int)lround(88 - 24 * sqrt(fabs(strength))),
                               .dashed = strength <= -1};
}

static void add_change_line(struct buffer *lines, const struct comparison *comparison,
                            const char *title, const struct amount *amount)
{
    const uint64_t *weights = amount->weights;
    buffer_printf(lines, "%s ", title);
    describe_compared(lines, comparison, BEFORE, weights[BEFORE]);
    buffer_add_string(lines, " before, ");
    describe_compared(lines, comparison, AFTER, weights[AFTER]);
    struct change change = change_of(comparison, amount);
    buffer_printf(lines, " after: %+.2f%%, %s the noise of %.2f%%", change.growth,
                  is_beyond_noise(change) ? "beyond" : "within", change.noise);
    buffer_add_byte(lines, '\0');
}

static const char *describe(const struct flame_image *image, uint32_t caption, struct buffer *lines)
{
    const struct comparison *comparison =
        CONTAINER_OF(image, struct differential_image, image)->comparison;
    const char *module = comparison->matching.functions.items[caption].module;
    buffer_add(lines, module, strlen(module) + 1);
    return module;
}

static struct flame_look paint(const struct flame_image *image, const struct call_node *node,
                               struct flame_facts *facts, struct buffer *lines)
{
    const struct comparison *comparison =
        CONTAINER_OF(image, struct differential_image, image)->comparison;
    const struct amounts *amounts = &comparison->nodes[node - image->tree->nodes.items];
    add_change_line(lines, comparison, "total", &amounts->total);
    add_change_line(lines, comparison, "self", &amounts->self);
    *facts = (struct flame_facts){amounts->total.weights[BEFORE], amounts->total.weights[AFTER]};
    struct change change = change_of(comparison, &amounts->total);
    if (!is_beyond_noise(change))
        return unchanged;
    if (!amounts->total.weights[AFTER])
        return look_of_change(-1);
    enum side larger = change.growth > 0 ? AFTER : BEFORE;
    return look_of_change(change.growth /
                          percent_at(comparison, larger, amounts->total.weights[larger]));
}

static void write_image(const struct comparison *comparison, bool inside_html,
                        struct stream *stream)
{
    struct differential_image differential = {{.tree = &comparison->tree,
                                               .describe = describe,
                                               .paint = paint,
                                               .is_comparison = true,
                                               .inside_html = inside_html},
                                              comparison};
    struct flame_image *image = &differential.image;
    AUTO_FREE char *title =
        format_string("From %s to %s", comparison->names[BEFORE], comparison->names[AFTER]);
    flame_image_add_title(image, title);
    flame_image_add_key(image, look_of_change(1), "new");
    flame_image_add_key(image, look_of_change(0.3), "grown");
    flame_image_add_key(image, unchanged, "within noise");
    flame_image_add_key(image, look_of_change(-0.3), "shrunk");
    flame_image_add_key(image, look_of_change(-1), "gone");
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_add_string(&text, side == BEFORE ? "Before, " : "After, ");
        describe_side(&text, comparison, side);
        flame_image_add_paragraph(image, buffer_text(&text));
    }
    flame_image_add_paragraph(image, "A frame is as wide as the larger of the two, and its colour "
                                     "is that of its total.");
    flame_image_add_remarks(image, &comparison->remarks);
    flame_image_write(image, stream);
}

void diff_write_svg(const struct comparison *comparison, struct stream *stream)
{
    write_image(comparison, false, stream);
}

void diff_write_html(const struct comparison *comparison, struct stream *stream)
{
    struct buffer *out = &stream->pending;
    buffer_add_string(out,
                      "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                      "<link rel=\"icon\" href=\"data:,\">\n"
                      "<title>What changed</title>\n<body>\n<section>\n");
    write_image(comparison, true, stream);
    CLEANUP(stream_free) struct stream table = {.descriptor = -1};
    diff_write_text(comparison, &table);
    buffer_add_string(out, "</section>\n<pre tabindex=\"0\">");
    for (char *rest = buffer_text(&table.pending), *line; (line = strsep(&rest, "\n"));) {
        buffer_add_xml(out, line);
        buffer_add_byte(out, '\n');
    }
    buffer_add_string(out, "</pre>\n</body>\n</html>\n");
}

/* So that the columns can be compared, both get the scale of the side with more runs or work. */
static uint64_t folded_weight(const struct comparison *comparison, enum side side, uint64_t weight)
{
    const double *scales = comparison->percent_per_weight;
    double factor = scales[side] / fmin(scales[BEFORE], scales[AFTER]);
    double scaled = round((double)weight * factor);
    return factor <= 1 ? weight : scaled < (double)UINT64_MAX ? (uint64_t)scaled : UINT64_MAX;
}

void diff_write_folded(const struct comparison *comparison, struct stream *stream)
{
    const struct call_tree *tree = &comparison->tree;
    CLEANUP(buffer_free) struct buffer path = {0};
    AUTO_FREE VECTOR(size_t) ends = {0}; /* of the path's parts, by depth */
    CLEANUP(buffer_free) struct buffer texts = {0};
    AUTO_FREE size_t *starts = allocate(tree->captions.count + 1, sizeof *starts);
    for (size_t i = 0; i < tree->captions.count; i++) {
        folded_add_caption(&texts, &tree->captions.items[i]);
        starts[i + 1] = texts.size;
    }
    struct buffer *out = &stream->pending;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        const uint64_t *self = comparison->nodes[i].self.weights;
        vector_resize(&ends, (size_t)node->depth + 1);
        if (node->depth) {
            path.size = ends.items[node->depth - 1];
            if (node->depth > 1)
                buffer_add_byte(&path, ';');
            buffer_add(&path, buffer_text(&texts) + starts[node->caption],
                       starts[node->caption + 1] - starts[node->caption]);
            ends.items[node->depth] = path.size;
        }
        if (!self[BEFORE] && !self[AFTER])
            continue;
        buffer_add_string(out, node->depth ? buffer_text(&path) : "[unknown]");
        for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
            buffer_add_byte(out, ' ');
            buffer_add_decimal(out, folded_weight(comparison, side, self[side]));
        }
        buffer_add_byte(out, '\n');
        stream_drain(stream);
    }
}
