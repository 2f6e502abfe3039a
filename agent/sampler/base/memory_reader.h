/*
 * Reads this process's own memory without the risk of a fault. The kernel does the copying, so
 * that it is safe even while another thread unmaps what is being read.
 */
#pragma once

#include "abi/types.h"

#include <sys/types.h>
#include <sys/uio.h>

enum {
    BLOCK_SIZE = 4096,
    CACHED_BLOCKS = 32,
    CHUNK_SIZE = 256,
    CHUNKS_MAX = 512,
    CHUNK_SLOTS = 8192,
};

/* The pieces of memory that the latest samples have read. */
struct chunks {
    uint32_t count;
    uint32_t gathered; /* so many of the first have a copy from this sample */
    struct iovec places[CHUNKS_MAX];
    uint8_t idle[CHUNKS_MAX];        /* the samples since each was last read */
    uint16_t positions[CHUNK_SLOTS]; /* by a hash of the address; any may be outdated */
    uint8_t copies[CHUNKS_MAX][CHUNK_SIZE];
};

/* A system call for each small read would cost too much, so one sample's reads share blocks. */
struct reader {
    pid_t tid;
    /*
     * What is read now is of objects that cannot go away meanwhile. So a read within one block only
     * asks the kernel whether that is mapped, which takes a tenth of the time.
     */
    bool reads_in_place;
    uint32_t next_block, next_mapped;
    uint64_t mapped[CACHED_BLOCKS];    /* the blocks that it has asked about */
    uint64_t addresses[CACHED_BLOCKS]; /* 0 for a block that is not in use */
    uint8_t blocks[CACHED_BLOCKS][BLOCK_SIZE];
    struct chunks chunks;
};

/* Says whether process_vm_readv() and process_vm_writev() may be tried. */
void reader_prepare(bool may_read, bool may_write);
/*
 * Forgets what was read before. Since the outer frames of a stack stay for long, it copies anew, in
 * one system call, what the latest samples have read. That is only a guess at what will be needed.
 */
void reader_begin(struct reader *reader, pid_t own_tid);
bool reader_read(struct reader *reader, void *copy, size_t size, uint64_t address);
/* Without the cache. Returns how many bytes there were before the first that is not mapped. */
size_t reader_copy(const struct reader *reader, void *copy, size_t size, uint64_t address);
/* Whether the block around an address is mapped just now. It takes one short system call. */
bool is_readable(uint64_t address);
