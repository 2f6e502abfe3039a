#include "heap/base/interpreter.h"

#include "common/common.h"
#include "common/loaded_objects.h"
#include "heap/base/peek.h"
#include "sampler/base/memory_reader.h"

#include <stddef.h>

enum {
    OBJECTS_MAX = 1 << 16
};

static struct interpreter interpreter;
static const struct interpreter *_Atomic known;
static _Atomic uintptr_t searched_runtime;

/* Another thread may be changing the loader's list, but not the interpreter's own entry. */
static struct loaded_object object_around(uintptr_t address)
{
    struct loaded_object found = {0};
    uintptr_t map = (uintptr_t)first_link_map();
    for (int i = 0; map && i < OBJECTS_MAX; i++) {
        uintptr_t base = peek(map + offsetof(struct link_map, l_addr));
        if (base <= address && (base > found.base || !found.dynamic))
            found =
                (struct loaded_object){base, (void *)peek(map + offsetof(struct link_map, l_ld))};
        map = peek(map + offsetof(struct link_map, l_next));
    }
    return found;
}

static bool find_functions(uintptr_t runtime)
{
    struct loaded_object object = object_around(runtime);
    if ((uintptr_t)exported_address(object, "_PyRuntime") != runtime)
        return false;
    struct interpreter found = {
        .get_arena_allocator = exported_address(object, "PyObject_GetArenaAllocator"),
        .set_arena_allocator = exported_address(object, "PyObject_SetArenaAllocator"),
        .get_allocator = exported_address(object, "PyMem_GetAllocator"),
        .set_allocator = exported_address(object, "PyMem_SetAllocator"),
        .is_finalizing = exported_address(object, "Py_IsFinalizing")
                             ?: exported_address(object, "_Py_IsFinalizing"),
        .own_thread_state = exported_address(object, "PyGILState_GetThisThreadState"),
        .start = object.base,
        .end = runtime,
        .is_program = program_is_python(),
    };
    if (!found.get_arena_allocator || !found.set_arena_allocator || !found.get_allocator ||
        !found.set_allocator || !found.is_finalizing || !found.own_thread_state)
        return false;
    interpreter = found;
    return true;
}

const struct interpreter *interpreter_find(struct heap_memory *memory)
{
    const struct python_process *python = &memory->agent.python;
    if (known || !memory->agent.has_python)
        return known;
    /* By the time of its first interpreter state, Python has chosen its allocators. */
    uintptr_t runtime = (uintptr_t)python->runtime;
    if (runtime == searched_runtime || !is_readable(runtime) ||
        !peek(runtime + python->layout.runtime_interpreters) ||
        atomic_exchange(&searched_runtime, runtime) == runtime)
        return NULL;
    if (find_functions(runtime))
        known = &interpreter;
    else
        memory->facts |= HEAP_PYTHON_UNHOOKED;
    return known;
}

const struct interpreter *interpreter_known(void)
{
    return known;
}

void interpreter_forget(void)
{
    if (known && known->is_program)
        return;
    known = NULL;
    searched_runtime = 0;
}
