/*
 * The names that Python gives to the C functions of an interpreter or an extension: "sorted",
 * "re.Pattern.match". They come from the tables of methods, types and modules in the file's data,
 * which stripping leaves alone. Those have no symbols, and are recognized by their shape.
 */
#pragma once

#include "base/string_pool.h"
#include "process/binary.h"
#include "symbols/names.h"

struct python_methods;

/* NULL unless the file is one of those. The names go into the pool. */
struct python_methods *python_methods_new(const struct binary *binary, Elf *elf,
                                          struct string_pool *pool);
void python_methods_free(struct python_methods *methods);

/* Of the function that starts at an address. The bare name is NULL if it is in no table. */
struct name_parts python_methods_find(const struct python_methods *methods, uint64_t start);
