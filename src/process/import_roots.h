/*
 * Finds out to which package a Python file belongs that has not been installed, such as one of a
 * checkout or an editable install. Only the __init__.py files around it tell, so it looks for them
 * while the target is there, and adds the folder above the outermost as a PROPERTY_IMPORT_ROOT.
 */
#pragma once

#include "base/string_pool.h"
#include "profile/event.h"

/* Watches the events of live processes on their way to another sink. */
struct import_root_finder {
    struct sink sink;
    struct sink *next;
    struct profile *profile;
    uint32_t generation;
    size_t function_count, module_count; /* that it has seen of that generation */
    struct string_pool folders;          /* that it has looked at */
};

/* Puts itself at the head of the chain. */
void import_root_finder_init(struct import_root_finder *finder, struct profile *profile,
                             struct sink **chain);
void import_root_finder_free(struct import_root_finder *finder);
