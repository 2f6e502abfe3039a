#include "sources/probes/uprobes.h"

#include "base/system.h"
#include "sources/events/perf_ring.h"
#include "sources/kernel/uprobe_link.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define UPROBE_TYPE_FILE "/sys/bus/event_source/devices/uprobe/type"

enum {
    SEMAPHORE_SHIFT = 32,
    REMOVERS_MAX = 32,
};

void uprobes_free(struct uprobes *uprobes)
{
    map_free(&uprobes->bank_entries);
}

static uint64_t cookie_of(const struct uprobe_batch *batch, size_t position)
{
    union probe_cookie cookie = batch->sites[position].cookie;
    cookie.flags |= batch->flags;
    cookie.page_offset = batch->sites[position].offset % PAGE_OFFSETS;
    return cookie.word;
}

static bool place_by_link(const struct uprobes *uprobes, const struct uprobe_batch *batch,
                          descriptor_list *held)
{
    size_t count = batch->count;
    AUTO_FREE uint64_t *columns = allocate(3 * count, sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        columns[i] = batch->sites[i].offset;
        columns[count + i] = batch->sites[i].semaphore;
        columns[2 * count + i] = cookie_of(batch, i);
    }
    int link = uprobe_link_open(&(struct uprobe_link_request){
        uprobes->handles.programs[0], descriptor_link(batch->file->descriptor).path, batch->pid,
        (uint32_t)count, columns, columns + count, columns + 2 * count});
    if (link >= 0)
        vector_push(held, link);
    return link >= 0;
}

/* The program of a bank that has this cookie at its page offset. -1 sets errno. */
static int program_with(struct uprobes *uprobes, uint64_t cookie)
{
    for (unsigned bank = 0; bank < uprobes->handles.bank_count; bank++) {
        uint32_t key = bank * PAGE_OFFSETS + (union probe_cookie){cookie}.page_offset;
        const union map_value *known = map_find(&uprobes->bank_entries, key);
        if (known && known->number != cookie)
            continue;
        map_insert(&uprobes->bank_entries, key)->number = cookie;
        return known || bpf_map_update_elem(uprobes->handles.banks, &key, &cookie, BPF_ANY) == 0
                   ? uprobes->handles.programs[bank]
                   : -1;
    }
    errno = E2BIG;
    return -1;
}

/* The program runs for every thread of the process, although the event is only of one. */
static bool place_by_events(struct uprobes *uprobes, const struct uprobe_batch *batch,
                            descriptor_list *held)
{
    struct descriptor_link link = descriptor_link(batch->file->descriptor);
    long type = read_number(UPROBE_TYPE_FILE, -1);
    int32_t tid = batch->pid ? procfs_live_thread(batch->pid) : -1;
    errno = tid ? EOPNOTSUPP : ESRCH;
    for (size_t i = 0; i < batch->count; i++) {
        struct perf_event_attr attributes = {.size = sizeof attributes,
                                             .type = (uint32_t)type,
                                             .config = batch->sites[i].semaphore << SEMAPHORE_SHIFT,
                                             .config1 = (uintptr_t)link.path,
                                             .config2 = batch->sites[i].offset};
        int program = type < 0 || !tid ? -1 : program_with(uprobes, cookie_of(batch, i));
        int event = program < 0 ? -1 : perf_open(&attributes, tid, batch->pid ? -1 : 0, 0);
        if (event < 0)
            return false;
        vector_push(held, event);
        if (ioctl(event, PERF_EVENT_IOC_SET_BPF, program) != 0)
            return false;
    }
    return true;
}

static const char *remedy_for(int number)
{
    switch (number) {
    case EPERM:
    case EACCES:
        return "Run stackwell with sudo. In a container, add the capability SYS_ADMIN.";
    case E2BIG:
    case EMFILE:
        return "Choose fewer functions, or raise the limit on open files (ulimit -n).";
    case EOPNOTSUPP:
        return "The kernel has to be built with CONFIG_UPROBE_EVENTS.";
    default:
        return "Choose other functions, or sample the program with `stackwell record`.";
    }
}

bool uprobes_place(struct uprobes *uprobes, const struct uprobe_batch *batch, descriptor_list *held,
                   struct error *error)
{
    return (uprobes->handles.features.uprobe_links ? place_by_link(uprobes, batch, held)
                                                   : place_by_events(uprobes, batch, held)) ||
           fail_errno(error, remedy_for(errno), "cannot put probes into %s", batch->file->path);
}

static void *close_all(void *argument)
{
    AUTO_FREE descriptor_list *share = argument;
    vector_for_each (descriptor, share)
        close(*descriptor);
    vector_free(share);
    return NULL;
}

void uprobes_remove(descriptor_list *held, bool waits)
{
    pthread_t threads[REMOVERS_MAX];
    size_t started = 0;
    size_t count = min_u64(held->count, REMOVERS_MAX);
    for (size_t first = 0; first < count; first++) {
        descriptor_list *share = allocate(1, sizeof *share);
        for (size_t i = first; i < held->count; i += count)
            vector_push(share, held->items[i]);
        if (start_worker_thread(&threads[started], NULL, close_all, share))
            started++;
        else
            close_all(share);
    }
    for (size_t i = 0; i < started; i++)
        if (waits)
            pthread_join(threads[i], NULL);
        else
            pthread_detach(threads[i]);
    vector_free(held);
}
