/* Gives each code object a key, and sends its description the first time that key is seen. */
#pragma once

#include "abi/python_object.h"

/* Sends a code record. It must be readable before any capture that is sent after it. */
ABI_INLINE bool python_host_send_code(void *host, struct python_code_record *record, uint64_t size);
/* PYTHON_SENT_KEYS words, zero at first, that all who send to one reader share. */
ABI_INLINE uint64_t *python_host_sent_keys(void *host);

/* The table has two places for each key. One that is pushed out is merely sent again. */
ABI_INLINE void python_announce_code(struct python_walk *walk, void *host)
{
    uint64_t *sent = python_host_sent_keys(host);
    if (!sent)
        return;
    sent += walk->code_key & (PYTHON_SENT_KEYS - 2);
    if (sent[0] == walk->code_key || sent[1] == walk->code_key)
        return;
    walk->record.key = walk->code_key;
    uint64_t size = python_describe_code(walk, host);
    if (python_host_send_code(host, &walk->record, size)) {
        sent[1] = sent[0];
        sent[0] = walk->code_key;
    }
}

ABI_INLINE bool python_check_code_type(struct python_walk *walk, void *host, uint64_t type)
{
    if (type && (type == walk->process.code_type || type == walk->cache.code_type))
        return true;
    if (!PYTHON_TYPE_IS(host, &walk->process.layout, type, "code"))
        return false;
    walk->cache.code_type = type;
    return true;
}

/* Sets `walk->code` and `walk->code_key`. False if the address holds no code object. */
ABI_INLINE bool python_identify_code(struct python_walk *walk, void *host, uint64_t address)
{
    struct python_code *code = &walk->code;
    if (address && address == code->address)
        return true;
    if (!python_read_code(walk, host, address) || !python_check_code_type(walk, host, code->type)) {
        code->address = 0;
        return false;
    }
    if (code->file != walk->digested_file) {
        walk->digested_file = code->file;
        walk->file_digest = PYTHON_CALL(python_digest, walk, host, code->file, true);
    }
    /* In line, since each frame needs it. */
    uint64_t name = python_digest(walk, host, code->name, true);
    /* A line's own cost goes by the innermost frame, which is worth one more read. */
    if (!walk->frame_count)
        name += PYTHON_CALL(python_digest, walk, host, code->line_table, false);
    walk->code_key = python_mix(python_mix(python_code_identity(code), name),
                                walk->file_digest + walk->key_salt);
    python_announce_code(walk, host);
    return true;
}
