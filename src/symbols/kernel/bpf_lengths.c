#include "symbols/kernel/bpf_lengths.h"

#include "base/memory.h"
#include "base/seccomp_probe.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>

enum {
    FUNCTIONS_MAX = 256 /* the kernel's limit for one program */
};

static void read_program(uint32_t id, struct map *lengths)
{
    uint64_t starts[FUNCTIONS_MAX] = {0};
    uint32_t sizes[FUNCTIONS_MAX] = {0};
    struct bpf_prog_info info = {.nr_jited_ksyms = FUNCTIONS_MAX,
                                 .jited_ksyms = (uintptr_t)starts,
                                 .nr_jited_func_lens = FUNCTIONS_MAX,
                                 .jited_func_lens = (uintptr_t)sizes};
    uint32_t info_size = sizeof info;
    AUTO_CLOSE int program = bpf_prog_get_fd_by_id(id);
    if (program < 0 || bpf_obj_get_info_by_fd(program, &info, &info_size) != 0)
        return;
    for (size_t i = 0; i < FUNCTIONS_MAX && starts[i] && sizes[i]; i++)
        map_insert(lengths, starts[i])->number = sizes[i];
}

void bpf_lengths_read(struct map *lengths)
{
    for (uint32_t id = 0; seccomp_spares(SYS_bpf) && bpf_prog_get_next_id(id, &id) == 0;)
        read_program(id, lengths);
}
