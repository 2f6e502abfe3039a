/* Folded stacks: `process;outer;...;leaf WEIGHT`, one line for each stack. */
#pragma once

#include "analysis/call_tree.h"
#include "formats/format.h"

#define SUFFIX_KERNEL "_[k]"
#define SUFFIX_INLINED "_[i]"
#define SUFFIX_JIT "_[j]"

bool folded_recognize(struct cursor head);
bool folded_read(struct reading *reading, struct error *error);

/* One item of a line, with its suffix and without any semicolon. */
void folded_add_caption(struct buffer *text, const struct caption *caption);
