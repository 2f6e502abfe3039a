/* Well-known files that we do not read, and how to get from each to one that we do. */
#pragma once

#include "io/input.h"

/* Fails if the start of an input shows it to be one of those. */
bool refuse_unread_format(struct cursor head, const struct input *input, struct error *error);
