#include "process/task_memory.h"

#include "base/seccomp_probe.h"

#include <sys/syscall.h>

size_t read_task_spans(int32_t tid, void *copy, size_t size, const struct iovec *spans,
                       size_t count)
{
    struct iovec local = {copy, size};
    ssize_t copied = seccomp_spares(SYS_process_vm_readv)
                         ? process_vm_readv(tid, &local, 1, spans, count, 0)
                         : -1;
    return copied > 0 ? (size_t)copied : 0;
}

size_t read_task_memory(int32_t tid, void *copy, size_t size, uint64_t address)
{
    return read_task_spans(tid, copy, size, &(struct iovec){(void *)(uintptr_t)address, size}, 1);
}
