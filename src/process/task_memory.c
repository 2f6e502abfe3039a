#include "process/task_memory.h"

#include "base/seccomp_probe.h"

#include <sys/syscall.h>
#include <sys/uio.h>

size_t read_task_memory(int32_t tid, void *copy, size_t size, uint64_t address)
{
    struct iovec local = {copy, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t copied =
        seccomp_spares(SYS_process_vm_readv) ? process_vm_readv(tid, &local, 1, &remote, 1, 0) : -1;
    return copied > 0 ? (size_t)copied : 0;
}
