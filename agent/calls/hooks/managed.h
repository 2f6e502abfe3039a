/* For the interpreter whose hooks are in this library. Other runtimes use calls.h. */
#pragma once

#include "calls/calls.h"

/*
 * As stackwell_calls_enter() and stackwell_calls_resume(). `frame` is the interpreter's, or 0. It
 * is only passed to interpreted_position() and interpreted_line(), to find the sites of its calls.
 */
void open_interpreted_call(uint32_t function, uintptr_t frame, enum call_event_kind how);
