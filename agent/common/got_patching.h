/*
 * After dlopen(), as in Python, the program's calls go straight to the C library. This sends them
 * through the agent's own definitions, as a preload would, by changing the callers' tables of
 * addresses. Both functions use the loader.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct redirection {
    const char *name;
    void *own; /* NULL for one that is left alone */
    void *real;
};

/*
 * Redirects the objects that import these functions. It does not reach what is loaded later. False
 * if nothing was changed, now or before.
 */
bool redirect_imports(const struct redirection *list, size_t count);
/*
 * Redirects every use of the real functions, also by their own library and through pointers in
 * static data. It changes their symbols too, so that whatever is loaded or looked up later gets
 * ours. False if a table could not be changed.
 */
bool redirect_everywhere(const struct redirection *list, size_t count);
