/* Functions as people name them: typed in part or wrongly, and shown in little room. */
#pragma once

#include "analysis/totals.h"

typedef VECTOR(function_id) function_list;

/*
 * Appends the functions called `name`, or else those that have it as the last part of their name:
 * "parse" for "Reader::parse<char>". "FILE:NAME" narrows them to a source file or a module. The
 * error suggests similar names.
 */
bool find_functions(const struct profile *profile, const char *name, function_list *found,
                    struct error *error);

/*
 * Appends the source files of the profile that `name` stands for: the file that it leads to, or
 * else those whose paths end in it. It leaves the error alone unless the name looks like a file's.
 */
bool find_source_files(const struct profile *profile, const char *name, text_list *found,
                       struct error *error);

/* The name with "<...>" for the arguments of each template. */
void add_short_name(struct buffer *text, const char *name);
/* "libc.so.6", "app.py", "flask/app.py", "[kernel]" or "-" */
const char *module_name_of(const struct profile *profile, function_id id);
/* Leaves out the folders in the middle of such a name, or all of them, if it is wider than that. */
void add_fitted_module(struct buffer *text, const char *name, size_t width);
