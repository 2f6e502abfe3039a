/*
 * Writes the lines in byte order without holding them all: the call tree is merged by the text of
 * its nodes, and each level is sorted on its own.
 */
#include "formats/folded/folded.h"

#include "analysis/call_tree.h"
#include "base/map.h"
#include "base/text.h"

#include <inttypes.h>

/* A node of the merged tree. */
struct prefix {
    uint32_t parent;
    const char *text;
    uint64_t self, total;
    size_t first_piece; /* of those that follow it */
};

/* What can follow a prefix: "name WEIGHT\n", which ends a line, or "name;", which leads on. */
struct piece {
    uint32_t parent;
    uint32_t next; /* the prefix that it leads to, or 0 */
    const char *text;
};

struct folder {
    struct string_pool texts;
    VECTOR(struct prefix) prefixes;
    VECTOR(struct piece) pieces;
};

static const char *suffix_of(const struct caption *caption)
{
    if (caption->layer == LAYER_KERNEL)
        return SUFFIX_KERNEL;
    if (caption->inlined)
        return SUFFIX_INLINED;
    return caption->layer == LAYER_JIT ? SUFFIX_JIT : "";
}

void folded_add_caption(struct buffer *text, const struct caption *caption)
{
    CLEANUP(buffer_free) struct buffer plain = {0};
    size_t start = text->size;
    describe_caption(&plain, caption);
    buffer_add_printable(text, buffer_text(&plain));
    buffer_add_string(text, suffix_of(caption));
    for (char *next = buffer_text(text) + start; (next = strchr(next, ';'));)
        *next = ':';
}

/* Its position among the texts, which captions that read the same share. */
static uint32_t text_of_caption(struct folder *folder, const struct caption *caption)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    folded_add_caption(&text, caption);
    return string_pool_position(&folder->texts, buffer_text(&text));
}

static void merge_by_text(struct folder *folder, const struct call_tree *tree)
{
    AUTO_FREE uint32_t *texts = allocate(tree->captions.count, sizeof *texts);
    for (size_t i = 0; i < tree->captions.count; i++)
        texts[i] = text_of_caption(folder, &tree->captions.items[i]);
    AUTO_FREE uint32_t *prefix_of = allocate(tree->nodes.count, sizeof *prefix_of);
    CLEANUP(map_free) struct map known = {0};
    vector_push(&folder->prefixes, (struct prefix){0});
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        uint32_t parent = prefix_of[node->parent];
        uint32_t text = texts[node->caption];
        uint32_t id = prefix_of[i] = map_position(&known, key_of_pair(parent, text)) + 1;
        if (id == folder->prefixes.count)
            vector_push(
                &folder->prefixes,
                (struct prefix){.parent = parent, .text = folder->texts.strings.items[text]});
        folder->prefixes.items[id].self += node->self;
        folder->prefixes.items[id].total += node->total;
    }
}

/* Takes over `text`. */
static void add_piece(struct folder *folder, uint32_t parent, uint32_t next, char *text)
{
    vector_push(&folder->pieces,
                (struct piece){parent, next, string_pool_intern(&folder->texts, text)});
    free(text);
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;
    return a->parent == b->parent ? strcmp(a->text, b->text) : compare_u64(a->parent, b->parent);
}

static void make_pieces(struct folder *folder, uint64_t without_stack)
{
    if (without_stack)
        add_piece(folder, 0, 0, format_string("[unknown] %" PRIu64 "\n", without_stack));
    for (uint32_t id = 1; id < folder->prefixes.count; id++) {
        const struct prefix *prefix = &folder->prefixes.items[id];
        if (prefix->self)
            add_piece(folder, prefix->parent, 0,
                      format_string("%s %" PRIu64 "\n", prefix->text, prefix->self));
        if (prefix->total > prefix->self)
            add_piece(folder, prefix->parent, id, format_string("%s;", prefix->text));
    }
    vector_sort(&folder->pieces, compare_pieces);
    for (size_t i = folder->pieces.count; i-- > 0;)
        folder->prefixes.items[folder->pieces.items[i].parent].first_piece = i;
}

static void write_lines(struct folder *folder, struct stream *stream)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    for (uint32_t id = 0;;) {
        struct prefix *prefix = &folder->prefixes.items[id];
        size_t position = prefix->first_piece++;
        if (position >= folder->pieces.count || folder->pieces.items[position].parent != id) {
            if (!id)
                return;
            line.size -= strlen(prefix->text) + 1;
            id = prefix->parent;
            continue;
        }
        const struct piece *piece = &folder->pieces.items[position];
        if (piece->next) {
            buffer_add_string(&line, piece->text);
            id = piece->next;
            continue;
        }
        buffer_add(&stream->pending, line.bytes, line.size);
        buffer_add_string(&stream->pending, piece->text);
        stream_drain(stream);
    }
}

static void folded_write(const struct totals *totals, struct stream *stream)
{
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_build(totals);
    struct folder folder = {0};
    merge_by_text(&folder, &tree);
    make_pieces(&folder, tree.nodes.items[0].self);
    write_lines(&folder, stream);
    string_pool_free(&folder.texts);
    vector_free(&folder.prefixes);
    vector_free(&folder.pieces);
}

const struct format folded_format = {
    .name = "folded",
    .description = "one line of text for each stack",
    .file_names = {"*.folded", "*.collapsed"},
    .omits_lines = true,
    .recognize = folded_recognize,
    .read = folded_read,
    .write_totals = folded_write,
};
