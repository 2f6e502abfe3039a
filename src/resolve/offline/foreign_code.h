/* What the name of a module or a function, as another tool wrote it, says about the code. */
#pragma once

#include "profile/profile.h"

bool is_kernel_address(uint64_t address);
/* `path` may be "" and `address` 0. */
enum code_kind foreign_code_kind(const char *path, uint64_t address);

/* A process of one thread, of which only the name is known. */
thread_id thread_named(struct profile *profile, const char *name);

/* A frame without an address. `line` may be 0, and `file` NULL for that of the function. */
frame_id frame_at_line(struct profile *profile, function_id function, const char *file,
                       uint32_t line);

/* The function for code in a module of which nothing more is known: "[libfoo.so]". */
struct function function_for_module(struct profile *profile, enum code_kind kind, module_id module);
