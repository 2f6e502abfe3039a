/* What this process may do, so that a refusal can be named for what it is. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)
#define LOCKDOWN_REMEDY "Boot with lockdown=integrity, which allows it."

struct own_rights {
    uint64_t effective, bounding; /* capabilities; none count inside a user namespace */
    bool in_user_namespace;
    bool has_seccomp_filter;
};

/* It keeps errno. */
struct own_rights own_rights(void);

/* For those that were split from CAP_SYS_ADMIN, which still stands for them. */
static inline bool capabilities_cover(uint64_t held, uint64_t wanted)
{
    return held & CAPABILITY(SYS_ADMIN) || (held & wanted) == wanted;
}
