#include "resolve/kernel_frames.h"

#include "base/hash.h"
#include "base/system.h"
#include "profile/gap.h"
#include "symbols/kernel/kallsyms.h"

#define MODULES_INTERVAL (50 * MILLISECOND)

enum {
    /* On x86-64, which alone has retpolines. */
    FUNCTION_ALIGNMENT = 16
};

static module_id kernel_module(struct kernel_frames *kernel)
{
    if (!kernel->module)
        kernel->module = profile_add_module(kernel->profile, KERNEL_MODULE_NAME, NULL);
    return kernel->module;
}

frame_id kernel_frames_whole(struct kernel_frames *kernel)
{
    struct function function = {.kind = CODE_KERNEL,
                                .module = kernel_module(kernel),
                                .name = KERNEL_MODULE_NAME,
                                .synthetic = SYNTHETIC_KERNEL};
    return profile_add_bare_frame(kernel->profile, &function);
}

/* NULL until the frame is named. */
static const struct function *function_of(const struct kernel_frames *kernel, frame_id id)
{
    const struct frame *frame = &kernel->profile->frames.items[id];
    return frame->location_count ? &kernel->profile->functions.items[frame->locations[0].function]
                                 : NULL;
}

static frame_id intern(struct kernel_frames *kernel, module_id module, uint64_t address,
                       bool is_return)
{
    size_t known = kernel->profile->frames.count;
    frame_id id =
        profile_add_frame(kernel->profile, &(struct frame){.kind = CODE_KERNEL,
                                                           .module = module,
                                                           .address = address - is_return,
                                                           .flags = is_return ? FRAME_RETURN : 0});
    if (id >= known)
        symbolizer_ask_kernel(kernel->symbolizer, id);
    return id;
}

/* A frame keeps its name for good, so code that may have been replaced needs a new one. */
static frame_id frame_at(struct kernel_frames *kernel, uint64_t address, bool is_return)
{
    frame_id id = intern(kernel, kernel_module(kernel), address, is_return);
    const struct function *function = function_of(kernel, id);
    if (function && function->module == kernel->module)
        return id;
    /* The kernel announces new BPF programs. */
    kernel->has_met_modules =
        kernel->has_met_modules ||
        (function &&
         strcmp(kernel->profile->modules.items[function->module].path, BPF_MODULE_NAME) != 0);
    if (!kernel->generation)
        return id;
    module_id later = profile_add_module_variant(kernel->profile, KERNEL_MODULE_NAME, NULL,
                                                 VARIANT_UNREADABLE + kernel->generation);
    return intern(kernel, later, address, is_return);
}

/* After the stub of an interrupt or exception comes the interrupted address itself. */
static bool is_interrupt_entry(const struct function *function)
{
    return function && starts_with(function->name, "asm_");
}

static bool is_retpoline(const struct function *function)
{
    return function && starts_with(function->name, "__x86_indirect_");
}

/* A retpoline ends by jumping to one of these. */
static bool is_return_thunk(const struct function *function)
{
    return function &&
           (ends_with(function->name, "_return_thunk") || ends_with(function->name, "_safe_ret"));
}

static bool kernel_uses_retpolines(void)
{
    static int answer = -1;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (answer < 0)
        answer = read_file("/sys/devices/system/cpu/vulnerabilities/spectre_v2", &text) &&
                 strcasestr(buffer_text(&text), "retpoline");
    return answer;
}

/*
 * A retpoline makes an indirect call by putting its target on the stack and returning to it. The
 * kernel's unwinder takes that for a caller. No real one returns to the start of a function.
 * `callee` is the frame before, which must have been interrupted or be a thunk.
 */
static bool may_be_target_of_retpoline(struct kernel_frames *kernel, frame_id callee,
                                       uint64_t address)
{
    const struct function *thunk = function_of(kernel, callee);
    if (!thunk)
        return address % FUNCTION_ALIGNMENT == 0 && kernel_uses_retpolines();
    if (!is_retpoline(thunk) && !is_return_thunk(thunk))
        return false;
    frame_id before = frame_at(kernel, address, true);
    frame_id after = frame_at(kernel, address, false);
    if (!function_of(kernel, before) || !function_of(kernel, after))
        return address % FUNCTION_ALIGNMENT == 0;
    return function_of(kernel, before) != function_of(kernel, after) &&
           function_of(kernel, after)->name[0] != '[';
}

static void add_gap(struct kernel_frames *kernel, frame_list *frames)
{
    vector_push(frames, profile_add_gap(kernel->profile, GAP_CALLER_MISSING));
}

/* The chain of a precise event is of the interrupt, which may have come after a call or return. */
static bool has_left_function(struct kernel_frames *kernel, frame_id leaf, uint64_t interrupted)
{
    frame_id later = frame_at(kernel, interrupted, false);
    const struct function *function = function_of(kernel, leaf);
    return function && function->name[0] != '[' && function != function_of(kernel, later);
}

void kernel_frames_add(struct kernel_frames *kernel, const struct capture *capture,
                       frame_list *frames)
{
    bool is_return = false;
    bool may_be_in_thunk = false;
    frame_id id = 0;
    for (size_t i = 0; i < capture->kernel_count; i++) {
        uint64_t address = capture->kernel_chain[i];
        if (is_return && may_be_in_thunk && may_be_target_of_retpoline(kernel, id, address)) {
            if (i + 1 == capture->kernel_count || !function_of(kernel, id))
                add_gap(kernel, frames);
            may_be_in_thunk = false;
            continue;
        }
        id = frame_at(kernel, address, is_return);
        vector_push(frames, id);
        if (!i && capture->kernel_interrupted &&
            has_left_function(kernel, id, capture->kernel_interrupted))
            add_gap(kernel, frames);
        const struct function *function = function_of(kernel, id);
        may_be_in_thunk = !is_return || (may_be_in_thunk && is_return_thunk(function));
        is_return = !is_interrupt_entry(function);
    }
    /* It has no rules at all for most of a retpoline. */
    if (may_be_in_thunk && is_retpoline(function_of(kernel, id)))
        add_gap(kernel, frames);
}

void kernel_frames_watch_modules(struct kernel_frames *kernel, uint64_t time)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!kernel->has_met_modules || time < kernel->modules_read_at + MODULES_INTERVAL ||
        !read_file("/proc/modules", &text))
        return;
    kernel->modules_read_at = time;
    /* "NAME SIZE USERS DEPENDENCIES STATE ADDRESS", of which the users change all the time. */
    uint64_t digest = 1;
    char *rest = buffer_text(&text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *address = strstr(line, " 0x") ?: "";
        digest = hash_mix(hash_mix(digest, hash_bytes(line, strcspn(line, " "))),
                          hash_bytes(address, strlen(address)));
    }
    if (kernel->modules_digest && digest != kernel->modules_digest) {
        kernel->generation++;
        symbolizer_forget_kernel_listing(kernel->symbolizer);
    }
    kernel->modules_digest = digest;
}
