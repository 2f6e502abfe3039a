#include "sources/kernel/bpf_program.h"

#include "base/system.h"
#include "runtimes/python/interpreter.h"
#include "sources/events/perf_ring.h"
#include "sources/kernel/bpf_features.h"
#include "sources/kernel/bpf_refusal.h"
#include "sources/kernel/bpf_types.h"
#include "sources/kernel/uprobe_link.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* bpftool's header frees through libbpf, which the analyzer takes for a leak. */
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton free
#endif
#include "sampler.skeleton.h"

enum {
    RING_SIZE_PER_CPU = 2 << 20,
    RING_SIZE_MIN = 16 << 20,
    RING_SIZE_MAX = 32 << 20,
    WAKE_UPS_PER_RING = 8,
    /* A record is being written for a few microseconds, unless its CPU is taken away. */
    BUSY_TRIES_MAX = 1000,
    RELEASE_STEP = 16384,
    CACHE_LINE = 64,
    PREFETCH_SIZE_MAX = 3072,
    PREFETCH_DISTANCE = 1024, /* for a run of small records */
};

struct loaded_bpf {
    struct process_listener listener;
    struct sampler_bpf *skeleton;
    struct bpf_features features;
    struct bpf_program *counter_programs[COUNTER_SLOTS], *tracepoint_program;
    struct bpf_program *defined_probe_program, *kernel_programs[KERNEL_FUNCTION_SLOTS];
    struct bpf_program *uprobe_programs[CALL_BANKS];
    unsigned bank_count;
    VECTOR(int) marked_tracepoints; /* the events that hold their markers */
    uint8_t *followed_pids;         /* mapped, where there is no task storage */
    VECTOR(struct bpf_link *) links;
    int mark_link, sweep_link; /* borrowed from those */
    bool keeps_followed;
    bool has_unmarked_threads;
    bool tells_urgency;
    struct map pythons; /* the pids that the program has an interpreter for */

    /* The kernel maps the data twice in a row, so that no record wraps around. */
    size_t page_size, ring_size;
    unsigned long *consumer;
    const unsigned long *producer;
    /* Each use of those two takes a cache line from the CPUs that write, so we keep copies. */
    unsigned long position, known_end;
    unsigned long next; /* where the record that was peeked at ends */
};

void loaded_bpf_follow(struct loaded_bpf *bpf, int32_t pid)
{
    if (bpf->followed_pids && pid > 0 && pid < PID_LIMIT)
        bpf->followed_pids[pid] = true;
    if (bpf->followed_pids || !bpf->keeps_followed)
        return;
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process >= 0 && bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.followed), &process,
                                            &(uint8_t){1}, BPF_NOEXIST) == 0)
        bpf->has_unmarked_threads = true;
}

static void remove_process(struct process_listener *listener, int32_t pid)
{
    struct loaded_bpf *bpf = CONTAINER_OF(listener, struct loaded_bpf, listener);
    if (!map_find(&bpf->pythons, (uint32_t)pid))
        return;
    map_remove(&bpf->pythons, (uint32_t)pid);
    bpf_map_delete_elem(bpf_map__fd(bpf->skeleton->maps.interpreters), &pid);
}

static void update_process(struct process_listener *listener, int32_t pid,
                           struct known_interpreter interpreter)
{
    struct loaded_bpf *bpf = CONTAINER_OF(listener, struct loaded_bpf, listener);
    struct python_process python = known_python_of(interpreter).process;
    if (python.runtime) {
        bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.interpreters), &pid, &python, BPF_ANY);
        map_insert(&bpf->pythons, (uint32_t)pid);
    } else {
        remove_process(listener, pid);
    }
    loaded_bpf_follow(bpf, pid);
}

static void forget_codes(struct process_listener *listener)
{
    CONTAINER_OF(listener, struct loaded_bpf, listener)->skeleton->bss->python_key_salt++;
}

/* Before Linux 6.14 that tracepoint spells out the path of a cgroup each time, which is slow. */
static bool traces_mappings_cheaply(const struct btf *kernel)
{
    return bpf_types_have_member(kernel, "trace_event_raw_mmap_lock", "memcg_id");
}

static bool is_about_urgency(const struct bpf_program *program)
{
    return starts_with(bpf_program__name(program), "wake_for_");
}

static bool is_about_waits(const struct sampler_bpf *skeleton, const struct bpf_program *program)
{
    return bpf_program__type(program) == BPF_PROG_TYPE_TRACING &&
           program != skeleton->progs.follow_child && !is_about_urgency(program);
}

#define ENTRY_POINT(name)                                                                          \
    (bpf->features.callbacks ? skeleton->progs.name : skeleton->progs.name##_without_callbacks)

static bool has_probes(const struct bpf_request *request)
{
    return request->probes_calls || request->probes_events || request->kernel_function_count;
}

static void choose_probe_programs(struct loaded_bpf *bpf, const struct bpf_request *request)
{
    struct sampler_bpf *skeleton = bpf->skeleton;
#define LIST_PROBE_PROGRAMS(slot)                                                                  \
    bpf->uprobe_programs[slot] = skeleton->progs.on_call_##slot;                                   \
    bpf->kernel_programs[slot] = ENTRY_POINT(on_kernel_function_##slot);
    FOR_EACH_OF_EIGHT(LIST_PROBE_PROGRAMS)
    bpf->bank_count = request->probes_calls ? CALL_BANKS : 0;
    if (request->probes_events) {
        bpf->uprobe_programs[0] = ENTRY_POINT(on_user_probe_0);
        bpf->uprobe_programs[1] = ENTRY_POINT(on_user_probe_1);
        bpf->bank_count = EVENT_BANKS;
    }
    if (bpf->bank_count && bpf->features.uprobe_links) {
        bpf->bank_count = 1;
        bpf_program__set_expected_attach_type(bpf->uprobe_programs[0],
                                              (enum bpf_attach_type)UPROBE_LINK_TYPE);
    }
    for (unsigned bank = 0; bank < bpf->bank_count; bank++)
        bpf_program__set_autoload(bpf->uprobe_programs[bank], true);
    for (unsigned slot = 0; slot < request->kernel_function_count; slot++)
        bpf_program__set_autoload(bpf->kernel_programs[slot], true);
    bpf->defined_probe_program = ENTRY_POINT(on_defined_probe);
    bpf_program__set_autoload(bpf->defined_probe_program, request->has_defined_probes);
}

static void choose_programs(struct loaded_bpf *bpf, const struct bpf_request *request,
                            const struct bpf_settings *settings)
{
    struct sampler_bpf *skeleton = bpf->skeleton;
    for (struct bpf_program *program = NULL;
         (program = bpf_object__next_program(skeleton->obj, program));)
        bpf_program__set_autoload(program,
                                  (settings->wait_period && is_about_waits(skeleton, program)) ||
                                      (bpf->tells_urgency && is_about_urgency(program)));
    bpf_program__set_autoload(settings->sees_resumption ? skeleton->progs.on_call_end
                                                        : skeleton->progs.on_resumption,
                              false);
    bpf_program__set_autoload(skeleton->progs.follow_child,
                              bpf->keeps_followed && settings->scope == SCOPE_FOLLOWED);
    bpf_program__set_autoload(skeleton->progs.keep_if_in_scope, request->only_filters);

#define LIST_PROGRAM(slot) bpf->counter_programs[slot] = ENTRY_POINT(on_counter_##slot);
    FOR_EACH_COUNTER_SLOT(LIST_PROGRAM)
    for (unsigned slot = 0; slot < request->counter_count; slot++)
        bpf_program__set_autoload(bpf->counter_programs[slot], true);
    bpf->tracepoint_program = ENTRY_POINT(on_tracepoint);
    bpf_program__set_autoload(bpf->tracepoint_program, request->has_tracepoints);
    choose_probe_programs(bpf, request);
}

static void choose_maps(const struct loaded_bpf *bpf, const struct bpf_request *request,
                        const struct bpf_settings *settings)
{
    struct sampler_bpf *skeleton = bpf->skeleton;
    bpf_map__set_max_entries(skeleton->maps.ring, (uint32_t)bpf->ring_size);
    bool probes_capture = request->has_defined_probes || has_probes(request);
    bpf_map__set_max_entries(skeleton->maps.scratches,
                             settings->first_probe_scratch +
                                 (probes_capture ? PROBE_SCRATCHES * settings->cpu_count : 0));
    bool captures = !request->only_filters && !request->probes_calls;
    bpf_map__set_autocreate(skeleton->maps.scratches, captures);
    bpf_map__set_autocreate(skeleton->maps.thread_caches, captures);
    bpf_map__set_autocreate(skeleton->maps.sent_keys, captures);
    bpf_map__set_autocreate(skeleton->maps.probe_banks,
                            bpf->bank_count && !bpf->features.uprobe_links);
    bpf_map__set_autocreate(skeleton->maps.call_hints, request->probes_calls);
    bpf_map__set_autocreate(skeleton->maps.lost_calls, request->probes_calls);
    bpf_map__set_autocreate(skeleton->maps.fetch_plans, captures && has_probes(request));
    bpf_map__set_autocreate(skeleton->maps.interpreters, !request->only_filters);
    bpf_map__set_autocreate(skeleton->maps.familiar_files, bpf->tells_urgency);
    bpf_map__set_autocreate(skeleton->maps.waiters, settings->wait_period);
    bpf_map__set_autocreate(skeleton->maps.followed, bpf->features.task_storage);
    bpf_map__set_autocreate(skeleton->maps.followed_pids,
                            !bpf->features.task_storage && settings->scope == SCOPE_FOLLOWED);
    if (!bpf->features.growing_hashes)
        bpf_map__set_map_flags(skeleton->maps.interpreters, 0);
}

static void configure(struct loaded_bpf *bpf, const struct bpf_request *request,
                      const struct btf *kernel)
{
    int possible_cpus = libbpf_num_possible_cpus();
    long online_cpus = sysconf(_SC_NPROCESSORS_ONLN);
    for (bpf->ring_size = RING_SIZE_MIN; bpf->ring_size < RING_SIZE_MAX &&
                                         bpf->ring_size / RING_SIZE_PER_CPU < (size_t)online_cpus;)
        bpf->ring_size *= 2;
    if (has_probes(request))
        bpf->ring_size = RING_SIZE_MAX;
    if (request->only_filters)
        bpf->ring_size = bpf->page_size;
    struct bpf_settings settings = request->settings;
    settings.features = bpf->features;
    settings.wake_up_size = bpf->ring_size / WAKE_UPS_PER_RING;
    settings.cpu_count = (uint32_t)(possible_cpus > 0 ? possible_cpus : online_cpus);
    settings.page_size = (uint32_t)bpf->page_size;
    if (!loaded_bpf_times_waits(bpf))
        settings.wait_period = 0;
    settings.sees_resumption =
        settings.wait_period && bpf_types_have_tracepoint(kernel, "sched_exit_tp");
    bpf->tells_urgency = request->wants_urgency && traces_mappings_cheaply(kernel);
    if (!has_probes(request))
        settings.first_probe_scratch =
            settings.wait_period ? 2 * settings.cpu_count + 1 : settings.cpu_count;
    bpf->skeleton->rodata->settings = settings;
    bpf->keeps_followed =
        settings.wait_period ||
        (settings.scope == SCOPE_FOLLOWED && (request->has_tracepoints || settings.scoped_slots ||
                                              request->only_filters || has_probes(request)));
    choose_programs(bpf, request, &settings);
    choose_maps(bpf, request, &settings);
    bpf_types_find_tracepoints(kernel, bpf->skeleton->obj);
}

static void *map_memory(const struct bpf_map *map, size_t size, int protection, size_t offset)
{
    void *memory = mmap(NULL, size, protection, MAP_SHARED, bpf_map__fd(map), (off_t)offset);
    return memory == MAP_FAILED ? NULL : memory;
}

/* NULL sets errno. */
static struct bpf_link *attach(struct loaded_bpf *bpf, const struct bpf_program *program)
{
    struct bpf_link *link = bpf_program__attach(program);
    if (link)
        vector_push(&bpf->links, link);
    return link;
}

/* It is relocated by an excerpt of the kernel's types if that can be written to `file`. */
static bool open_program(struct loaded_bpf *bpf, const struct bpf_request *request, int file)
{
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", file);
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
    bpf_types_take_over_tracepoints();
    if (!(bpf->skeleton = sampler_bpf__open_opts(&options)))
        return false;
    struct btf *kernel = bpf_types_of_kernel();
    if (access(path, R_OK) != 0 ||
        !bpf_types_write_excerpt(kernel, bpf_object__btf(bpf->skeleton->obj), file)) {
        sampler_bpf__destroy(bpf->skeleton);
        bpf->skeleton = sampler_bpf__open();
    }
    if (bpf->skeleton)
        configure(bpf, request, kernel);
    btf__free(kernel);
    return bpf->skeleton;
}

static bool load(struct loaded_bpf *bpf, const struct bpf_request *request, struct error *error)
{
    AUTO_CLOSE int excerpt = memfd_create("stackwell-types", MFD_CLOEXEC);
    if (!open_program(bpf, request, excerpt))
        return fail_bpf_load(0, error);
    bpf_ask_for_verifier_figures(bpf->skeleton->obj);
    unsigned clang_version = bpf->skeleton->rodata->clang_version;
    return sampler_bpf__load(bpf->skeleton) == 0 || fail_bpf_load(clang_version, error);
}

/* False sets errno. */
static bool connect_program(struct loaded_bpf *bpf, const struct bpf_request *request)
{
    struct sampler_bpf *skeleton = bpf->skeleton;
    if (request->settings.scope == SCOPE_CGROUP &&
        bpf_map_update_elem(bpf_map__fd(skeleton->maps.cgroup), &(uint32_t){0}, &request->cgroup,
                            BPF_ANY) != 0)
        return false;
    if (bpf_map__autocreate(skeleton->maps.followed_pids) &&
        !(bpf->followed_pids =
              map_memory(skeleton->maps.followed_pids, PID_LIMIT, PROT_READ | PROT_WRITE, 0)))
        return false;
    if (bpf_program__autoload(skeleton->progs.follow_child) &&
        !attach(bpf, skeleton->progs.follow_child))
        return false;
    for (struct bpf_program *program = NULL;
         bpf->tells_urgency && (program = bpf_object__next_program(skeleton->obj, program));)
        if (is_about_urgency(program) && !attach(bpf, program))
            return false;
    bpf->consumer = map_memory(skeleton->maps.ring, bpf->page_size, PROT_READ | PROT_WRITE, 0);
    bpf->producer = map_memory(skeleton->maps.ring, bpf->page_size + 2 * bpf->ring_size, PROT_READ,
                               bpf->page_size);
    return bpf->consumer && bpf->producer;
}

struct loaded_bpf *loaded_bpf_new(const struct bpf_request *request, struct error *error)
{
    if (!loaded_bpf_check_rights(error))
        return NULL;
    struct loaded_bpf *bpf = allocate(1, sizeof *bpf);
    bpf->listener = (struct process_listener){update_process, remove_process, forget_codes, NULL};
    bpf->page_size = (size_t)sysconf(_SC_PAGESIZE);
    bpf->features = bpf_features_of_kernel();
    if (has_probes(request))
        bpf_features_add_probes(&bpf->features);
    if (load(bpf, request, error) &&
        (connect_program(bpf, request) ||
         fail_errno(error, "Use --sampler perf.", "cannot set up the BPF program")))
        return bpf;
    loaded_bpf_free(bpf);
    return NULL;
}

/* Loading takes a while to fail, and then not always with the true cause. */
bool loaded_bpf_check_rights(struct error *error)
{
    bpf_listen_to_verifier();
    return bpf_is_permitted() || fail_bpf_not_permitted(error);
}

void loaded_bpf_free(struct loaded_bpf *bpf)
{
    if (!bpf)
        return;
    vector_for_each (link, &bpf->links)
        bpf_link__destroy(*link);
    vector_free(&bpf->links);
    vector_for_each (holder, &bpf->marked_tracepoints)
        close(*holder);
    vector_free(&bpf->marked_tracepoints);
    map_free(&bpf->pythons);
    if (bpf->followed_pids)
        munmap(bpf->followed_pids, PID_LIMIT);
    if (bpf->consumer)
        munmap(bpf->consumer, bpf->page_size);
    if (bpf->producer)
        munmap((void *)bpf->producer, bpf->page_size + 2 * bpf->ring_size);
    sampler_bpf__destroy(bpf->skeleton);
    free(bpf);
}

struct process_listener *loaded_bpf_listener(struct loaded_bpf *bpf)
{
    return &bpf->listener;
}

int loaded_bpf_counter_program(const struct loaded_bpf *bpf, unsigned slot)
{
    return bpf_program__fd(bpf->counter_programs[slot]);
}

int loaded_bpf_filter_program(const struct loaded_bpf *bpf)
{
    return bpf_program__fd(bpf->skeleton->progs.keep_if_in_scope);
}

/* A program belongs to its tracepoint. This event, on ourselves, merely holds it there. */
static int open_holder(uint64_t tracepoint)
{
    struct perf_event_attr attributes = perf_common_attributes();
    attributes.type = PERF_TYPE_TRACEPOINT;
    attributes.config = tracepoint;
    return perf_open(&attributes, 0, -1, 0);
}

/* A tracepoint's programs run in the order of their attaching, and no other runs between them. */
static bool attach_event_marker(struct loaded_bpf *bpf, uint64_t tracepoint, uint32_t event,
                                bool is_probe)
{
    AUTO_CLOSE int marker =
        bpf_load_event_marker(bpf_map__fd(bpf->skeleton->maps.firing_event), event, is_probe);
    AUTO_CLOSE int holder = marker < 0 ? -1 : open_holder(tracepoint);
    if (holder < 0 || ioctl(holder, PERF_EVENT_IOC_SET_BPF, marker) != 0)
        return false;
    vector_push(&bpf->marked_tracepoints, take_descriptor(&holder));
    return true;
}

bool loaded_bpf_attach_tracepoint(struct loaded_bpf *bpf, uint64_t tracepoint, uint32_t event,
                                  bool is_probe)
{
    if (!bpf->features.cookies && !attach_event_marker(bpf, tracepoint, event, is_probe))
        return false;
    AUTO_CLOSE int holder = open_holder(tracepoint);
    if (holder < 0)
        return false;
    LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = bpf->features.cookies ? event : 0);
    struct bpf_link *link = bpf_program__attach_perf_event_opts(
        is_probe ? bpf->defined_probe_program : bpf->tracepoint_program, holder, &options);
    if (!link)
        return false;
    take_descriptor(&holder);
    vector_push(&bpf->links, link);
    return true;
}

struct probe_handles loaded_bpf_probe_handles(const struct loaded_bpf *bpf)
{
    struct sampler_bpf *skeleton = bpf->skeleton;
    struct probe_handles handles = {.features = bpf->features,
                                    .bank_count = bpf->bank_count,
                                    .banks = bpf_map__fd(skeleton->maps.probe_banks),
                                    .fetch_plans = bpf_map__fd(skeleton->maps.fetch_plans),
                                    .lost_calls = bpf_map__fd(skeleton->maps.lost_calls),
                                    .control = &skeleton->bss->probe_control};
    for (unsigned bank = 0; bank < bpf->bank_count; bank++)
        handles.programs[bank] = bpf_program__fd(bpf->uprobe_programs[bank]);
    for (unsigned slot = 0; slot < KERNEL_FUNCTION_SLOTS; slot++)
        handles.kernel_programs[slot] = bpf_program__fd(bpf->kernel_programs[slot]);
    return handles;
}

bool loaded_bpf_tells_urgency(const struct loaded_bpf *bpf)
{
    return bpf->tells_urgency;
}

void loaded_bpf_set_familiar(struct loaded_bpf *bpf, const struct file_version *file,
                             uint64_t until)
{
    bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.familiar_files), file, &until, BPF_ANY);
}

bool loaded_bpf_times_waits(const struct loaded_bpf *bpf)
{
    return bpf_features_time_waits(&bpf->features);
}

bool loaded_bpf_watch_waits(struct loaded_bpf *bpf)
{
    for (struct bpf_program *program = NULL;
         (program = bpf_object__next_program(bpf->skeleton->obj, program));) {
        if (!is_about_waits(bpf->skeleton, program) || !bpf_program__autoload(program))
            continue;
        const struct bpf_link *link = attach(bpf, program);
        if (!link)
            return false;
        if (program == bpf->skeleton->progs.mark_threads)
            bpf->mark_link = bpf_link__fd(link);
        if (program == bpf->skeleton->progs.sweep)
            bpf->sweep_link = bpf_link__fd(link);
    }
    return true;
}

/* The program prints nothing, so one read runs it for every task. */
static void run_for_every_task(int link)
{
    AUTO_CLOSE int iterator = bpf_iter_create(link);
    char nothing;
    while (iterator >= 0 && read(iterator, &nothing, 1) < 0 && errno == EAGAIN)
        ;
}

bool loaded_bpf_sweep_waits(struct loaded_bpf *bpf)
{
    if (bpf->has_unmarked_threads)
        run_for_every_task(bpf->mark_link);
    bpf->has_unmarked_threads = bpf->skeleton->bss->sweep_is_unfinished = false;
    run_for_every_task(bpf->sweep_link);
    return !bpf->skeleton->bss->sweep_is_unfinished;
}

uint64_t loaded_bpf_switches(const struct loaded_bpf *bpf)
{
    return __atomic_load_n(&bpf->skeleton->bss->switch_count, __ATOMIC_RELAXED);
}

uint64_t loaded_bpf_lost(const struct loaded_bpf *bpf)
{
    return __atomic_load_n(&bpf->skeleton->bss->lost_captures, __ATOMIC_RELAXED);
}

int loaded_bpf_descriptor(const struct loaded_bpf *bpf)
{
    return bpf_map__fd(bpf->skeleton->maps.ring);
}

/* The record is in no cache, and unwinding would miss one line after the other. */
static void prefetch(const uint8_t *record, size_t size)
{
    for (size_t offset = CACHE_LINE; offset < min_u64(size, PREFETCH_SIZE_MAX);
         offset += CACHE_LINE)
        __builtin_prefetch(record + offset);
    __builtin_prefetch(record + size);
    __builtin_prefetch(record + size + PREFETCH_DISTANCE);
}

/* libbpf's reader cannot stop at a record and leave it, which merging by time needs. */
bool loaded_bpf_peek(struct loaded_bpf *bpf, struct cursor *record)
{
    const uint8_t *data = (const uint8_t *)bpf->producer + bpf->page_size;
    for (int tries = 0; tries < BUSY_TRIES_MAX; tries++) {
        unsigned long position = bpf->position;
        if (position == bpf->known_end)
            bpf->known_end = __atomic_load_n(bpf->producer, __ATOMIC_ACQUIRE);
        if (position == bpf->known_end)
            return false;
        const uint8_t *header = data + (position & (bpf->ring_size - 1));
        uint32_t size = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
        if (size & BPF_RINGBUF_BUSY_BIT) {
            sched_yield();
            continue;
        }
        *record = cursor_over(header + BPF_RINGBUF_HDR_SZ, size & ~BPF_RINGBUF_DISCARD_BIT);
        bpf->next = position + (BPF_RINGBUF_HDR_SZ + record->size + 7) / 8 * 8;
        if (!(size & BPF_RINGBUF_DISCARD_BIT)) {
            prefetch(header, bpf->next - position);
            return true;
        }
        loaded_bpf_release(bpf);
    }
    return false;
}

void loaded_bpf_release(struct loaded_bpf *bpf)
{
    if (bpf->next == bpf->known_end || bpf->next / RELEASE_STEP != bpf->position / RELEASE_STEP)
        __atomic_store_n(bpf->consumer, bpf->next, __ATOMIC_RELEASE);
    bpf->position = bpf->next;
}
