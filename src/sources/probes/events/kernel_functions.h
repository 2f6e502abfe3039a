/* Puts kprobes on the kernel's functions. Its BTF has the names and types of their parameters. */
#pragma once

#include "sources/probes/events/fields.h"
#include "sources/probes/uprobes.h"

struct kernel_function {
    const struct chosen_probe *probe;
    const char *name;
    struct argument_list offered;
};

/* A zeroed one is empty. It holds the texts of its functions. */
struct kernel_functions {
    struct btf *types;
    struct kernel_function slots[KERNEL_FUNCTION_SLOTS];
    size_t count;
};

bool kernel_functions_add(struct kernel_functions *functions, const struct chosen_probe *probe,
                          struct error *error);
void kernel_functions_free(struct kernel_functions *functions);

/* The kernel removes a probe with its descriptor, which is appended to `held`. */
bool kernel_functions_attach(const struct kernel_functions *functions,
                             const struct probe_handles *handles, descriptor_list *held,
                             struct error *error);
