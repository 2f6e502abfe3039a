/*
 * A static program must load no shared library: one of the machine's own would bring a second,
 * different C library into the process.
 */
#pragma once

/* Keeps glibc from loading any, and says what is lost by that. Does nothing in other builds. */
void prepare_static_program(void);
