#include "libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>

enum {
    LIBRARIES_MAX = 16384,
    NAME_LENGTH_MAX = 512,
};

static uint64_t first;
static _Atomic uint64_t last, last_digest;
static _Atomic uint32_t count = 1;

void libraries_prepare(void)
{
    struct link_map *program = NULL;
    void *handle = dlopen(NULL, RTLD_LAZY);
    if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &program) == 0)
        first = (uintptr_t)program;
}

uint32_t libraries_count(void)
{
    return count;
}

/* With the name, since a library that replaces another can get the very same addresses. */
static uint64_t digest_of(struct reader *reader, uint64_t address)
{
    struct link_map entry;
    if (!reader_read(reader, &entry, sizeof entry, address) || entry.l_next)
        return 0;
    uint64_t digest = entry.l_addr ^ (uintptr_t)entry.l_ld << 7 ^ (uintptr_t)entry.l_prev << 13;
    char letter = 1;
    for (size_t i = 0; i < NAME_LENGTH_MAX && letter; i++) {
        if (!reader_read(reader, &letter, 1, (uintptr_t)entry.l_name + i))
            break;
        digest = (digest ^ (uint8_t)letter) * 0x100000001b3;
    }
    return digest | 1;
}

/* The loader appends, so every new library shows at the end of its list. */
uint32_t libraries_check(struct reader *reader)
{
    if (!first || (last_digest && digest_of(reader, last) == last_digest))
        return count;
    uint64_t address = first;
    struct link_map entry;
    for (int i = 0;
         i < LIBRARIES_MAX && reader_read(reader, &entry, sizeof entry, address) && entry.l_next;
         i++)
        address = (uintptr_t)entry.l_next;
    last = address;
    last_digest = digest_of(reader, address);
    return ++count;
}
