/* How `stackwell dump` prints the stack of a thread or a task, innermost frame first. */
#pragma once

#include "analysis/caption_paths.h"
#include "io/json.h"
#include "runtimes/python/remote/locals.h"

struct shown_stack {
    struct caption_paths *paths;
    stack_id stack;
    const stack_locals *locals;
};

void stack_add_text(struct buffer *out, int indent, struct shown_stack shown);
/* Adds the key "frames". */
void stack_add_json(struct json *json, struct shown_stack shown);
