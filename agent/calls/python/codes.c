#include "calls/python/codes.h"

#include "abi/python_variant.h"
#include "calls/tree/thread_slots.h"

#include <stdlib.h>

enum {
    /* In co_flags: a generator, a coroutine or an asynchronous generator. */
    YIELDING_FLAGS = 0x20 | 0x80 | 0x200,
    /* In the word that a code object keeps for us. The function's id is above them. */
    IS_KNOWN = 1,
    CAN_YIELD = 2,
    TAKES_TWO = 4,
    FUNCTION_SHIFT = 3,
    EVAL_INPUT = 258,
    CODE_WORDS_MAX = 64,
};

/* What a code object keeps for all who have asked for an index. */
struct extras {
    ssize_t count;
    void *values[];
};

static ssize_t extra_index;
static size_t extras_place; /* in words from the start of a code object; 0 if it is unknown */
static __thread bool calibrating;
static const char *left_out_folder;
/* Free-threaded 3.13 does not guard a code object's extras. */
static _Atomic bool is_setting;

static void unlock(void)
{
    is_setting = false;
}

void codes_set_calibrating(bool is_calibrating)
{
    calibrating = is_calibrating;
}

bool codes_are_calibrating(void)
{
    return calibrating;
}

void codes_leave_out(const char *folder)
{
    left_out_folder = folder;
}

static bool is_left_out(const char *path)
{
    size_t size = left_out_folder ? strlen(left_out_folder) : 0;
    return size && strncmp(path, left_out_folder, size) == 0 && path[size] == '/';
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

static struct extras *extras_of(object *code)
{
    return extras_place ? ((struct extras **)code)[extras_place] : NULL;
}

/* They are behind the one word of a code object that gets a value from setting one. */
static void find_extras(void)
{
    object *code = python.compile("0", "", EVAL_INPUT);
    object *type = code ? python.attribute(code, "__class__") : NULL;
    size_t count = type ? python_number_of(type, "__basicsize__") / sizeof(void *) : 0;
    if (count && count <= CODE_WORDS_MAX) {
        void *const *words = (void *const *)code;
        bool was_null[CODE_WORDS_MAX];
        for (size_t i = 0; i < count; i++)
            was_null[i] = !words[i];
        python.set_extra(code, extra_index, NULL);
        for (size_t i = 0; i < count; i++)
            if (was_null[i] && words[i])
                extras_place = i;
    }
    python.release(type);
    python.release(code);
    python.clear_error();
}

bool codes_prepare(void)
{
    extra_index = python.request_extra(NULL);
    if (extra_index < 0)
        return false;
    find_extras();
    return call_after_fork(unlock);
}

/*
 * The interpreter makes room for every index, and in the end calls each one's destructor, also on
 * an empty place. Without us it would not, and it may be too late by then for one that runs Python.
 */
static void set_only_our_extra(object *code, uintptr_t word)
{
    python.set_extra(code, extra_index, (void *)word);
    struct extras *extras = extras_of(code);
    while (extras && extras->count > extra_index + 1 && !extras->values[extras->count - 1])
        extras->count--;
}

/* It leaves out addresses, such as that of a nested code object, which differ between processes. */
static uint32_t digest_attribute(uint32_t digest, object *code, const char *name)
{
    object *value = python.attribute(code, name);
    object *text = value ? python.call_method(value, "__repr__", NULL) : NULL;
    object *bytes = text ? python.encode(text, "utf-8", "surrogateescape") : NULL;
    for (const char *next = bytes ? python.bytes_of(bytes) : ""; *next; next++) {
        if (strncmp(next, " at 0x", strlen(" at 0x")) == 0)
            next += strlen(" at 0") + strspn(next + strlen(" at 0x"), "0123456789abcdef");
        digest = python_digest_byte(digest, (uint8_t)*next);
    }
    python.release(bytes);
    python.release(text);
    python.release(value);
    python.clear_error();
    return digest;
}

static struct python_variant variant_of(object *code, const char *name, const char *file)
{
    object *table =
        python.attribute(code, python.minor_version >= 10 ? "co_linetable" : "co_lnotab");
    struct python_variant variant = {""};
    if (table)
        variant =
            python_variant_of(name, file, (const uint8_t *)python.bytes_of(table),
                              (size_t)python.size_of_bytes(table), python.minor_version >= 11);
    python.release(table);
    python.clear_error();
    /* Where no column tells two functions apart, what they do does. */
    if (variant.text[0] == '#') {
        static const char *const parts[] = {"co_code", "co_consts", "co_names"};
        uint32_t digest = PYTHON_DIGEST_START;
        for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
            digest = digest_attribute(digest, code, parts[i]);
        snprintf(variant.text, sizeof variant.text, "#%08x", digest);
    }
    return variant;
}

static uint32_t define(object *code)
{
    object *name = text_of(code, python.minor_version >= 11 ? "co_qualname" : "co_name");
    object *file = text_of(code, "co_filename");
    const char *bare = name ? python.bytes_of(name) : "";
    const char *path = file ? python.bytes_of(file) : "";
    struct python_variant variant = variant_of(code, bare, path);
    char *whole = NULL;
    if (*variant.text && asprintf(&whole, "%s" CALLS_NAME_SEPARATOR CALLS_NAME_SEPARATOR "%s", bare,
                                  variant.text) < 0)
        whole = NULL;
    uint32_t function = is_left_out(path)
                            ? 0
                            : stackwell_calls_define(HOOK_PYTHON, whole ?: bare, path,
                                                     python_number_of(code, "co_firstlineno"));
    free(whole);
    python.release(name);
    python.release(file);
    return function;
}

static __attribute__((noinline)) uintptr_t learn(object *code)
{
    /* Nothing is kept, since a later region may want it. */
    if (!stackwell_calls_active())
        return IS_KNOWN;
    object *type;
    object *value;
    object *traceback;
    python.fetch_error(&type, &value, &traceback);
    if (python.newest_interpreter() != python.main_interpreter())
        stackwell_calls_state_fact(CALLS_SUBINTERPRETER_SEEN);
    uintptr_t word = (uintptr_t)(calibrating ? own_thread->calibration_function : define(code))
                         << FUNCTION_SHIFT |
                     IS_KNOWN |
                     (python_number_of(code, "co_flags") & YIELDING_FLAGS ? CAN_YIELD : 0) |
                     (python_number_of(code, "co_argcount") == 2 ? TAKES_TWO : 0);
    /* If it is not kept now, it is learnt again the next time. */
    if (!atomic_exchange(&is_setting, true)) {
        void *kept = NULL;
        if (python.get_extra(code, extra_index, &kept) == 0 && kept)
            word = (uintptr_t)kept;
        else
            set_only_our_extra(code, word);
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
    return (struct code_facts){(uint32_t)(word >> FUNCTION_SHIFT), word & CAN_YIELD,
                               word & TAKES_TWO};
}
