#include "unwind/x86/flow.h"

#include <elf.h>

enum {
    PROLOGUE_DISTANCE_MAX = 32768,
    PROLOGUE_CANDIDATES_MAX = 3,
    COLD_DISTANCE_MAX = 16 << 20,
    COLD_BRANCHES_MIN = 3,
    START_UP_SIZE_MAX = 2048,
    CALL_SIZE = 5,
    RETPOLINE_SIZE_MAX = 40,
};

#define SYSCALL "\x0f\x05"

/* Whether the bytes of a string literal are among the `window` bytes at an address. */
#define HAS_BYTES_WITHIN(code, address, window, literal)                                           \
    has_bytes(code, address, window, literal, sizeof(literal) - 1)
#define HAS_BYTES(code, address, literal)                                                          \
    HAS_BYTES_WITHIN(code, address, sizeof(literal) - 1, literal)

static inline bool has_bytes(struct cursor code, uint64_t address, size_t window, const char *bytes,
                             size_t size)
{
    code = cursor_from(&code, address, window);
    if (code.size == size)
        return memcmp(code.bytes, bytes, size) == 0;
    return code.size && memmem(code.bytes, code.size, bytes, size);
}

/* The length of `call *operand`, without prefixes, or 0 for another instruction. */
static unsigned indirect_call_length(struct cursor code)
{
    uint8_t opcode = cursor_u8(&code);
    uint8_t operand = cursor_u8(&code);
    unsigned mode = operand >> 6;
    unsigned base = operand & 7;
    if (opcode != 0xff || (operand >> 3 & 7) != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool scaled = base == 4;
    if (scaled)
        base = cursor_u8(&code) & 7;
    unsigned displacement = mode == 2 || (mode == 0 && base == 5) ? 4 : mode;
    return 2 + scaled + displacement;
}

static bool follows_call(struct cursor code, uint64_t address)
{
    for (unsigned length = 2; length <= 7; length++)
        if (indirect_call_length(cursor_at(&code, address - length - code.origin)) == length)
            return true;
    return HAS_BYTES(code, address - 5, "\xe8");
}

static uint64_t direct_callee(struct cursor code, uint64_t address)
{
    uint64_t target = x86_callee_before(code, address);
    /* An entry of the PLT is a jump through memory, at most after endbr64 and a prefix. */
    bool is_stub = HAS_BYTES_WITHIN(code, target, 7, "\xff\x25");
    return is_stub ? 0 : target;
}

/* The trampoline that a signal handler returns to has the kernel's ucontext on its stack. */
static bool infer_signal_return(const struct code_place *place, struct rule_set *rules)
{
    /* mov $15, %rax; syscall. A sample can be at either instruction, or inside the second. */
#define SIGNAL_RETURN "\x48\xc7\xc0\x0f\x00\x00\x00" SYSCALL
    if (!HAS_BYTES(place->code, place->address, SIGNAL_RETURN) &&
        (place->is_return || !HAS_BYTES_WITHIN(place->code, place->address - 9, 11, SIGNAL_RETURN)))
        return false;
    static const uint8_t slots[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16};
    const int64_t first_slot = 40;
    *rules = signal_frame_rules(&architecture_x86_64, first_slot, slots);
    return true;
}

/* clone() passes the result of a thread's function straight to the exit system call. */
static bool is_thread_start(const struct code_place *place)
{
    return place->is_return &&
           (HAS_BYTES_WITHIN(place->code, place->address, 8, "\xb0\x3c" SYSCALL) ||
            HAS_BYTES_WITHIN(place->code, place->address, 10, "\xb8\x3c\x00\x00\x00" SYSCALL));
}

/*
 * glibc calls main() and the function of a thread from functions that can end the thread with the
 * exit system call. musl, which has no unwind entries, passes main()'s result straight on.
 */
static bool is_start_up(const struct code_place *place, struct address_range function)
{
    if (function.start == function.end)
        return HAS_BYTES(place->code, place->address - 2, "\xff") &&
               HAS_BYTES(place->code, place->address, "\x89\xc7\xe8");
    struct cursor rest = cursor_from(&place->code, place->address, function.end - place->address);
    if (function.end - function.start > START_UP_SIZE_MAX || !rest.size)
        return false;
    /* memmem() is slow to set out, and this is asked for every return address. */
    const uint8_t *end = rest.bytes + rest.size;
    for (const uint8_t *number = rest.bytes;
         (number = memchr(number, 0x3c, (size_t)(end - number))); number++)
        if (end - number >= 4 && memcmp(number, "\x3c\x00\x00\x00", 4) == 0)
            return HAS_BYTES_WITHIN(place->code, place->address + (uint64_t)(number - rest.bytes),
                                    28, SYSCALL);
    return false;
}

/*
 * A retpoline calls over a trap for speculation, replaces or drops that return address, and
 * returns. gcc inlines one for a call by adding a second call, from behind its end to its start.
 */
static bool is_in_retpoline(const struct code_place *place, uint64_t *outside, uint32_t *pushed)
{
    const struct cursor code = place->code;
    /* Every sampled address comes here, and few are near the second byte of an lfence. */
    uint64_t lowest = place->address - min_u64(place->address - code.origin, RETPOLINE_SIZE_MAX);
    if (!HAS_BYTES_WITHIN(code, lowest, RETPOLINE_SIZE_MAX + 2 * CALL_SIZE, "\xae"))
        return false;
    uint64_t start = place->address;
    while (!HAS_BYTES(code, start + CALL_SIZE, "\xf3\x90\x0f\xae\xe8\xeb\xf9"))
        if (place->address - --start > RETPOLINE_SIZE_MAX)
            return false;
    uint64_t body = x86_callee_before(code, start + CALL_SIZE);
    bool drops = HAS_BYTES(code, body, "\x48\x8d\x64\x24\x08");
    uint64_t last = body + (drops ? 5 : 4);
    if ((place->address != start && place->address != body && place->address != last) ||
        (!drops && !HAS_BYTES(code, body + 3, "\x24")))
        return false;
    *outside = start;
    *pushed = place->address == start || (drops && place->address == last) ? 0 : 8;
    /* -mharden-sls puts a breakpoint after the return. */
    uint64_t end = last + (HAS_BYTES(code, last, "\xc3\xcc") ? 2 : 1);
    if (x86_callee_before(code, end + CALL_SIZE) == start) {
        *outside = end;
        *pushed += 8;
    }
    return true;
}

static bool may_be_in_clone(const struct code_place *place)
{
    return !place->is_return && HAS_BYTES(place->code, place->address - 2, SYSCALL);
}

/*
 * Without this proof %rbp may still be an outer function's, and following it would drop callers
 * unnoticed. It looks for push %rbp with mov %rsp, %rbp soon after.
 */
static bool has_frame_pointer(const struct code_place *place)
{
    int candidates = 0;
    for (uint64_t start = place->address - 1;
         start >= place->uncovered.start && place->address - start < PROLOGUE_DISTANCE_MAX &&
         candidates < PROLOGUE_CANDIDATES_MAX;
         start--) {
        if (!HAS_BYTES(place->code, start, "\x55") ||
            !HAS_BYTES_WITHIN(place->code, start, 32, "\x48\x89\xe5"))
            continue;
        if (x86_flow_keeps_frame_pointer(place, start))
            return true;
        candidates++;
    }
    return false;
}

static enum inference infer_rules(const struct code_place *place, struct rule_set *rules)
{
    if (infer_signal_return(place, rules))
        return INFERRED_RULES;
    if (is_thread_start(place))
        return INFERRED_THREAD_START;
    if (place->is_known_to_runtime && !may_be_in_clone(place))
        return INFERENCE_NEEDLESS;
    if (x86_flow_to_return(place, rules))
        return may_be_in_clone(place) ? INFERRED_RULES_OR_NEW_THREAD : INFERRED_RULES;
    if (!has_frame_pointer(place))
        return INFERRED_NOTHING;
    *rules = frame_record_rules(&architecture_x86_64);
    return INFERRED_RULES;
}

/* The middle one of the conditional branches that leave it: other bytes can look like one. */
static uint64_t find_cold_code(struct cursor function)
{
    AUTO_FREE VECTOR(uint64_t) targets = {0};
    for (size_t position = 0; position < function.size; position++) {
        struct cursor code = cursor_at(&function, position);
        if ((cursor_u16(&code) & 0xf0ff) != 0x800f)
            continue;
        int64_t distance = cursor_signed(&code, 4);
        uint64_t target = cursor_offset(&code) + (uint64_t)distance;
        if (target - function.origin >= function.size && llabs(distance) < COLD_DISTANCE_MAX)
            vector_push(&targets, target);
    }
    sort_by_key(targets.items, targets.count, sizeof *targets.items, 0);
    uint64_t middle = targets.count >= COLD_BRANCHES_MIN ? targets.items[targets.count / 2] : 0;
    return middle;
}

/* vfork() keeps its return address in the first. */
static const uint8_t argument_registers[] = {X86_RDI,    X86_RSI, X86_RDX,
                                             X86_R8 + 2, X86_R8,  X86_R8 + 1};
static const uint8_t perf_registers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8};

const struct architecture architecture_x86_64 = {
    .name = "x86_64",
    .common_name = "x86-64",
    .machine = EM_X86_64,
    .word_size = 8,
    .stack_pointer = X86_RSP,
    .frame_pointer = X86_RBP,
    .program_counter = X86_RIP,
    .result_register = X86_RAX,
    .preserved_registers = X86_PRESERVED,
    .argument_registers = argument_registers,
    .perf_registers = perf_registers,
    .register_count = COUNT_OF(perf_registers),
    .follows_call = follows_call,
    .direct_callee = direct_callee,
    .is_start_up = is_start_up,
    .is_in_retpoline = is_in_retpoline,
    .infer_rules = infer_rules,
    .find_cold_code = find_cold_code,
    .find_frame_shapes = x86_flow_find_shapes,
#if defined(__x86_64__) && !defined(WITHOUT_ZYDIS)
    .follow_to_return = x86_flow_to_return,
    .unlinked_shape = x86_flow_unlinked_shape,
#endif
};
