#include "resolve/offline/foreign_code.h"

#include "base/system.h"

#include <fnmatch.h>

/* Above the last lie the vsyscall page, and the -1 with which unwinders end a stack. */
#define KERNEL_START UINT64_C(0xffff000000000000)
#define KERNEL_END UINT64_C(0xffffffffff600000)

static const struct {
    const char *pattern;
    enum code_kind kind;
} modules[] = {
    {"\\[kernel*", CODE_KERNEL},
    {"\\[guest.kernel*", CODE_KERNEL},
    {"*.ko", CODE_KERNEL},
    {"*.ko.[gx]z", CODE_KERNEL},
    {"*.ko.zst", CODE_KERNEL},
    {"*.ko.debug", CODE_KERNEL},
    {"bpf_prog_*", CODE_KERNEL},
    {"bpf_trampoline_*", CODE_KERNEL},
    {"/proc/kcore", CODE_KERNEL},
    {"*perf-[0-9]*.map", CODE_JIT},
    {"*/jitted-[0-9]*.so", CODE_JIT},
    {"\\[[Jj][Ii][Tt]*", CODE_JIT},
    {"*jit-*cache*", CODE_JIT},
    {"//anon*", CODE_JIT},
    {"\\[anon*", CODE_JIT},
    {"/memfd:*", CODE_JIT},
};

static bool is_kernel_image(const char *path)
{
    const char *name = base_name(path);
    return starts_with(name, "vmlinux") && strchr("-.", name[strlen("vmlinux")]);
}

/* perf writes a kernel module as "[ext4]", and the kernel names some user memory in that way. */
static bool is_kernel_module(const char *path)
{
    static const char *const others[] = {"[unknown]", "[vdso",     "[vsyscall]",
                                         "[vvar",     "[heap]",    "[stack",
                                         "[vectors]", "[sigpage]", "[uprobes]"};
    return !starts_with_any(path, others, COUNT_OF(others)) && path[0] == '[' &&
           ends_with(path, "]") && !strpbrk(path, " :./");
}

bool is_kernel_address(uint64_t address)
{
    return address >= KERNEL_START && address < KERNEL_END;
}

enum code_kind foreign_code_kind(const char *path, uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (fnmatch(modules[i].pattern, path, 0) == 0)
            return modules[i].kind;
    if (is_kernel_image(path) || is_kernel_module(path))
        return CODE_KERNEL;
    return is_kernel_address(address) ? CODE_KERNEL : CODE_NATIVE;
}

thread_id thread_named(struct profile *profile, const char *name)
{
    struct process process = {.pid = -1, .parent_pid = -1, .name = name};
    struct thread thread = {profile_add_process(profile, &process), -1, name};
    return profile_add_thread(profile, &thread);
}

frame_id frame_at_line(struct profile *profile, function_id function, const char *file,
                       uint32_t line)
{
    const struct function *row = &profile->functions.items[function];
    struct location location = {function, line, !line ? NULL : file ?: row->file};
    return profile_add_frame(
        profile, &(struct frame){.kind = row->kind, .locations = &location, .location_count = 1});
}

struct function function_for_module(struct profile *profile, enum code_kind kind, module_id module)
{
    const struct module *row = &profile->modules.items[module];
    const char *name = row->path[0] == '[' ? row->path : "[unknown]";
    if (row->path[0] != '[' && row->name[0]) {
        AUTO_FREE char *bracketed = format_string("[%s]", row->name);
        name = string_pool_intern(profile->strings, bracketed);
    }
    return (struct function){.kind = kind, .module = module, .name = name};
}
