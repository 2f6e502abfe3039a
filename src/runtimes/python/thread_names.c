#include "runtimes/python/thread_names.h"

#include "base/system.h"
#include "runtimes/python/remote/containers.h"

enum {
    THREADS_MAX = 65536,
    ENDED_THREADS_MAX = 1024,
    NAME_CHARACTERS_MAX = 120,
};

static void add_thread(struct python_objects *objects, uint64_t thread, struct map *names)
{
    uint64_t tid;
    bool is_negative;
    CLEANUP(buffer_free) struct buffer name = {0};
    /* A thread that Python did not start gets a dummy, whose name says nothing. */
    if (!python_integer(objects, python_attribute(objects, thread, "_native_id"), &tid,
                        &is_negative) ||
        strcmp(python_type_of(objects, thread)->name, "_DummyThread") == 0 ||
        python_string(objects, python_attribute(objects, thread, "_name"), NAME_CHARACTERS_MAX,
                      &name) <= 0)
        return;
    union map_value *slot = map_insert(names, tid);
    free(slot->pointer);
    slot->pointer = copy_string(buffer_text(&name));
}

void python_name_threads(int32_t tid, struct known_interpreter known, struct map *names)
{
    CLEANUP(python_objects_free_indirect)
    struct python_objects *objects = python_objects_new(tid, known);
    uint64_t module = objects ? python_module(objects, "threading") : 0;
    if (!module)
        return;
    /* Samples reach us late, so their thread may have ended. Its object is often still there. */
    address_list references = {0};
    uint64_t all =
        python_attribute(objects, python_attribute(objects, module, "_dangling"), "data");
    python_items(objects, all, ENDED_THREADS_MAX, &references);
    vector_for_each (reference, &references)
        add_thread(objects, python_word(objects, *reference + objects->header), names);
    vector_free(&references);

    python_item_list running = {0};
    python_dict_items(objects, python_attribute(objects, module, "_active"), THREADS_MAX, &running);
    vector_for_each (item, &running)
        add_thread(objects, item->value, names);
    vector_free(&running);
}
