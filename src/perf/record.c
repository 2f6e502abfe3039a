#include "perf/record.h"

#include "base/map.h"

#include <sys/mman.h>

enum {
    WORD = 8,
    BUILD_ID_FIELD_SIZE = 20,
    WORDS_PER_BRANCH = 3,
    /* Newer than the headers of some distributions. */
    BRANCH_HARDWARE_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
    REGISTERS_ABI_SIMD = 4,
};

#define ABSENT ((struct cursor){0})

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

static unsigned count_bits(uint64_t mask)
{
    return (unsigned)__builtin_popcountll(mask);
}

static unsigned time_words(uint64_t format)
{
    return count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

/* A group has its times once, before the readings. A single counter has them inside its reading. */
static struct cursor take_readings(struct cursor *body, uint64_t format)
{
    uint64_t words = 1 + count_bits(format & (PERF_FORMAT_ID | READ_FORMAT_LOST));
    if (!(format & PERF_FORMAT_GROUP))
        return take_words(body, words + time_words(format));
    uint64_t count = min_u64(cursor_u64(body), UINT32_MAX);
    take_words(body, time_words(format));
    return take_words(body, count * words);
}

bool perf_next_reading(const struct perf_event_attr *attributes, struct cursor *readings,
                       struct perf_reading *reading)
{
    uint64_t format = attributes->read_format;
    reading->value = cursor_u64(readings);
    take_words(readings, format & PERF_FORMAT_GROUP ? 0 : time_words(format));
    reading->id = take_if(readings, format & PERF_FORMAT_ID);
    take_if(readings, format & READ_FORMAT_LOST);
    return !readings->failed;
}

static struct cursor take_branches(struct cursor *body, uint64_t kinds)
{
    uint64_t count = min_u64(cursor_u64(body), UINT32_MAX);
    take_if(body, kinds & BRANCH_HARDWARE_INDEX);
    struct cursor branches = take_words(body, count * WORDS_PER_BRANCH);
    take_words(body, kinds & BRANCH_COUNTERS ? count : 0);
    return branches;
}

/* Vectors, then predicates: each a number of registers and the words in one. */
static void skip_simd_registers(struct cursor *body)
{
    uint64_t words = 0;
    for (int kind = 0; kind < 2; kind++) {
        uint64_t count = cursor_u16(body);
        words += count * cursor_u16(body);
    }
    take_words(body, words);
}

static void take_user_state(const struct perf_event_attr *attributes, struct cursor *body,
                            struct perf_sample *sample)
{
    uint64_t abi = take_if(body, attributes->sample_type & PERF_SAMPLE_REGS_USER);
    sample->registers_abi = abi & ~(uint64_t)REGISTERS_ABI_SIMD;
    sample->registers_mask = abi ? attributes->sample_regs_user : 0;
    sample->registers = abi ? take_words(body, count_bits(sample->registers_mask)) : ABSENT;
    if (abi & REGISTERS_ABI_SIMD)
        skip_simd_registers(body);
    uint64_t reserved = take_if(body, attributes->sample_type & PERF_SAMPLE_STACK_USER);
    sample->stack = reserved ? cursor_slice(body, reserved) : ABSENT;
    sample->unused_size = sample->stack.size - min_u64(sample->stack.size, take_if(body, reserved));
    sample->stack.size -= sample->unused_size;
}

/* It sets each field once, since to clear them all first would take as long as the rest. */
__attribute__((flatten)) bool perf_parse_sample(const struct perf_event_attr *attributes,
                                                const struct perf_record *record,
                                                struct perf_sample *sample)
{
    uint64_t fields = attributes->sample_type;
    struct cursor body = record->body;
    sample->id = take_if(&body, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_if(&body, fields & PERF_SAMPLE_IP);
    take_task_and_time(&body, fields, &sample->moment);
    take_if(&body, fields & PERF_SAMPLE_ADDR);
    if (fields & PERF_SAMPLE_ID)
        sample->id = cursor_u64(&body);
    sample->stream_id = take_if(&body, fields & PERF_SAMPLE_STREAM_ID);
    take_cpu(&body, fields, &sample->moment);
    sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attributes->sample_period;
    sample->readings =
        fields & PERF_SAMPLE_READ ? take_readings(&body, attributes->read_format) : ABSENT;
    sample->chain = fields & PERF_SAMPLE_CALLCHAIN ? take_words(&body, cursor_u64(&body)) : ABSENT;
    sample->payload = fields & PERF_SAMPLE_RAW ? cursor_slice(&body, cursor_u32(&body)) : ABSENT;
    sample->branches = fields & PERF_SAMPLE_BRANCH_STACK
                           ? take_branches(&body, attributes->branch_sample_type)
                           : ABSENT;
    take_user_state(attributes, &body, sample);
    sample->weight = take_if(&body, fields & PERF_SAMPLE_WEIGHT_TYPE);
    if (fields & PERF_SAMPLE_WEIGHT_STRUCT) /* the upper half holds two more latencies */
        sample->weight &= UINT32_MAX;
    sample->data_source = take_if(&body, fields & PERF_SAMPLE_DATA_SRC);
    sample->transaction = take_if(&body, fields & PERF_SAMPLE_TRANSACTION);
    /* Nothing needs the fields after these. */
    return !body.failed;
}

struct moment perf_record_moment(const struct perf_event_attr *attributes,
                                 const struct perf_record *record)
{
    const uint64_t in_trailer = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    uint64_t fields = attributes->sample_id_all ? attributes->sample_type & in_trailer : 0;
    uint64_t size = (uint64_t)count_bits(fields) * WORD;
    struct cursor trailer = cursor_at(&record->body, record->body.size - size);
    struct moment moment;
    take_task_and_time(&trailer, fields, &moment);
    take_if(&trailer, fields & PERF_SAMPLE_ID);
    take_if(&trailer, fields & PERF_SAMPLE_STREAM_ID);
    take_cpu(&trailer, fields, &moment);
    return moment;
}

static void take_file_identity(struct cursor *body, uint16_t misc, struct perf_mapping *mapping)
{
    struct cursor identity = cursor_slice(body, 4 + BUILD_ID_FIELD_SIZE);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        size_t size = min_u64(cursor_u8(&identity), BUILD_ID_FIELD_SIZE);
        cursor_bytes(&identity, 3);
        build_id_text(cursor_bytes(&identity, size), size, mapping->build_id);
    } else {
        uint32_t major = cursor_u32(&identity);
        mapping->memory.device = key_of_pair(major, cursor_u32(&identity));
        mapping->memory.inode = cursor_u64(&identity);
        mapping->memory.generation = cursor_u64(&identity);
    }
}

bool perf_parse_mapping(const struct perf_record *record, struct perf_mapping *mapping)
{
    struct cursor body = record->body;
    *mapping = (struct perf_mapping){.memory.build_id = mapping->build_id};
    struct memory_mapping *memory = &mapping->memory;
    memory->pid = (int32_t)cursor_u32(&body);
    memory->tid = (int32_t)cursor_u32(&body);
    memory->start = cursor_u64(&body);
    memory->size = cursor_u64(&body);
    memory->file_offset = cursor_u64(&body);
    if (record->type == PERF_RECORD_MMAP2) {
        take_file_identity(&body, record->misc, mapping);
        cursor_bytes(&body, 8); /* the protection and the flags */
    }
    memory->path = cursor_string(&body);
    return !body.failed && !(record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
           perf_record_mode(record) == PERF_RECORD_MISC_USER;
}

uint64_t perf_register_mask(const struct architecture *architecture)
{
    uint64_t mask = 0;
    for (size_t number = 0; number < architecture->register_count; number++)
        mask |= UINT64_C(1) << architecture->perf_registers[number];
    return mask;
}

size_t perf_chain_part(const struct cursor *chain, uint64_t context, uint64_t *part, size_t limit)
{
    size_t count = 0;
    uint64_t present = (uint64_t)PERF_CONTEXT_USER;
    bool is_swapped = chain->big_endian;
    size_t left = cursor_remaining(chain) / WORD;
    if (!left)
        return 0;
    for (const uint8_t *next = chain->bytes + chain->position; left && count < limit;
         left--, next += WORD) {
        uint64_t word;
        memcpy(&word, next, WORD);
        word = is_swapped ? __builtin_bswap64(word) : word;
        if (word >= (uint64_t)PERF_CONTEXT_MAX)
            present = word;
        else if (present == context)
            part[count++] = word;
    }
    return count;
}

/* The values stand in the order of the bits in the mask. */
bool perf_sample_register(const struct perf_sample *sample, unsigned number, uint64_t *value)
{
    uint64_t bit = UINT64_C(1) << number;
    uint64_t position = count_bits(sample->registers_mask & (bit - 1));
    struct cursor word = cursor_at(&sample->registers, position * WORD);
    *value = cursor_u64(&word);
    return sample->registers_mask & bit;
}

static void take_registers(const struct perf_sample *sample,
                           const struct architecture *architecture, struct registers *registers)
{
    uint64_t value;
    for (unsigned number = 0; number < architecture->register_count; number++)
        if (perf_sample_register(sample, architecture->perf_registers[number], &value))
            register_set(registers, number, value);
}

struct capture perf_sample_capture(const struct perf_sample *sample,
                                   const struct architecture *architecture,
                                   uint64_t chain[CAPTURE_KERNEL_FRAMES_MAX])
{
    struct capture capture = {
        .moment = sample->moment,
        .kernel_chain = chain,
        .kernel_count = perf_chain_part(&sample->chain, (uint64_t)PERF_CONTEXT_KERNEL, chain,
                                        CAPTURE_KERNEL_FRAMES_MAX),
        .memory.copies = {sample->stack},
    };
    take_registers(sample, architecture, &capture.registers);
    uint64_t *rest = chain + capture.kernel_count;
    capture.linked_frames = (struct ready_chain){
        .addresses = rest,
        .count = perf_chain_part(&sample->chain, (uint64_t)PERF_CONTEXT_USER, rest,
                                 CAPTURE_KERNEL_FRAMES_MAX - capture.kernel_count)};
    if (sample->registers_abi == PERF_SAMPLE_REGS_ABI_32 && architecture->word_size != 4)
        capture.flags = CAPTURE_FOREIGN_ABI;
    capture_set_architecture(&capture, architecture);
    capture.memory.copies[0].origin = capture.registers.value[capture.architecture->stack_pointer];
    /* A process in the middle of an exec or an exit has registers, but no stack under them. */
    if (capture.registers.pc && (sample->stack.size || !capture.kernel_count))
        capture.flags |= CAPTURE_HAS_USER;
    return capture;
}
