#include "cli/dump/text.h"

#include "base/text.h"
#include "cli/dump/task_tree.h"

#include <errno.h>
#include <inttypes.h>

static const char *why_unread(const struct dumped_thread *thread)
{
    if (thread->error == EPERM)
        return "it is running, and ptrace is refused or a debugger is attached";
    if (thread->error == EAGAIN)
        return "it would not stand still, or is busy in the kernel";
    return strerror(thread->error);
}

static void add_state(struct buffer *out, const struct dumped_thread *thread)
{
    if (thread->wait == WAIT_NONE || thread->wait == WAIT_STOPPED)
        buffer_add_string(out, wait_names[thread->wait].title);
    else
        buffer_printf(out, "waiting: %s", wait_names[thread->wait].title);
    if (thread->lock)
        buffer_printf(out, " 0x%" PRIx64, thread->lock);
    if (thread->lock_owner)
        buffer_printf(out, ", held by thread %d", thread->lock_owner);
    if (thread->stat.state == 'D')
        buffer_add_string(out, ", uninterruptible");
}

static void add_thread(struct buffer *out, struct caption_paths *stacks,
                       const struct dumped_thread *thread)
{
    buffer_printf(out, "\nThread %d (", thread->tid);
    buffer_add_printable(out, thread->name);
    buffer_add_string(out, "): ");
    add_state(out, thread);
    buffer_add_byte(out, '\n');
    if (thread->error)
        buffer_printf(out, "    no stack: %s\n", why_unread(thread));
    stack_add_text(out, 4, (struct shown_stack){stacks, thread->stack, &thread->locals});
}

static const struct dumped_thread *owner_for(const struct thread_dump *dump,
                                             const struct dumped_thread *thread)
{
    vector_for_each (other, &dump->threads)
        if (other->tid == thread->lock_owner)
            return other;
    return NULL;
}

/*
 * Whether following the holders of locks leads back to the thread, and past none with a lower id.
 */
static bool leads_deadlock(const struct thread_dump *dump, const struct dumped_thread *first)
{
    const struct dumped_thread *thread = first;
    for (size_t steps = 0; steps < dump->threads.count; steps++) {
        thread = owner_for(dump, thread);
        if (!thread || thread->tid <= first->tid)
            break;
    }
    return thread == first;
}

static void add_deadlocks(struct buffer *out, const struct thread_dump *dump)
{
    vector_for_each (first, &dump->threads) {
        if (!first->lock_owner || !leads_deadlock(dump, first))
            continue;
        buffer_printf(out, "\nDeadlock: thread %d waits for %d", first->tid, first->lock_owner);
        for (const struct dumped_thread *thread = first;
             (thread = owner_for(dump, thread)) != first;)
            buffer_printf(out, ", which waits for %d", thread->lock_owner);
        buffer_add_string(out, ".\n");
    }
}

void dump_add_text(struct buffer *out, struct caption_paths *stacks, const struct thread_dump *dump,
                   const task_dump *tasks)
{
    buffer_printf(out, "%sProcess %d: ", out->size ? "\n" : "", dump->pid);
    buffer_add_printable(out, dump->command);
    buffer_add_byte(out, '\n');
    vector_for_each (thread, &dump->threads)
        add_thread(out, stacks, thread);
    task_tree_add_text(out, stacks, tasks);
    add_deadlocks(out, dump);
    property_for_each (property, stacks->profile, PROPERTY_NOTE) {
        buffer_add_string(out, "\nNote: ");
        buffer_add_printable(out, property->value);
        buffer_add_byte(out, '\n');
    }
}

static void add_json_thread(struct json *json, struct caption_paths *stacks,
                            const struct dumped_thread *thread)
{
    json_object(json, NULL);
    json_number(json, "tid", (uint32_t)thread->tid);
    json_text(json, "name", thread->name);
    json_text(json, "state", wait_names[thread->wait].keyword);
    if (thread->lock)
        json_number(json, "lock", thread->lock);
    if (thread->lock_owner)
        json_number(json, "lock_owner", (uint32_t)thread->lock_owner);
    if (thread->error)
        json_text(json, "error", why_unread(thread));
    stack_add_json(json, (struct shown_stack){stacks, thread->stack, &thread->locals});
    json_end(json);
}

void dump_add_json(struct buffer *out, struct caption_paths *stacks, const struct thread_dump *dump,
                   const task_dump *tasks)
{
    struct json *json = &(struct json){.out = out};
    json_object(json, NULL);
    json_number(json, "pid", (uint32_t)dump->pid);
    json_text(json, "command", dump->command);
    json_rows(json, "threads");
    vector_for_each (thread, &dump->threads)
        add_json_thread(json, stacks, thread);
    json_end(json);
    task_tree_add_json(json, stacks, tasks);
    json_rows(json, "notes");
    property_for_each (property, stacks->profile, PROPERTY_NOTE)
        json_text(json, NULL, property->value);
    json_end(json);
    json_finish(json);
}
