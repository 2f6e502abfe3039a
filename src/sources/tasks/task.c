#include "sources/tasks/task.h"

#include "sources/system_call.h"

#include <inttypes.h>

enum {
    DESCRIPTOR_SIZE_MAX = 4096
};

void task_free_reading(struct task *task)
{
    buffer_free(&task->name);
    vector_free(&task->frames);
    vector_free(&task->goals);
    vector_free(&task->witnesses);
}

/* A state has the address of its thread's descriptor, and from 3.11 the thread's id after that. */
static int32_t find_tid(struct task_reader *reader, uint64_t state)
{
    struct python_objects *objects = reader->objects;
    uint64_t descriptor = python_word(objects, state + objects->layout.thread_id);
    int32_t stated = objects->minor < 11
                         ? 0
                         : (int32_t)python_word(objects, state + objects->layout.thread_id + WORD);
    /* That id is of another PID namespace in a container, and may be stale after a fork. */
    if (stated > 0 && procfs_has_thread(reader->pid, stated)) {
        uint64_t inside = thread_descriptor_address((struct task_id){reader->pid, stated});
        if (!inside || inside - descriptor < DESCRIPTOR_SIZE_MAX)
            return stated;
    }
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(reader->pid, &tids);
    vector_for_each (tid, &tids.ids)
        if (thread_descriptor_address((struct task_id){reader->pid, *tid}) - descriptor <
            DESCRIPTOR_SIZE_MAX)
            return *tid;
    return reader->pid;
}

int32_t task_reader_tid(struct task_reader *reader, uint64_t thread_state)
{
    union map_value *known = map_insert(&reader->tids, thread_state);
    if (!known->number)
        known->number = (uint32_t)find_tid(reader, thread_state);
    return (int32_t)known->number;
}

void task_read_name(struct task_reader *reader, struct task *task, uint64_t slot)
{
    struct python_objects *objects = reader->objects;
    uint64_t name = python_witness(objects, &task->witnesses, slot);
    python_witness_content(objects, &task->witnesses, name, TASK_NAME_MAX);
    uint64_t number;
    bool is_negative;
    if (!task->is_greenlet && python_integer(objects, name, &number, &is_negative))
        buffer_printf(&task->name, "Task-%" PRIu64, number);
    else
        python_string(objects, name, TASK_NAME_MAX, &task->name);
}

static void forget_name(void *task, uint64_t owner)
{
    (void)owner;
    ((struct task *)task)->name.size = 0;
}

void task_confirm_name(const struct task_reader *reader, struct task *task, size_t first)
{
    CLEANUP(memory_watch_free) struct memory_watch watch = {0};
    memory_watch_add(&watch, task->witnesses.items + first, task->witnesses.count - first);
    memory_watch_check(&watch, reader->objects->memory.tid, forget_name, task);
}

static bool read_stack(struct python_objects *objects, uint64_t state, uint64_t root,
                       python_frame_list *frames)
{
    page_cache_reset(&objects->memory, objects->memory.tid);
    uint64_t top = python_word(objects, python_thread_top_slot(objects, state));
    return python_read_callers(objects, top, root, frames, NULL);
}

/* Keeps the frames that a new reading has too, under the same calls. True if nothing differs. */
static bool confirm(struct python_objects *objects, uint64_t state, uint64_t root,
                    python_frame_list *frames)
{
    AUTO_FREE python_frame_list again = {0};
    if (!read_stack(objects, state, root, &again))
        again.count = 0;
    bool is_same = again.count == frames->count;
    for (size_t i = 0; i < frames->count; i++) {
        const struct python_frame *frame = &frames->items[i];
        bool is_there = i < again.count && again.items[i].address == frame->address &&
                        again.items[i].code == frame->code;
        if (!is_there || again.items[i].entry.instruction != frame->entry.instruction) {
            frames->count = i + is_there;
            return false;
        }
    }
    return is_same;
}

/*
 * A frame that has returned stays in memory, and its caller's place may be another function's by
 * the time that we read it. Such a stack does not come three times.
 */
bool task_read_running(struct task_reader *reader, struct task *task, uint64_t root)
{
    struct python_objects *objects = reader->objects;
    AUTO_FREE python_frame_list frames = {0};
    task->state = TASK_RUNNING;
    task->wait = WAIT_NONE;
    if (!read_stack(objects, task->thread_state, root, &frames))
        return false;
    struct blocked_place place;
    bool is_blocked =
        confirm(objects, task->thread_state, root, &frames) &&
        thread_read_place(
            (struct task_id){reader->pid, task_reader_tid(reader, task->thread_state)}, &place);
    if (confirm(objects, task->thread_state, root, &frames) && is_blocked)
        task->wait = system_call_wait(&place.call, &reader->python);
    if (!frames.count || (root && frames.items[0].code != vector_last(&task->frames)->code))
        return false;
    task->frames.count -= root != 0;
    vector_for_each (frame, &frames)
        vector_push(&task->frames, *frame);
    return true;
}
