#include "sources/probes/prober.h"

#include "base/system.h"
#include "sources/capture_record.h"
#include "sources/events/own_rights.h"
#include "sources/sampler.h"

#include <ctype.h>
#include <sys/epoll.h>
#include <unistd.h>

bool prober_check_rights(struct error *error)
{
    if (geteuid() && !(own_rights().effective & CAPABILITY(SYS_ADMIN)))
        return fail(error, "Run stackwell with sudo.", "probes are for root");
    return loaded_bpf_check_rights(error);
}

/* A record of code has no time, and is due at once. */
static bool peek(struct record_queue *queue, uint64_t *time)
{
    struct prober *prober = CONTAINER_OF(queue, struct prober, queue);
    if (!loaded_bpf_peek(prober->bpf, &prober->record))
        return false;
    uint32_t kind = record_kind(prober->record);
    size_t place = kind == RECORD_CALL     ? offsetof(struct call_record, time)
                   : kind == RECORD_FIELDS ? offsetof(struct fields_record, time)
                                           : offsetof(struct capture_record, time);
    *time = kind == RECORD_PYTHON_CODE ? 0 : cursor_number_at(&prober->record, place, sizeof *time);
    return true;
}

static void consume(struct record_queue *queue)
{
    struct prober *prober = CONTAINER_OF(queue, struct prober, queue);
    prober->take(prober, prober->record);
    loaded_bpf_release(prober->bpf);
}

static bool open_follower(struct prober *prober, struct error *error)
{
    return prober->request->set->gives & GIVES_PROCESSES ||
           (prober->follower = source_kind_open(&perf_sampler, prober->request, error));
}

bool prober_open(struct prober *prober, const struct source_request *request,
                 struct bpf_request wanted, struct error *error)
{
    prober->request = prober->placement.request = request;
    prober->queue = (struct record_queue){peek, consume};
    prober->source.drain_interval = PROBE_DRAIN_INTERVAL;
    prober->source.descriptor = epoll_create1(EPOLL_CLOEXEC);
    placement_init(&prober->placement);
    wanted.settings.pid_namespace = procfs_nested_pid_namespace();
    wanted.settings.scope =
        request->target->kind == TARGET_MACHINE ? SCOPE_EVERYTHING : SCOPE_FOLLOWED;
    if (!(prober->bpf = loaded_bpf_new(&wanted, error)) || !open_follower(prober, error))
        return false;
    prober->placement.uprobes.handles = loaded_bpf_probe_handles(prober->bpf);
    prober->files = target_files_of(request);
    /* By edge, since the ring counts as readable whenever it holds anything. */
    return epoll_ctl(prober->source.descriptor, EPOLL_CTL_ADD, loaded_bpf_descriptor(prober->bpf),
                     &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0 ||
           fail_errno(error, "Raise the limit on open files (ulimit -n).",
                      "cannot wait for probes");
}

void prober_close(struct prober *prober)
{
    if (!prober->request)
        return;
    if (prober->is_in_merge)
        merge_remove(&prober->request->set->merge, &prober->queue);
    if (prober->follower)
        prober->follower->kind->close(prober->follower);
    placement_free(&prober->placement);
    target_files_free(&prober->files);
    loaded_bpf_free(prober->bpf);
    close_indirect(&prober->source.descriptor);
}

void prober_plan(struct prober *prober)
{
    vector_for_each (file, &prober->files)
        placement_file(&prober->placement, &file->mapped, file->pid);
}

bool prober_start(struct prober *prober, struct resolver *resolver, struct error *error)
{
    struct source_set *set = prober->request->set;
    prober->resolver = prober->placement.resolver = resolver;
    struct process_listener *listener = loaded_bpf_listener(prober->bpf);
    resolver_add_listener(resolver, listener);
    resolver_add_listener(resolver, &prober->placement.listener);
    /* Another source may have introduced them already. */
    CLEANUP(id_list_free) struct id_list pids = {0};
    resolver_list_processes(resolver, &pids);
    vector_for_each (pid, &pids.ids)
        listener->update(listener, *pid, resolver_interpreter(resolver, *pid));
    vector_push(&set->merge.queues, &prober->queue);
    prober->is_in_merge = true;
    return !prober->follower || source_set_add(set, TAKE(prober->follower), error);
}

bool prober_place(struct prober *prober, struct error *error)
{
    struct placement *placement = &prober->placement;
    placement->is_running = false;
    vector_for_each (known, &prober->files) {
        struct probed_file *file = placement_file(placement, &known->mapped, known->pid);
        if (file && !placement_cover(placement, file, known->pid, error))
            return false;
    }
    placement->is_running = placement_cover_all(placement, error);
    return placement->is_running;
}

void prober_drain(struct prober *prober)
{
    source_set_merge(prober->request->set, kernel_clock());
}

void prober_note(const struct prober *prober, const struct error *error)
{
    profile_add_note(prober->request->profile, "%c%s. %s", toupper(*error->cause), error->cause + 1,
                     error->remedy);
}

static void report_losses(struct prober *prober, type_id type, uint64_t time)
{
    uint64_t lost = loaded_bpf_lost(prober->bpf);
    if (lost > prober->reported_losses)
        resolver_loss(prober->resolver, &(struct moment){time, -1, -1, CPU_UNKNOWN},
                      &(struct loss){type, lost - prober->reported_losses});
    prober->reported_losses = lost;
}

void prober_update(struct prober *prober, type_id type, uint64_t time)
{
    epoll_wait(prober->source.descriptor, &(struct epoll_event){0}, 1, 0);
    struct error error;
    if (!placement_update(&prober->placement, &error))
        prober_note(prober, &error);
    report_losses(prober, type, time);
}

void prober_stop(struct prober *prober, type_id type)
{
    prober->placement.uprobes.handles.control->is_off = true;
    prober_drain(prober);
    /* What has come and gone since the last update was never reached. */
    prober_update(prober, type, kernel_clock());
    placement_withdraw(&prober->placement);
}
