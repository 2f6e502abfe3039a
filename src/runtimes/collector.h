/*
 * The functions of a garbage collector in a file without symbols, and the means to find them. A
 * collector's debug messages survive stripping, and the code that refers to them gives it away.
 */
#pragma once

#include "unwind/table.h"

enum {
    COLLECTOR_PARTS_MAX = 16
};

/* A zeroed one has none. */
struct collector {
    uint64_t starts[COLLECTOR_PARTS_MAX]; /* of its functions, at the file's addresses */
    size_t count;
};

bool collector_has(const struct collector *collector, uint64_t function_start);
/* False if it is 0, is there already, or has no room. */
bool collector_add(struct collector *collector, uint64_t function_start);

/* The code of a file for x86-64 or aarch64. In any other, nothing is found. */
struct code_search {
    uint16_t machine;
    struct cursor code, texts;
    struct unwind_table *table;
};

/* The start of the function that holds an address, or 0. */
uint64_t code_search_function(const struct code_search *search, uint64_t address);
/* The functions that refer to the first text which begins like this. */
struct collector code_search_users(const struct code_search *search, const char *text);
/* The functions that call one of these directly. */
struct collector code_search_callers(const struct code_search *search,
                                     const struct collector *callees);
