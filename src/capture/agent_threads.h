/* Gets a timer to the threads whose start an agent did not see. */
#pragma once

#include "abi/agent.h"
#include "process/procfs.h"

/* `unarmed` carries those that were found from one call to the next. */
void agent_find_new_threads(int32_t pid, struct agent_memory *memory, struct id_list *unarmed);
