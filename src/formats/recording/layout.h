/*
 * The numbers that the recording's reader and writer share. They are stored in files: never change
 * or reuse one. docs/internals/recording-format.md gives the rules for adding to them.
 */
#pragma once

#include "profile/event.h"

#include <libdeflate.h>

#define RECORDING_MAGIC "\x89STKWL\r\n"

enum {
    RECORDING_MAGIC_SIZE = sizeof RECORDING_MAGIC - 1,
    RECORDING_MAJOR = 1,
    RECORDING_MINOR = 2,
    FILE_HEADER_SIZE = RECORDING_MAGIC_SIZE + 4,
    CHUNK_HEADER_SIZE = 20,
    MAX_CHUNK_SIZE = 64 << 20, /* before and after compression */
};

enum chunk_kind {
    CHUNK_DEFINITIONS = 1,
    CHUNK_EVENTS = 2,
    CHUNK_END = 3,
};

/* The tags of the records in a chunk of definitions. An event's tag is its `enum event_kind`. */
enum definition_tag {
    TAG_PROPERTY = 0,
    TAG_TYPE = 1,
    TAG_PROCESS = 2,
    TAG_THREAD = 3,
    TAG_MODULE = 4,
    TAG_FUNCTION = 5,
    TAG_FRAME = 6,
    TAG_FRAME_NAME = 7,
    TAG_STACK = 8,
    TAG_DISTINCTION = 9, /* of the function that follows */
    TAG_SOURCE = 10,
    TAG_SYNTHETIC = 11, /* of the function that follows */
    TAG_LABELS = 12,
    TAG_CODE = 13,
    TAG_COUNT
};

enum type_bits {
    TYPE_IS_TRACEPOINT = 1,
    TYPE_IS_BIG_ENDIAN = 2,
    TYPE_ATTRIBUTES_SHIFT = 2 /* the bits from here on are its attributes */
};
enum field_bits {
    FIELD_IS_SIGNED = 1,
    FIELD_IS_ADDRESS = 2
};
enum label_bits {
    LABEL_IS_NUMBER = 1
};
enum birth_bits {
    BIRTH_IS_EARLIER = 1
};
enum call_bits {
    CALL_CONTINUED = 1
};

/* The fields that a sample spells out. The others are as in the chunk's sample before it. */
enum sample_bits {
    SAMPLE_HAS_TYPE = 1,
    SAMPLE_HAS_WEIGHT = 2,
    SAMPLE_HAS_STATE = 4,
    SAMPLE_HAS_COUNTER = 8,
    SAMPLE_HAS_PAYLOAD = 16, /* never carried over */
    SAMPLE_HAS_EXTRAS = 32,  /* likewise */
    SAMPLE_HAS_LABELS = 64,  /* likewise */
};

/* What the events of a chunk are relative to. All zero at its start. */
struct event_context {
    uint64_t time;
    struct sample sample;
};

static inline uint64_t zigzag_encode(int64_t value)
{
    return value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1;
}

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)(value & 1 ? ~(value >> 1) : value >> 1);
}

static inline uint32_t checksum_of(const void *bytes, size_t size)
{
    return libdeflate_crc32(0, bytes, size);
}
