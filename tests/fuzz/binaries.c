/* What is read from a target's ELF files and from lists of symbols. */
#include "fuzz.h"

#include "abi/dotnet_name.h"
#include "base/system.h"
#include "disassembly/binary_code.h"
#include "process/deleted_library.h"
#include "runtimes/python/bindings.h"
#include "runtimes/python/interpreter.h"
#include "runtimes/python/numba.h"
#include "runtimes/runtime.h"
#include "sources/target/loader.h"
#include "symbols/cython_lines.h"
#include "symbols/jit/debug_object.h"
#include "symbols/kernel/kernel_symbols.h"
#include "symbols/names.h"
#include "symbols/printed_names.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    SEGMENTS_READ_MAX = 4,
    PLACES_PER_SEGMENT = 32,
    FUNCTION_SIZE_MAX = 1024,
    PLACES_PER_SITE = 8, /* inference is slow, and has a target of its own */
};

static void read_segment(struct binary_code *code, struct unwind_table *table,
                         const struct segment *segment)
{
    struct symbols *symbols = binary_code_symbols(code);
    for (uint64_t place = 0; place < PLACES_PER_SEGMENT; place++) {
        uint64_t address = segment->address + segment->size * place / PLACES_PER_SEGMENT;
        struct source_frame frames[SOURCE_FRAMES_MAX];
        symbols_look_up(symbols, address, segment->address, frames);
        if (place % PLACES_PER_SITE)
            continue;
        symbols_look_up_function(symbols, address, 0);
        binary_code_cause(code, address);
        CLEANUP(code_draft_free) struct code_draft draft = {0};
        binary_code_read(code, address, FUNCTION_SIZE_MAX, &draft);
        if (table)
            unwind_table_site(table, address, place / PLACES_PER_SITE % 2);
    }
}

/* Its debug files are in the working folder. */
void fuzz_binary(struct cursor bytes)
{
    static struct root *root;
    if (!root)
        root = root_of_folder(".");
    struct binary *binary = binary_from_memory(bytes.bytes, bytes.size, "/app", root);
    if (!binary)
        return;
    free(python_interpreter_of(binary));
    void *state;
    const struct runtime *runtime = runtime_in_image(binary, &state);
    if (runtime)
        runtime->close_image(state);
    struct binary_code *code = binary_code_new(binary);
    struct unwind_table *table = unwind_table_new(binary);
    for (size_t i = 0; i < min_u64(binary->segments.count, SEGMENTS_READ_MAX); i++)
        if (binary->segments.items[i].executable)
            read_segment(code, table, &binary->segments.items[i]);
    unwind_table_free(table);
    binary_code_free(code);
    binary_release(binary);
}

/* The binary is the first part, and the package beside it the second. */
void fuzz_split_dwarf(struct cursor bytes)
{
    struct cursor binary = next_part(&bytes);
    struct cursor package = next_part(&bytes);
    AUTO_CLOSE int file = open("app.dwp", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file >= 0 && write_all(file, package.bytes, package.size))
        fuzz_binary(binary);
    unlink("app.dwp");
}

void fuzz_loaded_file(struct cursor bytes)
{
    AUTO_FREE uint8_t *copy = copy_bytes(bytes.bytes, bytes.size);
    struct binary *binary = deleted_library_restore(copy, bytes.size, 0x100)
                                ? binary_from_memory(copy, bytes.size, "/ld.so", NULL)
                                : NULL;
    if (binary)
        loader_in(binary, 0);
    binary_release(binary);
}

void fuzz_debug_object(struct cursor bytes)
{
    struct buffer copy = {0};
    buffer_add(&copy, bytes.bytes, bytes.size);
    debug_function_list functions = {0};
    struct debug_object *object = debug_object_new(copy, &functions);
    for (size_t i = 0; i < min_u64(functions.count, PLACES_PER_SEGMENT); i++)
        debug_object_locate(object, functions.items[i].start);
    vector_free(&functions);
    debug_object_free(object);
}

/* The bytes are the C that Cython generated. */
void fuzz_cython_lines(struct cursor bytes)
{
    static struct binary binary = {.status.st_mtim.tv_sec = INT32_MAX};
    binary.root = binary.root ?: root_of_folder(".");
    AUTO_CLOSE int file = open("app.c", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(cython_lines_free) struct cython_lines lines = {0};
    struct source_frame frame = {
        {.name = "__pyx_f_3app_f", .file = "/app.c", .line = 2}, "/app.c", 9};
    if (file >= 0 && write_all(file, bytes.bytes, bytes.size))
        cython_lines_translate(&lines, &binary, &pool, &frame);
    unlink("app.c");
}

void fuzz_name(struct cursor bytes)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    char readable[DOTNET_NAME_MAX];
    AUTO_FREE char *text = text_of(next_part(&bytes));
    AUTO_FREE char *method = text_of(next_part(&bytes));
    name_bare(&pool, text);
    printed_name_parts(&pool, text);
    dotnet_name_write(readable, sizeof readable, text, method);
    python_role_of(text, (struct native_context){true, bytes.size % 2 ? &python_runtime : NULL});
    free(cython_name_of(text, method));
    CLEANUP(jit_name_free) struct jit_name listed;
    jit_name_read(NULL, text, &listed);
    CLEANUP(jit_name_free) struct jit_name compiled = {0};
    numba_name_function(0, (struct known_interpreter){0}, text, &compiled);
}

void fuzz_kallsyms(struct cursor bytes)
{
    struct kernel_symbols *symbols = kernel_symbols_new(file_holding(bytes));
    for (uint64_t address = 0xffffffff81000000; address < 0xffffffff81001000; address += 0x80)
        kernel_symbols_look_up(symbols, address, &(struct kernel_symbol){0});
    kernel_symbols_free(symbols);
}
