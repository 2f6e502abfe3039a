#include "sources/tasks/awaiters.h"

#include "base/system.h"
#include "runtimes/python/remote/variables.h"

enum {
    GOALS_MAX = 16,
    CALLBACKS_MAX = 16,
    RULES_REMEMBERED = 16384,
    FRAMES_SEARCHED = 4, /* from the innermost, for one that waits on a variable */
    PATH_LIMIT = 4096,
    /* Words from a native future's header. The list has the callbacks after the first. */
    FUTURE_CALLBACK = 1,
    FUTURE_CALLBACKS = 3,
};

/* The functions of asyncio and of some libraries that tie tasks together. */
static const struct tie {
    const char *function;
    enum {
        IN_CLOSURE,        /* a callback whose goal is its variable `name` */
        IN_FIRST_ARGUMENT, /* one whose goal is that, or its attribute `name` */
        WAITS_ON_VARIABLE, /* a coroutine that waits for those whose goal is its `name` */
    } form;
    const char *name;
} rules[] = {
    {"_done_callback", IN_CLOSURE, "outer"},            /* gather() */
    {"_inner_done_callback", IN_CLOSURE, "outer"},      /* shield() */
    {"_on_completion", IN_CLOSURE, "waiter"},           /* wait() */
    {"_on_completion", IN_CLOSURE, "done"},             /* as_completed() */
    {"_handle_completion", IN_FIRST_ARGUMENT, "_done"}, /* the same from 3.13 */
    {"_release_waiter", IN_FIRST_ARGUMENT, NULL},       /* wait_for() */
    {"_on_task_done", IN_FIRST_ARGUMENT, NULL},         /* TaskGroup */
    {"task_done", IN_CLOSURE, "self"},                  /* AnyIO's */
    {"__aexit__", WAITS_ON_VARIABLE, "self"},
    {"_aexit", WAITS_ON_VARIABLE, "self"},
    {"get", WAITS_ON_VARIABLE, "self"},             /* the queue of as_completed() */
    {"call_next", WAITS_ON_VARIABLE, "task_group"}, /* a middleware of Starlette's */
};

struct match {
    const struct tie *rule; /* or NULL */
    uint64_t position;      /* of the variable */
};

/* The rule's number from 1, or one past the last for none; and the position. */
static uint64_t find_match(struct python_objects *objects, uint64_t code)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    CLEANUP(buffer_free) struct buffer file = {0};
    const struct python_layout *layout = &objects->layout;
    python_string(objects, python_word(objects, code + layout->code_name), PATH_LIMIT, &name);
    python_string(objects, python_word(objects, code + layout->code_file), PATH_LIMIT, &file);
    const char *dot = strrchr(buffer_text(&name), '.');
    const char *path = buffer_text(&file);
    bool is_library = strstr(path, "asyncio/task") || strstr(path, "asyncio/queues.py") ||
                      ends_with(path, "anyio/_backends/_asyncio.py") ||
                      ends_with(path, "starlette/middleware/base.py");
    for (uint32_t i = 0; is_library && i < COUNT_OF(rules); i++) {
        if (strcmp(rules[i].function, dot ? dot + 1 : buffer_text(&name)) != 0)
            continue;
        int64_t position = rules[i].form == IN_FIRST_ARGUMENT
                               ? 0
                               : python_variable_position(objects, code, rules[i].name,
                                                          rules[i].form == IN_CLOSURE);
        if (position >= 0)
            return key_of_pair(i + 1, (uint32_t)position);
    }
    return key_of_pair(COUNT_OF(rules) + 1, 0);
}

static struct match match_of(struct asyncio *asyncio, struct python_objects *objects, uint64_t code)
{
    if (asyncio->rules.count > RULES_REMEMBERED)
        map_free(&asyncio->rules);
    union map_value *known = map_insert(&asyncio->rules, code);
    if (!known->number)
        known->number = find_match(objects, code);
    uint64_t position = (known->number >> 32) - 1;
    return (struct match){position < COUNT_OF(rules) ? &rules[position] : NULL,
                          (uint32_t)known->number};
}

/* 0 if it has none. */
static uint64_t goal_of_callback(struct asyncio *asyncio, struct python_objects *objects,
                                 witness_list *witnesses, uint64_t callback)
{
    enum python_kind kind = python_kind_of(objects, callback);
    uint64_t argument = 0;
    /* A method begins with its function and its object, a partial with that and its arguments. */
    if (kind == KIND_METHOD || kind == KIND_PARTIAL) {
        argument = python_witness(objects, witnesses, callback + objects->header + WORD);
        callback = python_witness(objects, witnesses, callback + objects->header);
    }
    if (kind == KIND_PARTIAL)
        argument = python_witness_item(objects, witnesses, argument, 0);
    if (python_kind_of(objects, callback) != KIND_FUNCTION)
        return 0;
    uint64_t code_slot = python_code_slot(objects, callback);
    struct match match = match_of(asyncio, objects, python_witness(objects, witnesses, code_slot));
    if (!match.rule || match.rule->form == WAITS_ON_VARIABLE)
        return 0;
    if (match.rule->form == IN_FIRST_ARGUMENT && !match.rule->name)
        return argument;
    if (match.rule->form == IN_FIRST_ARGUMENT) {
        python_witness_way_to_attributes(objects, witnesses, argument);
        return python_witness_attribute(objects, witnesses, argument, match.rule->name);
    }
    /* The defaults come between the code and the closure, and up to 3.9 the globals too. */
    uint64_t closure =
        python_witness(objects, witnesses, code_slot + (objects->minor >= 10 ? 3 : 4) * WORD);
    uint64_t cell = python_witness_item(objects, witnesses, closure, match.position);
    return cell ? python_witness(objects, witnesses, cell + objects->header) : 0;
}

static void add_goals_of(struct asyncio *asyncio, struct python_objects *objects, struct task *task,
                         uint64_t future)
{
    witness_list *witnesses = &task->witnesses;
    uint64_t callback = 0;
    uint64_t list;
    if (future_is_native(objects, future)) {
        uint64_t fields = future + objects->header;
        callback = python_witness(objects, witnesses, fields + FUTURE_CALLBACK * WORD);
        list = python_witness(objects, witnesses, fields + FUTURE_CALLBACKS * WORD);
    } else {
        list = python_witness_attribute(objects, witnesses, future, "_callbacks");
    }
    uint64_t count = list ? python_witness(objects, witnesses, list + objects->header) : 0;
    /* Only now, since the sentinels come first. */
    if (!future_is_native(objects, future))
        python_witness_way_to_attributes(objects, witnesses, future);
    for (uint64_t i = 0; i <= min_u64(count, CALLBACKS_MAX); i++) {
        /* Each is in a pair with its context. */
        if (i)
            callback = python_witness_item(objects, witnesses,
                                           python_witness_item(objects, witnesses, list, i - 1), 0);
        uint64_t goal = callback ? goal_of_callback(asyncio, objects, witnesses, callback) : 0;
        if (goal && task->goals.count < GOALS_MAX)
            vector_push(&task->goals, goal);
    }
}

void awaiters_find_goals(struct asyncio *asyncio, struct python_objects *objects, struct task *task)
{
    vector_push(&task->goals, task->address);
    /* One gather() can be given to another. The list grows meanwhile. */
    bool is_native = future_is_native(objects, task->address);
    for (size_t i = 0; i < task->goals.count; i++)
        if (!is_native || future_is_native(objects, task->goals.items[i]))
            add_goals_of(asyncio, objects, task, task->goals.items[i]);
}

void awaiters_find_awaited(struct asyncio *asyncio, struct python_objects *objects,
                           struct task *task, uint64_t waiter)
{
    task->awaited[0] = waiter;
    size_t searched = min_u64(task->frames.count, FRAMES_SEARCHED);
    for (size_t i = 1; i <= searched && !task->awaited[1]; i++) {
        const struct python_frame *frame = &task->frames.items[task->frames.count - i];
        struct match match = match_of(asyncio, objects, frame->code);
        if (!frame->address || !match.rule || match.rule->form != WAITS_ON_VARIABLE)
            continue;
        uint64_t slot = python_frame_variables(objects, frame->address) + match.position * WORD;
        uint64_t value = python_untagged(python_witness(objects, &task->witnesses, slot));
        if (python_kind_of(objects, value) == KIND_CELL)
            value = python_witness(objects, &task->witnesses, value + objects->header);
        task->awaited[1] = value;
    }
}
