#include "capture/perf_record.h"

#include "base/map.h"

#include <sys/mman.h>

enum {
    WORD = 8,
    BUILD_ID_FIELD_SIZE = 20,
};

static struct cursor take_words(struct cursor *body, uint64_t count)
{
    return cursor_slice(body, count <= UINT32_MAX ? count * WORD : UINT64_MAX);
}

static uint64_t take_if(struct cursor *body, uint64_t present)
{
    return present ? cursor_u64(body) : 0;
}

static void take_task_and_time(struct cursor *body, uint64_t fields, struct moment *moment)
{
    *moment = (struct moment){.pid = -1, .tid = -1, .cpu = CPU_UNKNOWN};
    if (fields & PERF_SAMPLE_TID) {
        moment->pid = (int32_t)cursor_u32(body);
        moment->tid = (int32_t)cursor_u32(body);
    }
    moment->time = take_if(body, fields & PERF_SAMPLE_TIME);
}

static void take_cpu(struct cursor *body, uint64_t fields, struct moment *moment)
{
    if (fields & PERF_SAMPLE_CPU) {
        moment->cpu = (int32_t)cursor_u32(body);
        cursor_u32(body);
    }
}

static void take_user_state(const struct perf_event_attr *attributes, struct cursor *body,
                            struct perf_sample *sample)
{
    sample->registers_abi = take_if(body, attributes->sample_type & PERF_SAMPLE_REGS_USER);
    if (sample->registers_abi) {
        sample->registers_mask = attributes->sample_regs_user;
        sample->registers =
            take_words(body, (unsigned)__builtin_popcountll(sample->registers_mask));
    }
    uint64_t reserved = take_if(body, attributes->sample_type & PERF_SAMPLE_STACK_USER);
    if (reserved) {
        sample->stack = cursor_slice(body, reserved);
        sample->stack.size = min_u64(sample->stack.size, cursor_u64(body));
    }
}

bool perf_parse_sample(const struct perf_event_attr *attributes, const struct perf_record *record,
                       struct perf_sample *sample)
{
    uint64_t fields = attributes->sample_type;
    struct cursor body = record->body;
    *sample = (struct perf_sample){0};
    sample->id = take_if(&body, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_if(&body, fields & PERF_SAMPLE_IP);
    take_task_and_time(&body, fields, &sample->moment);
    take_if(&body, fields & PERF_SAMPLE_ADDR);
    if (fields & PERF_SAMPLE_ID)
        sample->id = cursor_u64(&body);
    sample->stream_id = take_if(&body, fields & PERF_SAMPLE_STREAM_ID);
    take_cpu(&body, fields, &sample->moment);
    sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attributes->sample_period;
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->chain = take_words(&body, cursor_u64(&body));
    if (fields & PERF_SAMPLE_RAW)
        sample->payload = cursor_slice(&body, cursor_u32(&body));
    take_user_state(attributes, &body, sample);
    return !body.failed;
}

struct moment perf_record_moment(const struct perf_event_attr *attributes,
                                 const struct perf_record *record)
{
    const uint64_t in_trailer = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    uint64_t fields = attributes->sample_id_all ? attributes->sample_type & in_trailer : 0;
    uint64_t size = (uint64_t)__builtin_popcountll(fields) * WORD;
    struct cursor trailer = cursor_at(&record->body, record->body.size - size);
    struct moment moment;
    take_task_and_time(&trailer, fields, &moment);
    take_if(&trailer, fields & PERF_SAMPLE_ID);
    take_if(&trailer, fields & PERF_SAMPLE_STREAM_ID);
    take_cpu(&trailer, fields, &moment);
    return moment;
}

bool perf_parse_mapping(const struct perf_record *record, struct memory_mapping *mapping,
                        char build_id[BUILD_ID_TEXT_SIZE])
{
    struct cursor body = record->body;
    build_id[0] = '\0';
    *mapping = (struct memory_mapping){.build_id = build_id};
    mapping->pid = (int32_t)cursor_u32(&body);
    mapping->tid = (int32_t)cursor_u32(&body);
    mapping->start = cursor_u64(&body);
    mapping->size = cursor_u64(&body);
    mapping->file_offset = cursor_u64(&body);
    if (record->type == PERF_RECORD_MMAP2) {
        struct cursor identity = cursor_slice(&body, 4 + BUILD_ID_FIELD_SIZE);
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            size_t size = min_u64(cursor_u8(&identity), BUILD_ID_FIELD_SIZE);
            cursor_bytes(&identity, 3);
            build_id_text(cursor_bytes(&identity, size), size, build_id);
        } else {
            uint32_t major = cursor_u32(&identity);
            mapping->device = key_of_pair(major, cursor_u32(&identity));
            mapping->inode = cursor_u64(&identity);
        }
        cursor_bytes(&body, 8); /* the protection and the flags */
    }
    mapping->path = cursor_string(&body);
    return !body.failed && !(record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
           (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

uint64_t perf_register_mask(const struct architecture *architecture)
{
    uint64_t mask = 0;
    for (size_t number = 0; number < architecture->register_count; number++)
        mask |= UINT64_C(1) << architecture->perf_registers[number];
    return mask;
}

static size_t take_kernel_chain(struct cursor words, uint64_t chain[CAPTURE_KERNEL_FRAMES_MAX])
{
    size_t count = 0;
    bool in_kernel = false;
    while (cursor_remaining(&words) && count < CAPTURE_KERNEL_FRAMES_MAX) {
        uint64_t word = cursor_u64(&words);
        if (word >= (uint64_t)PERF_CONTEXT_MAX)
            in_kernel = word == (uint64_t)PERF_CONTEXT_KERNEL;
        else if (in_kernel)
            chain[count++] = word;
    }
    return count;
}

/* The values stand in the order of the bits in the mask. */
static struct registers registers_of(const struct perf_sample *sample,
                                     const struct architecture *architecture)
{
    struct registers registers = {0};
    for (unsigned number = 0; number < architecture->register_count; number++) {
        uint64_t bit = UINT64_C(1) << architecture->perf_registers[number];
        uint64_t position = (unsigned)__builtin_popcountll(sample->registers_mask & (bit - 1));
        struct cursor value = cursor_at(&sample->registers, position * WORD);
        if (sample->registers_mask & bit)
            register_set(&registers, number, cursor_u64(&value));
    }
    registers.pc = registers.value[architecture->program_counter];
    return registers;
}

struct capture perf_sample_capture(const struct perf_sample *sample,
                                   const struct architecture *architecture,
                                   uint64_t chain[CAPTURE_KERNEL_FRAMES_MAX])
{
    struct capture capture = {
        .moment = sample->moment,
        .kernel_chain = chain,
        .kernel_count = take_kernel_chain(sample->chain, chain),
        .registers = registers_of(sample, architecture),
        .memory = {.copies = {sample->stack}, .word_size = architecture->word_size},
    };
    capture.memory.copies[0].origin = capture.registers.value[architecture->stack_pointer];
    /* A process in the middle of an exec or an exit has registers, but no stack under them. */
    if (capture.registers.pc && (sample->stack.size || !capture.kernel_count))
        capture.flags = CAPTURE_HAS_USER;
    if (sample->registers_abi == PERF_SAMPLE_REGS_ABI_32 && architecture->word_size != 4)
        capture.flags |= CAPTURE_FOREIGN_ABI;
    return capture;
}
