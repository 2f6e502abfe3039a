#include "resolve/generated_code.h"

#include "base/system.h"
#include "symbols/names.h"

/* How long a frame waits for its name, once its process is known to list code as it goes. */
#define NAMING_PATIENCE (3 * SECOND)
/* The same while its runtime has yet to report what it had compiled by then. */
#define RELAYING_PATIENCE (30 * SECOND)

enum {
    /* A note is worth it when more than one frame in so many stays without a name. */
    UNNAMED_SHARE_INVERSE = 100,
    /* Many programs have a few trampolines, without being compilers. */
    UNNAMED_WITHOUT_RUNTIME_MIN = 100,
    STUB_FRAME_SIZE_MAX = 16,
    /* The bytes of code that are compared for a waiting frame, and the frames at each sweep. */
    WATCHED_SIZE = 48,
    WATCHED_PER_SWEEP = 4096,
};

struct waiting_frame {
    frame_id frame;
    uint64_t time, uses;
    /* What it is called if no name comes. */
    module_id module;
    uint64_t offset;
    bool may_be_stub;
    /* A list that comes late has the name of whatever code is there by then. */
    bool is_watched, is_replaced;
    uint8_t code[WATCHED_SIZE];
};

struct generator {
    struct generated_code *code;
    struct jit_process *process;
    module_id module;
    /* Unlisted frames get a new module when code is replaced, or one would keep its old name. */
    module_id unlisted_module;
    uint64_t replacements;
    VECTOR(struct waiting_frame) waiting;
    struct map waiting_rows; /* by frame, counted from 1 */
    struct map unnamed;      /* the frames that have got their address for a name */
    uint64_t uses, unnamed_uses, doubtful_uses;
    size_t next_watched;
};

struct generator *generated_code_of(const struct generated_code *code, int32_t pid)
{
    return map_pointer(&code->generators, (uint32_t)pid);
}

static enum code_kind kind_of(const struct generator *generator)
{
    return generator->process->runtime ? generator->process->runtime->kind : CODE_JIT;
}

static function_id function_of(const struct generator *generator, struct jit_name *name)
{
    struct profile *profile = generator->code->profile;
    struct function function = {.kind = name->kind,
                                .name = name_bounded(&profile->strings, buffer_text(&name->name)),
                                .file = buffer_text(&name->file),
                                .line = name->line,
                                .signature = buffer_text(&name->signature),
                                .variant = buffer_text(&name->variant)};
    if (name->kind != CODE_PYTHON)
        function.module = profile_add_module(
            profile, name->module.size ? buffer_text(&name->module) : GENERATED_MODULE_NAME, NULL);
    if (name->kind == CODE_PYTHON && generator->code->walks_python)
        function =
            (struct function){.kind = CODE_JIT,
                              .module = profile_add_module(profile, GENERATED_MODULE_NAME, NULL),
                              .name = "[trampoline]",
                              .role = ROLE_PLUMBING};
    return profile_add_function(profile, &function);
}

static function_id function_of_piece(const struct generator *generator, struct jit_piece *piece)
{
    if (!piece->function)
        piece->function = function_of(generator, &piece->name);
    return piece->function;
}

static function_id stub_function(const struct generator *generator)
{
    struct profile *profile = generator->code->profile;
    const struct runtime *runtime = generator->process->runtime;
    struct function stub = {.kind = runtime->kind,
                            .module = profile_add_module(profile, GENERATED_MODULE_NAME, NULL),
                            .name = runtime->stub_name};
    return profile_add_function(profile, &stub);
}

static void check_code(const struct generator *generator, struct waiting_frame *waiting)
{
    struct cursor code = cursor_over(waiting->code, waiting->is_watched ? WATCHED_SIZE : 0);
    code.origin = generator->code->profile->frames.items[waiting->frame].address;
    waiting->is_replaced =
        waiting->is_replaced || live_code_has_replaced(&generator->process->live_code, code);
}

static void check_some_code(struct generator *generator)
{
    size_t count = generator->waiting.count;
    for (size_t i = 0; i < min_u64(count, WATCHED_PER_SWEEP); i++)
        check_code(generator, &generator->waiting.items[generator->next_watched++ % count]);
}

/* False if it goes on waiting. */
static bool name_waiting_frame(struct generator *generator, struct waiting_frame *waiting,
                               uint64_t deadline)
{
    struct profile *profile = generator->code->profile;
    struct jit_piece *piece = jit_process_find(
        generator->process, profile->frames.items[waiting->frame].address, waiting->time);
    if (piece)
        check_code(generator, waiting);
    if (waiting->is_replaced)
        piece = NULL;
    else if (!piece && waiting->time >= deadline)
        return false;
    struct location location = {0};
    if (piece) {
        location.function = function_of_piece(generator, piece);
    } else if (waiting->may_be_stub && waiting->time <= generator->process->relayed_until) {
        location.function = stub_function(generator);
    } else {
        generator->unnamed_uses += waiting->uses;
        map_insert(&generator->unnamed, waiting->frame);
        location.function = profile_add_unnamed_function(
            profile, kind_of(generator), waiting->module, waiting->offset, ROLE_ORDINARY);
    }
    profile_name_frame(profile, waiting->frame, &location, 1);
    return true;
}

/* Those from before `deadline` get their address if they are still not listed. */
static void name_waiting_frames(struct generator *generator, uint64_t deadline)
{
    map_free(&generator->waiting_rows);
    size_t kept = 0;
    vector_for_each (waiting, &generator->waiting) {
        if (name_waiting_frame(generator, waiting, deadline))
            continue;
        generator->waiting.items[kept++] = *waiting;
        map_insert(&generator->waiting_rows, waiting->frame)->number = kept;
    }
    generator->waiting.count = kept;
}

static void note_unread_rest(struct profile *profile, const struct jit_file *file)
{
    if (!file || !file->list.fault)
        return;
    AUTO_FREE char *note = format_string("%s was not read to its end, as %s. Names may be missing.",
                                         file->path, file->list.fault);
    profile_add_property(profile, PROPERTY_NOTE, note);
}

static void note_missing_names(const struct generator *generator)
{
    struct profile *profile = generator->code->profile;
    const struct jit_process *process = generator->process;
    const struct runtime *runtime = process->runtime;
    note_unread_rest(profile, process->dump);
    note_unread_rest(profile, process->map);
    note_unread_rest(profile, process->relayed);
    if (process->parent || generator->unnamed_uses * UNNAMED_SHARE_INVERSE <= generator->uses ||
        (!runtime && generator->unnamed_uses < UNNAMED_WITHOUT_RUNTIME_MIN))
        return;
    AUTO_FREE char *note = runtime
                               ? format_string("Code that %s has compiled lacks names. %s",
                                               runtime->name, runtime->remedy)
                               : copy_string("Generated code lacks names. Have its runtime write "
                                             "/tmp/perf-PID.map or a jitdump, as for perf.");
    profile_add_property(profile, PROPERTY_NOTE, process->fault ? process->fault : note);
}

static void note_doubtful_names(const struct generator *generator)
{
    if (!generator->doubtful_uses)
        return;
    AUTO_FREE char *note = format_string(
        "%.3g%% of the generated frames of process %d are at addresses that its perf map gives to "
        "several functions. A map has no times, so they have the last of those names. Have the "
        "runtime write a jitdump, or use `stackwell record`.",
        100.0 * (double)generator->doubtful_uses / (double)generator->uses,
        generator->process->pid);
    profile_add_property(generator->code->profile, PROPERTY_NOTE, note);
}

static void free_generator(struct generator *generator)
{
    struct jit_process *process = generator->process;
    if (generator->waiting.count || process->removes_lists || process->relays_more)
        jit_process_finish(process);
    name_waiting_frames(generator, UINT64_MAX);
    note_missing_names(generator);
    note_doubtful_names(generator);
    jit_process_release(process);
    vector_free(&generator->waiting);
    map_free(&generator->unnamed);
    free(generator);
}

/* All runtimes are told first, so that the waits for them overlap. */
void generated_code_free(struct generated_code *code)
{
    map_for_each (entry, &code->generators) {
        struct jit_process *process = ((struct generator *)entry->value.pointer)->process;
        if (process->relays_more)
            jit_process_finish(process);
        process->may_wait = true;
    }
    map_for_each (entry, &code->generators)
        free_generator(entry->value.pointer);
    map_free(&code->generators);
}

void generated_code_forget(struct generated_code *code, int32_t pid)
{
    struct generator *generator = generated_code_of(code, pid);
    if (!generator)
        return;
    free_generator(generator);
    map_remove(&code->generators, (uint32_t)pid);
}

static struct generator *add_generator(struct generated_code *code,
                                       const struct live_process *process,
                                       struct jit_process *parent, uint64_t time)
{
    struct generator *generator = allocate(1, sizeof *generator);
    generator->code = code;
    generator->process =
        jit_process_new(&code->settings, process->pid, process->root, parent, time);
    map_insert(&code->generators, (uint32_t)process->pid)->pointer = generator;
    return generator;
}

void generated_code_notice(struct generated_code *code, const struct live_process *process,
                           const char *path, uint64_t time)
{
    if (!jit_process_is_implied_by(path))
        return;
    struct generator *generator = generated_code_of(code, process->pid);
    if (!generator)
        generator = add_generator(code, process, NULL, time);
    jit_process_notice(generator->process, path, time);
}

void generated_code_fork(struct generated_code *code, const struct live_process *child,
                         uint64_t time)
{
    generated_code_forget(code, child->pid);
    const struct generator *parent = generated_code_of(code, child->parent_pid);
    if (parent && parent->process->ancestor_count < JIT_ANCESTORS_MAX)
        add_generator(code, child, parent->process, time);
}

/* A runtime maps its own first library early in its start, and others only by running code. */
static bool has_several_foreign_files(const struct live_process *process)
{
    const struct image *first = NULL;
    vector_for_each (region, &process->space.regions) {
        if (region->image->kind == CODE_JIT || region->image->file.binary)
            continue;
        if (first && first != region->image)
            return true;
        first = region->image;
    }
    return false;
}

void generated_code_greet(struct generated_code *code, const struct live_process *process,
                          uint64_t time)
{
    struct generator *generator = generated_code_of(code, process->pid);
    code->may_wait = false;
    if (!generator)
        return;
    generator->process->runs_generated_code |= has_several_foreign_files(process);
    generator->process->may_wait = true;
    jit_process_catch_up(generator->process, time);
    generator->process->may_wait = false;
}

static uint64_t naming_deadline(const struct generator *generator, uint64_t time)
{
    const struct jit_process *process = generator->process;
    bool may_come_at_exit =
        process->runtime ? process->runtime->lists_late : !process->dump && !process->map;
    uint64_t deadline = generator->code->names_promptly ? UINT64_MAX
                        : may_come_at_exit              ? 0
                                                        : time - min_u64(time, NAMING_PATIENCE);
    if (!process->relays_more)
        return deadline;
    return min_u64(deadline,
                   max_u64(process->relayed_until, time - min_u64(time, RELAYING_PATIENCE)));
}

void generated_code_sweep(struct generated_code *code, const struct tasks *tasks, uint64_t time)
{
    code->may_wait = false;
    CLEANUP(id_list_free) struct id_list ended = {0};
    map_for_each (entry, &code->generators) {
        struct generator *generator = entry->value.pointer;
        struct jit_process *process = generator->process;
        if (!tasks_find(tasks, process->pid))
            vector_push(&ended.ids, process->pid);
        if (!generator->waiting.count)
            continue;
        jit_process_catch_up(process, time);
        check_some_code(generator);
        name_waiting_frames(generator, naming_deadline(generator, time));
        if (code->names_promptly && !process->dump && !process->relays_more)
            note_missing_names(generator);
    }
    vector_for_each (pid, &ended.ids)
        generated_code_forget(code, *pid);
}

void generated_code_forget_ids(struct generated_code *code)
{
    map_for_each (entry, &code->generators) {
        struct generator *generator = entry->value.pointer;
        generator->module = generator->unlisted_module = 0;
        generator->waiting.count = 0;
        map_free(&generator->waiting_rows);
        map_free(&generator->unnamed);
        for (struct jit_process *process = generator->process; process; process = process->parent)
            vector_for_each (piece, &process->pieces)
                (*piece)->function = 0;
    }
}

/* While a list lags or is missing, the instructions tell how to unwind what it lacks. */
static bool examines_code(const struct jit_process *process)
{
    return process->runtime && process->runtime->has_plain_frames && process->has_facts &&
           !process->all_code_is_listed && architecture_of_host()->find_frame_shapes;
}

static const struct frame_shape *unlisted_shape(const struct generator *generator, uint64_t address,
                                                bool is_return)
{
    struct jit_process *process = generator->process;
    return examines_code(process)
               ? live_code_shape(&process->live_code, architecture_of_host(), address, is_return)
               : NULL;
}

void generator_describe(struct generator *generator, uint64_t address, uint64_t time,
                        struct code_region *region)
{
    struct jit_process *process = generator->process;
    const struct runtime *runtime = process->runtime;
    const struct image *image = region->image;
    if (image && image->file.binary && !(runtime && runtime->has_code_in_files))
        return;
    if (region->table) {
        const struct site *site = unwind_table_site(region->table, address - region->bias, false);
        if (site->kind != SITE_NO_RULES && site->kind != SITE_INFERRED)
            return;
    }
    const char *path = image ? generator->code->profile->modules.items[image->module].path : "";
    bool is_in_foreign_file =
        runtime && runtime->list_file && ends_with(path, runtime->file_suffix);
    region->is_generated |= is_in_foreign_file;
    process->runs_generated_code |= region->is_generated;
    process->may_wait = generator->code->may_wait;
    jit_process_catch_up(process, time);
    process->may_wait = false;
    region->piece = jit_process_find(process, address, time);
    if (!region->piece && is_in_foreign_file && jit_process_list_file(process, path, region->bias))
        region->piece = jit_process_find(process, address, time);
    region->needs_plan = true;
    if (!region->piece && region->is_generated && process->has_facts &&
        (!runtime || examines_code(process)))
        region->code = live_code_excerpt(&process->live_code, address + 1);
    if (!region->piece)
        return;
    region->is_generated = true;
    region->table = NULL;
    region->code = region->piece->code;
}

static void plan_by_shape(const struct frame_shape *shape, bool knows_frame_pointer,
                          struct step_plan *plan)
{
    /* Of a thread that is read while it is blocked, the frame pointer may be unknown. */
    if (shape && shape->size && !(shape->is_linked && knows_frame_pointer))
        step_plan_add_size(plan, shape->size, shape->saved_at);
    step_plan_add(plan, STEP_BY_FRAME_POINTER);
}

/* But for stubs, and for what a relayed list has yet to get. */
static bool lists_all_of(const struct jit_process *process, const struct image *image,
                         uint64_t bias)
{
    return process->all_code_is_listed ||
           (process->relayed && image &&
            (image->kind == CODE_JIT || jit_process_has_listed_file(process, bias)));
}

static const struct frame_shape *shape_at(const struct generator *generator,
                                          const struct architecture *architecture,
                                          const struct position *position)
{
    const struct code_region *region = &position->region;
    if (region->piece)
        return jit_piece_shape(region->piece, architecture, position->registers.pc);
    const struct frame_shape *shape =
        generator && region->is_generated
            ? unlisted_shape(generator, position->registers.pc, position->is_return)
            : NULL;
    return shape && (shape->size || shape->is_linked) ? shape : NULL;
}

/* In a prologue or an epilogue, the frame pointer is the caller's. */
static void plan_for_unlinked_leaf(struct live_code *code, const struct step *step,
                                   struct step_plan *plan)
{
    const struct architecture *architecture = step->architecture;
    if (step->position->is_return || !architecture->unlinked_shape)
        return;
    uint64_t address = step->position->registers.pc;
    struct code_place place = {.code = live_code_excerpt(code, address), .address = address};
    struct frame_shape shape = architecture->unlinked_shape(&place);
    plan->doubts_frame_pointer |= !place.code.size;
    if (shape.size)
        plan->attempts[plan->count++] =
            (struct step_attempt){.way = STEP_BY_SIZE, .shape = shape, .is_certain = true};
}

/* Only some runtimes are known to keep frame pointers. Numba and CPython's JIT do not. */
static void plan_for_unlisted(struct jit_process *process, const struct address_space *space,
                              const struct step *step, struct step_plan *plan)
{
    const struct position *position = step->position;
    const struct region *region =
        address_space_find(space, position->registers.pc - position->is_return);
    plan->doubts_frame_pointer = !process->runtime || process->may_omit_frame_pointers;
    if (!process->has_facts || !region || examines_code(process))
        return;
    if (process->runtime) {
        plan_for_unlinked_leaf(&process->live_code, step, plan);
        return;
    }
    struct step_attempt attempt =
        live_code_step(&process->live_code, (struct address_range){region->start, region->end},
                       position->registers.pc, position->is_return);
    if (attempt.rules)
        plan->attempts[plan->count++] = attempt;
}

/* Other listed code, such as the JVM's stubs, is taken to keep frame pointers. */
static bool may_be_unlinked(const struct jit_process *process, const struct jit_piece *piece,
                            const struct frame_shape *shape)
{
    if (shape && shape->is_linked)
        return false;
    bool is_method = piece->name.signature.size;
    /* Up to 3.13, the trampolines of `python -X perf` have none. */
    return piece->name.kind == CODE_PYTHON || (is_method && process->may_omit_frame_pointers);
}

void generator_plan_step(const struct generator *generator, const struct address_space *space,
                         const struct architecture *architecture, const struct position *position,
                         const struct jit_piece *callee, struct step_plan *plan)
{
    const struct code_region *region = &position->region;
    const struct image *image = region->image;
    struct step step = {
        .architecture = architecture,
        .position = position,
        .callee = callee,
        .shape = shape_at(generator, architecture, position),
        .image_state = image ? image->runtime_state : NULL,
        .all_code_is_listed = generator && lists_all_of(generator->process, image, region->bias),
    };
    if (generator && region->is_generated && !region->piece)
        plan_for_unlisted(generator->process, space, &step, plan);
    else if (generator && region->piece)
        plan->doubts_frame_pointer = may_be_unlinked(generator->process, region->piece, step.shape);
    if (region->is_generated)
        plan_by_shape(step.shape, position->registers.known >> architecture->frame_pointer & 1,
                      plan);
    else
        step_plan_add(plan, STEP_BY_TABLE);
    const struct runtime *runtime = step.image_state ? image->runtime
                                    : generator      ? generator->process->runtime
                                                     : NULL;
    if (runtime && runtime->correct_step)
        runtime->correct_step(&step, plan);
}

static void watch_code(struct jit_process *process, struct waiting_frame *waiting, uint64_t address)
{
    if (!process->has_facts || !process->runtime || !process->runtime->lists_late)
        return;
    struct cursor code = live_code_read(&process->live_code, address, WATCHED_SIZE);
    waiting->is_watched = code.size;
    if (code.size)
        memcpy(waiting->code, code.bytes, WATCHED_SIZE);
    free((void *)code.bytes);
}

static void await_name(struct generator *generator, frame_id frame,
                       const struct native_frame *native, uint64_t time)
{
    union map_value *row = map_insert(&generator->waiting_rows, frame);
    if (!row->number) {
        bool in_file = native->image && native->image->kind != CODE_JIT;
        bool may_be_stub = native->way == STEP_BY_SIZE && !native->is_return &&
                           native->stack_high - native->stack_low <= STUB_FRAME_SIZE_MAX &&
                           lists_all_of(generator->process, native->image, native->bias);
        vector_push(
            &generator->waiting,
            (struct waiting_frame){.frame = frame,
                                   .time = time,
                                   .module = in_file ? native->image->module : generator->module,
                                   .offset = native->address,
                                   .may_be_stub = may_be_stub});
        watch_code(generator->process, vector_last(&generator->waiting),
                   native->address + native->bias);
        row->number = generator->waiting.count;
    }
    generator->waiting.items[row->number - 1].uses++;
    /* A recording's frames are named before they are used, and its lists will not grow. */
    if (generator->code->settings.archive)
        name_waiting_frames(generator, UINT64_MAX);
}

static function_id known_function(const struct generator *generator,
                                  const struct native_frame *native)
{
    if (native->piece)
        return function_of_piece(generator, native->piece);
    const struct jit_process *process = generator->process;
    bool is_stub = process->runtime && process->runtime->stub_name && process->all_code_is_listed &&
                   native->way == STEP_BY_SIZE;
    return is_stub ? stub_function(generator) : 0;
}

static module_id add_module(struct generated_code *code)
{
    return profile_add_module_variant(code->profile, GENERATED_MODULE_NAME, NULL,
                                      VARIANT_UNREADABLE + ++code->count);
}

bool generator_may_lack_caller(const struct generator *generator, const struct native_frame *native)
{
    if (native->is_return || native->way != STEP_BY_FRAME_POINTER ||
        native->stack_high == native->stack_low)
        return false;
    if (native->piece)
        return !native->piece->code.size && examines_code(generator->process);
    const struct frame_shape *shape =
        unlisted_shape(generator, native->address + native->bias, false);
    return shape && !shape->is_linked && !shape->saved_at;
}

frame_id generator_add_frame(struct generator *generator, const struct native_frame *native,
                             uint64_t time)
{
    struct profile *profile = generator->code->profile;
    struct jit_process *process = generator->process;
    if (!generator->module)
        generator->module = generator->unlisted_module = add_module(generator->code);
    generator->uses++;
    generator->doubtful_uses += native->piece && native->piece->is_in_doubt;
    struct location location = {.function = known_function(generator, native)};
    struct frame frame = {.kind = location.function
                                      ? profile->functions.items[location.function].kind
                                      : kind_of(generator),
                          .module = generator->module,
                          .address = native->address + native->bias,
                          .flags = native->is_return ? FRAME_RETURN : 0,
                          .locations = &location,
                          .location_count = location.function != 0};
    if (location.function)
        return profile_add_named_frame(profile, &frame);
    process->has_missed |= native->image && !lists_all_of(process, native->image, native->bias);
    if (generator->replacements != process->replacements)
        generator->unlisted_module = add_module(generator->code);
    generator->replacements = process->replacements;
    frame.module = generator->unlisted_module;
    frame_id id = profile_add_frame(profile, &frame);
    if (profile->frames.items[id].location_count)
        generator->unnamed_uses += map_find(&generator->unnamed, id) != NULL;
    else
        await_name(generator, id, native, time);
    return id;
}
