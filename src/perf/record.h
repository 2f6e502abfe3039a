/* The records that perf events write, in a ring or in a file. What is parsed borrows the bytes. */
#pragma once

#include "process/mapped_file.h"
#include "profile/event.h"
#include "resolve/capture.h"
#include "unwind/architecture.h"

#include <linux/perf_event.h>

/* Newer than the headers of some distributions. */
#define RECORD_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define READ_FORMAT_LOST (1U << 4)

struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct cursor body; /* after the header */
};

struct perf_sample {
    struct moment moment; /* a field that was not recorded is -1, and a time 0 */
    uint64_t id, stream_id, ip, period;
    struct cursor readings; /* of the counter or its group, for perf_next_reading() */
    struct cursor chain;    /* words, with perf's context markers */
    struct cursor payload;
    struct cursor branches; /* three words each, latest first: from, to, flags */
    uint64_t registers_abi, registers_mask;
    struct cursor registers;
    struct cursor stack; /* as far as it was really copied */
    size_t unused_size;  /* of the room that was left for it */
    uint64_t weight, data_source, transaction;
};

struct perf_reading {
    uint64_t value, id;
};

/* An MMAP or MMAP2 record. It cannot be copied: `memory` points to `build_id`. */
struct perf_mapping {
    struct memory_mapping memory;
    char build_id[BUILD_ID_TEXT_SIZE];
};

static inline unsigned perf_record_mode(const struct perf_record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* The attributes are those of the event that wrote the record. False if it is too short. */
bool perf_parse_sample(const struct perf_event_attr *attributes, const struct perf_record *record,
                       struct perf_sample *sample);
/* Takes one from a sample's readings. False if none is left. */
bool perf_next_reading(const struct perf_event_attr *attributes, struct cursor *readings,
                       struct perf_reading *reading);
/* The trailer that sample_id_all puts on every other record. */
struct moment perf_record_moment(const struct perf_event_attr *attributes,
                                 const struct perf_record *record);
/* Fills in any MMAP or MMAP2 record. True only if it is whole, and of executable user memory. */
bool perf_parse_mapping(const struct perf_record *record, struct perf_mapping *mapping);

/* Copies the words of a chain that follow the marker `context`, and returns how many. */
size_t perf_chain_part(const struct cursor *chain, uint64_t context, uint64_t *part, size_t limit);
/* A user register by perf's number. False if it was not sampled. */
bool perf_sample_register(const struct perf_sample *sample, unsigned number, uint64_t *value);

/* The mask of the registers that the unwinder wants, for sample_regs_user. */
uint64_t perf_register_mask(const struct architecture *architecture);
/* The capture in a sample. Its kernel chain is put into `chain`. */
struct capture perf_sample_capture(const struct perf_sample *sample,
                                   const struct architecture *architecture,
                                   uint64_t chain[CAPTURE_KERNEL_FRAMES_MAX]);
