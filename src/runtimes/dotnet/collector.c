#include "runtimes/dotnet/collector.h"

#include "symbols/elf/sections.h"

/*
 * gc_heap::do_pre_gc() logs this, in its workstation and its server copy. Its callers are
 * garbage_collect() and gc1(), which does the work, also on the thread of a background collection.
 */
#define BEGINNING "{ =========== BEGINGC %d"
#define SUSPENSION "RareDisablePreemptiveGC: entering"

struct collector dotnet_find_collector(struct binary *binary, struct unwind_table *table)
{
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    if (!elf)
        return (struct collector){0};
    struct code_search search = {binary->machine, section_bytes(section_named(elf, ".text")),
                                 section_bytes(section_named(elf, ".rodata")), table};
    struct collector loggers = code_search_users(&search, BEGINNING);
    if (!loggers.count)
        return loggers;
    struct collector collector = code_search_callers(&search, &loggers);
    struct collector waiters = code_search_users(&search, SUSPENSION);
    /* If there are several, it has been inlined into functions that do other things too. */
    if (waiters.count == 1)
        collector_add(&collector, waiters.starts[0]);
    return collector;
}
