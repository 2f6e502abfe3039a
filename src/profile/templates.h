/* The arguments of templates and generics in the names of functions. */
#pragma once

#include "base/buffer.h"

/* Adds the name with `stand_in` for each list of arguments, brackets and all. */
void add_without_arguments(struct buffer *text, const char *name, const char *stand_in);
