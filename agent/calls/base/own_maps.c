#include "calls/base/own_maps.h"

#include "calls/base/own_memory.h"
#include "calls/base/sandbox.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TEXT_SIZE = 16 << 10 /* more than a line with the longest path */
};

static uintptr_t take_address(const char **text)
{
    uintptr_t address = 0;
    for (char digit; (digit = *(*text)++) >= '0';)
        address = address << 4 | (uintptr_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return address;
}

static void read_lines(int file, char *text, bool (*visit)(const struct own_mapping *, void *),
                       void *context)
{
    for (long kept = 0, got; (got = syscall(SYS_read, file, text + kept, TEXT_SIZE - kept)) > 0;) {
        const char *end = text + kept + got;
        kept = 0;
        /* Each line is moved to the start of the text. */
        for (const char *next = text; next < end; next++) {
            text[kept++] = *next;
            if (*next != '\n')
                continue;
            text[kept - 1] = '\0';
            const char *rest = text;
            struct own_mapping mapping = {.start = take_address(&rest), .line = text};
            mapping.end = take_address(&rest);
            mapping.size = (size_t)kept;
            if (!visit(&mapping, context))
                return;
            kept = 0;
        }
    }
}

bool own_maps_visit(bool (*visit)(const struct own_mapping *mapping, void *context), void *context)
{
    char *text = sandbox_allows_reading_files() ? own_memory_reserve(TEXT_SIZE) : NULL;
    if (!text)
        return false;
    int file = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        read_lines(file, text, visit, context);
        syscall(SYS_close, file);
    }
    munmap(text, TEXT_SIZE);
    return file >= 0;
}
