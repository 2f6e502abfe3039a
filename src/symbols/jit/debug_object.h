/*
 * An object file that a compiler has registered with GDB's JIT interface. It is relocatable, but
 * each section has the address where it was loaded. The bytes are untrusted.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct debug_function {
    uint64_t start, end;
    const char *symbol;
    struct debug_object *object;
};

typedef VECTOR(struct debug_function) debug_function_list;

/* A place in the source. The file belongs to the object, and is NULL if it is not known. */
struct debug_place {
    const char *file;
    uint32_t line, first_line; /* of the address, and of its function */
};

/* Takes the bytes, and appends the functions. They borrow from the result. */
struct debug_object *debug_object_new(struct buffer bytes, debug_function_list *functions);
void debug_object_free(struct debug_object *object);

/* In the real function: inlined code has the line of its call. */
struct debug_place debug_object_locate(struct debug_object *object, uint64_t address);
