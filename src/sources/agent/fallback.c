#include "sources/agent/fallback.h"

#include "base/system.h"
#include "process/thread_files.h"
#include "sources/target/program.h"

#define REVIEW_INTERVAL (20 * MILLISECOND)
/* CPU time: how much a program may take to load, and how much tells that samples fall short. */
#define LOADING_TIME (20 * MILLISECOND)
#define SHORTFALL_TIME (20 * MILLISECOND)
/* User time in which the agent must get a tick, even if it has to be told of the thread first. */
#define SILENCE_MAX (150 * MILLISECOND)
/* A program may still be loading, but `top` and `--push` cannot keep a note until the end. */
#define NOTE_DELAY (5 * SECOND)
#define NOTEWORTHY_TIME (100 * MILLISECOND)

enum {
    /* Reviews are at least this many times as far apart as they take. */
    REVIEW_PACE = 250,
    STAND_INS = 2,
};

struct stand_in {
    const struct source_kind *kind;
    struct source *sampler;
    bool was_tried;
};

/* A process of the target, as the latest review has found it. */
struct reviewed {
    int32_t pid;
    char name[TASK_NAME_SIZE];
    uint64_t review, cpu_time;
    uint64_t program;              /* as in struct thread_stat */
    bool has_program, is_hopeless; /* the second if no agent will ever speak from this program */

    /* Its CPU time and that of its samples, when the two were last compared. */
    uint64_t compared_cpu_time, compared_samples;
    uint32_t ticks;             /* the agent's count */
    uint64_t user_time_by_then; /* when that last changed */
    struct id_list blocked;     /* the threads that had our signal waiting then */

    bool is_handed_over;
    enum agent_withdrawal withdrawal;
    struct source *sampler; /* that has it or some of its threads, or NULL */
    uint64_t note_due;      /* or 0 */
};

struct fallback {
    struct source_request request;
    const struct target *whole_target;
    struct target no_target;
    struct chosen_event event;
    event_list events;
    const struct map *links;
    struct stand_in perf, ptrace;
    struct map processes; /* of struct reviewed, by pid */
    bool is_barred;       /* the program chooses its samples, which only its agent can honour */
    uint64_t now, reviews, next_review, previous_cost;
};

struct fallback *fallback_new(const struct source_request *request, const struct map *links)
{
    struct fallback *self = allocate(1, sizeof *self);
    *self = (struct fallback){.request = *request,
                              .whole_target = request->target,
                              .no_target.kind = TARGET_PROCESSES,
                              .event = request->events->items[0],
                              .events = {&self->event, 1, 1},
                              .links = links,
                              .perf.kind = &perf_sampler,
                              .ptrace.kind = &ptrace_sampler};
    /* Waiting is recorded beside the signal sampler, for every process. */
    self->event.counts_waiting = false;
    self->request.target = &self->no_target;
    self->request.events = &self->events;
    self->request.is_stand_in = true;
    return self;
}

static void reviewed_free(struct reviewed *process)
{
    id_list_free(&process->blocked);
    free(process);
}

void fallback_free(struct fallback *self)
{
    if (!self)
        return;
    map_for_each (entry, &self->processes)
        reviewed_free(entry->value.pointer);
    map_free(&self->processes);
    free(self);
}

static struct source *sampler_of(struct fallback *self, struct stand_in *stand_in)
{
    if (stand_in->was_tried)
        return stand_in->sampler;
    stand_in->was_tried = true;
    struct error refusal;
    struct source *sampler = sampler_open_unasked(stand_in->kind, &self->request, &refusal);
    if (sampler && source_set_add(self->request.set, sampler, &refusal))
        stand_in->sampler = sampler;
    return stand_in->sampler;
}

/* A Go program that has had the agent in it has C in it too, which may call back. */
static bool loses_frames_under_perf(const struct reviewed *process)
{
    return process_runs_interpreter(process->pid) ||
           (process->withdrawal && program_has_two_stacks(proc_path(process->pid, "exe").path));
}

/* perf comes first where it can, since it never stops a thread. */
static bool hand_over(struct fallback *self, struct reviewed *process, int32_t tid)
{
    if (self->is_barred)
        return false;
    bool needs_ptrace = loses_frames_under_perf(process);
    struct stand_in *choices[STAND_INS] = {needs_ptrace ? &self->ptrace : &self->perf,
                                           needs_ptrace ? &self->perf : &self->ptrace};
    process->note_due = self->now + NOTE_DELAY;
    for (size_t i = 0; i < STAND_INS; i++) {
        struct source *sampler = process->sampler ?: sampler_of(self, choices[i]);
        struct error refusal;
        if (sampler &&
            sampler->kind->add_task(sampler, (struct task_id){process->pid, tid}, &refusal)) {
            process->sampler = sampler;
            return true;
        }
    }
    return false;
}

static const char *cause_of_handover(const struct reviewed *process)
{
    if (!process->is_handed_over)
        return "it has threads that block SIGURG, or that have no timer";
    switch (process->withdrawal) {
    case AGENT_WITHDRAWN_FROM_SANDBOX:
        return "it sets up a sandbox, whose seccomp filter could kill it for the agent's calls";
    case AGENT_WITHDRAWN_FROM_SIGNAL:
        return "it uses SIGURG itself";
    case AGENT_WITHDRAWN_FROM_MEMORY:
        return "it locks or limits its memory, and the agent's would count";
    default:
        return "it is static or setuid, has a sanitizer, a seccomp filter or a low limit on "
               "memory, was started without LD_PRELOAD, or has taken SIGURG for itself";
    }
}

static void add_note(const struct fallback *self, struct reviewed *process)
{
    bool is_slight =
        process->is_handed_over && process->cpu_time - process->compared_cpu_time < NOTEWORTHY_TIME;
    if (!process->note_due || is_slight)
        return;
    process->note_due = 0;
    const char *cause = cause_of_handover(process);
    if (!process->sampler)
        profile_add_note(self->request.profile,
                         "%s is not sampled: %s, and no other sampler may enter it. Run "
                         "stackwell with sudo.",
                         process->name, cause);
    /* In a region it is the usual way to follow a new program, and nothing is missing. */
    else if (process->withdrawal || self->whole_target->kind != TARGET_CALLER)
        profile_add_note(self->request.profile, "The %s sampler stands in for %s: %s.",
                         process->sampler->kind->name, process->name, cause);
}

static void take_back(struct reviewed *process)
{
    if (process->sampler)
        process->sampler->kind->remove_process(process->sampler, process->pid);
    process->sampler = NULL;
    process->is_handed_over = false;
    process->note_due = 0;
}

static void forget(struct fallback *self, struct reviewed *process)
{
    take_back(process);
    map_remove(&self->processes, (uint32_t)process->pid);
    reviewed_free(process);
}

void fallback_release(struct fallback *self, const struct agent_arrival *arrival)
{
    int32_t pid = arrival->pid;
    self->is_barred |= arrival->hello.chooses_samples;
    struct reviewed *process = map_pointer(&self->processes, (uint32_t)pid);
    struct thread_stat stat;
    if (process && thread_read_stat((struct task_id){pid, pid}, &stat) &&
        stat.program != process->program)
        add_note(self, process);
    if (process)
        forget(self, process);
}

static void notice_program(struct fallback *self, struct reviewed *process,
                           const struct thread_stat *stat)
{
    add_note(self, process);
    take_back(process);
    /* What is there from the start of a region has been loaded long ago. */
    process->is_hopeless =
        program_kind_of(proc_path(process->pid, "exe").path) != PROGRAM_ORDINARY ||
        (self->whole_target->kind == TARGET_CALLER && process->review == 1);
    process->withdrawal = AGENT_STAYS;
    process->program = stat->program;
    process->has_program = true;
    process->compared_cpu_time = process->cpu_time;
}

static void review_without_agent(struct fallback *self, struct reviewed *process)
{
    struct accounting *accounting = self->request.accounting;
    struct thread_stat stat;
    if (!thread_read_stat((struct task_id){process->pid, process->pid}, &stat) ||
        (thread_has_ended(&stat) && !procfs_live_thread(process->pid)))
        return;
    if (!process->has_program || (stat.program && stat.program != process->program))
        notice_program(self, process, &stat);
    memcpy(process->name, stat.name, sizeof process->name);
    if (process->is_handed_over)
        return;
    accounting_explain(accounting, process->pid, GAP_UNSAMPLED_UNREACHED);
    if (!process->is_hopeless && process->cpu_time < process->compared_cpu_time + LOADING_TIME)
        return;
    take_back(process);
    process->is_handed_over = true;
    if (!hand_over(self, process, 0))
        return;
    accounting_book(accounting, &(struct moment){.time = self->now, .pid = process->pid},
                    (struct cpu_time){(int64_t)process->cpu_time, (int64_t)stat.system_time},
                    GAP_UNSAMPLED_UNREACHED);
    accounting_explain(accounting, process->pid,
                       process->sampler == self->ptrace.sampler ? GAP_UNSAMPLED_NOT_CAUGHT
                                                                : GAP_UNSAMPLED_BETWEEN);
}

/* Our handler blocks the signal too, so it has to be found waiting twice in a row. */
static void hand_over_blocked_threads(struct fallback *self, struct reviewed *process,
                                      struct agent_link *link)
{
    CLEANUP(id_list_free) struct id_list tids = {0};
    procfs_list_threads(process->pid, &tids);
    CLEANUP(id_list_free) struct id_list before = process->blocked;
    process->blocked = (struct id_list){0};
    uint64_t signal = UINT64_C(1) << (agent_signal(link->agent.memory) - 1);
    vector_for_each (tid, &tids.ids) {
        struct task_status status;
        if (id_list_contains(&link->handed_over, *tid) || !procfs_read_status(*tid, &status) ||
            !(status.blocked_signals & status.pending_signals & signal))
            continue;
        if (id_list_contains(&before, *tid) && hand_over(self, process, *tid))
            vector_push(&link->handed_over.ids, *tid);
        else
            vector_push(&process->blocked.ids, *tid);
    }
}

static bool has_fallen_silent(struct reviewed *process, const struct agent_link *link)
{
    struct tick_counts counts;
    if (!cpu_ticks_of_process(process->pid, &counts))
        return false;
    uint64_t user_time = counts.all - counts.system;
    uint32_t ticks = link->agent.memory->ticks;
    if (ticks != process->ticks || !process->user_time_by_then || process->blocked.ids.count ||
        link->handed_over.ids.count)
        process->user_time_by_then = user_time + 1;
    process->ticks = ticks;
    return user_time > process->user_time_by_then + SILENCE_MAX;
}

static void review_with_agent(struct fallback *self, struct reviewed *process,
                              struct agent_link *link)
{
    uint64_t used = process->cpu_time - process->compared_cpu_time;
    if (used < SHORTFALL_TIME)
        return;
    bool falls_short = link->sampled_time - process->compared_samples < used / 10 * 8;
    process->compared_cpu_time = process->cpu_time;
    process->compared_samples = link->sampled_time;
    if (!falls_short) {
        process->blocked.ids.count = 0;
        return;
    }
    struct thread_stat stat;
    if (!thread_read_stat((struct task_id){process->pid, process->pid}, &stat))
        return;
    memcpy(process->name, stat.name, sizeof process->name);
    process->program = stat.program;
    /* Without perf events, a new thread gets no timer while no other thread of its process runs. */
    vector_for_each (tid, &link->new_threads.unreached.ids)
        if (!id_list_contains(&link->handed_over, *tid) && hand_over(self, process, *tid))
            vector_push(&link->handed_over.ids, *tid);
    if (agent_shares_pids(&link->agent))
        hand_over_blocked_threads(self, process, link);
    if (has_fallen_silent(process, link))
        link->has_ended = process->has_program = process->is_hopeless = true;
}

static struct reviewed *reviewed_of(struct fallback *self, int32_t pid)
{
    struct reviewed *process = map_find_or_add(&self->processes, (uint32_t)pid, sizeof *process);
    process->pid = pid;
    return process;
}

void fallback_take_over(struct fallback *self, const struct agent_link *link)
{
    int32_t pid = link->agent.pid;
    enum agent_withdrawal withdrawal = link->agent.memory->withdrawal;
    struct thread_stat stat;
    if (!withdrawal || agent_link_was_replaced(link) ||
        !thread_read_stat((struct task_id){pid, pid}, &stat))
        return;
    struct reviewed *process = reviewed_of(self, pid);
    process->withdrawal = withdrawal;
    process->program = stat.program;
    process->has_program = process->is_hopeless = true;
    cpu_time_of_process(pid, &process->cpu_time);
    process->compared_cpu_time = process->cpu_time;
    review_without_agent(self, process);
}

static void review_process(struct fallback *self, int32_t pid)
{
    uint64_t cpu_time;
    if (!cpu_time_of_process(pid, &cpu_time))
        return;
    struct reviewed *process = reviewed_of(self, pid);
    if (process->review == self->reviews)
        return;
    process->review = self->reviews;
    if (process->note_due && self->now > process->note_due)
        add_note(self, process);
    if (cpu_time == process->cpu_time)
        return;
    process->cpu_time = cpu_time;
    struct agent_link *link = map_pointer(self->links, (uint32_t)pid);
    if (!link)
        review_without_agent(self, process);
    else if (agent_link_was_replaced(link))
        link->has_ended = true;
    else if (link->agent.memory->has_left)
        accounting_explain(self->request.accounting, pid, GAP_UNSAMPLED_UNREACHED);
    else if (!link->has_ended)
        review_with_agent(self, process, link);
}

/* A daemon is no longer among the descendants, but it has been seen there, or has an agent. */
static void review(struct fallback *self)
{
    self->reviews++;
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(self->whole_target, &pids);
    const struct map *known[] = {self->links, &self->processes};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        map_for_each (entry, known[i])
            vector_push(&pids.ids, (int32_t)entry->key);
    vector_for_each (pid, &pids.ids) {
        review_process(self, *pid);
        struct reviewed *process = map_pointer(&self->processes, (uint32_t)*pid);
        if (process && process->review != self->reviews) {
            add_note(self, process);
            forget(self, process);
        }
    }
}

void fallback_update(struct fallback *self, uint64_t time)
{
    self->now = time;
    if (time < self->next_review)
        return;
    uint64_t start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    review(self);
    uint64_t cost = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    uint64_t usual = min_u64(cost, self->previous_cost);
    self->previous_cost = cost;
    self->next_review = time + max_u64(REVIEW_INTERVAL, REVIEW_PACE * usual);
}

void fallback_stop(struct fallback *self)
{
    map_for_each (entry, &self->processes)
        add_note(self, entry->value.pointer);
}
