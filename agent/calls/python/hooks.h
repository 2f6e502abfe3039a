/*
 * The two ways of hearing of Python calls. Each covers all threads of the interpreter, and leaves
 * sys.setprofile() and sys.settrace() to the program.
 */
#pragma once

#include "calls/python/api.h"

struct python_hooks {
    bool (*prepare)(void);
    bool (*turn_on)(void);
    void (*turn_off)(void); /* they must be prepared again after it */
    bool slows_down_all;    /* also what --only leaves out */
};

/* sys.monitoring, from 3.12 on. */
extern const struct python_hooks monitoring_hooks;
/* A function in front of the evaluation loop (PEP 523), up to 3.11. */
extern const struct python_hooks evaluator_hooks;
