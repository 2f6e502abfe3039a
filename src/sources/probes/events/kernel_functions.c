#include "sources/probes/events/kernel_functions.h"

#include "base/system.h"
#include "sources/events/perf_ring.h"
#include "sources/kernel/bpf_types.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/ioctl.h>

#define KPROBE_TYPE_FILE "/sys/bus/event_source/devices/kprobe/type"

void kernel_functions_free(struct kernel_functions *functions)
{
    btf__free(functions->types);
}

/* The list ends at a structure, which may take two registers. */
static struct argument_list parameters_of(const struct btf *types, const struct btf_type *function)
{
    const struct btf_type *prototype = btf__type_by_id(types, function->type);
    const struct btf_param *parameters = btf_params(prototype);
    struct argument_list list = {0};
    for (; list.count < min_u64(btf_vlen(prototype), KERNEL_ARGUMENTS_MAX); list.count++) {
        const struct btf_param *parameter = &parameters[list.count];
        int id = parameter->type ? btf__resolve_type(types, parameter->type) : -1;
        const struct btf_type *type = id > 0 ? btf__type_by_id(types, (uint32_t)id) : NULL;
        int64_t size = type ? btf__resolve_size(types, (uint32_t)id) : 0;
        if (size < 1 || size > 8)
            break;
        const char *name = btf__name_by_offset(types, parameter->name_off);
        list.names[list.count] = name && *name ? name : NULL;
        list.is_address[list.count] = btf_is_ptr(type);
        list.arguments[list.count] = (struct probe_argument){
            {.base = (uint8_t)list.count, .index = NO_FETCH_REGISTER},
            (uint8_t)size,
            .is_signed =
                btf_is_enum(type) || (btf_is_int(type) && btf_int_encoding(type) & BTF_INT_SIGNED)};
    }
    return list;
}

static bool add_function(struct kernel_functions *functions, const struct kernel_function *function,
                         struct error *error)
{
    for (size_t slot = 0; slot < functions->count; slot++)
        if (strcmp(functions->slots[slot].name, function->name) == 0)
            return true;
    if (functions->count == KERNEL_FUNCTION_SLOTS)
        return fail(error, "Name fewer.", "at most %d kernel functions can be events at once",
                    KERNEL_FUNCTION_SLOTS);
    functions->slots[functions->count++] = *function;
    return true;
}

/* A module's function is not in that BTF, so it needs its whole name, and has only arg0 to arg5. */
bool kernel_functions_add(struct kernel_functions *functions, const struct chosen_probe *probe,
                          struct error *error)
{
    if (read_number(KPROBE_TYPE_FILE, -1) < 0)
        return fail(
            error,
            "It has to be built with CONFIG_KPROBE_EVENTS. A tracepoint near the function may do.",
            "%s: this kernel has no kprobes", probe->name);
    if (!functions->types && !(functions->types = bpf_types_of_kernel()))
        return fail(error, "It has to be built with CONFIG_DEBUG_INFO_BTF, and /sys mounted.",
                    "this kernel has no BTF (/sys/kernel/btf/vmlinux)");
    bool is_found = false;
    const struct btf_type *type;
    for (uint32_t id = 1; (type = btf__type_by_id(functions->types, id)); id++) {
        const char *name = btf__name_by_offset(functions->types, type->name_off);
        if (!btf_is_func(type) || fnmatch(probe->pattern, name, 0) != 0)
            continue;
        is_found = true;
        if (!add_function(
                functions,
                &(struct kernel_function){probe, name, parameters_of(functions->types, type)},
                error))
            return false;
    }
    if (is_found)
        return true;
    if (strpbrk(probe->pattern, "*?["))
        return fail(error, "A function of a module needs its whole name.",
                    "no function of the kernel matches '%s'", probe->pattern);
    struct kernel_function function = {probe, probe->pattern, arguments_of_function(false)};
    for (size_t i = 0; i < function.offered.count; i++)
        function.offered.arguments[i].fetch.base = (uint8_t)i;
    return add_function(functions, &function, error);
}

/* The program runs for every task on every CPU. The event merely holds it there. */
bool kernel_functions_attach(const struct kernel_functions *functions,
                             const struct probe_handles *handles, descriptor_list *held,
                             struct error *error)
{
    for (size_t slot = 0; slot < functions->count; slot++) {
        const char *name = functions->slots[slot].name;
        struct perf_event_attr attributes = {.size = sizeof attributes,
                                             .type = (uint32_t)read_number(KPROBE_TYPE_FILE, -1),
                                             .config1 = (uintptr_t)name};
        int event = perf_open(&attributes, 0, -1, 0);
        if (event >= 0)
            vector_push(held, event);
        if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, handles->kernel_programs[slot]) != 0)
            return fail_errno(
                error,
                errno == ENOENT
                    ? "/proc/kallsyms lists those that there are. It may have been inlined."
                    : "Not every function can take one. Try its caller, or a tracepoint.",
                "cannot put a probe on the kernel function %s", name);
    }
    return true;
}
