#include "resolve/offline/reserved_names.h"

#include "base/system.h"
#include "profile/collection.h"
#include "profile/gap.h"
#include "profile/heap.h"
#include "profile/labels.h"
#include "profile/wait.h"
#include "symbols/kernel/kernel_symbols.h"

void recognize_synthetic(struct function *function)
{
    if (function->name[0] != '[' || (function->file && *function->file))
        return;
    for (enum gap gap = 1; gap < GAP_COUNT; gap++)
        if (strcmp(function->name, gap_texts[gap].name) == 0)
            function->gap = gap;
    for (enum wait wait = 1; wait < WAIT_COUNT; wait++)
        if (strcmp(function->name, wait_names[wait].frame) == 0)
            function->wait = wait;
    if (function->gap || function->wait)
        function->synthetic = function->gap ? SYNTHETIC_GAP : SYNTHETIC_WAIT;
    else if (function->kind == CODE_KERNEL && strcmp(function->name, KERNEL_MODULE_NAME) == 0)
        function->synthetic = SYNTHETIC_KERNEL;
    else if (strcmp(function->name, COLLECTION_NAME) == 0)
        function->synthetic = SYNTHETIC_COLLECTION;
}

uint32_t attributes_by_name(const struct event_type *type)
{
    if (strcmp(type->unit, UNIT_NANOSECONDS) != 0)
        return strcmp(type->name, "samples") == 0 ? TYPE_UNNAMED : memory_attributes_by_name(type);
    if (starts_with(type->name, "cpu-clock") || starts_with(type->name, "task-clock"))
        return TYPE_CPU_TIME;
    return strcmp(type->name, "wall") == 0 || strcmp(type->name, TYPE_NAME_TASKS) == 0
               ? TYPE_WALL_TIME
               : 0;
}

uint32_t attributes_by_own_name(const struct event_type *type)
{
    bool is_traced =
        strcmp(type->name, TYPE_NAME_TRACED) == 0 && strcmp(type->unit, UNIT_NANOSECONDS) == 0;
    return is_traced ? TYPE_COUNTED : attributes_by_name(type);
}
