/* How `stackwell dump` prints tasks. */
#pragma once

#include "cli/dump/stacks.h"
#include "sources/tasks/task_dump.h"

void task_tree_add_text(struct buffer *out, struct caption_paths *paths, const task_dump *tasks);
/* Adds the key "tasks". */
void task_tree_add_json(struct json *json, struct caption_paths *paths, const task_dump *tasks);
