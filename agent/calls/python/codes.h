/* What the hooks know of a code object. It is kept in the object, and so goes away with it. */
#pragma once

#include "calls/python/api.h"

struct code_facts {
    uint32_t function; /* 0 if it is not traced */
    bool can_yield;
    bool takes_two; /* arguments, as __getitem__ does */
};

/* Once for each life of the interpreter. */
bool codes_prepare(void);
/* New code from the files in this folder is not traced. It borrows the path. */
void codes_leave_out(const char *folder);
bool codes_are_calibrating(void);
/* While it is set, this thread's new code is calibration_function() whatever --only says, and gets
 * no name. */
void codes_set_calibrating(bool is_calibrating);
/* Keeps the exception that is being raised, if there is one. */
struct code_facts code_facts_of(object *code);
