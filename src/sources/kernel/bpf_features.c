#include "sources/kernel/bpf_features.h"

#include "base/memory.h"
#include "base/seccomp_probe.h"
#include "sources/kernel/uprobe_link.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define INSTRUCTION(...) ((struct bpf_insn){__VA_ARGS__})
#define SET_NUMBER(target, number) INSTRUCTION(BPF_ALU64 | BPF_MOV, target, .imm = (number))
#define SET_MAP(target, map)                                                                       \
    INSTRUCTION(BPF_LD | BPF_DW, target, BPF_PSEUDO_MAP_FD, .imm = (map)), INSTRUCTION(0)
/* Points a register to a word on the stack, which is zero. */
#define SET_TO_ZERO_WORD(target)                                                                   \
    INSTRUCTION(BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, .off = -8),                                 \
        INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_X, target, .src_reg = BPF_REG_10),                   \
        INSTRUCTION(BPF_ALU64 | BPF_ADD, target, .imm = -8)
#define CALL(helper) INSTRUCTION(BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##helper)
#define RETURN(number) SET_NUMBER(BPF_REG_0, number), INSTRUCTION(.code = BPF_JMP | BPF_EXIT)

static int load(enum bpf_prog_type type, const struct bpf_insn *code, size_t count)
{
    return bpf_prog_load(type, NULL, "Dual MIT/GPL", code, count, NULL);
}

static bool is_accepted(const struct bpf_insn *code, size_t count)
{
    AUTO_CLOSE int program = load(BPF_PROG_TYPE_PERF_EVENT, code, count);
    return program >= 0;
}

bool bpf_is_permitted(void)
{
    const struct bpf_insn code[] = {RETURN(0)};
    return seccomp_spares(SYS_bpf) && is_accepted(code, COUNT_OF(code));
}

bool bpf_reads_kernel_memory(void)
{
    const struct bpf_insn code[] = {SET_TO_ZERO_WORD(BPF_REG_1), SET_NUMBER(BPF_REG_2, 1),
                                    SET_NUMBER(BPF_REG_3, 0), CALL(probe_read_kernel), RETURN(0)};
    return is_accepted(code, COUNT_OF(code));
}

static bool has_growing_hashes(void)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);
    AUTO_CLOSE int map =
        bpf_map_create(BPF_MAP_TYPE_HASH, NULL, sizeof(int), sizeof(int), 1, &options);
    const struct bpf_insn code[] = {SET_MAP(BPF_REG_1, map), RETURN(0)};
    return map >= 0 && is_accepted(code, COUNT_OF(code));
}

static bool has_helper(enum bpf_func_id helper)
{
    return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, NULL) == 1;
}

struct bpf_features bpf_features_of_kernel(void)
{
    struct bpf_features features = {.task_storage = has_helper(BPF_FUNC_task_storage_get),
                                    .cookies = has_helper(BPF_FUNC_get_attach_cookie)};
    /* Helpers that take a task need one with a type. */
    features.task_registers = features.task_storage && has_helper(BPF_FUNC_task_pt_regs);
    /* No guest of the tests has Linux 5.15, which ends here. */
    if (getenv("STACKWELL_TEST_OLD_BPF"))
        return features;
    features.callbacks =
        features.task_storage && has_helper(BPF_FUNC_find_vma) && has_helper(BPF_FUNC_loop);
    features.ring_slices = has_helper(BPF_FUNC_ringbuf_reserve_dynptr);
    features.growing_hashes = has_growing_hashes();
    return features;
}

/*
 * A kernel with such links objects to the folder. The first ones kept a link to a single thread,
 * and the same change that mended that made a negative pid invalid.
 */
static bool has_uprobe_links(void)
{
    const struct bpf_insn code[] = {RETURN(0)};
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = (enum bpf_attach_type)UPROBE_LINK_TYPE);
    AUTO_CLOSE int program =
        bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", code, COUNT_OF(code), &options);
    const uint64_t offset = 0;
    struct uprobe_link_request request = {program, "/", .count = 1, .offsets = &offset};
    if (program < 0 || uprobe_link_open(&request) >= 0 || errno != EBADF)
        return false;
    request.pid = -1;
    return uprobe_link_open(&request) < 0 && errno == EINVAL;
}

void bpf_features_add_probes(struct bpf_features *features)
{
    features->uprobe_links = !getenv("STACKWELL_TEST_OLD_BPF") && has_uprobe_links();
}

bool bpf_features_time_waits(const struct bpf_features *features)
{
    return features->callbacks && features->task_registers && features->ring_slices;
}

int bpf_load_event_marker(int array, uint32_t event, bool is_probe)
{
    const struct bpf_insn code[] = {
        SET_MAP(BPF_REG_1, array),
        SET_TO_ZERO_WORD(BPF_REG_2),
        CALL(map_lookup_elem),
        INSTRUCTION(BPF_JMP | BPF_JEQ, BPF_REG_0, .off = 1),
        INSTRUCTION(BPF_ST | BPF_MEM | BPF_W, BPF_REG_0, .imm = (int32_t)event),
        RETURN(1),
    };
    return load(is_probe ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_TRACEPOINT, code, COUNT_OF(code));
}
