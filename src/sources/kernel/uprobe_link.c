#include "sources/kernel/uprobe_link.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The part of `union bpf_attr`, which neither libbpf nor the headers know before Linux 6.6. */
struct link_attributes {
    uint32_t program, target, attach_type, link_flags;
    uint64_t path, offsets, semaphores, cookies;
    uint32_t count, flags, pid, padding;
};

int uprobe_link_open(const struct uprobe_link_request *request)
{
    struct link_attributes attributes = {.program = (uint32_t)request->program,
                                         .attach_type = UPROBE_LINK_TYPE,
                                         .path = (uintptr_t)request->path,
                                         .offsets = (uintptr_t)request->offsets,
                                         .semaphores = (uintptr_t)request->semaphores,
                                         .cookies = (uintptr_t)request->cookies,
                                         .count = request->count,
                                         .pid = (uint32_t)request->pid};
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes);
}
