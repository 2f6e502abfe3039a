/* Whether we may look into a process, and if not, who forbids it. */
#pragma once

#include "base/error.h"

/* kernel.yama.ptrace_scope; 0 without Yama. */
long yama_ptrace_scope(void);

/* Its memory and the registers of its blocked threads. True also if it has ended. */
bool process_check_access(int32_t pid, struct error *error);
/* That, and stopping its threads. */
bool process_check_stopping(int32_t pid, struct error *error);
