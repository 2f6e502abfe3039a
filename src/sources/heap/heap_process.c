#include "sources/heap/heap_process.h"

#include "base/system.h"
#include "base/text.h"
#include "sources/capture_record.h"

#include <fcntl.h>
#include <unistd.h>

/* A forged weight must not overflow the totals. */
#define WEIGHT_MAX (UINT64_C(1) << 47)

enum {
    /* A change of the resident size by less than this part is not passed on. */
    RESIDENT_PRECISION = 512,
    /* A runtime reserves far more for generated code than it uses. */
    MARKED_SIZE_MAX = 128 << 20,
};

struct live_block {
    struct birth birth;
    thread_id thread;
    uint16_t state;
};

static struct heap_memory *memory_of(const struct heap_process *process)
{
    return CONTAINER_OF(process->link->agent.memory, struct heap_memory, agent);
}

static void pass_on(const struct heap_process *process, uint64_t time, struct event event)
{
    event.time = time;
    event.cpu = CPU_UNKNOWN;
    resolver_pass_on(process->link->context->resolver, &event);
}

static void note(const struct heap_process *process, const char *text)
{
    profile_add_note(process->link->context->profile, "%s %s", process->link->agent.hello.name,
                     text);
}

struct heap_process *heap_process_new(struct heap_context *context, struct agent_link *link)
{
    struct heap_process process = {
        .context = context,
        .link = link,
        .sizes = open(proc_path(link->agent.pid, "statm").path, O_RDONLY | O_CLOEXEC),
        .resident.pid = link->agent.pid,
    };
    return copy_bytes(&process, sizeof process);
}

void heap_process_free(struct heap_process *process)
{
    map_free_with_values(&process->blocks);
    close_indirect(&process->sizes);
    free(process->cgroup);
    free(process);
}

static void bury(struct heap_process *process, uint32_t slot, enum fate fate, uint64_t time)
{
    AUTO_FREE struct live_block *block = map_pointer(&process->blocks, slot);
    if (!block)
        return;
    map_remove(&process->blocks, slot);
    vector_push(&process->context->free_ids, block->birth.block);
    pass_on(process, time, (struct event){EVENT_DEATH, .death = {block->birth.block, fate}});
}

static enum pool pool_of_slot(uint32_t slot)
{
    return slot < HEAP_BLOCK_SLOTS ? POOL_HEAP : POOL_MAPPED;
}

/* `block` has its thread, its stack and whether it is earlier. */
static void give_birth(struct heap_process *process, struct heap_block told,
                       struct live_block block, uint64_t time)
{
    if (told.slot >= HEAP_SLOTS || !told.size || !told.count || told.count > WEIGHT_MAX / told.size)
        return;
    bury(process, told.slot, FATE_FREED, time);
    struct heap_context *context = process->context;
    block.state = (uint16_t)told.state;
    block.birth.type = context->types[pool_of_slot(told.slot)];
    block.birth.size = told.size;
    block.birth.count = told.count;
    block.birth.block = context->free_ids.count ? context->free_ids.items[--context->free_ids.count]
                                                : ++context->highest_id;
    map_insert(&process->blocks, told.slot)->pointer = copy_bytes(&block, sizeof block);
    pass_on(process, time, (struct event){EVENT_BIRTH, block.thread, .birth = block.birth});
}

static void take_birth(struct heap_process *process, struct cursor record)
{
    const struct birth_record *birth = cursor_bytes(&record, sizeof *birth);
    struct capture capture;
    if (!birth || !agent_link_read_capture(
                      process->link, cursor_slice(&record, cursor_remaining(&record)), &capture))
        return;
    capture.starts_in_hook = true;
    struct live_block block = {.birth.stack = agent_link_stack(process->link, &capture)};
    /* It is live, but would bury what the program has allocated. */
    block.birth.is_earlier =
        runtime_allocates_for_itself(process->link->context->profile, block.birth.stack);
    block.thread = resolver_thread_row(process->link->context->resolver, &capture.moment,
                                       process->link->next.thread_name);
    give_birth(process, birth->block, block, capture.moment.time);
}

static void take_death(struct heap_process *process, struct cursor record)
{
    const struct death_record *death = cursor_bytes(&record, sizeof *death);
    const struct live_block *block = death ? map_pointer(&process->blocks, death->slot) : NULL;
    if (!block || block->state != (uint16_t)death->state)
        return;
    struct live_block remnant = *block;
    remnant.birth.is_earlier = true;
    bury(process, death->slot, FATE_FREED, process->link->next_time);
    for (size_t i = 0; i < COUNT_OF(death->remnants); i++)
        give_birth(process, death->remnants[i], remnant, process->link->next_time);
}

/* Buries the blocks that the library has freed, and with `pools` all the others of those pools. */
static void compare_states(struct heap_process *process, unsigned pools, enum fate fate,
                           uint64_t time)
{
    CLEANUP(id_list_free) struct id_list slots = {0};
    map_for_each (entry, &process->blocks)
        vector_push(&slots.ids, (int32_t)entry->key);
    vector_for_each (slot, &slots.ids) {
        const struct live_block *block = map_pointer(&process->blocks, (uint32_t)*slot);
        if (memory_of(process)->states[*slot] != block->state)
            bury(process, (uint32_t)*slot, FATE_FREED, time);
    }
    vector_for_each (slot, &slots.ids)
        if (pools >> pool_of_slot((uint32_t)*slot) & 1)
            bury(process, (uint32_t)*slot, fate, time);
}

static void heed_facts(struct heap_process *process, uint64_t time)
{
    const struct heap_memory *memory = memory_of(process);
    uint32_t facts = memory->facts & ~process->facts;
    process->facts |= facts;
    if (facts & HEAP_STATIC_ALLOCATOR)
        note(process, "has an allocator linked into it, whose calls cannot be seen. Only what that "
                      "maps is recorded: see --event mapped_peak_space. Link it dynamically.");
    if (facts & HEAP_PYTHON_UNHOOKED)
        note(process,
             "does not export Python's API, so its small objects are not in the heap. Their "
             "arenas are in mapped_peak_space. Link it with -rdynamic.");
    if (facts & HEAP_NOT_REDIRECTED)
        note(process, "may not change its own symbol tables, so calls of its allocator's own "
                      "functions, and of its operator new and delete, are missed.");
    if (facts & HEAP_MISSED_UNMAPPING) {
        note(process, "has unmapped memory while that could not be recorded, so its mappings are "
                      "left out from there on.");
        compare_states(process, 1 << POOL_MAPPED, FATE_UNKNOWN, time);
    }
    if (memory->unwrappings != process->unwrappings) {
        note(process, "has put Python's own allocator back for a while. What was live by then may "
                      "have been freed unseen, so it does not count as in use.");
        compare_states(process, 1 << POOL_HEAP, FATE_UNKNOWN, time);
    }
    process->unwrappings = memory->unwrappings;
}

/* From the text of /proc/PID/statm. False if it has no address space. */
static bool parse_sizes(struct heap_process *process, char text[HEAP_SIZES_SIZE])
{
    text[HEAP_SIZES_SIZE - 1] = '\0';
    uint64_t size = strtoull(text, &text, 10);
    uint64_t resident = min_u64(strtoull(text, &text, 10), UINT32_MAX);
    uint64_t shared = min_u64(strtoull(text, &text, 10), resident);
    uint64_t page = (uint64_t)getpagesize();
    if (size)
        process->resident =
            (struct resident){process->resident.pid, (resident - shared) * page, shared * page};
    return size;
}

static bool read_sizes(struct heap_process *process)
{
    char text[HEAP_SIZES_SIZE] = "";
    return pread(process->sizes, text, sizeof text, 0) > 0 && parse_sizes(process, text);
}

static void tell_resident(struct heap_process *process, uint64_t time)
{
    uint64_t size = process->resident.anonymous + process->resident.shared;
    uint64_t told = process->told.anonymous + process->told.shared;
    if (max_u64(size, told) - min_u64(size, told) <= told / RESIDENT_PRECISION)
        return;
    process->told = process->resident;
    pass_on(process, time, (struct event){EVENT_RESIDENT, .resident = process->resident});
    /* Its cgroup cannot be asked for once it is killed, and a program may move to another. */
    if (!process->is_closed && size / 2 > process->size_at_cgroup) {
        process->size_at_cgroup = size;
        free(process->cgroup);
        process->cgroup = memory_cgroup_of(process->resident.pid);
    }
}

void heap_process_close(struct heap_process *process, uint64_t time)
{
    if (process->is_closed)
        return;
    process->is_closed = true;
    heed_facts(process, time);
    char sizes[HEAP_SIZES_SIZE];
    if (parse_sizes(process, memcpy(sizes, memory_of(process)->last_sizes, sizeof sizes)))
        tell_resident(process, time);
    uint32_t withdrawal = memory_of(process)->agent.withdrawal;
    if (withdrawal)
        note(process,
             withdrawal == AGENT_WITHDRAWN_FROM_SANDBOX
                 ? "sets up a sandbox, which could kill it for our system calls. Its heap is "
                   "recorded only up to there, and none of it counts as in use."
                 : "locks or limits its memory, and ours would count. Its heap is recorded "
                   "only up to there, and none of it counts as in use. Limit it by a cgroup.");
    compare_states(process, ~0U, withdrawal ? FATE_UNKNOWN : FATE_OUTLIVED, time);
    pass_on(process, time, (struct event){EVENT_RESIDENT, .resident.pid = process->resident.pid});
}

static void note_if_killed(struct heap_process *process)
{
    uint64_t size = process->told.anonymous + process->told.shared;
    CLEANUP(buffer_free) struct buffer limit = {0};
    /* After an exec it has an address space again. */
    if (memory_of(process)->exited_at || read_sizes(process) ||
        !oom_watch_explains(&process->context->oom, process->cgroup, &limit))
        return;
    profile_add_note(
        process->link->context->profile,
        "The kernel's out-of-memory killer ended %s (%d): %s. It was last seen with %s "
        "resident. --event inuse_space shows what it held.",
        process->link->agent.hello.name, process->resident.pid, buffer_text(&limit),
        size_text(size).text);
}

void heap_process_take(struct heap_process *process, struct cursor record)
{
    struct agent_link *link = process->link;
    if (!record.size)
        note_if_killed(process);
    if (process->is_closed)
        return;
    if (!record.size || record_kind(record) == RECORD_HEAP_END)
        heap_process_close(process, link->next_time);
    else if (record_kind(record) == RECORD_BIRTH)
        take_birth(process, record);
    else if (record_kind(record) == RECORD_DEATH)
        take_death(process, record);
}

/* The sizes are read first, so that they are not those of its next program. */
static bool is_running(struct heap_process *process)
{
    const struct agent_link *link = process->link;
    int32_t pid = link->agent.pid;
    int32_t tid = read_sizes(process) ? pid : procfs_live_thread(pid);
    if (tid && tid != pid) {
        close_indirect(&process->sizes);
        process->sizes = open(proc_path(tid, "statm").path, O_RDONLY | O_CLOEXEC);
    }
    const struct agent_memory *memory = link->agent.memory;
    return tid && !agent_link_was_replaced(link) && !memory->withdrawal && !memory->has_left;
}

void heap_process_look(struct heap_process *process)
{
    struct agent_link *link = process->link;
    uint64_t now = link->context->now;
    link->has_ended = link->has_ended || !is_running(process);
    link->ran_until = link->has_ended
                          ? max_u64(link->ran_until, min_u64(memory_of(process)->exited_at, now))
                          : now;
}

/* The library's sites go by the words on the stack that point into code. */
static void mark_code(struct heap_process *process)
{
    const struct new_mappings *mappings = &process->link->mappings;
    if (process->link->mappings_read_at == process->marked_at)
        return;
    process->marked_at = process->link->mappings_read_at;
    address_space_for_each (region, &mappings->mapped) {
        uint64_t size = min_u64(region->end - region->start, MARKED_SIZE_MAX);
        for (uint64_t at = 0; at < size + HEAP_CODE_GRANULE; at += HEAP_CODE_GRANULE) {
            uint32_t bit = heap_code_bit(region->start + min_u64(at, size - 1));
            memory_of(process)->code[bit / 8] |= (uint8_t)(1 << bit % 8);
        }
    }
}

void heap_process_maintain(struct heap_process *process)
{
    const struct agent_link *link = process->link;
    const struct heap_memory *memory = memory_of(process);
    uint64_t now = link->context->now;
    if (process->is_closed)
        return;
    mark_code(process);
    heed_facts(process, now);
    if (memory->unsent_deaths != process->unsent_deaths) {
        process->unsent_deaths = memory->unsent_deaths;
        process->compare_until = memory->agent.head;
    }
    if (process->compare_until)
        compare_states(process, 0, FATE_FREED, now);
    if (link->tail >= process->compare_until)
        process->compare_until = 0;
    if (!link->has_ended)
        tell_resident(process, now);
}

void heap_process_restate(struct heap_process *process)
{
    uint64_t now = process->link->context->now;
    map_for_each (entry, &process->blocks) {
        const struct live_block *block = entry->value.pointer;
        struct event event = {EVENT_BIRTH, block->thread, .birth = block->birth};
        event.birth.is_earlier = event.birth.is_restated = true;
        pass_on(process, now, event);
    }
}

void heap_process_keep_ids(struct heap_process *process, struct renewal *renewal)
{
    map_for_each (entry, &process->blocks) {
        struct live_block *block = entry->value.pointer;
        renewal_keep_stack(renewal, &block->birth.stack);
        block->thread = import_thread(&renewal->importer, block->thread);
    }
}
