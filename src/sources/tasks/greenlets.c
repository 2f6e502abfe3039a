#include "sources/tasks/greenlets.h"

#include "runtimes/python/remote/containers.h"

enum {
    /* The heads of the lists are this near the start of the interpreter, or of 3.8's runtime. */
    HEADS_SEARCH_SIZE = 12288,
    RUNTIME_SEARCH_SIZE = 1024,
    NEW_NODES_MAX = 8192,
    /* An address is soon used again, but not this many in the same order. */
    MARKS_TO_MATCH = 8,
    /* Words back from where a greenlet keeps its top frame. */
    STACK_START = 6,
    STACK_STOP = 5,
    STACK_SIZE_MAX = 1 << 28,
};

void greenlets_free(struct greenlets *greenlets)
{
    vector_free(&greenlets->lists);
}

/* A node is two links just before its object. The low bits of each are flags. */
static uint64_t next_node(struct python_objects *objects, uint64_t node)
{
    return python_untagged(python_word(objects, node));
}

static uint64_t previous_node(struct python_objects *objects, uint64_t node)
{
    return python_untagged(python_word(objects, node + WORD));
}

/* Before 3.0.2, the frames of a suspended one can lead into a stack that has been moved. */
static bool is_readable_version(struct python_objects *objects, uint64_t module)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    python_string(objects, python_attribute(objects, module, "__version__"), 32, &text);
    char *next = buffer_text(&text);
    unsigned long version = 0;
    for (int i = 0; i < 3; i++, next += *next == '.')
        version = version * 100 + strtoul(next, &next, 10);
    return version >= 30002 && version < 40000;
}

bool greenlets_find(struct greenlets *greenlets, struct python_objects *objects)
{
    /* A free-threaded build has no such lists. */
    if (objects->header != 2 * WORD ||
        !is_readable_version(objects, python_module(objects, "greenlet")))
        return false;
    bool is_global = objects->minor == 8;
    uint64_t start = is_global ? objects->runtime : python_main_interpreter(objects);
    uint64_t end = start + (is_global ? RUNTIME_SEARCH_SIZE : HEADS_SEARCH_SIZE);
    /* Lists of other things do no harm, since they hold no greenlets. */
    for (uint64_t head = start + 8 * WORD; head < end; head += WORD) {
        uint64_t first = next_node(objects, head);
        uint64_t last = previous_node(objects, head);
        if ((first && previous_node(objects, first) == head) ||
            (last && next_node(objects, last) == head))
            vector_push(&greenlets->lists, (struct gc_list){.head = head});
    }
    return greenlets->lists.count;
}

struct search {
    struct python_objects *objects;
    void (*found)(void *context, uint64_t greenlet);
    void *context;
};

/* Gives the node before, or 0 at the end of the list or where it has changed under us. */
static uint64_t step_back(const struct search *search, const struct gc_list *list, uint64_t node)
{
    uint64_t previous = previous_node(search->objects, node);
    if (previous == list->head || next_node(search->objects, previous) != node)
        return 0;
    if (python_kind_of(search->objects, previous + 2 * WORD) == KIND_GREENLET)
        search->found(search->context, previous + 2 * WORD);
    return previous;
}

static void search_new_nodes(const struct search *search, struct gc_list *list)
{
    uint64_t marks[GC_MARKS] = {0};
    size_t matched = 0;
    size_t position = 0; /* of the latest match among the marks */
    uint64_t node = list->head;
    for (size_t i = 0; i < NEW_NODES_MAX && (i < GC_MARKS || matched < MARKS_TO_MATCH) &&
                       (node = step_back(search, list, node));
         i++) {
        if (i < GC_MARKS)
            marks[i] = node;
        if (matched >= MARKS_TO_MATCH ||
            (matched && ++position < GC_MARKS && list->marks[position] == node)) {
            matched++;
            continue;
        }
        for (position = 0; position < GC_MARKS && list->marks[position] != node;)
            position++;
        matched = position < GC_MARKS;
    }
    memcpy(list->marks, marks, sizeof marks);
}

void greenlets_search(struct greenlets *greenlets, struct python_objects *objects, size_t effort,
                      void (*found)(void *context, uint64_t greenlet), void *context)
{
    struct search search = {objects, found, context};
    /* The first list is that of the youngest objects. The others grow only in a collection. */
    vector_for_each (list, &greenlets->lists)
        if (list == greenlets->lists.items || previous_node(objects, list->head) != list->marks[0])
            search_new_nodes(&search, list);
    for (size_t i = 0; i < effort; i++) {
        const struct gc_list *list = &greenlets->lists.items[greenlets->swept_list];
        greenlets->swept_node = step_back(&search, list, greenlets->swept_node ?: list->head);
        if (greenlets->swept_node || ++greenlets->swept_list < greenlets->lists.count)
            continue;
        greenlets->swept_list = 0;
        greenlets->has_swept_all = true;
        return;
    }
}

/* Its C++ object has its methods, from 3.1 the greenlet, exceptions, arguments and its stack. */
static uint64_t top_frame_slot(struct python_objects *objects, uint64_t greenlet, uint64_t state)
{
    uint64_t words = 1 + (python_word(objects, state + WORD) == greenlet) +
                     (objects->minor >= 11 ? 3 : 5) + 2 + STACK_START;
    return state + words * WORD;
}

/* A thread's descriptor lies just above its stack, except the main thread's. */
static uint64_t thread_with_stack(struct python_objects *objects, uint64_t address)
{
    AUTO_FREE address_list states = {0};
    python_thread_states(objects, &states);
    uint64_t nearest = states.count ? *vector_last(&states) : 0;
    uint64_t least = STACK_SIZE_MAX;
    vector_for_each (state, &states) {
        uint64_t distance = python_word(objects, *state + objects->layout.thread_id) - address;
        if (distance < least) {
            least = distance;
            nearest = *state;
        }
    }
    return nearest;
}

static void name_by_type(struct python_objects *objects, struct task *task)
{
    const char *type = python_type_of(objects, task->address)->name;
    buffer_add_string(&task->name, strrchr(type, '.') ? strrchr(type, '.') + 1 : type);
}

void greenlets_read(struct task_reader *reader, struct task *task)
{
    struct python_objects *objects = reader->objects;
    witness_list *witnesses = &task->witnesses;
    uint64_t state_slot = task->address + objects->header + 2 * WORD;
    uint64_t state = python_word(objects, state_slot);
    if (python_kind_of(objects, task->address) != KIND_GREENLET || !state)
        return;
    uint64_t slot = top_frame_slot(objects, task->address, state);
    uint64_t top = python_witness(objects, witnesses, slot);
    /* It is 0 before the start and after the end, and 1 until the first switch. */
    uint64_t stack = python_witness(objects, witnesses, slot - STACK_START * WORD);
    python_witness(objects, witnesses, state_slot);
    uint64_t stop = python_word(objects, slot - STACK_STOP * WORD);
    bool is_main = stop == UINTPTR_MAX;
    if (!stack || stack >= stop || (is_main && stack == 1))
        return;
    task->thread_state = thread_with_stack(objects, is_main ? stack : stop);
    size_t first_of_name = witnesses->count;
    python_witness_way_to_attributes(objects, witnesses, task->address);
    /* gevent's have a name once it is given or asked for. */
    task_read_name(reader, task, python_attribute_slot(objects, task->address, "name"));
    if (!task->name.size)
        name_by_type(objects, task);
    if (top) {
        uint64_t frame = python_frame_of_object(objects, top, witnesses);
        task->wait = WAIT_AWAIT;
        if (frame && python_read_callers(objects, frame, 0, &task->frames, witnesses))
            task->state = TASK_SUSPENDED;
        return;
    }
    /* One without Python frames has no top frame either, but then its stack has been saved. */
    bool is_saved = python_word(objects, slot - (STACK_STOP - 2) * WORD);
    if (is_saved || !task_read_running(reader, task, 0) || python_word(objects, slot) ||
        python_word(objects, slot - STACK_START * WORD) != stack)
        task->state = TASK_ENDED;
    else
        task_confirm_name(reader, task, first_of_name);
}
