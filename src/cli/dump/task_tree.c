#include "cli/dump/task_tree.h"

#include "base/text.h"

enum {
    INDENT = 4,
    NAMES_SHOWN = 3,
};

static bool reads_the_same(const struct dumped_task *a, const struct dumped_task *b)
{
    return a->parent == b->parent && a->tid == b->tid && a->stack == b->stack &&
           a->wait == b->wait && !a->has_children && !b->has_children && !a->locals.count &&
           !b->locals.count;
}

static void add_heading(struct buffer *out, const struct dumped_task *tasks, size_t count)
{
    buffer_printf(out, "%*s%s%s ", INDENT * (int)tasks->depth, "",
                  tasks->is_greenlet ? "Greenlet" : "Task", count > 1 ? "s" : "");
    for (size_t i = 0; i < min_u64(count, NAMES_SHOWN); i++) {
        buffer_add_string(out, i ? ", " : "");
        buffer_add_printable(out, tasks[i].name);
    }
    if (count > NAMES_SHOWN)
        buffer_printf(out, " and %s more", count_text(count - NAMES_SHOWN).text);
    if (!tasks->depth)
        buffer_printf(out, " (thread %d)", tasks->tid);
    buffer_printf(out, ": %s%s\n", tasks->wait ? "waiting: " : "", wait_names[tasks->wait].title);
}

void task_tree_add_text(struct buffer *out, struct caption_paths *paths, const task_dump *tasks)
{
    for (size_t first = 0, count; first < tasks->count; first += count) {
        const struct dumped_task *task = &tasks->items[first];
        for (count = 1; first + count < tasks->count && reads_the_same(task, task + count);)
            count++;
        buffer_add_string(out, task->depth ? "" : "\n");
        add_heading(out, task, count);
        stack_add_text(out, INDENT * (int)(task->depth + 1),
                       (struct shown_stack){paths, task->stack, &task->locals});
    }
}

void task_tree_add_json(struct json *json, struct caption_paths *paths, const task_dump *tasks)
{
    json_rows(json, "tasks");
    vector_for_each (task, tasks) {
        json_object(json, NULL);
        json_number(json, "id", task->address);
        json_text(json, "name", task->name);
        json_text(json, "kind", task->is_greenlet ? "greenlet" : "asyncio");
        json_number(json, "tid", (uint32_t)task->tid);
        json_text(json, "state", wait_names[task->wait].keyword);
        if (task->parent)
            json_number(json, "awaited_by", task->parent);
        stack_add_json(json, (struct shown_stack){paths, task->stack, &task->locals});
        json_end(json);
    }
    json_end(json);
}
