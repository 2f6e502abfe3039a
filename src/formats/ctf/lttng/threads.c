#include "formats/ctf/lttng/threads.h"

enum {
    NAME_SIZE = 16,
    /* Neither running nor blocked, which Trace Compass shows as an unknown wait. */
    STATE_NOT_KNOWN = 128,
    STATUS_NOT_KNOWN = 0,
};

struct lttng_thread {
    uint32_t kernel_id;
    thread_id row;  /* the first that it had; 0 until it has been met */
    uint64_t birth; /* 0 if it was there before */
};

struct running_thread {
    uint32_t kernel_id;
    char name[NAME_SIZE + 1];
    bool is_known;
};

void lttng_threads_free(struct lttng_threads *threads)
{
    vector_free(&threads->all);
    map_free(&threads->by_kernel_id);
    map_free_with_values(&threads->cpus);
}

void lttng_threads_fork(struct lttng_threads *threads, uint32_t kernel_id, uint64_t time)
{
    vector_push(&threads->all, (struct lttng_thread){kernel_id, .birth = time});
    map_insert(&threads->by_kernel_id, kernel_id)->number = threads->all.count;
}

void lttng_threads_meet(struct lttng_threads *threads, const struct profile *profile,
                        uint32_t kernel_id, thread_id row)
{
    int32_t tid = profile->threads.items[row].tid;
    if (!kernel_id || tid <= 0 || process_of_thread(profile, row)->pid <= 0)
        return;
    if (!map_find(&threads->by_kernel_id, kernel_id))
        lttng_threads_fork(threads, kernel_id, 0);
    struct lttng_thread *thread =
        &threads->all.items[map_find(&threads->by_kernel_id, kernel_id)->number - 1];
    thread->row = thread->row ?: row;
    threads->has_other_ids |= (uint32_t)tid != kernel_id;
}

static struct running_thread *running_on(struct lttng_threads *threads, int32_t cpu)
{
    return map_find_or_add(&threads->cpus, (uint32_t)cpu, sizeof(struct running_thread));
}

void lttng_threads_switch(struct lttng_threads *threads, int32_t cpu, uint32_t kernel_id,
                          struct cursor name)
{
    struct running_thread *running = running_on(threads, cpu);
    *running = (struct running_thread){kernel_id, .is_known = true};
    if (name.size)
        memcpy(running->name, name.bytes, min_u64(name.size, NAME_SIZE));
}

void lttng_threads_infer_switch(struct lttng_threads *threads, struct ctf_trace *trace, int32_t cpu,
                                uint64_t time, uint32_t kernel_id, const char *name)
{
    const struct running_thread *before = running_on(threads, cpu);
    if (before->is_known && before->kernel_id == kernel_id)
        return;
    struct ctf_fields *fields = ctf_begin_event(trace, ctf_kind_named("sched_switch"), cpu, time);
    ctf_string(fields, "prev_comm", before->is_known ? before->name : "[unknown]");
    ctf_number(fields, CTF_I32, "prev_tid", before->kernel_id);
    ctf_number(fields, CTF_I64, "prev_state", before->kernel_id ? STATE_NOT_KNOWN : 0);
    ctf_string(fields, "next_comm", name);
    ctf_number(fields, CTF_I32, "next_tid", kernel_id);
    ctf_number(fields, CTF_U32, "inferred", 1);
    lttng_threads_switch(threads, cpu, kernel_id, cursor_over(name, strlen(name)));
}

struct dump {
    struct ctf_trace *trace;
    bool has_other_ids;
    struct map leaders; /* by the profile's pid: the kernel's number that stands for the process */
};

static uint32_t leader_of(const struct dump *dump, int32_t pid)
{
    if (!dump->has_other_ids)
        return pid > 0 ? (uint32_t)pid : 0;
    const union map_value *leader = map_find(&dump->leaders, (uint32_t)pid);
    return leader ? (uint32_t)leader->number : 0;
}

/* Control Flow puts a thread under its `ppid`, so that is its process. */
static void describe_thread(const struct dump *dump, const struct process *process,
                            uint32_t kernel_id, const struct thread *thread, uint64_t time)
{
    uint32_t leader = leader_of(dump, process->pid);
    struct ctf_fields *fields =
        ctf_begin_event(dump->trace, ctf_kind_named("lttng_statedump_process_state"), 0, time);
    ctf_number(fields, CTF_I32, "tid", kernel_id);
    ctf_number(fields, CTF_I32, "pid", leader);
    ctf_number(fields, CTF_I32, "ppid",
               kernel_id == leader ? leader_of(dump, process->parent_pid) : leader);
    ctf_string(fields, "name", thread->name);
    ctf_number(fields, CTF_I32, "status", STATUS_NOT_KNOWN);
    ctf_number(fields, CTF_I32, "vtid", (uint32_t)thread->tid);
    ctf_number(fields, CTF_I32, "vpid", (uint32_t)process->pid);
}

/* If a main thread has never run, its number in the kernel is not known, and another stands in. */
static void find_leaders(struct dump *dump, const struct lttng_threads *threads,
                         const struct profile *profile, bool is_of_main_threads)
{
    vector_for_each (thread, &threads->all) {
        int32_t pid = process_of_thread(profile, thread->row)->pid;
        if (!thread->row || (is_of_main_threads && profile->threads.items[thread->row].tid != pid))
            continue;
        union map_value *leader = map_insert(&dump->leaders, (uint32_t)pid);
        leader->number = leader->number ?: thread->kernel_id;
    }
}

static void dump_threads(struct dump *dump, const struct lttng_threads *threads,
                         const struct profile *profile, uint64_t start, bool is_of_newborn)
{
    vector_for_each (thread, &threads->all) {
        if (!thread->row || (thread->birth != 0) != is_of_newborn)
            continue;
        const struct thread *row = &profile->threads.items[thread->row];
        const struct process *process = process_of_thread(profile, thread->row);
        uint64_t time = thread->birth ? thread->birth - 1 : start;
        /* A number that is used again. */
        if (row->tid == process->pid && thread->birth)
            map_insert(&dump->leaders, (uint32_t)process->pid)->number = thread->kernel_id;
        /* A main thread that has slept throughout. */
        if (!dump->has_other_ids && !map_find(&dump->leaders, (uint32_t)process->pid)) {
            map_insert(&dump->leaders, (uint32_t)process->pid);
            describe_thread(dump, process, (uint32_t)process->pid,
                            &(struct thread){row->process, process->pid, process->name}, time);
        }
        describe_thread(dump, process, thread->kernel_id, row, time);
    }
}

void lttng_threads_dump(const struct lttng_threads *threads, struct ctf_trace *trace,
                        const struct profile *profile, uint64_t start)
{
    struct dump dump = {trace, .has_other_ids = threads->has_other_ids};
    find_leaders(&dump, threads, profile, true);
    if (dump.has_other_ids)
        find_leaders(&dump, threads, profile, false);
    dump_threads(&dump, threads, profile, start, false);
    dump_threads(&dump, threads, profile, start, true);
    map_free(&dump.leaders);
}
