/* What `stackwell trace`, the call hooks and the CoreCLR profiler have to agree on. */
#pragma once

#include "abi/types.h"

#define CORECLR_LIBRARY "libstackwell-coreclr.so"
/* The profiler's class. Users put it into CORECLR_PROFILER, so it never changes. */
#define CORECLR_GUID "{5AC3E11A-7D0B-4C5E-9F27-6B1D84E0C3A9}"

/* A single-file application has the runtime linked in, and shows only by its code memory. */
ABI_INLINE bool coreclr_is_mapped_by(const char *path)
{
    return __builtin_strstr(path, "/libcoreclr.so") ||
           __builtin_strstr(path, "/memfd:doublemapper");
}
