/* The records that perf events write, in a ring or in a file. What is parsed borrows the bytes. */
#pragma once

#include "process/mapped_file.h"
#include "profile/event.h"
#include "resolve/capture.h"
#include "unwind/architecture.h"

#include <linux/perf_event.h>

struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct cursor body; /* after the header */
};

struct perf_sample {
    struct moment moment; /* a field that was not recorded is -1, and a time 0 */
    uint64_t id, stream_id, ip, period;
    struct cursor chain; /* words, with perf's context markers */
    struct cursor payload;
    uint64_t registers_abi, registers_mask;
    struct cursor registers;
    struct cursor stack; /* as far as it was really copied */
};

/* The attributes are those of the event that wrote the record. False if it is too short. */
bool perf_parse_sample(const struct perf_event_attr *attributes, const struct perf_record *record,
                       struct perf_sample *sample);
/* The trailer that sample_id_all puts on every other record. */
struct moment perf_record_moment(const struct perf_event_attr *attributes,
                                 const struct perf_record *record);
/* An MMAP or MMAP2 record. False if it is malformed or not of executable user memory. */
bool perf_parse_mapping(const struct perf_record *record, struct memory_mapping *mapping,
                        char build_id[BUILD_ID_TEXT_SIZE]);

/* The mask of the registers that the unwinder wants, for sample_regs_user. */
uint64_t perf_register_mask(const struct architecture *architecture);
/* The capture in a sample. Its kernel chain is put into `chain`. */
struct capture perf_sample_capture(const struct perf_sample *sample,
                                   const struct architecture *architecture,
                                   uint64_t chain[CAPTURE_KERNEL_FRAMES_MAX]);
