/* Reads the variables of frames and closures in another process, and shows their values. */
#pragma once

#include "runtimes/python/remote/frames.h"

struct python_variable {
    char *name, *value; /* UTF-8, not yet escaped for any output */
    bool is_argument;
};

typedef VECTOR(struct python_variable) python_variable_list;

void python_variable_list_free(python_variable_list *variables);
/* Appends those that have a value, arguments first. */
void python_read_variables(struct python_objects *objects, const struct python_frame *frame,
                           python_variable_list *variables);
/* Much as repr() would, but short, and with only the type and the address of other objects. */
void python_describe(struct python_objects *objects, uint64_t object, struct buffer *text);

/* Where a function points to its code object. */
uint64_t python_code_slot(const struct python_objects *objects, uint64_t function);
/* Where a frame with this code has a variable, or with `in_closure` its function; or -1. */
int64_t python_variable_position(struct python_objects *objects, uint64_t code, const char *name,
                                 bool in_closure);
