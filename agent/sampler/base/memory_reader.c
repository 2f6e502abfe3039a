#include "sampler/base/memory_reader.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* A chunk is given up after so many samples that have not read it. */
    IDLE_MAX = 4,
};

static bool is_refused, may_gather;

void reader_prepare(bool may_read, bool may_write)
{
    is_refused = !may_read;
    may_gather = may_write;
}

/* The chunks of a block are neighbours. */
static uint16_t *position_of(struct chunks *chunks, uintptr_t address)
{
    uint32_t of_block = (uint32_t)(address / BLOCK_SIZE) * 0x9e3779b1U >> 16;
    return &chunks->positions[(of_block + address % BLOCK_SIZE / CHUNK_SIZE) % CHUNK_SLOTS];
}

static void add_chunk(struct chunks *chunks, uintptr_t address, uint8_t idle)
{
    chunks->places[chunks->count] = (struct iovec){(void *)address, CHUNK_SIZE};
    chunks->idle[chunks->count] = idle;
    *position_of(chunks, address) = (uint16_t)chunks->count++;
}

/*
 * Most of the cost of process_vm_readv() is to pin each page of its "remote" side. The local side
 * is copied like any buffer of a system call, so here the chunks are written to us. Only memory
 * that was just read the other way comes here, since that refuses a device's.
 */
static void gather(struct chunks *chunks, pid_t own_tid)
{
    uint32_t known = chunks->count;
    chunks->count = 0;
    for (uint32_t i = 0; i < known; i++)
        if (chunks->idle[i] < IDLE_MAX)
            add_chunk(chunks, (uintptr_t)chunks->places[i].iov_base, chunks->idle[i] + 1);
    if (!chunks->count)
        return;
    struct iovec copies = {chunks->copies, (size_t)chunks->count * CHUNK_SIZE};
    long size =
        syscall(SYS_process_vm_writev, own_tid, chunks->places, chunks->count, &copies, 1, 0);
    if (size < 0 && errno != EFAULT && errno != ENOMEM)
        may_gather = false;
    /* It ends at the first chunk that is no longer mapped. */
    chunks->count = chunks->gathered = size > 0 ? (uint32_t)size / CHUNK_SIZE : 0;
}

void reader_begin(struct reader *reader, pid_t own_tid)
{
    reader->chunks.gathered = 0;
    if (may_gather && !is_refused && reader->tid == own_tid)
        gather(&reader->chunks, own_tid);
    else
        reader->chunks.count = 0;
    reader->tid = own_tid;
    reader->reads_in_place = false;
    reader->next_block = reader->next_mapped = 0;
    memset(reader->addresses, 0, sizeof reader->addresses);
}

static size_t rest_of_block(uint64_t address, size_t size)
{
    size_t rest = BLOCK_SIZE - address % BLOCK_SIZE;
    return size < rest ? size : rest;
}

/* This call reads the set before it rejects the operation, and is allowed in every sandbox. */
bool is_readable(uint64_t address)
{
    address -= address % BLOCK_SIZE;
    return address &&
           syscall(SYS_rt_sigprocmask, -1, (uintptr_t)address, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

/* For where process_vm_readv() is filtered out. A page can go between the test and the copy. */
static size_t probe_and_copy(char *copy, size_t size, uint64_t address)
{
    size_t done = 0;
    while (done < size && is_readable(address + done)) {
        size_t part = rest_of_block(address + done, size - done);
        /* Not memcpy(), which a sanitizer would check against the bounds of objects. */
        const volatile char *source = (const char *)(uintptr_t)address;
        for (size_t end = done + part; done < end; done++)
            copy[done] = source[done];
    }
    return done;
}

size_t reader_copy(const struct reader *reader, void *copy, size_t size, uint64_t address)
{
    if (address != (uintptr_t)address)
        return 0;
    if (!is_refused) {
        struct iovec local = {copy, size};
        struct iovec remote = {(void *)(uintptr_t)address, size};
        long copied = syscall(SYS_process_vm_readv, reader->tid, &local, 1, &remote, 1, 0);
        if (copied >= 0 || errno == EFAULT || errno == ENOMEM)
            return copied > 0 ? (size_t)copied : 0;
        is_refused = true;
    }
    return probe_and_copy(copy, size, address);
}

static const uint8_t *block_at(struct reader *reader, uint64_t address)
{
    if (!address)
        return NULL;
    for (size_t i = 0; i < CACHED_BLOCKS; i++)
        if (reader->addresses[i] == address)
            return reader->blocks[i];
    uint32_t slot = reader->next_block % CACHED_BLOCKS;
    reader->addresses[slot] = 0;
    if (reader_copy(reader, reader->blocks[slot], BLOCK_SIZE, address) != BLOCK_SIZE)
        return NULL;
    reader->addresses[slot] = address;
    reader->next_block++;
    return reader->blocks[slot];
}

static const uint8_t *chunk_at(struct reader *reader, uint64_t address)
{
    struct chunks *chunks = &reader->chunks;
    uint16_t position = *position_of(chunks, (uintptr_t)address);
    bool is_known =
        position < chunks->count && (uintptr_t)chunks->places[position].iov_base == address;
    if (is_known && position < chunks->gathered) {
        chunks->idle[position] = 0;
        return chunks->copies[position];
    }
    const uint8_t *block = block_at(reader, address - address % BLOCK_SIZE);
    if (block && !is_known && chunks->count < CHUNKS_MAX)
        add_chunk(chunks, (uintptr_t)address, 0);
    return block ? block + address % BLOCK_SIZE : NULL;
}

static bool is_mapped(struct reader *reader, uint64_t address)
{
    uint64_t block = address - address % BLOCK_SIZE;
    for (size_t i = 0; i < reader->next_mapped && i < CACHED_BLOCKS; i++)
        if (reader->mapped[i] == block)
            return true;
    if (address != (uintptr_t)address || !is_readable(block))
        return false;
    reader->mapped[reader->next_mapped++ % CACHED_BLOCKS] = block;
    return true;
}

bool reader_read(struct reader *reader, void *copy, size_t size, uint64_t address)
{
    if (reader->reads_in_place && rest_of_block(address, size) == size) {
        if (!is_mapped(reader, address))
            return false;
        memcpy(copy, (const void *)(uintptr_t)address, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % CHUNK_SIZE;
        size_t part = size - done < CHUNK_SIZE - offset ? size - done : CHUNK_SIZE - offset;
        const uint8_t *chunk = chunk_at(reader, address + done - offset);
        if (!chunk)
            return false;
        memcpy((char *)copy + done, chunk + offset, part);
        done += part;
    }
    return true;
}
