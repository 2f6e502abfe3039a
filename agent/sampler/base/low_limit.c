#include "sampler/base/low_limit.h"

#include "abi/agent.h"

#include <sys/resource.h>

/* The agent's share of a higher one is about 2%. */
#define LOW_LIMIT (64 * (uint64_t)sizeof(struct agent_memory))

static bool is_low(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < LOW_LIMIT;
}

bool memory_limit_is_low(void)
{
    return is_low(RLIMIT_AS) || is_low(RLIMIT_DATA);
}
