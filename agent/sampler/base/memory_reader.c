#include "sampler/base/memory_reader.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool is_refused;

void reader_prepare(bool may_use_kernel)
{
    is_refused = !may_use_kernel;
}

void reader_begin(struct reader *reader, pid_t own_tid)
{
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
        size_t offset = (address + done) % BLOCK_SIZE;
        size_t part = rest_of_block(address + done, size - done);
        const uint8_t *block = block_at(reader, address + done - offset);
        if (!block)
            return false;
        memcpy((char *)copy + done, block + offset, part);
        done += part;
    }
    return true;
}
