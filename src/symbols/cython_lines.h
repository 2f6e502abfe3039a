/*
 * Turns lines of the C that Cython has generated into those of its source. Cython puts a comment
 * with the place before the code of each statement, so this needs the C file that was compiled.
 */
#pragma once

#include "base/map.h"
#include "base/string_pool.h"
#include "symbols/symbols.h"

/* A zeroed one is empty. */
struct cython_lines {
    struct map files; /* by the pool's copy of the C file's path */
};

void cython_lines_free(struct cython_lines *lines);

/* Leaves the frame alone unless Cython made its function from source. Its texts are the pool's. */
void cython_lines_translate(struct cython_lines *lines, const struct binary *binary,
                            struct string_pool *pool, struct source_frame *frame);

/* The end of a symbol, without what numbers the copies of a function with fused types. */
const char *cython_without_fusion(const char *symbol);
