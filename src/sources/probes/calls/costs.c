#include "sources/probes/calls/costs.h"

#include "base/system.h"

#include <unistd.h>

enum {
    ROUNDS = 7,
    CALLS_PER_ROUND = 40,
};

/* Each starts with an instruction of its kind. */
void probe_trial_emulated(void);
void probe_trial_stepped(void);
#ifdef __x86_64__
#define STEPPED_INSTRUCTION "mov %rdi, %rax"
#define JUMP "jmp"
#else
#define STEPPED_INSTRUCTION "mov x0, x1"
#define JUMP "b"
#endif
__asm__(".pushsection .text\n"
        ".balign 16\n"
        "probe_trial_emulated: " JUMP " 1f\n"
        "1: ret\n"
        "probe_trial_stepped: " STEPPED_INSTRUCTION "\n"
        "ret\n"
        ".popsection");

static uint64_t time_calls(void (*function)(void))
{
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = kernel_clock();
        for (int i = 0; i < CALLS_PER_ROUND; i++)
            function();
        least = min_u64(least, kernel_clock() - start);
    }
    return least / CALLS_PER_ROUND;
}

bool probe_costs_measure(struct probe_costs *costs, struct placement *placement,
                         struct error *error)
{
    uint64_t addresses[] = {(uintptr_t)probe_trial_emulated, (uintptr_t)probe_trial_stepped};
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    procfs_read_mappings(getpid(), getpid(), &list);
    const struct memory_mapping *own = mapping_list_find(&list, *addresses);
    struct root *root = NULL;
    CLEANUP(mapped_file_free) struct mapped_file file = {0};
    if (own)
        file = mapped_file_open(own, clock_nanoseconds(CLOCK_REALTIME), &root);
    root_release(root);
    if (!own || !file.original)
        return fail(error, "Check that /proc is mounted.", "cannot open our own program");
    struct probe_site sites[COUNT_OF(addresses)] = {0};
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        sites[i].offset = addresses[i] - own->start + own->file_offset;
        sites[i].cookie.frame_offset = (int16_t)return_slot_size;
    }
    if (!uprobes_place(&placement->uprobes,
                       &(struct uprobe_batch){file.original, sites, COUNT_OF(sites), getpid(), 0},
                       &placement->retired, error))
        return false;
    *costs =
        (struct probe_costs){time_calls(probe_trial_emulated), time_calls(probe_trial_stepped)};
    return true;
}
