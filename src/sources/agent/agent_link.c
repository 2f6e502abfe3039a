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
/* A forged weight must not overflow the totals. */
#define WEIGHT_MAX (3600 * SECOND)
#define THREADS_INTERVAL (50 * MILLISECOND)
#define UNSEEN_THREADS_INTERVAL (3 * MILLISECOND)
#define INTERVAL_PER_THREAD (2 * MILLISECOND)
#define UNSEEN_INTERVAL_PER_THREAD (MILLISECOND / 10)
#define INTERVAL_PER_PROCESS (2 * MILLISECOND)

static struct moment moment_of(const struct agent_link *link, uint64_t time)
{
    return (struct moment){time, link->agent.pid, link->agent.pid, CPU_UNKNOWN};
}

/* For a sample with this stamp, or 0. The process has gone on since that was taken. */
static void read_mappings(struct agent_link *link, uint64_t time, uint32_t stamp)
{
    link->mappings_read_at = link->context->now;
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    if (!agent_read_mappings(&link->agent, AGENT_MEMORY_NAME, &list)) {
        link->has_ended = true;
        return;
    }
    struct moment moment = moment_of(link, time);
    int32_t tid = list.mappings.count ? list.mappings.items[0].tid : moment.pid;
    if (!stamp || !has_unloaded_between(stamp, loader_read_stamp(&link->mappings.loader, tid)))
        new_mappings_tell(&link->mappings, &list, stamp, link->context->resolver, &moment);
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
    if (has_changed)
        link->agent.memory->known_libraries = link->libraries = stamp;
}

/* New generated code may be only among the callers. */
static stack_id stack_of(struct agent_link *link, const struct capture *capture)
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

static void take_capture(struct agent_link *link, struct cursor record)
{
    const struct agent_context *context = link->context;
    const struct capture_record *head = capture_record_head(record);
    struct capture capture;
    if (!head || head->kernel_count || head->tid <= 0 || head->period > WEIGHT_MAX ||
        !capture_record_parse(record, architecture_of_host(), &capture))
        return;
    struct moment *moment = &capture.moment;
    moment->time = link->next_time;
    moment->pid = link->agent.pid;
    if (moment->tid == link->agent.hello.pid)
        moment->tid = moment->pid;
    if (moment->cpu < 0 || moment->cpu > UINT16_MAX)
        moment->cpu = CPU_UNKNOWN;
    if (id_list_contains(&link->handed_over, moment->tid))
        return;
    link->sampled_time += head->period;
    update_mappings(link, &capture);

    char *name = link->next.thread_name;
    name[AGENT_NAME_SIZE - 1] = '\0';
    if (strcmp(name, resolver_thread_name(context->resolver, moment)) != 0)
        resolver_rename(context->resolver, moment, name, false);
    resolver_sample(context->resolver, moment,
                    &(struct sample){.type = context->type,
                                     .stack = stack_of(link, &capture),
                                     .weight = head->period});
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
    new_mappings_tell(&link->mappings, &list, link->next.libraries, link->context->resolver,
                      &moment);
    link->mappings_read_at = link->context->now;
    link->agent.memory->known_libraries = link->libraries = link->next.libraries;
}

static void take_record(struct agent_link *link, const struct buffer *copy)
{
    struct cursor record = cursor_over(copy->bytes, copy->size);
    if (record_kind(record) == RECORD_MAPPINGS)
        take_mappings(link, record);
    else if (record_kind(record) != RECORD_PYTHON_CODE)
        take_capture(link, record);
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

static bool peek(struct record_queue *queue, uint64_t *time)
{
    struct agent_link *link = CONTAINER_OF(queue, struct agent_link, queue);
    if (((const struct agent_record *)next_bytes(link))->seal != link->tail + 1)
        return false;
    memcpy(&link->next, next_bytes(link), sizeof link->next);
    /* One lap at most, so that a ring that is being forged cannot hold us. */
    if (!link->next.size || link->next.size % sizeof link->next ||
        link->next.size > AGENT_RING_SIZE - link->tail % AGENT_RING_SIZE ||
        link->tail >= link->drain_limit)
        return false;
    /* The target's clock can be another, in a time namespace. */
    const struct capture_record *head = capture_record_head(next_body(link));
    uint64_t stated = head && link->next.libraries ? head->time : 0;
    *time = link->next_time = stated > link->context->now + SECOND ? link->context->now : stated;
    return true;
}

static void consume(struct record_queue *queue)
{
    struct agent_link *link = CONTAINER_OF(queue, struct agent_link, queue);
    if (link->next.libraries) {
        /* A copy, since the target could change the record while we parse it. */
        struct buffer *copy = &link->context->record;
        struct cursor body = next_body(link);
        copy->size = 0;
        buffer_add(copy, body.bytes, body.size);
        take_record(link, copy);
    }
    link->context->active_at = link->context->now;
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
                                .threads_read_at = context->now};
    context->link_count++;
    context->active_at = context->now;
    return link;
}

void agent_link_free(struct agent_link *link)
{
    link->context->link_count--;
    link->agent.memory->stopped = true;
    munmap(link->agent.memory, sizeof *link->agent.memory);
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

static void account_for_start(const struct agent_link *link, const struct moment *moment)
{
    struct accounting *accounting = link->context->accounting;
    const struct agent_hello *hello = &link->agent.hello;
    accounting_explain(accounting, moment->pid, GAP_NONE);
    /* The caller of stackwell_start() is waiting for us, and its region begins when we are done. */
    if (hello->origin == AGENT_FROM_START)
        accounting_restart(accounting);
    if (hello->origin == AGENT_FROM_EXEC &&
        max_u64(hello->user_time, hello->system_time) < WEIGHT_MAX)
        accounting_book(accounting, moment,
                        (struct cpu_time){(int64_t)(hello->user_time + hello->system_time),
                                          (int64_t)hello->system_time},
                        GAP_UNSAMPLED_START);
}

void agent_link_introduce(struct agent_link *link)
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
    link->program = link->agent.maps < 0 ? program_of(link) : 0;
    read_mappings(link, moment.time, 0);
    account_for_start(link, &moment);
    link->agent.memory->known_libraries = link->libraries;
}

/* Often where the agent does not see threads start, but never at more than a small cost. */
static uint64_t threads_interval(const struct agent_link *link)
{
    bool is_urgent = !link->agent.hello.sees_new_threads || link->new_threads.unarmed.ids.count;
    uint64_t threads = min_u64(link->agent.memory->thread_count, AGENT_THREADS_MAX) +
                       link->new_threads.unarmed.ids.count;
    return (is_urgent ? UNSEEN_THREADS_INTERVAL + threads * UNSEEN_INTERVAL_PER_THREAD
                      : THREADS_INTERVAL + threads * INTERVAL_PER_THREAD) +
           (link->context->link_count - 1) * INTERVAL_PER_PROCESS;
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
    if (memory->locked_ticks != link->locked_ticks)
        accounting_explain(context->accounting, link->agent.pid, GAP_UNSAMPLED_LOCKSTEP);
    link->locked_ticks = memory->locked_ticks;
    if (memory->lost_signal)
        profile_add_note(context->profile,
                         "The program replaced the handler of SIGURG, so samples stop there. "
                         "Install that handler before the profile starts.");

    link->has_ended |= memory->withdrawal != AGENT_STAYS;
    if (link->has_ended || context->now - link->threads_read_at < threads_interval(link))
        return;
    link->threads_read_at = context->now;
    /* Only its own namespace's numbers mean anything to the agent. */
    if (agent_shares_pids(&link->agent))
        agent_find_new_threads(link->agent.pid, memory, &link->new_threads);
    link->has_ended = !procfs_has_thread(link->agent.pid, link->agent.pid);
}
