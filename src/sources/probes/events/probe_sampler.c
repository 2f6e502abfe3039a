/* The source of the events that are probes: user functions, kernel functions and USDT probes. */
#include "base/system.h"
#include "base/text.h"
#include "runtimes/python/interpreter.h"
#include "sources/capture_record.h"
#include "sources/probes/code/entry.h"
#include "sources/probes/events/kernel_functions.h"
#include "sources/probes/prober.h"
#include "sources/probes/sources.h"
#include "symbols/kernel/kernel_symbols.h"

#include <bpf/bpf.h>
#include <fnmatch.h>
#include <stdio.h>

#define REVIEW_INTERVAL (200 * MILLISECOND)
#define NO_PROBE " has no probe, since "

enum {
    OFFERS_SHOWN = 6,
    HEAVY_RATE = 20000, /* a second */
};

struct probe_sampler {
    struct prober prober;
    struct kernel_functions kernel;
    descriptor_list kprobes;
    VECTOR(struct event_place) places; /* by plan; the first are the kernel's slots */
    size_t *place_counts;              /* by chosen probe */
    struct string_pool type_names;
    struct map types; /* by their names in that pool */
    struct process_listener listener;
    bool command_has_started;
    struct string_pool offers; /* the USDT probes that were seen, for a message */
    struct error failure;      /* the first of the planner's */
    bool has_failed;
    struct map stacks; /* by thread: that of the capture whose fields are to come */
    struct buffer payload;
    uint64_t stackless, unread;
    uint64_t recent_events, recent_since;
    bool has_warned;
};

static struct probe_sampler *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct probe_sampler, prober.source);
}

static const probe_list *probes_of(const struct probe_sampler *self)
{
    return self->prober.request->probes;
}

/* Gives it the next plan. */
static bool add_place(struct probe_sampler *self, const struct chosen_probe *probe,
                      const char *name, const struct argument_list *offered, struct error *error)
{
    struct profile *profile = self->prober.request->profile;
    uintptr_t key = (uintptr_t)string_pool_intern(&self->type_names, name);
    const union map_value *known = map_find(&self->types, key);
    type_id type = known ? (type_id)known->number : 0;
    if (!known && !add_probe_type(profile, name, probe, offered, &type, error))
        return false;
    map_insert(&self->types, key)->number = type;
    struct event_place place = place_of_event(profile, type, probe, offered);
    uint32_t plan = (uint32_t)self->places.count;
    if (bpf_map_update_elem(self->prober.placement.uprobes.handles.fetch_plans, &plan, &place.plan,
                            BPF_ANY) != 0)
        return fail(error, "Choose fewer.", "events can have at most %s probes",
                    count_text(FETCH_PLANS_MAX).text);
    vector_push(&self->places, place);
    self->place_counts[probe - probes_of(self)->items]++;
    return true;
}

static void add_site(struct probe_sampler *self, struct probed_file *file, uint64_t address,
                     uint64_t semaphore)
{
    union probe_cookie cookie = {0};
    cookie.fetch_plan = (uint32_t)self->places.count - 1;
    vector_push(&file->sites, probe_site_at(file, address, semaphore, cookie));
    file->is_wanted = true;
}

/* "libc" stands for "libc.so.6" too. */
static bool is_named_file(const char *name, const struct binary *binary)
{
    struct stat status;
    if (strchr(name, '/'))
        return (stat(name, &status) == 0 && same_file(&status, &binary->status)) ||
               fnmatch(name, binary->path, 0) == 0;
    AUTO_FREE char *library = format_string("%s.so*", name);
    return fnmatch(name, base_name(binary->path), 0) == 0 ||
           fnmatch(library, base_name(binary->path), 0) == 0;
}

static bool plan_functions(struct probe_sampler *self, struct probed_file *file,
                           const struct chosen_probe *probe, struct error *error)
{
    struct code_file *code = file->code;
    const char *pattern = probe->pattern;
    AUTO_FREE function_list found = code_file_search(code, &(glob_list){&pattern, 1, 1});
    vector_for_each (function, &found) {
        AUTO_FREE probe_instruction_list body = code_file_instructions(code, function->range);
        struct landing landing = landing_of_entry(code, function->range, &body, 0);
        if (function->is_resolver || !landing.instruction.size || landing.is_in_loop) {
            profile_add_note(self->prober.request->profile, "%s" NO_PROBE "%s.", function->name,
                             function->is_resolver
                                 ? "its code is chosen when its library loads, and has other names"
                             : landing.is_in_loop
                                 ? "it begins with a loop. `stackwell trace` can count its calls"
                                 : "its first instruction cannot take one safely");
            continue;
        }
        struct argument_list offered =
            arguments_of_function(code_file_is_go(code, function->range.start));
        if (!add_place(self, probe, probe->name, &offered, error))
            return false;
        add_site(self, file, landing.instruction.address, 0);
    }
    return true;
}

/* A linker that has dropped a function may have kept its notes. */
static bool plan_usdt(struct probe_sampler *self, struct probed_file *file,
                      const struct chosen_probe *probe, struct error *error)
{
    struct code_file *code = file->code;
    AUTO_FREE usdt_list notes = usdt_read(code->elf);
    CLEANUP(map_free) struct map addresses = {0};
    vector_for_each (note, &notes) {
        AUTO_FREE char *name = format_string("usdt:%s:%s", note->provider, note->name);
        if (self->offers.strings.count < OFFERS_SHOWN)
            string_pool_intern(&self->offers, name);
        struct probe_instruction nop =
            probe_instruction_at(code_file_segment(code, note->address), note->address);
        if (fnmatch(probe->provider, note->provider, 0) != 0 ||
            fnmatch(probe->pattern, note->name, 0) != 0 || !nop.is_padding || !nop.takes_probe ||
            map_insert(&addresses, note->address)->number++)
            continue;
        struct argument_list offered = {0};
        offered.count = usdt_arguments(code->elf, note, offered.arguments);
        bool is_glob = strpbrk(probe->provider, "*?[") || strpbrk(probe->pattern, "*?[");
        if (!add_place(self, probe, is_glob ? name : probe->name, &offered, error))
            return false;
        add_site(self, file, note->address, note->semaphore);
    }
    return true;
}

static void plan_file(struct placement *placement, struct probed_file *file)
{
    struct probe_sampler *self = CONTAINER_OF(placement, struct probe_sampler, prober.placement);
    vector_for_each (probe, probes_of(self)) {
        struct error error;
        if (probe->kind == PROBE_OF_KERNEL_FUNCTION ||
            (probe->file && !is_named_file(probe->file, file->original)) ||
            (probe->kind == PROBE_OF_USDT ? plan_usdt : plan_functions)(self, file, probe, &error))
            continue;
        if (placement->is_running)
            prober_note(&self->prober, &error);
        else if (!self->has_failed)
            self->failure = error;
        self->has_failed = true;
    }
}

static void take_capture(struct probe_sampler *self, struct cursor record)
{
    struct capture capture;
    if (!capture_record_parse(record, self->prober.source.architecture, &capture))
        return;
    map_insert(&self->stacks, (uint32_t)capture.moment.tid)->number =
        resolver_stack(self->prober.resolver, &capture);
}

static void take_fields(struct probe_sampler *self, const struct fields_record *record,
                        struct cursor texts)
{
    struct resolver *resolver = self->prober.resolver;
    const union map_value *captured = map_find(&self->stacks, (uint32_t)record->tid);
    const struct event_place *place = &self->places.items[record->plan];
    self->recent_events++;
    self->stackless += !captured;
    self->unread += !make_payload(&self->payload, place, record, texts);
    struct sample sample = {.type = place->type,
                            .stack = captured ? (stack_id)captured->number
                                              : resolver_gap(resolver, GAP_NO_USER_STACK),
                            .weight = 1,
                            .payload = self->payload.bytes,
                            .payload_size = (uint32_t)self->payload.size};
    map_remove(&self->stacks, (uint32_t)record->tid);
    resolver_sample(resolver, &(struct moment){record->time, record->pid, record->tid, record->cpu},
                    &sample);
}

/* Before its exec, a command runs our own code. */
static bool has_started(const struct probe_sampler *self, int32_t pid)
{
    const struct target *target = self->prober.request->target;
    if (target->kind != TARGET_COMMAND || pid != *target->pids.ids.items)
        return true;
    return self->command_has_started;
}

static void note_mapping(struct process_listener *listener, int32_t pid, uint64_t time)
{
    (void)pid;
    (void)time;
    CONTAINER_OF(listener, struct probe_sampler, listener)->command_has_started = true;
}

static void take(struct prober *prober, struct cursor record)
{
    struct probe_sampler *self = from_source(&prober->source);
    const struct capture_record *head = capture_record_head(record);
    if (record_kind(record) == RECORD_PYTHON_CODE)
        resolver_runtime_record(prober->resolver, &python_runtime, record);
    else if (head && has_started(self, head->pid))
        take_capture(self, record);
    const struct fields_record *fields =
        record_kind(record) == RECORD_FIELDS ? cursor_bytes(&record, sizeof *fields) : NULL;
    if (fields && fields->plan < self->places.count && has_started(self, fields->pid))
        take_fields(self, fields, cursor_slice(&record, cursor_remaining(&record)));
}

static bool start(struct source *source, struct resolver *resolver, struct error *error)
{
    struct probe_sampler *self = from_source(source);
    resolver_add_listener(resolver, &self->listener);
    return prober_start(&self->prober, resolver, error) && prober_place(&self->prober, error) &&
           kernel_functions_attach(&self->kernel, &self->prober.placement.uprobes.handles,
                                   &self->kprobes, error);
}

static type_id type_of_losses(const struct probe_sampler *self)
{
    return self->types.count == 1 ? self->places.items[0].type : TYPE_UNKNOWN;
}

static void update(struct source *source, uint64_t time)
{
    struct probe_sampler *self = from_source(source);
    prober_update(&self->prober, type_of_losses(self), time);
    if (time < self->recent_since + REVIEW_INTERVAL)
        return;
    uint64_t rate = self->recent_events * SECOND / (time - self->recent_since);
    if (rate >= HEAVY_RATE && !self->has_warned)
        fprintf(stderr,
                "stackwell: warning: these probes fire %s times a second, and each stops its "
                "thread for "
                "microseconds. Ctrl-C takes them out.\n",
                count_text(rate).text);
    self->has_warned |= rate >= HEAVY_RATE;
    self->recent_events = 0;
    self->recent_since = time;
}

static void stop(struct source *source)
{
    struct probe_sampler *self = from_source(source);
    struct profile *profile = self->prober.request->profile;
    prober_stop(&self->prober, type_of_losses(self));
    placement_add_notes(&self->prober.placement, "events");
    if (self->stackless)
        profile_add_note(profile,
                         "Probes fired faster than their stacks could be read, so %s have none. "
                         "`stackwell trace` counts and times frequent calls.",
                         number_of(self->stackless, "event").text);
    if (self->unread)
        profile_add_note(profile, "In %s, a field could not be read, and is 0 or empty.",
                         number_of(self->unread, "event").text);
}

static void keep_stacks(struct source *source, struct renewal *renewal)
{
    map_for_each (entry, &from_source(source)->stacks) {
        stack_id stack = (stack_id)entry->value.number;
        renewal_keep_stack(renewal, &stack);
        entry->value.number = stack;
    }
}

static void close_sampler(struct source *source)
{
    struct probe_sampler *self = from_source(source);
    uprobes_remove(&self->kprobes, true);
    prober_close(&self->prober);
    kernel_functions_free(&self->kernel);
    vector_free(&self->places);
    free(self->place_counts);
    map_free(&self->types);
    string_pool_free(&self->offers);
    string_pool_free(&self->type_names);
    map_free(&self->stacks);
    buffer_free(&self->payload);
    free(self);
}

static bool fail_for_absence(const struct probe_sampler *self, const struct chosen_probe *probe,
                             struct error *error)
{
    fail(error, NULL, "nothing in the target can have the probe %s", probe->name);
    const char *note = profile_property(self->prober.request->profile, PROPERTY_NOTE);
    if (note && strstr(note, NO_PROBE))
        return fail_remedy(error, "%s", note);
    CLEANUP(buffer_free) struct buffer offers = {0};
    vector_for_each (name, &self->offers.strings)
        buffer_printf(&offers, "%s%s", offers.size ? ", " : "It has such as ", *name);
    return fail_remedy(
        error,
        "%s%sFor -a, a script, or a library that is loaded later, give the file's path, as in %s.",
        probe->kind == PROBE_OF_USDT ? buffer_text(&offers)
                                     : "A function that was always inlined has no code of its own, "
                                       "and a stripped program needs its debug file",
        probe->kind != PROBE_OF_USDT || offers.size ? ". " : "",
        probe->kind == PROBE_OF_USDT ? "usdt:./libapp.so:PROVIDER:NAME"
                                     : "uprobe:./libapp.so:FUNCTION");
}

static void add_named_files(struct probe_sampler *self)
{
    const struct target *target = self->prober.request->target;
    int32_t pid = target->pids.ids.count ? *target->pids.ids.items : 0;
    vector_for_each (probe, probes_of(self))
        if (probe->file && strchr(probe->file, '/') && (pid || target->kind == TARGET_MACHINE))
            target_files_add_path(&self->prober.files, probe->file, pid);
}

static bool set_up(struct probe_sampler *self, const struct source_request *request,
                   struct error *error)
{
    struct bpf_request wanted = {0};
    if (!prober_check_rights(error))
        return fail_within(error, "%s", request->probes->items[0].name);
    vector_for_each (probe, request->probes) {
        if (probe->kind != PROBE_OF_KERNEL_FUNCTION)
            wanted.probes_events = true;
        else if (!kernel_functions_add(&self->kernel, probe, error))
            return false;
    }
    wanted.kernel_function_count = (unsigned)self->kernel.count;
    if (!prober_open(&self->prober, request, wanted, error))
        return false;
    for (size_t slot = 0; slot < self->kernel.count; slot++) {
        const struct kernel_function *function = &self->kernel.slots[slot];
        AUTO_FREE char *name = format_string("kprobe:%s", function->name);
        if (!add_place(self, function->probe, name, &function->offered, error))
            return false;
    }
    add_named_files(self);
    prober_plan(&self->prober);
    if (self->has_failed) {
        *error = self->failure;
        return false;
    }
    vector_for_each (probe, request->probes)
        if (probe->kind != PROBE_OF_KERNEL_FUNCTION &&
            !self->place_counts[probe - request->probes->items])
            return fail_for_absence(self, probe, error);
    return true;
}

static struct source *open_sampler(const struct source_request *request, struct error *error)
{
    struct probe_sampler *self = allocate(1, sizeof *self);
    self->prober.source = (struct source){.kind = &probe_sampler,
                                          .architecture = architecture_of_kernel(),
                                          .kernel_is_hidden = kernel_addresses_hidden()};
    self->prober.take = take;
    self->prober.placement.plan = plan_file;
    self->listener.map = note_mapping;
    self->place_counts = allocate(request->probes->count, sizeof *self->place_counts);
    if (set_up(self, request, error))
        return &self->prober.source;
    close_sampler(&self->prober.source);
    return NULL;
}

const struct source_kind probe_sampler = {
    .name = "bpf",
    .gives = GIVES_PROBE_HITS | GIVES_CAPTURES | GIVES_INTERPRETED_FRAMES | GIVES_PROCESSES,
    .open = open_sampler,
    .close = close_sampler,
    .start = start,
    .update = update,
    .stop = stop,
    .keep_stacks = keep_stacks,
};
