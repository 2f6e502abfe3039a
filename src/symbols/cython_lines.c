#include "symbols/cython_lines.h"

#include "base/buffer.h"
#include "base/system.h"

enum {
    C_FILE_SIZE_MAX = 128 << 20,
    SOURCES_MAX = 256,
    FOLDERS_MAX = 16,
};

struct mark {
    uint64_t c_line;
    const char *file; /* NULL for Cython's own code */
    uint32_t line;
};

struct c_file {
    VECTOR(struct mark) marks;
};

void cython_lines_free(struct cython_lines *lines)
{
    map_for_each (entry, &lines->files)
        vector_free(&((struct c_file *)entry->value.pointer)->marks);
    map_free_with_values(&lines->files);
}

/* The name starts at the top of its package, which is some folder around the C file. */
static const char *find_source(const struct binary *binary, struct string_pool *pool,
                               const char *c_path, const char *name)
{
    size_t length = strlen(c_path);
    for (int i = 0; i < FOLDERS_MAX && name[0] != '/'; i++) {
        const char *slash = memrchr(c_path, '/', length);
        if (!slash)
            break;
        length = (size_t)(slash - c_path);
        AUTO_FREE char *path = format_string("%.*s/%s", (int)length, c_path, name);
        AUTO_CLOSE int file = root_open(binary->root, path);
        if (file >= 0)
            return string_pool_intern(pool, path);
    }
    return name;
}

/* A mark is a line that opens a comment with the quoted name, a colon and the line. */
static char *parse_mark(char *text, uint32_t *line)
{
    text += strspn(text, " ");
    char *end = starts_with(text, "/* \"") ? strstr(text, "\":") : NULL;
    if (!end || end < text + strlen("/* \""))
        return NULL;
    *end = '\0';
    *line = (uint32_t)strtoul(end + strlen("\":"), &end, 10);
    return *line && !*end ? text + strlen("/* \"") : NULL;
}

static void read_marks(struct c_file *marked, const struct binary *binary, struct string_pool *pool,
                       const char *c_path)
{
    static const char *const sources[] = {"*.pyx", "*.py", "*.pxd", "*.pxi"};
    AUTO_CLOSE int file = binary->root ? root_open(binary->root, c_path) : -1;
    struct stat status;
    CLEANUP(buffer_free) struct buffer text = {0};
    /* One that was generated again since the build has other lines. */
    if (file < 0 || fstat(file, &status) != 0 ||
        nanoseconds_of(status.st_mtim) > nanoseconds_of(binary->status.st_mtim) ||
        !read_all(file, C_FILE_SIZE_MAX, &text))
        return;
    CLEANUP(map_free) struct map paths = {0}; /* by the pool's copy of the name */
    char *rest = buffer_text(&text);
    for (uint64_t c_line = 1; rest && paths.count < SOURCES_MAX; c_line++) {
        struct mark mark = {c_line, NULL, 0};
        const char *name = parse_mark(strsep(&rest, "\n"), &mark.line);
        if (!name)
            continue;
        if (matches_any(name, sources, COUNT_OF(sources))) {
            name = string_pool_intern(pool, name);
            union map_value *path = map_insert(&paths, (uintptr_t)name);
            path->pointer = path->pointer ?: (char *)find_source(binary, pool, c_path, name);
            mark.file = path->pointer;
        }
        vector_push(&marked->marks, mark);
    }
    if (rest)
        marked->marks.count = 0;
}

static void translate(const struct c_file *marked, const char **file, uint32_t *line)
{
    size_t after = vector_count_up_to(&marked->marks, c_line, *line);
    if (!after || !marked->marks.items[after - 1].file)
        return;
    *file = marked->marks.items[after - 1].file;
    *line = marked->marks.items[after - 1].line;
}

void cython_lines_translate(struct cython_lines *lines, const struct binary *binary,
                            struct string_pool *pool, struct source_frame *frame)
{
    /* Its other functions have no marks, and would get those of their neighbours. */
    static const char *const from_source[] = {"__pyx_f_",  "__pyx_pf_",     "__pyx_pw_",
                                              "__pyx_gb_", "__pyx_lambda_", "__pyx_pymod_exec_"};
    struct function *function = &frame->function;
    if (!function->name || !function->line || !starts_with(function->name, "__pyx_") ||
        !starts_with_any(cython_without_fusion(function->name), from_source, COUNT_OF(from_source)))
        return;
    const char *c_path = string_pool_intern(pool, function->file);
    bool is_new = !map_find(&lines->files, (uintptr_t)c_path);
    struct c_file *marked = map_find_or_add(&lines->files, (uintptr_t)c_path, sizeof *marked);
    /* With --line-directives, the compiler has been told the places in the source. */
    if (is_new && (ends_with(c_path, ".c") || ends_with(c_path, "pp") || ends_with(c_path, "xx")))
        read_marks(marked, binary, pool, c_path);
    if (strcmp(frame->file, c_path) == 0)
        translate(marked, &frame->file, &frame->line);
    translate(marked, &function->file, &function->line);
}

const char *cython_without_fusion(const char *symbol)
{
    const char *inner = starts_with(symbol, "__pyx_fuse_") ? strstr(symbol + 1, "__pyx_") : NULL;
    return inner ?: symbol;
}
