#include "symbols/symbols.h"

#include "symbols/cython_lines.h"
#include "symbols/dwarf/index.h"
#include "symbols/dwarf/names.h"
#include "symbols/dwarf/source_path.h"
#include "symbols/dwarf/walk.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/elf/go_functions.h"
#include "symbols/elf/python_methods.h"
#include "symbols/elf/sections.h"
#include "symbols/names.h"

#include <dwarf.h>
#include <limits.h>

struct symbols {
    struct binary *binary;
    struct string_pool pool;
    struct symbol_table *table; /* NULL until the first look-up */
    struct dwarf_file *dwarf;   /* NULL without DWARF, and so is the index */
    struct dwarf_index *index;
    struct source_paths paths;
    struct dwarf_names names;
    struct arena descriptions;
    struct go_functions *go;       /* or NULL */
    struct python_methods *python; /* likewise; looked for at the first address without a symbol */
    bool has_sought_python;
    struct cython_lines cython;
    const char *shortfall;
    const char *download_fault; /* until a look-up has told of it */
    bool omits_lines, is_in_series;
    VECTOR(const struct binary *) trusted; /* in this series: the files found unchanged so far */
};

struct symbols *symbols_new(struct binary *binary)
{
    struct symbols *symbols = allocate(1, sizeof *symbols);
    symbols->binary = binary_retain(binary);
    symbols->names.pool = symbols->paths.pool = &symbols->pool;
    symbols->names.paths = &symbols->paths;
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    dwarf_names_free(&symbols->names);
    arena_free(&symbols->descriptions);
    source_paths_free(&symbols->paths);
    dwarf_index_free(symbols->index);
    dwarf_file_close(symbols->dwarf);
    symbol_table_free(symbols->table);
    go_functions_free(symbols->go);
    python_methods_free(symbols->python);
    cython_lines_free(&symbols->cython);
    vector_free(&symbols->trusted);
    string_pool_free(&symbols->pool);
    binary_release(symbols->binary);
    free(symbols);
}

void symbols_omit_lines(struct symbols *symbols)
{
    symbols->omits_lines = true;
}

void symbols_begin_series(struct symbols *symbols)
{
    symbols->is_in_series = true;
}

bool symbols_end_series(struct symbols *symbols)
{
    bool holds = true;
    vector_for_each (file, &symbols->trusted)
        holds = holds && !binary_changed(*file);
    symbols->trusted.count = 0;
    symbols->is_in_series = false;
    return holds;
}

static bool has_changed(struct symbols *symbols, const struct binary *file)
{
    vector_for_each (trusted, &symbols->trusted)
        if (*trusted == file)
            return false;
    if (binary_changed(file))
        return true;
    if (symbols->is_in_series)
        vector_push(&symbols->trusted, file);
    return false;
}

/* `file` may be NULL. */
static bool has_dwarf_changed(struct symbols *symbols, const struct dwarf_file *file)
{
    return file && (has_changed(symbols, file->binary) ||
                    (file->supplement && has_changed(symbols, file->supplement->binary)));
}

static Elf *open_if_unchanged(const struct binary *file)
{
    return file && !binary_changed(file) ? elf_open(file->descriptor) : NULL;
}

static struct symbol_table *read_table(struct symbols *symbols, const struct binary *debug_file)
{
    const char *path = symbols->binary->path;
    CLEANUP(elf_end_indirect) Elf *own = open_if_unchanged(symbols->binary);
    CLEANUP(elf_end_indirect) Elf *separate = open_if_unchanged(debug_file);
    struct symbol_table *table = symbol_table_new(path, own, separate, &symbols->pool);
    if (!(own && binary_changed(symbols->binary)) && !(separate && binary_changed(debug_file)))
        return table;
    symbol_table_free(table);
    return symbol_table_new(path, NULL, NULL, &symbols->pool);
}

static void load(struct symbols *symbols)
{
    CLEANUP(elf_end_indirect) Elf *elf = open_if_unchanged(symbols->binary);
    struct binary *debug_file = elf && sections_have_dwarf(elf)
                                    ? NULL
                                    : debug_file_find(symbols->binary, DEBUG_SEARCH_EVERYWHERE);
    symbols->table = read_table(symbols, debug_file);
    if (debug_file || elf)
        symbols->dwarf = dwarf_file_open(debug_file ? debug_file : symbols->binary);
    symbols->paths.file = symbols->dwarf;
    if (symbols->dwarf)
        symbols->index = dwarf_index_new(symbols->binary, symbols->dwarf);
    symbols->download_fault = debuginfod_take_fault();
    if (elf)
        symbols->go = go_functions_new(symbols->binary);
    binary_release(debug_file);
}

/* Go's own table survives stripping, and has no suffix for the calling convention. */
static struct source_frame symbol_at(struct symbols *symbols, uint64_t address,
                                     uint64_t unwind_start)
{
    struct go_function go;
    struct source_frame frame = {.function.file = "", .file = ""};
    function_set_name(&frame.function,
                      symbols->go && go_functions_find(symbols->go, address, &go)
                          ? name_alone(name_bounded(&symbols->pool, go.name))
                          : symbol_table_look_up(symbols->table, address, unwind_start));
    return frame;
}

/* Chooses between the symbol's name for a real function and the one that its inlined copies get. */
static const char *choose_name(const char *symbol, const char *described,
                               const struct function_identity *identity)
{
    if (!symbol || !described)
        return symbol ? symbol : described;
    if (identity->source == NAME_LINKAGE)
        return described;
    if (identity->source == NAME_PLAIN)
        return identity->is_c && name_privacy(described) == 0 ? described : symbol;
    /* Minimal debug information leaves out the scopes, and then the symbol says more. */
    size_t length = strcspn(described, ":<");
    bool same_start = strncmp(described, symbol, length) == 0 && strchr(":<(", symbol[length]);
    return same_start ? described : symbol;
}

/* Makes `function` a real one. DWARF tells it from its namesakes, where it can. */
static void join_with_symbol(struct function *function, const struct function *symbol,
                             const struct function_identity *identity)
{
    const char *name = choose_name(symbol->name, function->name, identity);
    if (name != function->name || (identity->source != NAME_LINKAGE && !function->line)) {
        function->signature = symbol->signature;
        function->variant = symbol->variant;
    }
    function->name = name;
}

/* gcc splits a function and may inline the part back, as a call from the function's own name. */
static bool is_rejoined_part(Dwarf_Die *call, const struct function_identity *caller,
                             const struct function_identity *callee)
{
    uint32_t line = dwarf_number(call, DW_AT_call_line);
    return caller->function.name == callee->function.name &&
           caller->function.line == callee->function.line && callee->column &&
           line == callee->function.line && dwarf_number(call, DW_AT_call_column) == callee->column;
}

/* What all addresses in a function, or in one inlined call, have in common. */
struct description {
    const struct function_identity *identity;
    const char *name; /* the public one */
    const char *call_file;
    uint32_t call_line;
    bool is_rejoined;
};

/* `caller` is NULL for the real function. */
static const struct description *description_of(struct symbols *symbols,
                                                struct dwarf_function *function,
                                                const struct function_identity *caller,
                                                const Dwarf_Die *skeleton)
{
    if (function->note)
        return function->note;
    Dwarf_Die *entry = &function->entry;
    struct description *made = arena_allocate(&symbols->descriptions, sizeof *made);
    made->identity = dwarf_names_identify(&symbols->names, entry, skeleton);
    made->name = symbol_table_public_name(symbols->table, made->identity->function.name);
    made->is_rejoined = caller && is_rejoined_part(entry, caller, made->identity);
    if (caller && !made->is_rejoined) {
        Dwarf_Attribute file;
        made->call_file = source_path_of_attribute(
            &symbols->paths, dwarf_attr(entry, DW_AT_call_file, &file), skeleton);
        made->call_line = dwarf_number(entry, DW_AT_call_line);
    }
    return function->note = made;
}

/* Fills in the first frame, which has the symbol's name, and adds the inlined ones. */
static size_t describe(struct symbols *symbols, uint64_t address, struct dwarf_location *location,
                       struct source_frame *frames)
{
    struct source_frame *last = frames;
    const struct function_identity *caller = NULL;
    const Dwarf_Die *skeleton = location->split_file ? location->unit : NULL;
    for (size_t i = 0; i < location->count; i++) {
        const struct description *callee =
            description_of(symbols, location->functions[i], caller, skeleton);
        if (callee->is_rejoined)
            continue;
        struct source_frame frame = {callee->identity->function, .file = ""};
        frame.function.name = callee->name;
        if (!caller) {
            join_with_symbol(&frame.function, &frames->function, callee->identity);
        } else {
            last->file = callee->call_file;
            last->line = callee->call_line;
            if (!frame.function.name) /* What is inlined below would seem to be called from here. */
                return (size_t)(last - frames) + 1;
            last++;
        }
        *last = frame;
        caller = callee->identity;
    }
    if (!symbols->omits_lines && !location->cut && !location->is_under_discarded)
        last->line = source_line_at(&symbols->paths, location->unit, address, &last->file);
    return (size_t)(last - frames) + 1;
}

static const char *path_of_go(struct symbols *symbols, const char *file)
{
    return string_pool_add(&symbols->pool, file, PATH_MAX);
}

/* The same from Go's own table. */
static size_t describe_go(struct symbols *symbols, uint64_t address, struct source_frame *frames)
{
    struct go_frame real = go_functions_define(symbols->go, address);
    frames->function.file = path_of_go(symbols, real.file);
    frames->function.line = real.first_line;
    struct go_frame found[SOURCE_FRAMES_MAX];
    size_t count = go_functions_locate(symbols->go, address, found, COUNT_OF(found));
    for (size_t i = 0; i < count; i++) {
        const struct go_frame *go = &found[count - 1 - i];
        const char *file = path_of_go(symbols, go->file);
        if (i) {
            frames[i].function = (struct function){.file = file, .line = go->first_line};
            function_set_name(&frames[i].function,
                              name_alone(name_bounded(&symbols->pool, go->name)));
        }
        frames[i].file = file;
        frames[i].line = go->line;
    }
    return count ?: 1;
}

static size_t find_frames(struct symbols *symbols, uint64_t address, uint64_t unwind_start,
                          struct source_frame *frames)
{
    const struct source_frame plain = symbol_at(symbols, address, unwind_start);
    frames[0] = plain;
    if (symbols->go && !symbols->dwarf && !has_changed(symbols, symbols->binary))
        return describe_go(symbols, address, frames);
    struct dwarf_location location;
    if (!symbols->dwarf || has_dwarf_changed(symbols, symbols->dwarf) ||
        !dwarf_index_locate(symbols->index, address, &location))
        return 1;
    size_t count = describe(symbols, address, &location, frames);
    if (location.lacks_split_unit)
        symbols->shortfall = "lacks inlined functions, since a .dwo or .dwp file of its build is "
                             "missing. Put that beside it.";
    else if (location.is_under_discarded)
        symbols->shortfall = "lacks some lines, where its linker has left those of a discarded "
                             "function. Link it without --gc-sections.";
    /* DWARF is read in place, so the file must have been the same from first to last. */
    if (!has_dwarf_changed(symbols, symbols->dwarf) &&
        !has_dwarf_changed(symbols, location.split_file))
        return count;
    frames[0] = plain;
    return 1;
}

static void name_as_python_does(struct symbols *symbols, uint64_t start, struct function *function)
{
    if (!symbols->has_sought_python) {
        CLEANUP(elf_end_indirect) Elf *elf = open_if_unchanged(symbols->binary);
        symbols->python = elf ? python_methods_new(symbols->binary, elf, &symbols->pool) : NULL;
        symbols->has_sought_python = true;
    }
    if (!symbols->python)
        return;
    function_set_name(function, python_methods_find(symbols->python, start));
    function->role = function->name ? ROLE_METHOD : ROLE_UNNAMED;
}

size_t symbols_look_up(struct symbols *symbols, uint64_t address, uint64_t unwind_start,
                       struct source_frame frames[SOURCE_FRAMES_MAX])
{
    if (!symbols->table)
        load(symbols);
    symbols->shortfall = TAKE(symbols->download_fault);
    size_t count = find_frames(symbols, address, unwind_start, frames);
    if (!frames->line && has_changed(symbols, symbols->binary))
        symbols->shortfall = "was overwritten during the recording, so some of its code lacks "
                             "names or lines. Replace a file by renaming another to it.";
    for (size_t i = 0; i < count; i++)
        cython_lines_translate(&symbols->cython, symbols->binary, &symbols->pool, &frames[i]);
    struct function *real = &frames->function;
    if (!real->name) {
        name_as_python_does(symbols, unwind_start, real);
        return count;
    }
    if (!real->line && !*real->variant)
        real->variant = symbol_table_variant(symbols->table, address);
    real->name = symbol_table_shared_name(symbols->table, address, real->name);
    return count;
}

struct symbol_extent symbols_extent(struct symbols *symbols, uint64_t address)
{
    if (!symbols->table)
        load(symbols);
    struct go_function go;
    if (symbols->go && go_functions_find(symbols->go, address, &go))
        return (struct symbol_extent){name_bounded(&symbols->pool, go.name), go.start, go.end,
                                      false};
    return symbol_table_extent(symbols->table, address);
}

bool symbols_has_lines(struct symbols *symbols)
{
    if (!symbols->table)
        load(symbols);
    return symbols->dwarf || symbols->go;
}

bool symbols_has_lines_in(struct symbols *symbols, uint64_t start, uint64_t end)
{
    return symbols_has_lines(symbols) &&
           (!symbols->index || dwarf_index_covers_any(symbols->index, start, end));
}

const char *symbols_shortfall(const struct symbols *symbols)
{
    return symbols->shortfall;
}

struct source_frame symbols_look_up_function(struct symbols *symbols, uint64_t address,
                                             uint64_t unwind_start)
{
    struct source_frame frames[SOURCE_FRAMES_MAX];
    symbols_look_up(symbols, address, unwind_start, frames);
    struct function real = frames->function;
    if (real.name && symbol_table_is_in_part(symbols->table, address)) {
        AUTO_FREE char *name = format_string("%s.part", real.name);
        real.name = string_pool_intern(&symbols->pool, name);
    }
    return (struct source_frame){real, real.file, real.line};
}
