/*
 * Reads the objects of a CPython in another process, without running any code in it.
 *
 * An object is its address there, and 0 stands for none. The process may be running, so nothing
 * read is trusted: every function takes any address, and fails if no such object is there.
 * containers.h reads what objects hold.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "process/memory_watch.h"
#include "process/page_cache.h"
#include "runtimes/python/interpreter.h"

#define WORD ((uint64_t)sizeof(void *))

typedef VECTOR(uint64_t) address_list;

struct python_objects {
    struct python_layout layout;
    unsigned minor;   /* of the version */
    uint64_t header;  /* the size of a PyObject */
    uint64_t runtime; /* the address of _PyRuntime */

    struct map types;      /* of struct python_type */
    uint64_t modules_slot; /* where the main interpreter points to sys.modules; 0 until found */
    uint64_t refreshes;
    struct page_cache memory;
};

/* NULL unless that is a CPython whose frames can be walked. `tid` is any thread of the process. */
struct python_objects *python_objects_new(int32_t tid, struct known_interpreter known);
void python_objects_free(struct python_objects *objects);
void python_objects_free_indirect(struct python_objects **objects);
/* Each page is read once. After this call, reads see the process as it is by then. */
void python_objects_refresh(struct python_objects *objects);

/* 0 if it cannot be read. */
uint64_t python_word(struct python_objects *objects, uint64_t address);
/* The same for an unsigned number of up to 8 bytes. */
uint64_t python_number(struct python_objects *objects, uint64_t address, size_t size);
/*
 * Reads a word, and lists it as a witness unless `witnesses` is NULL. Freed memory keeps most of
 * its words, so each pointer on the way to one has to be a witness too.
 */
uint64_t python_witness(struct python_objects *objects, witness_list *witnesses, uint64_t address);

/* The built-in type whose layout an object has. An instance of a subclass has that of its base. */
enum python_kind {
    KIND_UNREADABLE,
    KIND_OTHER,
    KIND_NONE,
    KIND_BOOL,
    KIND_INT,
    KIND_FLOAT,
    KIND_STRING,
    KIND_BYTES,
    KIND_TUPLE,
    KIND_LIST,
    KIND_DICT,
    KIND_SET,
    KIND_FROZENSET,
    KIND_TYPE,
    KIND_MODULE,
    KIND_FUNCTION,
    KIND_METHOD,
    KIND_PARTIAL,
    KIND_CELL,
    KIND_CODE,
    KIND_FRAME,
    KIND_GENERATOR,
    KIND_COROUTINE,
    KIND_ASYNC_GENERATOR,
    KIND_FUTURE,
    KIND_TASK,
    KIND_GREENLET,
};

struct python_type {
    uint64_t address, base;
    char name[96]; /* tp_name: "Thread", "re.Pattern" */
    enum python_kind kind;
    bool is_subclass; /* of the type that `kind` names */
    uint64_t flags, basic_size, item_size;
    uint64_t members;     /* its array of PyMemberDef */
    int64_t dict_offset;  /* of an instance's dict */
    uint64_t shared_keys; /* where it points to the keys that its instances share; or 0 */
    uint64_t read_at;
};

/* Never NULL. It holds until the next refresh. */
const struct python_type *python_type_at(struct python_objects *objects, uint64_t address);
const struct python_type *python_type_of(struct python_objects *objects, uint64_t object);

static inline enum python_kind python_kind_of(struct python_objects *objects, uint64_t object)
{
    return python_type_of(objects, object)->kind;
}

/* A string of C, cut to fit. */
bool python_c_string(struct python_objects *objects, uint64_t address, char *text, size_t size);
/* Appends at most `limit` characters as UTF-8. Gives the whole length, or -1 if it is no str. */
int64_t python_string(struct python_objects *objects, uint64_t string, size_t limit,
                      struct buffer *text);
/* `text` is ASCII. */
bool python_string_is(struct python_objects *objects, uint64_t string, const char *text);
/* False if it is no int, or needs more than 64 bits and a sign. */
bool python_integer(struct python_objects *objects, uint64_t integer, uint64_t *magnitude,
                    bool *is_negative);
/* Lists what an int or `limit` characters of a str rest on. The next one tends to get its address.
 */
void python_witness_content(struct python_objects *objects, witness_list *witnesses,
                            uint64_t object, size_t limit);

/* The interpreter that the process began with. */
uint64_t python_main_interpreter(struct python_objects *objects);
/* Appends the thread states of all interpreters, the newest first. */
void python_thread_states(struct python_objects *objects, address_list *states);
