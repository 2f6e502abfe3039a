#include "resolve/late_events.h"

#include "resolve/resolver_state.h"

void resolver_list_runtime(const struct resolver *resolver, const struct runtime *runtime,
                           struct id_list *pids)
{
    map_for_each (entry, &resolver->generated.processes) {
        const struct jit_process *process = entry->value.pointer;
        if (process->joined == runtime)
            vector_push(&pids->ids, process->pid);
    }
}

void resolver_review(struct resolver *resolver, int32_t pid, uint64_t time)
{
    struct live_process *process = tasks_find(&resolver->tasks, pid);
    if (!process || !process->running_threads)
        return;
    process->out_of_date = true;
    resolver_end_vanished_threads(resolver, resolver_process(resolver, pid, time), time);
}

thread_id resolver_past_thread(struct resolver *resolver, const struct moment *moment)
{
    struct profile *profile = resolver->profile;
    struct live_process *process = resolver_process(resolver, moment->pid, moment->time);
    if (moment->tid > 0 &&
        (process_find_thread(process, moment->tid) || procfs_has_thread(moment->pid, moment->tid)))
        return resolver_known_thread(resolver, moment);
    return profile_add_thread(
        profile, &(struct thread){process_row(process, profile), moment->tid, process->name});
}

void resolver_pass_on_late(struct resolver *resolver, const struct event *event)
{
    if (!resolver->failed)
        resolver->failed = !resolver->sink->accept(resolver->sink, event, &resolver->error);
}
