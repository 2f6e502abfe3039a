/*
 * Writes the lines in byte order without holding them all. It walks down the call tree, takes
 * siblings that read the same as one, and sorts each level on its own.
 */
#include "formats/folded/folded.h"

#include "analysis/call_tree.h"
#include "base/text.h"

/* A node of the call tree. */
struct member {
    uint64_t text; /* a position in `texts` */
    uint32_t node;
};

/* What can follow the start of a line: "name WEIGHT\n", which ends it, or "name;", which leads on.
 */
struct piece {
    size_t text, text_size;     /* in `piece_texts` */
    size_t first, member_count; /* that it leads on to; none if it ends the line */
    /* Of the line before it, and of the two stacks with all of its level. */
    size_t line_size, texts_end, members_end;
};

struct folder {
    const struct call_node *nodes;
    struct string_pool texts;
    uint32_t *text_of_caption;
    struct buffer line;
    /* Stacks. The last piece is the next to be written. */
    VECTOR(struct piece) pieces;
    VECTOR(struct member) members;
    struct buffer piece_texts;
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

static void add_piece(struct folder *folder, const char *name, uint64_t weight, size_t first,
                      size_t member_count)
{
    struct buffer *texts = &folder->piece_texts;
    size_t start = texts->size;
    buffer_add_string(texts, name);
    buffer_add_byte(texts, member_count ? ';' : ' ');
    if (!member_count) {
        buffer_add_decimal(texts, weight);
        buffer_add_byte(texts, '\n');
    }
    vector_push(&folder->pieces, (struct piece){start, texts->size - start, first, member_count,
                                                .line_size = folder->line.size});
    buffer_add_byte(texts, '\0');
}

/* Adds the children of some members as members. */
static void add_children(struct folder *folder, size_t first, size_t count)
{
    const struct call_node *nodes = folder->nodes;
    for (size_t i = first; i < first + count; i++) {
        uint32_t parent = folder->members.items[i].node;
        for (uint32_t child = parent + 1; child < nodes[parent].end; child = nodes[child].end)
            vector_push(&folder->members,
                        (struct member){folder->text_of_caption[nodes[child].caption], child});
    }
}

static void add_pieces_of_members(struct folder *folder, size_t first)
{
    struct member *members = folder->members.items;
    size_t count = folder->members.count;
    sort_by_key(members + first, count - first, sizeof *members, offsetof(struct member, text));
    for (size_t end = first; first < count; first = end) {
        uint64_t self = 0;
        uint64_t total = 0;
        for (; end < count && members[end].text == members[first].text; end++) {
            self += folder->nodes[members[end].node].self;
            total += folder->nodes[members[end].node].total;
        }
        const char *name = folder->texts.strings.items[members[first].text];
        if (self)
            add_piece(folder, name, self, 0, 0);
        if (total > self)
            add_piece(folder, name, 0, first, end - first);
    }
}

static int compare_backwards(const void *left, const void *right, void *texts)
{
    return strcmp((char *)texts + ((const struct piece *)right)->text,
                  (char *)texts + ((const struct piece *)left)->text);
}

/* The level under some members. It also takes in the pieces from `first_piece` on. */
static void add_level(struct folder *folder, size_t first, size_t count, size_t first_piece)
{
    size_t first_child = folder->members.count;
    add_children(folder, first, count);
    add_pieces_of_members(folder, first_child);
    for (size_t i = first_piece; i < folder->pieces.count; i++) {
        folder->pieces.items[i].texts_end = folder->piece_texts.size;
        folder->pieces.items[i].members_end = folder->members.count;
    }
    if (folder->pieces.count > first_piece + 1)
        qsort_r(folder->pieces.items + first_piece, folder->pieces.count - first_piece,
                sizeof(struct piece), compare_backwards, folder->piece_texts.bytes);
}

static void write_lines(struct folder *folder, struct stream *stream)
{
    if (folder->nodes[0].self)
        add_piece(folder, "[unknown]", folder->nodes[0].self, 0, 0);
    vector_push(&folder->members, (struct member){0});
    add_level(folder, 0, 1, 0);
    while (folder->pieces.count) {
        struct piece piece = folder->pieces.items[--folder->pieces.count];
        folder->piece_texts.size = piece.texts_end;
        folder->members.count = piece.members_end;
        folder->line.size = piece.line_size;
        buffer_add(&folder->line, folder->piece_texts.bytes + piece.text, piece.text_size);
        if (piece.member_count) {
            add_level(folder, piece.first, piece.member_count, folder->pieces.count);
        } else {
            buffer_add(&stream->pending, folder->line.bytes, folder->line.size);
            stream_drain(stream);
        }
    }
}

static void folded_write(const struct totals *totals, struct stream *stream)
{
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_build(totals);
    AUTO_FREE uint32_t *texts = allocate(tree.captions.count, sizeof *texts);
    struct folder folder = {tree.nodes.items, .text_of_caption = texts};
    for (size_t i = 0; i < tree.captions.count; i++)
        texts[i] = text_of_caption(&folder, &tree.captions.items[i]);
    write_lines(&folder, stream);
    string_pool_free(&folder.texts);
    buffer_free(&folder.line);
    vector_free(&folder.pieces);
    vector_free(&folder.members);
    buffer_free(&folder.piece_texts);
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
