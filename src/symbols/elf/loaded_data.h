/* The writable data of a binary as the loader leaves it at its own addresses, in words. */
#pragma once

#include "process/binary.h"

/* Stands for a pointer to a symbol that another file defines. */
#define FOREIGN_POINTER 1

struct data_segment {
    uint64_t start, end;
    uint64_t *words;
};

struct loaded_data {
    unsigned word_size;
    VECTOR(struct data_segment) segments;
};

struct loaded_data loaded_data_read(const struct binary *binary, Elf *elf);
void loaded_data_free(struct loaded_data *data);

/* NULL outside the data. */
static inline uint64_t *loaded_place(const struct loaded_data *data, uint64_t address)
{
    vector_for_each (segment, &data->segments) {
        uint64_t offset = address - segment->start;
        if (offset < segment->end - segment->start)
            return segment->words + (data->word_size == 8 ? offset / 8 : offset / 4);
    }
    return NULL;
}

/* The word that lies `position` words from an address. 0 outside the data. */
static inline uint64_t loaded_word(const struct loaded_data *data, uint64_t address, int position)
{
    const uint64_t *word =
        loaded_place(data, address + (uint64_t)((int64_t)position * data->word_size));
    return word ? *word : 0;
}
