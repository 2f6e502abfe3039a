#include "formats/ctf/lttng/system_calls.h"

#include "base/system.h"
#include "perf/system_call_names.h"

enum {
    /* A key is a call's number, or this for all that are larger, and these bits. */
    KEY_UNKNOWN = 0xfff,
    KEY_IS_64_BIT = 1 << 12,
    KEY_IS_EXIT = 1 << 13,
};

void lttng_calls_free(struct lttng_calls *calls)
{
    map_free(&calls->narrow);
    map_free(&calls->open_calls);
    map_free(&calls->names);
    string_pool_free(&calls->texts);
}

/* The kernel puts its own pages at the top of a program's addresses. */
static bool shows_32_bits(const struct profile *profile, const struct mapping *mapping)
{
    static const char *const pages[] = {"[vdso]", "[vectors]", "[sigpage]"};
    return mapping->start <= UINT32_MAX &&
           equals_any(profile->modules.items[mapping->module].path, pages, COUNT_OF(pages));
}

void lttng_calls_follow(struct lttng_calls *calls, const struct profile *profile,
                        const struct event *event)
{
    uint32_t pid = (uint32_t)process_of_thread(profile, event->thread)->pid;
    bool is_fork = event->kind == EVENT_FORK;
    if ((is_fork && map_find(&calls->narrow, (uint32_t)event->fork.parent_pid)) ||
        (event_has_mapping(event) && shows_32_bits(profile, &event->mapping)))
        map_insert(&calls->narrow, pid);
    else if (is_fork || event->kind == EVENT_EXEC)
        map_remove(&calls->narrow, pid);
}

/* An exit goes by its entry, since it has no number after sigreturn, and another after some execs.
 */
static uint64_t key_of_call(struct lttng_calls *calls, const struct raw_call *call)
{
    bool is_64_bit = call->kernel_is_64_bit && !map_find(&calls->narrow, (uint32_t)call->pid);
    uint64_t key = min_u64(call->number, KEY_UNKNOWN) | (is_64_bit ? KEY_IS_64_BIT : 0);
    if (!call->is_exit)
        return map_insert(&calls->open_calls, call->kernel_id)->number = key;
    const union map_value *open = map_find(&calls->open_calls, call->kernel_id);
    if (open && ((key & KEY_UNKNOWN) == KEY_UNKNOWN || (open->number ^ key) & KEY_IS_64_BIT))
        key = open->number;
    map_remove(&calls->open_calls, call->kernel_id);
    return key | KEY_IS_EXIT;
}

const char *lttng_calls_name(struct lttng_calls *calls, const struct profile *profile,
                             const struct raw_call *call)
{
    uint64_t key = key_of_call(calls, call);
    union map_value *known = map_insert(&calls->names, key);
    if (known->pointer)
        return known->pointer;
    unsigned number = key & KEY_UNKNOWN;
    AUTO_FREE char *name = system_call_name(
        call_convention_of(profile_property(profile, PROPERTY_ARCHITECTURE), key & KEY_IS_64_BIT),
        number);
    if (!name)
        name = number == KEY_UNKNOWN ? copy_string("unknown") : format_string("unknown_%u", number);
    AUTO_FREE char *whole = format_string("syscall_%s_%s", call->is_exit ? "exit" : "entry", name);
    return known->pointer = (void *)string_pool_intern(&calls->texts, whole);
}
