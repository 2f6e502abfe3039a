/* .NET's row in the table of runtimes: how its jitdump spells names, and how its frames lie. */
#include "runtimes/dotnet/runtime.h"
#include "abi/coreclr.h"
#include "abi/dotnet_name.h"
#include "abi/dotnet_signature.h"
#include "base/hash.h"
#include "base/system.h"
#include "runtimes/dotnet/collector.h"
#include "runtimes/dotnet/follower.h"
#include "runtimes/dotnet/lines.h"
#include "runtimes/dotnet/listing.h"
#include "runtimes/dotnet/ready_to_run.h"
#include "runtimes/dotnet/tracing.h"
#include "runtimes/jit/process.h"
#include "symbols/names.h"

#define STUB_NAME "[.NET stub]"
#define DYNAMIC_TYPE "dynamicClass"

/* "instance void [Assembly] Namespace.Type`1[Arguments]::Method(parameters)[Tier]" */
static bool read_method(const char *listed, struct jit_name *name)
{
    const char *colons = strstr(listed, "::");
    const char *parameters = colons ? last_parentheses(colons + 2) : NULL;
    const char *assembly_end = NULL;
    for (const char *next = listed; parameters && (next = strstr(next, "] ")) && next < colons;)
        assembly_end = next++;
    const char *assembly =
        assembly_end ? memrchr(listed, '[', (size_t)(assembly_end - listed)) : NULL;
    if (!assembly)
        return false;
    AUTO_FREE char *type =
        format_string("%.*s", (int)(colons - assembly_end - 2), assembly_end + 2);
    AUTO_FREE char *method = format_string("%.*s", (int)(parameters - colons - 2), colons + 2);
    /* The runtime prints the parameters of its own stubs as addresses. */
    bool is_dynamic = strcmp(type, DYNAMIC_TYPE) == 0;
    char text[DOTNET_NAME_MAX];
    dotnet_name_write(text, sizeof text, is_dynamic ? "" : type, method);
    buffer_add_string(&name->name, text);
    if (!is_dynamic) {
        bool is_body = dotnet_variant_write(text, sizeof text, type, method);
        buffer_add_string(&name->variant, text);
        dotnet_signature_reduce(text, sizeof text, is_body ? "" : parameters);
        buffer_add_string(&name->signature, text);
    }
    buffer_printf(&name->module, "%.*s.dll", (int)(assembly_end - assembly - 1), assembly + 1);
    name->replaces_caller = ends_with(listed, "OSR]");
    name->tierless_key = ends_with(listed, "]") ? 0 : hash_bytes(listed, strlen(listed)) | 1;
    return true;
}

/*
 * Stubs are listed under the C++ function that made them, and only some are, so all share a name.
 */
static bool read_name(const char *listed, struct jit_name *name)
{
    if (read_method(listed, name))
        return true;
    if (!(starts_with(listed, "stub<") || starts_with(listed, "stub ")) || !ends_with(listed, ">"))
        return false;
    buffer_add_string(&name->name, STUB_NAME);
    return true;
}

/* "mov rax, [rbp]; push rax": no function that is called looks at its caller's frame. */
static bool starts_as_replacement(struct cursor code)
{
    static const uint8_t start[] = {0x48, 0x8b, 0x45, 0x00, 0x50};
    return code.size > sizeof start && memcmp(code.bytes, start, sizeof start) == 0;
}

/* A stub jumps on with nothing on the stack, or with one register. */
static void plan_for_stub(const struct step *step, struct step_plan *plan)
{
    uint32_t word = step->architecture->word_size;
    plan->count = 0;
    step_plan_add_size(plan, word, 0);
    step_plan_add_size(plan, 2 * word, 0);
    step_plan_add(plan, STEP_BY_FRAME_POINTER);
}

/*
 * Code that replaces a method on the stack links its frame past the first version's, to the
 * caller's. So the frame pointer is the caller's already, and only the size leads on. A callee that
 * is not listed yet may be such code.
 */
static bool may_be_replaced(const struct step *step)
{
    const struct position *position = step->position;
    return step->callee ? jit_piece_replaces(step->callee, position->region.piece)
                        : position->region.piece && position->is_return;
}

/* The compiler uses rbp only as the frame pointer, and saves it first. */
static bool calls_from_linked_frame(const struct jit_process *process, const struct step *step)
{
    const struct jit_piece *piece = step->position->region.piece;
    const uint8_t push_rbp = 0x55;
    bool calls_native_code = !step->callee && process->all_code_is_listed;
    return piece->name.signature.size && piece->code.size && piece->code.bytes[0] == push_rbp &&
           (calls_native_code || !may_be_replaced(step));
}

static void correct_step(const struct step *step, struct step_plan *plan)
{
    const struct position *position = step->position;
    const struct jit_piece *piece = position->region.piece;
    if (!position->region.is_generated)
        return;
    bool is_stub = piece ? strcmp(piece->name.name.bytes, STUB_NAME) == 0 && !step->shape
                         : step->all_code_is_listed &&
                               (!step->shape || step->shape->size == step->architecture->word_size);
    if (is_stub && !position->is_return && !step->architecture->link_register)
        plan_for_stub(step, plan);
    if (may_be_replaced(step) && step->shape && step->shape->size) {
        plan->count = 0;
        step_plan_add_size(plan, step->shape->size, step->shape->saved_at);
        step_plan_add(plan, STEP_BY_FRAME_POINTER);
    }
}

static const char *const own_files[] = {"libcoreclr.so", "libclr*.so", "libhostfxr.so",
                                        "libhostpolicy.so", NULL};

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .kind = CODE_DOTNET,
    .is_mapped_by = coreclr_is_mapped_by,
    .prepare = dotnet_prepare,
    .join = dotnet_join,
    .refresh = dotnet_refresh,
    .leave = dotnet_leave,
    .files = &ready_to_run_row,
    .read_name = read_name,
    .starts_as_replacement = starts_as_replacement,
    .tier_remedy =
        "Start .NET without DOTNET_PerfMapShowOptimizationTiers=0, or have it write a jitdump.",
    .describe = dotnet_describe,
    .locate = dotnet_locate,
    .own_files = own_files,
    .find_collector = dotnet_find_collector,
    .calls_from_linked_frame = calls_from_linked_frame,
    .correct_step = correct_step,
    .remedy = "Start it with DOTNET_PerfMapEnabled=2 and DOTNET_PerfMapStubGranularity=2, and keep "
              "its /tmp/jit-PID.dump; or start dotnet with `stackwell record`.",
    .file_suffix = ".dll",
    .stub_name = STUB_NAME,
    .has_plain_frames = true,
    .tracing = &dotnet_tracing_row,
    .helper_command = FOLLOWER_COMMAND,
    .run_helper = follower_run,
};
