#include "sources/agent/agent_link.h"

#include "base/system.h"
#include "runtimes/python/codes.h"
#include "runtimes/python/interpreter.h"
#include "sources/capture_record.h"

#include <sys/mman.h>
#include <unistd.h>

/* Generated code comes without a change to the loader's list. */
#define MAPPINGS_AGE_MAX SECOND
#define MAPPINGS_AGE_MIN (10 * MILLISECOND)
#define MAPPINGS_AGE_IN_VAIN (100 * MILLISECOND)

static struct moment moment_of(const struct agent_link *link, uint64_t time)
{
    return (struct moment){time, link->agent.pid, link->agent.pid, CPU_UNKNOWN};
}

static void pass_on_mappings(struct agent_link *link, const struct mapping_list *list,
                             uint32_t stamp, const struct moment *moment)
{
    if (new_mappings_tell(&link->mappings, list, stamp, link->context->resolver, moment))
        link->context->changed_at = link->context->now;
}

static void tell_mappings(struct agent_link *link, const struct mapping_list *list, uint64_t time,
                          uint32_t stamp)
{
    link->mappings_read_at = link->context->now;
    if (!list) {
        link->has_ended = true;
        return;
    }
    struct moment moment = moment_of(link, time);
    int32_t tid = list->mappings.count ? list->mappings.items[0].tid : moment.pid;
    if (!stamp || !has_unloaded_between(stamp, loader_read_stamp(&link->mappings.loader, tid)))
        pass_on_mappings(link, list, stamp, &moment);
}

/* For a sample with this stamp, or 0. The process has gone on since that was taken. */
static void read_mappings(struct agent_link *link, uint64_t time, uint32_t stamp)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    bool is_read = agent_read_mappings(&link->agent, AGENT_MEMORY_NAME, &list);
    tell_mappings(link, is_read ? &list : NULL, time, stamp);
}

static void update_mappings(struct agent_link *link, struct capture *capture)
{
    uint64_t age = link->context->now - link->mappings_read_at;
    uint32_t stamp = link->next.libraries;
    bool has_changed = stamp != link->libraries;
    if (!link->has_ended && (has_changed || age > MAPPINGS_AGE_MAX ||
                             (age > MAPPINGS_AGE_MIN &&
                              !address_space_find(&link->mappings.mapped, capture->registers.pc))))
        read_mappings(link, capture->moment.time, stamp);
    capture->doubts_libraries = new_mappings_are_in_doubt(&link->mappings, stamp);
    if (has_changed) {
        link->agent.memory->known_libraries = link->libraries = stamp;
        link->context->changed_at = link->context->now;
    }
}

/* New generated code may be only among the callers. */
stack_id agent_link_stack(struct agent_link *link, const struct capture *capture)
{
    struct resolver *resolver = link->context->resolver;
    stack_id stack = resolver_stack(resolver, capture);
    uint64_t age = link->context->now - link->mappings_read_at;
    if (!resolver_may_lack_mapping(resolver) || link->has_ended ||
        age <= (link->has_read_in_vain ? MAPPINGS_AGE_IN_VAIN : MAPPINGS_AGE_MIN))
        return stack;
    read_mappings(link, capture->moment.time, link->next.libraries);
    stack = resolver_stack(resolver, capture);
    link->has_read_in_vain = resolver_may_lack_mapping(resolver);
    return stack;
}

bool agent_link_read_capture(struct agent_link *link, struct cursor record, struct capture *capture)
{
    const struct capture_record *head = capture_record_head(record);
    if (!head || head->kernel_count || head->tid <= 0 ||
        !capture_record_parse(record, architecture_of_host(), capture))
        return false;
    struct moment *moment = &capture->moment;
    moment->time = link->next_time;
    moment->pid = link->agent.pid;
    if (moment->tid == link->agent.hello.pid)
        moment->tid = moment->pid;
    if (moment->cpu < 0 || moment->cpu > UINT16_MAX)
        moment->cpu = CPU_UNKNOWN;
    if (id_list_contains(&link->handed_over, moment->tid))
        return false;
    update_mappings(link, capture);

    struct resolver *resolver = link->context->resolver;
    char *name = link->next.thread_name;
    name[AGENT_NAME_SIZE - 1] = '\0';
    if (strcmp(name, resolver_thread_name(resolver, moment)) != 0)
        resolver_rename(resolver, moment, name, false);
    return true;
}

static void take_mappings(struct agent_link *link, struct cursor record)
{
    cursor_u32(&record); /* its kind */
    uint32_t size = cursor_u32(&record);
    uint64_t listed_at = min_u64(cursor_u64(&record), clock_nanoseconds(CLOCK_REALTIME));
    const char *text = cursor_bytes(&record, size);
    if (!text || !listed_at)
        return;
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    buffer_add(&list.text, text, size);
    struct moment moment = moment_of(link, link->next_time);
    mapping_list_parse(&list, moment.pid, moment.tid, listed_at);
    pass_on_mappings(link, &list, link->next.libraries, &moment);
    link->mappings_read_at = link->context->now;
    link->agent.memory->known_libraries = link->libraries = link->next.libraries;
}

static void take_record(struct agent_link *link, const struct buffer *copy)
{
    struct cursor record = cursor_over(copy->bytes, copy->size);
    if (record_kind(record) == RECORD_MAPPINGS)
        take_mappings(link, record);
    else if (record_kind(record) != RECORD_PYTHON_CODE)
        link->context->take(link, record);
    /* A code record with a pid would make us read that process, with our own rights. */
    else if (python_code_record_pid(record) == 0)
        resolver_runtime_record(link->context->resolver, &python_runtime, record);
}

static const uint8_t *next_bytes(const struct agent_link *link)
{
    return link->agent.memory->ring + link->tail % AGENT_RING_SIZE;
}

static struct cursor next_body(const struct agent_link *link)
{
    return cursor_over(next_bytes(link) + sizeof link->next, link->next.size - sizeof link->next);
}

/* Records of other kinds have their time where a capture has it, or none. */
static uint64_t stated_time(struct cursor record)
{
    uint32_t kind = record_kind(record);
    return kind == RECORD_MAPPINGS || kind == RECORD_PYTHON_CODE
               ? 0
               : cursor_number_at(&record, offsetof(struct capture_record, time), sizeof(uint64_t));
}

static bool has_next(struct agent_link *link)
{
    uint64_t next_lap = link->tail - link->tail % AGENT_RING_SIZE + AGENT_RING_SIZE;
    if (link->agent.memory->tail == next_lap) {
        link->drain_limit += next_lap - link->tail;
        link->tail = next_lap;
    }
    if (((const struct agent_record *)next_bytes(link))->seal != link->tail + 1)
        return false;
    memcpy(&link->next, next_bytes(link), sizeof link->next);
    /* One lap at most, so that a ring that is being forged cannot hold us. */
    return link->next.size && link->next.size % sizeof link->next == 0 &&
           link->next.size <= AGENT_RING_SIZE - link->tail % AGENT_RING_SIZE &&
           link->tail < link->drain_limit;
}

static bool peek(struct record_queue *queue, uint64_t *time)
{
    struct agent_link *link = CONTAINER_OF(queue, struct agent_link, queue);
    if (!has_next(link)) {
        link->next.size = 0;
        *time = link->next_time = max_u64(link->next_time, link->ran_until);
        return link->has_ended && !link->has_told_end;
    }
    /* The target's clock can be another, in a time namespace. */
    uint64_t stated = link->next.libraries ? stated_time(next_body(link)) : 0;
    *time = link->next_time = stated > link->context->now + SECOND ? link->context->now : stated;
    return true;
}

static void consume(struct record_queue *queue)
{
    struct agent_link *link = CONTAINER_OF(queue, struct agent_link, queue);
    if (!link->next.size) {
        link->has_told_end = true;
        link->context->take(link, (struct cursor){0});
        return;
    }
    if (link->next.libraries) {
        /* A copy, since the target could change the record while we parse it. */
        struct buffer *copy = &link->context->record;
        struct cursor body = next_body(link);
        copy->size = 0;
        buffer_add(copy, body.bytes, body.size);
        take_record(link, copy);
    }
    link->agent.memory->tail = link->tail += link->next.size;
}

struct agent_link *agent_link_new(struct agent_context *context,
                                  const struct agent_arrival *arrival)
{
    struct agent_link *link = allocate(1, sizeof *link);
    *link = (struct agent_link){.queue = {peek, consume},
                                .context = context,
                                .agent = *arrival,
                                .drain_limit = AGENT_RING_SIZE,
                                .libraries = 1,
                                .mappings.only_adds = !context->follows_tasks,
                                .threads_read_at = context->now};
    context->link_count++;
    context->changed_at = context->now;
    return link;
}

void agent_link_free(struct agent_link *link)
{
    link->context->link_count--;
    link->agent.memory->stopped = true;
    munmap(link->agent.memory, link->agent.memory_size);
    new_mappings_free(&link->mappings);
    new_threads_free(&link->new_threads);
    id_list_free(&link->handed_over);
    close_indirect(&link->agent.maps);
    free(link);
}

static ino_t program_of(const struct agent_link *link)
{
    struct stat status;
    return stat(proc_path(link->agent.pid, "exe").path, &status) == 0 ? status.st_ino : 0;
}

bool agent_link_was_replaced(const struct agent_link *link)
{
    char first;
    if (link->agent.maps >= 0)
        return pread(link->agent.maps, &first, 1, 0) <= 0;
    ino_t program = program_of(link);
    return program && program != link->program;
}

static void tell_origin(const struct agent_link *link)
{
    struct resolver *resolver = link->context->resolver;
    const struct agent_hello *hello = &link->agent.hello;
    struct moment moment = moment_of(link, link->context->now);
    struct task_status status = {.parent_pid = -1};
    if (!agent_shares_pids(&link->agent))
        procfs_read_status(moment.pid, &status);
    int32_t parent = agent_shares_pids(&link->agent) ? hello->parent_pid : status.parent_pid;
    if (hello->origin == AGENT_FROM_FORK && parent != moment.pid &&
        resolver_knows(resolver, parent)) {
        resolver_fork(resolver, &moment, &(struct fork){parent, parent});
    } else if (hello->origin == AGENT_FROM_EXEC) {
        resolver_expect_exec(resolver, moment.pid, parent);
        resolver_rename(resolver, &moment, hello->name, true);
    }
}

void agent_link_introduce(struct agent_link *link, const struct mapping_list *list)
{
    if (link->context->follows_tasks)
        tell_origin(link);
    link->program = link->agent.maps < 0 ? program_of(link) : 0;
    tell_mappings(link, list, link->context->now, 0);
}

void agent_link_maintain(struct agent_link *link)
{
    const struct agent_context *context = link->context;
    struct agent_memory *memory = link->agent.memory;
    link->drain_limit = link->tail + AGENT_RING_SIZE;
    uint64_t lost = memory->lost;
    if (lost > link->lost && lost - link->lost <= UINT32_MAX) {
        struct moment moment = moment_of(link, context->now);
        resolver_loss(context->resolver, &moment, &(struct loss){context->type, lost - link->lost});
    }
    link->lost = lost;
    link->has_ended |= memory->withdrawal != AGENT_STAYS;
}
