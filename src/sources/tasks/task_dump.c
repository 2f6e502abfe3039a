#include "sources/tasks/task_dump.h"

#include "base/system.h"
#include "sources/tasks/task_table.h"

enum {
    ROUNDS_MAX = 64,
    /* Of these, this many are for tasks that keep changing. The rest are for finding greenlets. */
    ROUNDS_FOR_CHANGES = 8,
};

static bool is_sure(const struct task *task)
{
    for (int depth = 0; task && !task->is_stale && depth < TASK_DEPTH_MAX; depth++)
        task = task->parent;
    return !task || !task->is_stale;
}

/* The variables are read last, and are of that frame only if the task has stayed where it was. */
static void read_locals(struct task_table *table, struct task *task, struct profile *profile,
                        stack_locals *locals)
{
    struct python_objects *objects = table->reader.objects;
    python_objects_refresh(objects);
    stack_locals_add(locals, objects, table->namer, profile, &task->frames);
    python_objects_refresh(objects);
    vector_for_each (witness, &task->witnesses)
        if (python_word(objects, witness->address) != witness->value)
            stack_locals_free(locals);
}

static int compare_tasks(const void *left, const void *right)
{
    const struct dumped_task *a = left;
    const struct dumped_task *b = right;
    return compare_u64(a->parent, b->parent)
               ?: compare_u64((uint32_t)a->tid, (uint32_t)b->tid)
               ?: compare_u64(a->has_children, b->has_children)
               ?: compare_u64(a->wait, b->wait)
               ?: compare_u64(a->stack, b->stack) ?: strverscmp(a->name, b->name);
}

/* `all` is sorted by parent. */
// NOLINTNEXTLINE(misc-no-recursion): it goes TASK_DEPTH_MAX deep
static void add_children(task_dump *dump, task_dump *all, uint64_t parent, uint32_t depth)
{
    size_t first = parent ? vector_count_up_to(all, parent, parent - 1) : 0;
    for (size_t i = first; i < all->count && all->items[i].parent == parent; i++) {
        all->items[i].depth = depth;
        vector_push(dump, all->items[i]);
        all->items[i].name = NULL;
        all->items[i].locals = (stack_locals){0};
        if (depth + 1 < TASK_DEPTH_MAX)
            add_children(dump, all, all->items[i].address, depth + 1);
    }
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(buffer_text(&(*(struct task *const *)left)->name),
                      buffer_text(&(*(struct task *const *)right)->name));
}

task_dump task_dump_take(int32_t pid, struct known_interpreter interpreter, struct profile *profile,
                         bool with_locals)
{
    struct frame_namer *namer = frame_namer_new();
    struct task_table *table = task_table_new(pid, interpreter, namer);
    task_dump dump = {0};
    if (!table) {
        frame_namer_free(namer);
        return dump;
    }
    for (int round = 0; round < ROUNDS_MAX; round++) {
        task_table_update(table, kernel_clock());
        if (task_table_has_found_all(table) &&
            (!table->pending.count || round >= ROUNDS_FOR_CHANGES))
            break;
    }
    /* Stacks get their ids in this order, and so siblings come in that of their first names. */
    vector_sort(&table->tasks, compare_names);
    CLEANUP(task_dump_free) task_dump all = {0};
    size_t count = 0;
    vector_for_each (item, &table->tasks) {
        struct task *task = *item;
        count += task->state != TASK_ENDED;
        if (task->state == TASK_ENDED || !is_sure(task))
            continue;
        vector_push(&all,
                    (struct dumped_task){.address = task->address,
                                         .parent = task->parent ? task->parent->address : 0,
                                         .is_greenlet = task->is_greenlet,
                                         .has_children = task->child_count,
                                         .name = copy_string(buffer_text(&task->name)),
                                         .tid = task_reader_tid(&table->reader, task->thread_state),
                                         .wait = task->wait,
                                         .stack = task_table_add_frames(table, task, profile, 0)});
        /* Those of a running one are its thread's. */
        if (with_locals && task->state == TASK_SUSPENDED)
            read_locals(table, task, profile, &vector_last(&all)->locals);
    }
    vector_sort(&all, compare_tasks);
    add_children(&dump, &all, 0, 0);
    if (dump.count < count)
        profile_add_note(profile,
                         "%zu of the tasks are left out, since they kept changing or lie too deep.",
                         count - dump.count);
    task_table_free(table);
    frame_namer_free(namer);
    return dump;
}

void task_dump_free(task_dump *dump)
{
    vector_for_each (task, dump) {
        free(task->name);
        stack_locals_free(&task->locals);
    }
    vector_free(dump);
}
