/* What `stackwell trace`, the call hooks and the CoreCLR profiler have to agree on. */
#pragma once

#include "abi/agent.h"

#define CORECLR_LIBRARY "libstackwell-coreclr.so"
/* The profiler's class. Users put it into CORECLR_PROFILER, so it never changes. */
#define CORECLR_GUID "{5AC3E11A-7D0B-4C5E-9F27-6B1D84E0C3A9}"
#define CORECLR_GUID_BYTES                                                                         \
    {                                                                                              \
        0x1a, 0xe1, 0xc3, 0x5a, 0x0b, 0x7d, 0x5e, 0x4c, 0x9f, 0x27, 0x6b, 0x1d, 0x84, 0xe0, 0xc3,  \
            0xa9                                                                                   \
    }
/* If it is set, a command on x86-64 is traced by rewriting IL, as on other architectures. */
#define CORECLR_TEST_REWRITING_VARIABLE "STACKWELL_TEST_REWRITING"

/* What the runtime passes to the profiler as it attaches. Paths are as the process sees them. */
struct coreclr_request {
    /* The process keeps the first profiler that it gets, which may be of another version. */
    uint64_t protocol, memory_size;
    struct agent_invitation invitation;
    char socket_path[108]; /* to listen on */
    char hooks_path[4096];
    char patterns[16384]; /* each with a NUL, and one more at the end */
};

/* The profiler's answers. The runtime takes each for a failure, and passes it on. */
#define CORECLR_ACCEPTED 0xa0530000u
#define CORECLR_BUSY 0xa0530001u
#define CORECLR_TRACED_FROM_START 0xa0530002u
#define CORECLR_OTHER_VERSION 0xa0530003u
#define CORECLR_NO_HOOKS 0xa0530004u
#define CORECLR_NO_SOCKET 0xa0530005u
#define CORECLR_CANNOT_REWRITE 0xa0530006u

/* A single-file application has the runtime linked in, and shows only by its code memory. */
ABI_INLINE bool coreclr_is_mapped_by(const char *path)
{
    return __builtin_strstr(path, "/libcoreclr.so") ||
           __builtin_strstr(path, "/memfd:doublemapper");
}
