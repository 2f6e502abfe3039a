#include "process/source/excerpts.h"

#include "base/map.h"

/* web/page/source_view.js lists lines by the first three too. */
enum {
    LINES_AROUND = 3,
    LONGEST_STRETCH = 40, /* between two marked lines of a function, for it to be kept whole */
    LINES_OF_BODY = 20,   /* for a function of which only the first line is known */
    LONGEST_TAIL = 30,    /* after the last marked line */
};

/* A module's own code lies between its functions, and among it are its settings. */
static bool is_whole_module(const struct function *function)
{
    return function->kind == CODE_PYTHON && strcmp(function->bare_name, "<module>") == 0;
}

static void mark_location(struct marked_files *marked, const struct function *function,
                          const struct location *location, double share)
{
    const char *file = location->line && *location->file ? location->file : function->file;
    struct source_mark mark = {file, location->function, location->line, .share = share};
    if (*file && mark.line)
        vector_push(&marked->marks, mark);
    mark.line = function->line;
    if (*file && mark.line && file == function->file && !is_whole_module(function))
        vector_push(&marked->marks, mark);
}

/* By file, function and line. */
static void sort_marks(struct marked_files *marked)
{
    vector_for_each (mark, &marked->marks)
        mark->order = key_of_pair(mark->function, mark->line);
    vector_sort_by(&marked->marks, order);
    vector_for_each (mark, &marked->marks)
        mark->order = (uintptr_t)mark->file;
    vector_sort_by(&marked->marks, order);
}

static int compare_files(const void *left, const void *right)
{
    const struct marked_file *a = left;
    const struct marked_file *b = right;
    return ((a->share < b->share) - (a->share > b->share)) ?: strcmp(a->path, b->path);
}

struct marked_files marked_files_of(const struct profile *profile, const double *shares)
{
    struct marked_files marked = {0};
    for (frame_id id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        if (shares && shares[id] < 0)
            continue;
        for (uint32_t i = 0; i < frame->location_count; i++)
            mark_location(&marked, &profile->functions.items[frame->locations[i].function],
                          &frame->locations[i], shares ? shares[id] : 0);
    }
    sort_marks(&marked);
    vector_for_each (mark, &marked.marks) {
        if (!marked.files.count || vector_last(&marked.files)->path != mark->file)
            vector_push(&marked.files, (struct marked_file){.path = mark->file, .marks = mark});
        struct marked_file *file = vector_last(&marked.files);
        file->count++;
        file->share = mark->share > file->share ? mark->share : file->share;
    }
    vector_sort(&marked.files, compare_files);
    return marked;
}

void marked_files_free(struct marked_files *marked)
{
    vector_free(&marked->files);
    vector_free(&marked->marks);
}

static size_t indent_of(const char *text)
{
    return strspn(text, " \t");
}

static const char *text_of(const struct source_file *file, uint64_t line)
{
    return source_file_line(file, line) ?: "";
}

static char first_character(const char *text)
{
    return text[indent_of(text)];
}

/* It goes by the indentation, which is all that C and Python have in common. */
uint64_t last_line_of_function(const struct source_file *file, uint64_t definition, uint64_t known)
{
    size_t indent = indent_of(text_of(file, definition));
    const char *final = text_of(file, known);
    if (known != definition && indent_of(final) <= indent && first_character(final) != '{')
        return known;
    uint64_t last = known;
    for (uint64_t line = last + 1; line <= known + LONGEST_TAIL; line++) {
        const char *text = text_of(file, line);
        char first = first_character(text);
        if (!first || first == '#')
            continue;
        bool is_heading =
            first == '{' || first == ')' || first_character(text_of(file, last)) == '@';
        if (indent_of(text) <= indent && !is_heading)
            return first == '}' ? line : last;
        last = line;
    }
    return known == definition || known + LONGEST_TAIL >= file->line_count ? last
                                                                           : known + LINES_AROUND;
}

struct stretch {
    uint64_t first, last;
};

/* The lines that go with one mark. `next` is the function's next mark in the file, or NULL. */
static struct stretch stretch_of(const struct function *function, const struct source_mark *mark,
                                 const struct source_mark *next, bool is_only,
                                 const struct source_file *file, enum excerpt_kind kind)
{
    uint64_t line = mark->line;
    struct stretch stretch = {max_u64(line, LINES_AROUND + 1) - LINES_AROUND, line + LINES_AROUND};
    if (is_whole_module(function))
        return stretch;
    uint64_t definition = mark->file == function->file ? function->line : 0;
    /* What comes before the definition is another function's. */
    if (line + 1 < definition)
        return (struct stretch){line, line};
    stretch.first = max_u64(stretch.first, definition - (definition > 0));
    if (next && next->line - line <= LONGEST_STRETCH)
        stretch.last = next->line;
    if (next || !definition || (kind == EXCERPT_FOR_PAGE && !is_only))
        return stretch;
    uint64_t end = last_line_of_function(file, definition, line);
    if (kind == EXCERPT_FOR_PAGE)
        end = min_u64(end, stretch.last + LINES_OF_BODY);
    stretch.last = max_u64(stretch.last, end);
    return stretch;
}

void excerpt_choose(const struct profile *profile, const struct marked_file *marked,
                    const struct source_file *file, enum excerpt_kind kind, line_list *lines)
{
    AUTO_FREE VECTOR(struct stretch) stretches = {0};
    const struct source_mark *first = marked->marks; /* of the function */
    const struct source_mark *end = marked->marks + marked->count;
    for (const struct source_mark *mark = first; mark < end; mark++) {
        const struct source_mark *next =
            mark + 1 < end && mark[1].function == mark->function ? mark + 1 : NULL;
        first = first->function == mark->function ? first : mark;
        if (!next || next->line != mark->line)
            vector_push(&stretches, stretch_of(&profile->functions.items[mark->function], mark,
                                               next, first->line == mark->line, file, kind));
    }
    vector_sort_by(&stretches, first);
    lines->count = 0;
    uint64_t line = 1;
    vector_for_each (stretch, &stretches)
        for (line = max_u64(line, stretch->first); line <= stretch->last; line++) {
            const char *text = source_file_line(file, line);
            if (text)
                vector_push(lines, (struct kept_line){(uint32_t)line, text});
        }
}
