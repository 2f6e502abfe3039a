#include "heap/live/records.h"

#include "heap/base/thread.h"
#include "sampler/base/connection.h"
#include "sampler/base/libraries.h"
#include "sampler/base/ring.h"
#include "sampler/capture/sample.h"

#include <errno.h>
#include <string.h>
#include <time.h>

/* The registers that survive a call, which are all that unwinding from here needs. */
ABI_INLINE void read_own_registers(struct sampled_thread *thread)
{
#if defined(MACHINE_X86_64)
    __asm__ volatile("mov %%rbx, 24(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0);"
                     "mov %%r12, 96(%0); mov %%r13, 104(%0); mov %%r14, 112(%0);"
                     "mov %%r15, 120(%0); lea 0(%%rip), %%rax; mov %%rax, 128(%0)"
                     :
                     : "r"(thread->registers)
                     : "rax", "memory");
#elif defined(MACHINE_AARCH64)
    __asm__ volatile("stp x19, x20, [%0, 152]; stp x21, x22, [%0, 168]; stp x23, x24, [%0, 184];"
                     "stp x25, x26, [%0, 200]; stp x27, x28, [%0, 216]; stp x29, x30, [%0, 232];"
                     "mov x9, sp; adr x10, .; stp x9, x10, [%0, 248]"
                     :
                     : "r"(thread->registers)
                     : "x9", "x10", "memory");
#else
    __asm__ volatile("str r4, [%0, #32]; str r5, [%0, #40]; str r6, [%0, #48]; str r7, [%0, #56];"
                     "str r8, [%0, #64]; str r9, [%0, #72]; str r10, [%0, #80];"
                     "str r11, [%0, #88]; mov ip, sp; str ip, [%0, #104]; str lr, [%0, #112];"
                     "mov ip, pc; str ip, [%0, #120]"
                     :
                     : "r"(thread->registers)
                     : "ip", "memory");
#endif
}

struct heap_block record_new_block(struct heap_memory *memory, uint32_t slot, uint64_t size,
                                   uint64_t count)
{
    return (struct heap_block){slot, ++memory->states[slot], size, count};
}

bool record_birth(struct heap_memory *memory, struct heap_block block)
{
    struct birth_record record = {RECORD_BIRTH, .time = time_on(CLOCK_MONOTONIC), .block = block};
    struct sampled_thread thread = {.is_in_call = true, .python = &self.python};
    read_own_registers(&thread);
    if (sample_take(&memory->agent, &thread,
                    (struct sample_kind){.preface = &record, .preface_size = sizeof record}))
        return true;
    memory->states[block.slot]++;
    connection_check_recorder(&memory->agent);
    return false;
}

static void send_death(struct heap_memory *memory, struct death_record record)
{
    struct reservation place = ring_reserve(&memory->agent, sizeof record);
    if (!place.record) {
        memory->unsent_deaths++;
        return;
    }
    record.time = time_on(CLOCK_MONOTONIC);
    place.record->libraries = libraries_count();
    memcpy(place.record + 1, &record, sizeof record);
    ring_seal(place);
}

void record_death(struct heap_memory *memory, uint32_t slot, const struct heap_block *remnants)
{
    struct death_record record = {RECORD_DEATH, slot, .state = memory->states[slot]++};
    if (remnants)
        memcpy(record.remnants, remnants, sizeof record.remnants);
    send_death(memory, record);
}

void record_last_sizes(struct heap_memory *memory)
{
    int saved = errno;
    if (!memory->last_sizes[0] && !connection_is_sandboxed(true))
        proc_read_text("/proc/self/statm", "", memory->last_sizes, HEAP_SIZES_SIZE - 1);
    errno = saved;
}

void record_end(struct heap_memory *memory)
{
    record_last_sizes(memory);
    send_death(memory, (struct death_record){.kind = RECORD_HEAP_END});
}
