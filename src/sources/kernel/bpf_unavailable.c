/* Stands for bpf_program.c in a build that has no BPF program. */
#include "sources/kernel/bpf_program.h"

bool loaded_bpf_check_rights(struct error *error)
{
#ifdef MACHINE_ARM
    return fail(error, "The signal sampler has Python frames, and the perf sampler kernel frames.",
                "there is no bpf sampler on 32-bit ARM");
#else
    return fail(error, "Install the wheel, which has it.",
                "this build has no bpf sampler: it was made with a libbpf older than 0.8, or with "
                "STACKWELL_BPF=OFF");
#endif
}

struct loaded_bpf *loaded_bpf_new(const struct bpf_request *request, struct error *error)
{
    (void)request;
    loaded_bpf_check_rights(error);
    return NULL;
}

void loaded_bpf_free(struct loaded_bpf *bpf)
{
    (void)bpf;
}

/* The rest needs a program that was loaded. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define NEVER_CALLED(...)                                                                          \
    __VA_ARGS__                                                                                    \
    {                                                                                              \
        abort();                                                                                   \
    }

// NOLINTBEGIN(misc-unused-parameters)
NEVER_CALLED(struct process_listener *loaded_bpf_listener(struct loaded_bpf *bpf))
NEVER_CALLED(int loaded_bpf_counter_program(const struct loaded_bpf *bpf, unsigned slot))
NEVER_CALLED(int loaded_bpf_filter_program(const struct loaded_bpf *bpf))
NEVER_CALLED(void loaded_bpf_follow(struct loaded_bpf *bpf, int32_t pid))
NEVER_CALLED(bool loaded_bpf_attach_tracepoint(struct loaded_bpf *bpf, uint64_t tracepoint,
                                               uint32_t event, bool is_probe))
NEVER_CALLED(bool loaded_bpf_tells_urgency(const struct loaded_bpf *bpf))
NEVER_CALLED(void loaded_bpf_set_familiar(struct loaded_bpf *bpf, const struct file_version *file,
                                          uint64_t until))
NEVER_CALLED(bool loaded_bpf_times_waits(const struct loaded_bpf *bpf))
NEVER_CALLED(bool loaded_bpf_watch_waits(struct loaded_bpf *bpf))
NEVER_CALLED(bool loaded_bpf_sweep_waits(struct loaded_bpf *bpf))
NEVER_CALLED(uint64_t loaded_bpf_switches(const struct loaded_bpf *bpf))
NEVER_CALLED(uint64_t loaded_bpf_lost(const struct loaded_bpf *bpf))
NEVER_CALLED(int loaded_bpf_descriptor(const struct loaded_bpf *bpf))
NEVER_CALLED(bool loaded_bpf_peek(struct loaded_bpf *bpf, struct cursor *record))
NEVER_CALLED(void loaded_bpf_release(struct loaded_bpf *bpf))
// NOLINTEND(misc-unused-parameters)
