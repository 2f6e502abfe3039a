/*
 * CPython 3.11 specializes `x[i]` to run a Python __getitem__ in place, without asking the frame
 * evaluator. It does that only for a function whose version fits into 16 bits. So while the hooks
 * are on, such functions get a version of their own that does not. All of this is for 3.11 alone.
 */
#pragma once

#include "calls/python/api.h"

/* Marks the __getitem__ of every class, or lets them be specialized again. */
void subscripts_mark_all(bool is_marked);
/* After a class's body has run with this namespace, which may be NULL. */
void subscripts_mark_in(object *namespace);
/* For one that is given to a class later. Anything but a Python function is left alone. */
void subscripts_mark(object *function);
