#include "sources/target/loader.h"

#include "base/system.h"
#include "process/task_memory.h"
#include "symbols/elf/dynamic_segment.h"

struct loader loader_in(const struct binary *binary, uint64_t bias)
{
    if (!starts_with(base_name(binary->path), "ld"))
        return (struct loader){0};
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    GElf_Sym symbol;
    if (!elf || gelf_getclass(elf) != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32) ||
        !dynamic_segment_find(elf, LOADER_STATE_SYMBOL, &symbol))
        return (struct loader){0};
    struct cursor state = binary_bytes_at(binary, elf, symbol.st_value,
                                          min_u64(symbol.st_size, LOADER_STATE_SIZE_MAX));
    uint32_t offset = loader_find_loads(state.bytes, (uint32_t)state.size, 0);
    return (struct loader){offset ? symbol.st_value + bias : 0, offset};
}

uint32_t loader_read_stamp(const struct loader *loader, int32_t tid)
{
    uint32_t words[LOADER_STATE_SIZE_MAX / sizeof(uint32_t)];
    size_t size = loader->loads_offset + sizeof *words;
    if (!loader->state || read_task_memory(tid, words, size, loader->state) != size)
        return 0;
    return loader_stamp(words[loader->loads_offset / sizeof *words],
                        words[LOADER_PRESENT_OFFSET / sizeof *words]);
}
