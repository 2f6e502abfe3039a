#include "formats/perf_data/translator.h"

#include "base/system.h"
#include "formats/perf_data/attributes.h"

enum {
    USUAL_CHAIN_LIMIT = 127,
    BRANCH_SIZE = 3 * WORD_SIZE,
    BRANCH_STACK_DEPTH_MAX = 32,
};

/* The registers that perf asks for tell the machine, when the recording does not. */
struct instruction_set {
    const char *prefix; /* of its names in uname -m */
    uint64_t usual_registers;
    unsigned program_counter;                /* by perf's number */
    const struct architecture *architecture; /* NULL if its stacks cannot be unwound */
};

static const struct instruction_set instruction_sets[] = {
    {"x86_64", 0xff0fff, 8, &architecture_x86_64},
    {"i", 0xfff, 8, NULL},
    {"aarch64", 0x1ffffffff, 32, &architecture_aarch64},
    {"arm64", 0x40000000, 32, &architecture_aarch64},  /* frame pointers, with the link register */
    {"armv8", 0x1ffffffff, 32, &architecture_aarch64}, /* the same kernel, under linux32 */
    {"arm", 0xffff, 15, &architecture_arm},
    {"ppc", 0, 32, NULL},
    {"s390", 0, 33, NULL},
    {"riscv", 0, 0, NULL},
    {"loongarch", 0, 0, NULL},
    {"mips", 0, 0, NULL},
};

/* NULL if it is unknown. */
static const struct instruction_set *instruction_set_of(const struct translator *translator,
                                                        const struct recorded_sample *sample)
{
    const char *name = translator->metadata->architecture;
    for (size_t i = 0; i < COUNT_OF(instruction_sets); i++) {
        const struct instruction_set *set = &instruction_sets[i];
        if (name ? starts_with(name, set->prefix)
                 : set->usual_registers && set->usual_registers == sample->fields.registers_mask)
            return set;
    }
    return NULL;
}

static bool has_stack_copy(const struct recorded_sample *sample)
{
    return (sample->attributes->sample_type & PERF_SAMPLE_STACK_USER) &&
           sample->fields.registers_abi;
}

static bool has_call_branches(const struct recorded_sample *sample)
{
    return (sample->attributes->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) &&
           sample->fields.branches.size;
}

/* The processor keeps the calls that have not returned. Each is given by the call's own address. */
static void add_call_branches(struct translator *translator, struct cursor branches,
                              struct ready_chain *chain)
{
    chain->count = min_u64(chain->count, 1);
    chain->by_branches = chain->has_callers = true;
    if (branches.size / BRANCH_SIZE == BRANCH_STACK_DEPTH_MAX)
        chain->gap = GAP_CHAIN_CUT;
    while (cursor_remaining(&branches) && chain->count + 2 <= CHAIN_WORDS_MAX) {
        struct cursor branch = cursor_slice(&branches, BRANCH_SIZE);
        uint64_t call = cursor_u64(&branch);
        if (!chain->count)
            translator->user_chain[chain->count++] = cursor_u64(&branch);
        if (call)
            translator->user_chain[chain->count++] = call + 1;
    }
}

static void add_foreign_frame(struct translator *translator, const struct recorded_sample *sample,
                              struct ready_chain *chain)
{
    const struct instruction_set *set = instruction_set_of(translator, sample);
    if (!chain->count && set &&
        perf_sample_register(&sample->fields, set->program_counter, &translator->user_chain[0]))
        chain->count = translator->user_chain[0] != 0;
    chain->gap = GAP_NOT_UNWOUND;
}

static bool is_in_kernel(const struct recorded_sample *sample)
{
    return sample->mode == PERF_RECORD_MISC_KERNEL || (!sample->mode && sample->fields.ip >> 63);
}

static bool is_in_user(const struct recorded_sample *sample)
{
    return sample->mode == PERF_RECORD_MISC_USER || (!sample->mode && !is_in_kernel(sample));
}

/* The processor notes a precise address, but the chain is taken at the interrupt that follows. */
static bool may_skid(const struct recorded_sample *sample)
{
    return sample->attributes->precise_ip && sample->fields.ip;
}

static void correct_leaf(struct translator *translator, uint64_t *leaf, uint64_t address)
{
    if (*leaf != address || translator->skid_count)
        translator->skid[translator->skid_count++] = *leaf;
    *leaf = address;
}

static size_t take_kernel_chain(struct translator *translator, const struct recorded_sample *sample)
{
    size_t count = perf_chain_part(&sample->fields.chain, (uint64_t)PERF_CONTEXT_KERNEL,
                                   translator->kernel_chain, CHAIN_WORDS_MAX);
    if (!count && is_in_kernel(sample) && sample->fields.ip)
        translator->kernel_chain[count++] = sample->fields.ip;
    if (!may_skid(sample))
        return count;
    if (is_in_kernel(sample)) {
        correct_leaf(translator, &translator->kernel_chain[0], sample->fields.ip);
        return count;
    }
    /* The thread entered the kernel only after the sampled instruction. */
    memcpy(translator->skid, translator->kernel_chain, count * sizeof *translator->skid);
    translator->skid_count = count;
    return 0;
}

static struct ready_chain take_user_chain(struct translator *translator,
                                          const struct recorded_sample *sample, size_t kernel_count)
{
    const struct cursor *words =
        sample->deferred_chain.bytes ? &sample->deferred_chain : &sample->fields.chain;
    struct ready_chain chain = {
        .addresses = translator->user_chain,
        .count = perf_chain_part(words, (uint64_t)PERF_CONTEXT_USER, translator->user_chain,
                                 CHAIN_WORDS_MAX),
    };
    chain.has_callers = chain.count;
    size_t limit = sample->attributes->sample_max_stack;
    if (sample->is_deferred && !sample->deferred_chain.bytes)
        chain.gap = GAP_NO_USER_STACK;
    else if (!sample->is_deferred &&
             kernel_count + chain.count == (limit ? limit : USUAL_CHAIN_LIMIT))
        chain.gap = GAP_CHAIN_CUT;
    if (!chain.count && is_in_user(sample) && sample->fields.ip)
        translator->user_chain[chain.count++] = sample->fields.ip;
    if (may_skid(sample) && is_in_user(sample)) {
        chain.interrupted = translator->user_chain[0];
        correct_leaf(translator, &translator->user_chain[0], sample->fields.ip);
    }
    return chain;
}

/* These addresses mean nothing in the host's kernel or in its processes. */
static stack_id stack_outside_host(struct profile *profile, unsigned mode)
{
    struct function function = {
        .kind = mode == PERF_RECORD_MISC_GUEST_USER ? CODE_NATIVE : CODE_KERNEL,
        .name = mode == PERF_RECORD_MISC_HYPERVISOR ? "[hypervisor]" : "[guest]",
    };
    return profile_add_stack(profile, 0, profile_add_bare_frame(profile, &function));
}

stack_id stack_of_sample(struct translator *translator, const struct recorded_sample *sample,
                         stray_list *strays)
{
    translator->skid_count = 0;
    if (!is_in_kernel(sample) && !is_in_user(sample))
        return stack_outside_host(translator->reading->profile, sample->mode);
    const struct instruction_set *set = instruction_set_of(translator, sample);
    const struct architecture *architecture = set ? set->architecture : NULL;
    bool unwinds = has_stack_copy(sample) && architecture;
    struct capture with_registers;
    struct capture *capture = &translator->bare_capture;
    capture->moment = sample->fields.moment;
    capture->architecture = architecture;
    if (architecture && sample->fields.registers_abi) {
        with_registers =
            perf_sample_capture(&sample->fields, architecture, translator->kernel_chain);
        capture = &with_registers;
    }
    if (!unwinds)
        capture->flags = 0;
    capture->is_from_timer = architecture && attributes_are_clock(sample->attributes);
    capture->kernel_chain = translator->kernel_chain;
    capture->kernel_count = take_kernel_chain(translator, sample);
    capture->kernel_interrupted =
        is_in_kernel(sample) && translator->skid_count ? translator->skid[0] : 0;
    size_t dropped = is_in_user(sample) ? translator->skid_count : 0;
    if (capture->flags & CAPTURE_HAS_USER) {
        if (may_skid(sample) && is_in_user(sample) && sample->fields.ip != capture->registers.pc)
            capture->precise_address = sample->fields.ip;
        if (dropped || capture->precise_address)
            translator->skid[translator->skid_count++] = capture->registers.pc;
        return resolver_stack(translator->resolver, capture);
    }

    struct ready_chain chain = take_user_chain(translator, sample, capture->kernel_count + dropped);
    if (has_call_branches(sample))
        add_call_branches(translator, sample->fields.branches, &chain);
    else if (has_stack_copy(sample) && !unwinds && chain.count <= 1)
        add_foreign_frame(translator, sample, &chain);
    capture->user_chain = &chain;
    capture->strays = strays;
    return resolver_stack(translator->resolver, capture);
}
