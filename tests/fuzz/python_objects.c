/*
 * Reads a made-up heap of CPython, which lies in our own process. Its types are sound. The bytes
 * are its version, and then each object: its kind, and a byte for each of its words.
 */
#include "fuzz.h"

#include "runtimes/python/remote/variables.h"
#include "runtimes/python/versions.h"
#include "sources/tasks/asyncio.h"
#include "sources/tasks/greenlets.h"

#include <unistd.h>

enum {
    OBJECT_COUNT = 24,
    OBJECT_WORDS = 24,
    TYPE_WORDS = 40,
    /* As in objects.c, but from the start of a type. */
    TYPE_NAME = 3,
    TYPE_BASIC_SIZE = 4,
    TYPE_ITEM_SIZE = 5,
    TYPE_FLAGS = 21,
    TYPE_DICT_OFFSET = 36,
};

static const char *const type_names[] = {
    "type",
    "NoneType",
    "int",
    "float",
    "str",
    "bytes",
    "tuple",
    "list",
    "dict",
    "set",
    "module",
    "function",
    "method",
    "functools.partial",
    "cell",
    "code",
    "frame",
    "generator",
    "coroutine",
    "coroutine_wrapper",
    "_asyncio.Future",
    "_asyncio.Task",
    "greenlet.greenlet",
    "Plain",
    "Managed",
};

static uintptr_t types[COUNT_OF(type_names)][TYPE_WORDS];
static uintptr_t heap[OBJECT_COUNT][OBJECT_WORDS];

static void lay_out(struct cursor bytes)
{
    const uintptr_t managed_dict = 0x14;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        types[i][1] = (uintptr_t)types[0];
        types[i][TYPE_NAME] = (uintptr_t)type_names[i];
        types[i][TYPE_BASIC_SIZE] = types[i][TYPE_DICT_OFFSET] = 2 * WORD;
        types[i][TYPE_ITEM_SIZE] = 4;
        types[i][TYPE_FLAGS] = i == COUNT_OF(types) - 1 ? managed_dict : (uintptr_t)!i << 31;
    }
    for (size_t i = 0; i < OBJECT_COUNT; i++) {
        heap[i][1] = (uintptr_t)types[cursor_u8(&bytes) % COUNT_OF(types)];
        for (size_t word = 2; word < OBJECT_WORDS; word++) {
            uint8_t value = cursor_u8(&bytes);
            heap[i][word] = value < 0x80   ? value
                            : value < 0xf0 ? (uintptr_t)heap[value % OBJECT_COUNT]
                                           : (uintptr_t)(intptr_t)(int8_t)value;
        }
    }
}

static void read_as_task(struct task_reader *reader, uint64_t object, bool is_greenlet)
{
    struct asyncio asyncio = {.future_state = 9 * WORD, .task_waiter = 10 * WORD};
    for (size_t i = 0; i < OBJECT_COUNT; i++)
        vector_push(&asyncio.loops, (struct running_loop){(uintptr_t)heap[i], object});
    struct task task = {.address = object};
    if (is_greenlet)
        greenlets_read(reader, &task);
    else
        asyncio_read_task(&asyncio, reader, &task);
    task_free_reading(&task);
    asyncio_free(&asyncio);
}

void fuzz_python_objects(struct cursor bytes)
{
    CLEANUP(python_objects_free_indirect)
    struct python_objects *objects = allocate(1, sizeof *objects);
    /* Later layouts need offsets from a file. That of 3.12 serves for them too. */
    objects->minor = 8 + cursor_u8(&bytes) % 8;
    objects->header = 2 * WORD;
    python_layout_of(0x030000f0 | (uint32_t)min_u64(objects->minor, 12) << 16, WORD,
                     cursor_over("", 0), &objects->layout);
    page_cache_reset(&objects->memory, getpid());
    lay_out(bytes);
    struct task_reader reader = {.objects = objects, .pid = MADE_UP_PID};
    for (size_t i = 0; i < OBJECT_COUNT; i++) {
        uint64_t object = (uintptr_t)heap[i];
        CLEANUP(buffer_free) struct buffer text = {0};
        python_describe(objects, object, &text);
        python_attribute(objects, object, "name");
        CLEANUP(python_variable_list_free) python_variable_list variables = {0};
        python_read_variables(
            objects, &(struct python_frame){.address = object, .code = heap[i][2]}, &variables);
        read_as_task(&reader, object, python_kind_of(objects, object) == KIND_GREENLET);
    }
    map_free(&reader.tids);
}
