/*
 * Lets the scenario tests call src/symbols:
 *
 *     symbolize BINARY [ROOT]
 *     symbolize --kernel [KALLSYMS]
 *
 * Each line of input is "ADDRESS [UNWIND_START]" in hexadecimal. The answer has a line of
 * tab-separated fields for each frame, outermost first, and then an empty line. The address -2
 * begins a series of look-ups, and -3 ends it with the answer "holds" or "dropped".
 */
#include "symbols/kernel/kernel_symbols.h"
#include "symbols/symbols.h"

#include <stdio.h>
#include <string.h>

#define BEGIN_SERIES (UINT64_MAX - 1)
#define END_SERIES (UINT64_MAX - 2)

static bool next_request(uint64_t *address, uint64_t *unwind_start)
{
    char line[64];
    char *rest;
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin))
        return false;
    *address = strtoull(line, &rest, 16);
    *unwind_start = strtoull(rest, NULL, 16);
    return true;
}

static int serve_kernel(const char *path)
{
    struct kernel_symbols *symbols = kernel_symbols_new(path);
    for (uint64_t address, unused; next_request(&address, &unused);) {
        struct kernel_symbol symbol;
        if (kernel_symbols_look_up(symbols, address, &symbol))
            printf("%s\t%s\n", symbol.name, symbol.module);
        putchar('\n');
    }
    kernel_symbols_free(symbols);
    return 0;
}

static int serve_binary(const char *path, const char *root_folder)
{
    struct root *root = root_of_folder(root_folder);
    struct binary *binary = binary_open(root, path);
    root_release(root);
    if (!binary) {
        fprintf(stderr, "%s is not an ELF file\n", path);
        return 2;
    }
    struct symbols *symbols = symbols_new(binary);
    binary_release(binary);
    for (uint64_t address, unwind_start; next_request(&address, &unwind_start);) {
        if (address == BEGIN_SERIES)
            symbols_begin_series(symbols);
        if (address == END_SERIES) {
            puts(symbols_end_series(symbols) ? "holds\n" : "dropped\n");
            continue;
        }
        struct source_frame frames[SOURCE_FRAMES_MAX];
        size_t count = symbols_look_up(symbols, address, unwind_start, frames);
        for (const struct source_frame *frame = frames; frame < frames + count; frame++)
            printf("%s\t%s\t%u\t%s\t%u\n", frame->function.name ?: "", frame->file, frame->line,
                   frame->function.file, frame->function.line);
        putchar('\n');
    }
    symbols_free(symbols);
    return 0;
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    if (strcmp(arguments[1], "--kernel") == 0)
        return serve_kernel(arguments[2]);
    return serve_binary(arguments[1], count > 2 ? arguments[2] : "/");
}
