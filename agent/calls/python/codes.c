#include "calls/python/codes.h"

enum {
    /* In co_flags: a generator, a coroutine or an asynchronous generator. */
    YIELDING_FLAGS = 0x20 | 0x80 | 0x200,
    /* In the word that a code object keeps for us. The function's id is above them. */
    IS_KNOWN = 1,
    CAN_YIELD = 2,
    FUNCTION_SHIFT = 2,
};

static ssize_t extra_index;
static bool rehearsing;
/* Free-threaded 3.13 does not guard a code object's extras. */
static _Atomic bool is_setting;

static void unlock(void)
{
    is_setting = false;
}

bool codes_prepare(void)
{
    extra_index = python.request_extra(NULL);
    return extra_index >= 0 && call_after_fork(unlock);
}

void codes_set_rehearsing(bool is_rehearsing)
{
    rehearsing = is_rehearsing;
}

/* A bytes object, or NULL. */
static object *text_of(object *code, const char *name)
{
    object *text = python.attribute(code, name);
    object *bytes = text ? python.encode(text, "utf-8", "surrogateescape") : NULL;
    python.release(text);
    python.clear_error();
    return bytes;
}

static uint32_t number_of(object *code, const char *name)
{
    object *number = python.attribute(code, name);
    long value = number ? python.number_of(number) : 0;
    python.release(number);
    python.clear_error();
    return (uint32_t)value;
}

static uint32_t define(object *code)
{
    object *name = text_of(code, python.minor_version >= 11 ? "co_qualname" : "co_name");
    object *file = text_of(code, "co_filename");
    uint32_t function = stackwell_calls_define(HOOK_PYTHON, name ? python.bytes_of(name) : "",
                                               file ? python.bytes_of(file) : "",
                                               number_of(code, "co_firstlineno"));
    python.release(name);
    python.release(file);
    return function;
}

static __attribute__((noinline)) uintptr_t learn(object *code)
{
    object *type;
    object *value;
    object *traceback;
    python.fetch_error(&type, &value, &traceback);
    uintptr_t word = (uintptr_t)(rehearsing ? 1 : define(code)) << FUNCTION_SHIFT | IS_KNOWN |
                     (number_of(code, "co_flags") & YIELDING_FLAGS ? CAN_YIELD : 0);
    /* If it is not kept now, it is learnt again the next time. */
    if (!atomic_exchange(&is_setting, true)) {
        void *kept = NULL;
        if (python.get_extra(code, extra_index, &kept) == 0 && kept)
            word = (uintptr_t)kept;
        else
            python.set_extra(code, extra_index, (void *)word);
        unlock();
    }
    python.restore_error(type, value, traceback);
    return word;
}

struct code_facts code_facts_of(object *code)
{
    void *extra = NULL;
    python.get_extra(code, extra_index, &extra);
    uintptr_t word = extra ? (uintptr_t)extra : learn(code);
    return (struct code_facts){(uint32_t)(word >> FUNCTION_SHIFT), word & CAN_YIELD};
}
