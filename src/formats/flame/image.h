/*
 * Draws a call tree as an SVG image, with the root at the top. web/svg brings it to life.
 *
 * Embed it, set `tree`, `describe` and `paint`, add the header's parts from the top down, and write
 * it. All text that it is given is plain.
 */
#pragma once

#include "analysis/call_tree.h"
#include "io/stream.h"

struct flame_look {
    int hue, saturation, lightness; /* as in CSS */
    bool dashed;
};

/* What a search needs to know of a node. */
struct flame_facts {
    uint64_t before, after; /* its totals, in a comparison */
};

struct flame_image {
    const struct call_tree *tree;
    /*
     * These two add the lines that follow a name in its tooltip, each with a NUL at its end. Those
     * of `paint` come first. `describe` is called once for a caption, and gives its module.
     */
    const char *(*describe)(const struct flame_image *image, uint32_t caption,
                            struct buffer *lines);
    struct flame_look (*paint)(const struct flame_image *image, const struct call_node *node,
                               struct flame_facts *facts, struct buffer *lines);
    bool is_comparison;
    bool inside_html;

    struct buffer header;
    int top;                   /* of what is added next */
    double key_x;              /* of the legend's next key; 0 outside the legend */
    double scale;              /* pixels for one unit of weight */
    struct string_pool places; /* modules and files, which frames refer to by position */
    struct map colours;        /* by look */
};

/* Nothing is drawn under a node with less weight than this. */
uint64_t flame_least_weight(uint64_t whole);

void flame_image_add_title(struct flame_image *image, const char *text);
void flame_image_add_key(struct flame_image *image, struct flame_look look, const char *text);
/* Text across the image, broken at spaces into as many rows as it needs. */
void flame_image_add_paragraph(struct flame_image *image, const char *text);
void flame_image_add_remarks(struct flame_image *image, const remark_list *remarks);

/* Also frees the header. */
void flame_image_write(struct flame_image *image, struct stream *stream);
