#include "sources/tasks/asyncio.h"

#include "base/system.h"
#include "process/task_memory.h"
#include "sources/tasks/awaiters.h"

enum {
    /* Words from a task's waiter. */
    TASK_COROUTINE = 1,
    TASK_NAME = 2,
    TASK_NODE = 4,
    /* Words from a thread state's id: back to its dict, and on to where the search ends. */
    THREAD_DICT = 3,
    THREAD_WORDS_IN_3_13 = WORD == 8 ? 24 : 28,
    THREAD_WORDS_MAX = 192,
    /* The running loop is at most this many words before the list. */
    LOOP_TO_LIST = 3,
    LINKS_MAX = 1 << 21,
    ENTRIES_COMPARED = 16,
};

void asyncio_free(struct asyncio *asyncio)
{
    vector_free(&asyncio->entries);
    vector_free(&asyncio->new_entries);
    vector_free(&asyncio->thread_states);
    vector_free(&asyncio->loops);
    map_free(&asyncio->rules);
}

/* Patch releases have added fields, so the offsets are taken from the type of futures. */
static void find_offsets(struct asyncio *asyncio, struct python_objects *objects)
{
    const struct python_type *future = python_type_at(
        objects, python_attribute(objects, python_module(objects, "_asyncio"), "Future"));
    if (future->kind != KIND_FUTURE)
        return;
    /* The state and its flags are the last fields, or up to 3.12 three ints before the dict. */
    bool is_compact = objects->minor >= 13;
    asyncio->future_state =
        is_compact ? future->basic_size - 8 : (uint64_t)future->dict_offset - (WORD == 8 ? 16 : 12);
    asyncio->task_waiter = future->basic_size + is_compact * WORD;
}

bool asyncio_find(struct asyncio *asyncio, struct task_reader *reader)
{
    struct python_objects *objects = reader->objects;
    uint64_t module = python_module(objects, "asyncio.tasks");
    /* This comes last in the module, after the C module has replaced the set. */
    if (!python_attribute(objects, module, "_c_register_task"))
        return false;
    uint64_t weak_set =
        python_attribute(objects, module, objects->minor >= 12 ? "_scheduled_tasks" : "_all_tasks");
    find_offsets(asyncio, objects);
    struct task_status status;
    if (!asyncio->task_waiter || !procfs_read_status(reader->pid, &status))
        return false;
    asyncio->inner_pid = status.inner_tid;
    asyncio->registry = python_attribute(objects, weak_set, "data");
    return asyncio->registry;
}

/* It is the first list in a thread state. The node after its head points back to that. */
static uint64_t find_thread_list(struct python_objects *objects, uint64_t state)
{
    for (uint64_t i = 0, head = state + objects->layout.thread_id; i < THREAD_WORDS_MAX;
         i++, head += WORD) {
        uint64_t next = python_word(objects, head);
        if (next && next % WORD == 0 && python_word(objects, next + WORD) == head)
            return head - state;
    }
    return 0;
}

/* Its neighbours in a thread state are a plain object and a dummy, for threading.local. */
static bool may_be_loop(struct python_objects *objects, uint64_t object)
{
    const struct python_type *type = python_type_of(objects, object);
    return type->kind == KIND_OTHER && type->base && !starts_with(type->name, "_thread.");
}

static void add_loops_of(struct asyncio *asyncio, struct python_objects *objects, uint64_t state)
{
    uint64_t id = state + objects->layout.thread_id;
    if (objects->minor <= 12) {
        uint64_t loop = python_dict_get(objects, python_word(objects, id - THREAD_DICT * WORD),
                                        "__asyncio_running_event_loop__");
        /* It is held with a pid, which tells a forked child that the loop is not its own. */
        if (strcmp(python_type_of(objects, loop)->name, "_RunningLoopHolder") == 0) {
            int32_t pid = (int32_t)python_number(objects, loop + objects->header + WORD, 4);
            loop = pid == asyncio->inner_pid ? python_word(objects, loop + objects->header) : 0;
        }
        if (may_be_loop(objects, loop))
            vector_push(&asyncio->loops, (struct running_loop){loop, state});
        return;
    }
    /* Its place moves between patch releases. No task has a neighbour of it as its loop. */
    uint64_t end =
        objects->minor == 13 ? id + THREAD_WORDS_IN_3_13 * WORD : state + asyncio->thread_list;
    uint64_t start = objects->minor == 13 ? end - 8 * WORD : end - LOOP_TO_LIST * WORD;
    for (uint64_t slot = start; slot < end; slot += WORD)
        if (may_be_loop(objects, python_word(objects, slot)))
            vector_push(&asyncio->loops, (struct running_loop){python_word(objects, slot), state});
}

bool asyncio_find_loops(struct asyncio *asyncio, struct python_objects *objects)
{
    size_t size = asyncio->loops.count * sizeof *asyncio->loops.items;
    AUTO_FREE struct running_loop *before = size ? copy_bytes(asyncio->loops.items, size) : NULL;
    asyncio->loops.count = asyncio->thread_states.count = 0;
    python_thread_states(objects, &asyncio->thread_states);
    /* A list that was being changed is passed over, so a later search may find an earlier one. */
    if (objects->minor >= 14 && asyncio->thread_states.count && !size) {
        uint64_t found = find_thread_list(objects, *vector_last(&asyncio->thread_states));
        if (found && (!asyncio->thread_list || found < asyncio->thread_list))
            asyncio->thread_list = found;
    }
    vector_for_each (state, &asyncio->thread_states)
        add_loops_of(asyncio, objects, *state);
    return size != asyncio->loops.count * sizeof *before ||
           (size && memcmp(before, asyncio->loops.items, size) != 0);
}

uint64_t asyncio_thread_of(const struct asyncio *asyncio, uint64_t loop)
{
    vector_for_each (running, &asyncio->loops)
        if (running->loop == loop)
            return running->thread_state;
    return 0;
}

/* A weak reference has the hash of its object, which is the address, rotated. */
static void tell_entry(const struct python_set_entry *entry, int change,
                       const struct task_listener *listener)
{
    uintptr_t hash = (uintptr_t)entry->hash;
    if (entry->key && entry->hash != -1)
        listener->listed(listener->context, hash << 4 | hash >> (8 * WORD - 4), change);
}

static void list_changes(struct asyncio *asyncio, struct python_objects *objects,
                         const struct task_listener *listener)
{
    struct python_set_table table = python_set_table(objects, asyncio->registry);
    __auto_type old = asyncio->entries;
    __auto_type new = asyncio->new_entries;
    vector_reserve(&new, table.size);
    new.count = table.size;
    asyncio->new_entries = new;
    size_t size = table.size * sizeof *new.items;
    if (!size || read_task_memory(objects->memory.tid, new.items, size, table.address) != size)
        return;
    size_t common = min_u64(old.count, new.count);
    for (size_t i = 0; i < max_u64(old.count, new.count); i++) {
        size_t run = i % ENTRIES_COMPARED || i + ENTRIES_COMPARED > common ? 1 : ENTRIES_COMPARED;
        if (i < common && memcmp(old.items + i, new.items + i, run * sizeof *new.items) == 0) {
            i += run - 1;
            continue;
        }
        if (i < common && memcmp(old.items + i, new.items + i, sizeof *new.items) == 0)
            continue;
        if (i < new.count)
            tell_entry(&new.items[i], 1, listener);
        if (i < old.count)
            tell_entry(&old.items[i], -1, listener);
    }
    asyncio->entries = new;
    asyncio->new_entries = old;
}

static void walk_list(const struct asyncio *asyncio, struct python_objects *objects, uint64_t state,
                      const struct task_listener *listener)
{
    uint64_t head = state + asyncio->thread_list;
    uint64_t node = python_word(objects, head + WORD);
    uint64_t cycle_mark = 0;
    for (uint32_t links = 1; node != head && node != cycle_mark && links < LINKS_MAX; links++) {
        uint64_t task = node - asyncio->task_waiter - TASK_NODE * WORD;
        if (python_kind_of(objects, task) != KIND_TASK || listener->met(listener->context, task))
            return;
        if (!(links & (links - 1)))
            cycle_mark = node;
        node = python_word(objects, node + WORD);
    }
}

void asyncio_list_tasks(struct asyncio *asyncio, struct python_objects *objects, bool all_threads,
                        const struct task_listener *listener)
{
    list_changes(asyncio, objects, listener);
    if (!asyncio->thread_list)
        return;
    if (all_threads) {
        vector_for_each (state, &asyncio->thread_states)
            walk_list(asyncio, objects, *state, listener);
    } else {
        vector_for_each (running, &asyncio->loops)
            walk_list(asyncio, objects, running->thread_state, listener);
    }
}

static bool is_pending(const struct asyncio *asyncio, struct python_objects *objects,
                       uint64_t future, witness_list *witnesses)
{
    if (future_is_native(objects, future))
        return !(uint32_t)python_witness(objects, witnesses, future + asyncio->future_state);
    /* Until it is done, only its class has a state. */
    uint64_t slot = python_attribute_slot(objects, future, "_state");
    return !slot || python_string_is(objects, python_witness(objects, witnesses, slot), "PENDING");
}

struct task_slots {
    uint64_t waiter, coroutine, name, loop;
};

static struct task_slots slots_of(const struct asyncio *asyncio, struct python_objects *objects,
                                  uint64_t task)
{
    uint64_t waiter = task + asyncio->task_waiter;
    if (python_kind_of(objects, task) == KIND_TASK)
        return (struct task_slots){waiter, waiter + TASK_COROUTINE * WORD,
                                   waiter + TASK_NAME * WORD, task + objects->header};
    return (struct task_slots){python_attribute_slot(objects, task, "_fut_waiter"),
                               python_attribute_slot(objects, task, "_coro"),
                               python_attribute_slot(objects, task, "_name"),
                               python_attribute_slot(objects, task, "_loop")};
}

void asyncio_read_task(struct asyncio *asyncio, struct task_reader *reader, struct task *task)
{
    struct python_objects *objects = reader->objects;
    witness_list *witnesses = &task->witnesses;
    struct task_slots slots = slots_of(asyncio, objects, task->address);
    if (!slots.coroutine || !is_pending(asyncio, objects, task->address, witnesses))
        return;
    /* The sentinels come first. */
    witnesses->count = 0;
    uint64_t waiter = python_witness(objects, witnesses, slots.waiter);
    awaiters_find_goals(asyncio, objects, task);
    is_pending(asyncio, objects, task->address, witnesses);
    size_t first_of_identity = witnesses->count;
    if (python_kind_of(objects, task->address) != KIND_TASK)
        python_witness_way_to_attributes(objects, witnesses, task->address);
    uint64_t coroutine = python_witness(objects, witnesses, slots.coroutine);
    task->loop = coroutine ? python_witness(objects, witnesses, slots.loop) : 0;
    task->thread_state = asyncio_thread_of(asyncio, task->loop);
    if (!task->thread_state)
        return;
    task_read_name(reader, task, slots.name);
    enum coroutine_state state =
        python_read_coroutine(objects, coroutine, &task->frames, witnesses);
    if (state == COROUTINE_RUNNING) {
        task_read_running(reader, task, vector_last(&task->frames)->address);
        task_confirm_name(reader, task, first_of_identity);
        /* It may go on and await. That takes nothing from its name and its goals. */
        if (slots.waiter)
            witnesses->items[0] = witnesses->items[--witnesses->count];
    } else if (state != COROUTINE_FINISHED) {
        bool has_waiter = waiter && python_kind_of(objects, waiter) != KIND_NONE;
        task->state = TASK_SUSPENDED;
        task->wait = has_waiter || state == COROUTINE_SUSPENDED ? WAIT_EVENT_LOOP : WAIT_OTHER;
        if (has_waiter && is_pending(asyncio, objects, waiter, witnesses)) {
            task->wait = WAIT_AWAIT;
            awaiters_find_awaited(asyncio, objects, task, waiter);
        }
    }
}
