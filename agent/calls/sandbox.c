#include "common/seccomp.h"

/* The hooks write to memory that they already share, which no filter can forbid. */
void before_sandbox(void)
{
}
