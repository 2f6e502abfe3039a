#include "sources/capture_record.h"

#include "runtimes/python/interpreter.h"

uint32_t record_kind(struct cursor record)
{
    return cursor_u32(&record);
}

const struct capture_record *capture_record_head(struct cursor record)
{
    return record_kind(record) == RECORD_CAPTURE
               ? cursor_bytes(&record, sizeof(struct capture_record))
               : NULL;
}

const struct wait_record *wait_record_of(struct cursor record)
{
    return record_kind(record) == RECORD_WAIT
               ? cursor_bytes(&record, offsetof(struct wait_record, kernel_chain))
               : NULL;
}

const struct urgent_record *urgent_record_of(struct cursor record)
{
    return record_kind(record) == RECORD_URGENT
               ? cursor_bytes(&record, sizeof(struct urgent_record))
               : NULL;
}

bool capture_record_parse(struct cursor record, const struct architecture *architecture,
                          struct capture *capture)
{
    const void *bytes = cursor_bytes(&record, sizeof(struct capture_record));
    if (!bytes)
        return false;
    struct capture_record head;
    memcpy(&head, bytes, sizeof head);
    *capture = (struct capture){
        .moment = {head.time, head.pid, head.tid, head.cpu},
        .flags = head.flags,
        .kernel_count = head.kernel_count,
    };
    for (unsigned number = 0; number < CAPTURE_REGISTER_COUNT; number++)
        register_set(&capture->registers, number, head.registers[number]);
    capture_set_architecture(capture, architecture);
    capture->kernel_chain = cursor_bytes(&record, (uint64_t)head.kernel_count * sizeof(uint64_t));
    capture->section = python_section(
        &head, cursor_bytes(&record, (uint64_t)head.python_count * sizeof(struct python_entry)));
    for (size_t i = 0; i < CAPTURE_STACK_COPIES; i++) {
        capture->memory.copies[i] = cursor_slice(&record, head.stacks[i].size);
        capture->memory.copies[i].origin = head.stacks[i].address;
    }
    return !record.failed;
}
