/* Has a Node that we start write its perf map, and leave no trace of that. */
#pragma once

#include "runtimes/runtime.h"

#define NODE_LISTING_OPTIONS "--perf-basic-prof --interpreted-frames-native-stack"

bool is_node_program(const char *path);

/* These are for Node's row. */
bool node_prepare(struct preparation *preparation);
void node_join(struct jit_process *process);
void node_refresh(struct jit_process *process);
void node_leave(struct jit_process *process);
