/* What the hooks know of a traced method. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It stays for as long as the trace does. */
struct method {
    uint32_t id; /* the tracer's */
    /* It is the body of an async method or an iterator, whose call was counted when it began. */
    bool resumes;
    /* Only for a method that is to be rewritten. */
    _Atomic bool is_omitted, has_run, has_tail_calls;
    struct compiled *compiled;
    char name[];
};
