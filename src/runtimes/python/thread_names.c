#include "runtimes/python/thread_names.h"

#include "base/system.h"
#include "runtimes/python/remote/containers.h"

enum {
    THREADS_MAX = 65536,
    ENDED_THREADS_MAX = 1024,
    NAME_CHARACTERS_MAX = 120,
};

/* `slot` points to its object. The witnesses that it adds have the thread's id as their owner. */
static void add_thread(struct python_objects *objects, uint64_t slot, struct map *names,
                       struct memory_watch *watch)
{
    AUTO_FREE witness_list witnesses = {0};
    uint64_t thread = python_witness(objects, &witnesses, slot);
    uint64_t id = python_witness_attribute(objects, &witnesses, thread, "_native_id");
    uint64_t tid;
    bool is_negative;
    /* A thread that Python did not start gets a dummy, whose name says nothing. */
    if (!python_integer(objects, id, &tid, &is_negative) ||
        strcmp(python_type_of(objects, thread)->name, "_DummyThread") == 0)
        return;
    uint64_t text = python_witness_attribute(objects, &witnesses, thread, "_name");
    CLEANUP(buffer_free) struct buffer name = {0};
    if (python_string(objects, text, NAME_CHARACTERS_MAX, &name) <= 0)
        return;
    python_witness_way_to_attributes(objects, &witnesses, thread);
    python_witness_content(objects, &witnesses, id, 0);
    python_witness_content(objects, &witnesses, text, NAME_CHARACTERS_MAX);
    vector_for_each (witness, &witnesses)
        witness->owner = tid;
    memory_watch_add(watch, witnesses.items, witnesses.count);
    union map_value *known = map_insert(names, tid);
    free(known->pointer);
    known->pointer = copy_string(buffer_text(&name));
}

/* Its object may have passed to another thread between the readings of its id and its name. */
static void forget_name(void *names, uint64_t tid)
{
    free(map_pointer(names, tid));
    map_remove(names, tid);
}

void python_name_threads(int32_t tid, struct known_interpreter known, struct map *names)
{
    CLEANUP(python_objects_free_indirect)
    struct python_objects *objects = python_objects_new(tid, known);
    uint64_t module = objects ? python_module(objects, "threading") : 0;
    if (!module)
        return;
    CLEANUP(memory_watch_free) struct memory_watch watch = {0};
    /* Samples reach us late, so their thread may have ended. Its object is often still there. */
    address_list references = {0};
    uint64_t all =
        python_attribute(objects, python_attribute(objects, module, "_dangling"), "data");
    python_items(objects, all, ENDED_THREADS_MAX, &references);
    vector_for_each (reference, &references)
        add_thread(objects, *reference + objects->header, names, &watch);
    vector_free(&references);

    python_item_list running = {0};
    python_dict_items(objects, python_attribute(objects, module, "_active"), THREADS_MAX, &running);
    vector_for_each (item, &running)
        add_thread(objects, item->slot, names, &watch);
    vector_free(&running);
    memory_watch_check(&watch, tid, forget_name, names);
}
