/*
 * After dlopen(), as in Python, the program's calls go straight to the C library. This sends them
 * through the agent's own definitions, as a preload would, by changing the callers' tables of
 * addresses. It does not reach what is loaded later, nor a function that another library stands in
 * front of.
 */
#pragma once

#include <stdbool.h>

/* It uses the loader. False if nothing was changed, now or before. */
bool redirect_calls(void);
