#include "process/memory_watch.h"

#include "process/task_memory.h"

#include <string.h>

enum {
    PAGE = 4096,
    /* Copying this much costs about as much as a span of its own. */
    GAP_MAX = 1024,
    SPANS_MAX = 64,
    WORD_SIZE = sizeof(uintptr_t),
};

void memory_watch_free(struct memory_watch *watch)
{
    vector_free(&watch->witnesses);
    vector_free(&watch->spans);
    vector_free(&watch->copy);
}

void memory_watch_clear(struct memory_watch *watch)
{
    watch->witnesses.count = 0;
}

void memory_watch_add(struct memory_watch *watch, const struct witness *witnesses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vector_push(&watch->witnesses, witnesses[i]);
    watch->is_sorted = false;
}

/* Covers the witnesses from `first` on, as far as one read goes. No span leaves its page. */
static size_t plan_spans(struct memory_watch *watch, size_t first)
{
    size_t size = 0;
    watch->spans.count = 0;
    for (size_t i = first; i < watch->witnesses.count; i++) {
        uintptr_t address = (uintptr_t)watch->witnesses.items[i].address;
        struct iovec *last = watch->spans.count ? vector_last(&watch->spans) : NULL;
        uintptr_t start = last ? (uintptr_t)last->iov_base : 0;
        if (last && start / PAGE == address / PAGE && address - start <= last->iov_len + GAP_MAX) {
            size += address + WORD_SIZE - start - last->iov_len;
            last->iov_len = address + WORD_SIZE - start;
        } else if (watch->spans.count < SPANS_MAX) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            vector_push(&watch->spans, (struct iovec){(void *)address, WORD_SIZE});
            size += WORD_SIZE;
        } else {
            break;
        }
    }
    return size;
}

void memory_watch_check(struct memory_watch *watch, int32_t tid,
                        void (*changed)(void *context, uint64_t owner), void *context)
{
    if (!watch->is_sorted)
        vector_sort_by(&watch->witnesses, address);
    watch->is_sorted = true;
    const witness_list *witnesses = &watch->witnesses;
    for (size_t next = 0; next < witnesses->count;) {
        size_t size = plan_spans(watch, next);
        vector_reserve(&watch->copy, size);
        size_t copied =
            read_task_spans(tid, watch->copy.items, size, watch->spans.items, watch->spans.count);
        size_t offset = 0;
        vector_for_each (span, &watch->spans) {
            bool is_read = offset + span->iov_len <= copied;
            for (; next < witnesses->count; next++) {
                const struct witness *witness = &witnesses->items[next];
                uintptr_t place = (uintptr_t)witness->address - (uintptr_t)span->iov_base;
                if (place > span->iov_len - WORD_SIZE)
                    break;
                if (!is_read ||
                    memcmp(watch->copy.items + offset + place, &witness->value, WORD_SIZE) != 0)
                    changed(context, witness->owner);
            }
            /* The read has ended there. */
            if (!is_read)
                break;
            offset += span->iov_len;
        }
    }
}
