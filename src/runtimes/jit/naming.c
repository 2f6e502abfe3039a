#include "runtimes/jit/naming.h"

#include "base/system.h"
#include "runtimes/jit/process.h"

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
    struct jit_piece *piece; /* if it waits only for lines */
    uint64_t callee;         /* the address of generated code that it has called, or 0 */
    bool calls_method;
    bool is_hurried; /* it does without lines that have not come */
    /* What it is called if no name comes. */
    module_id module;
    uint64_t offset;
    bool may_be_stub;
    /* A list that comes late has the name of whatever code is there by then. */
    bool is_watched, is_replaced;
    uint8_t code[WATCHED_SIZE];
};

static enum code_kind kind_of(const struct jit_process *process)
{
    return process->runtime ? process->runtime->kind : CODE_JIT;
}

/* Where the sampler walks an interpreter, its trampolines would show each function twice. */
static function_id function_of_piece(const struct jit_process *process, struct jit_piece *piece)
{
    struct profile *profile = process->table->profile;
    if (piece->function)
        return piece->function;
    struct function function =
        piece->name.is_trampoline && process->table->walks_interpreters
            ? (struct function){.kind = CODE_JIT,
                                .module = profile_add_module(profile, GENERATED_MODULE_NAME, NULL),
                                .name = "[trampoline]",
                                .role = ROLE_PLUMBING}
            : jit_name_function(&piece->name, profile);
    return piece->function = profile_add_function(profile, &function);
}

static bool is_described(struct jit_process *process, const struct code_sighting *sighting)
{
    struct jit_piece *piece = sighting->piece;
    if (piece->is_described || !process->joined || !process->joined->describe)
        return true;
    piece->is_described = process->joined->describe(process, sighting);
    if (piece->is_described)
        piece->function = 0;
    return piece->is_described;
}

static struct location locate(struct jit_process *process, const struct code_sighting *sighting,
                              bool is_interrupted, const struct jit_piece *callee)
{
    struct location location = {0};
    struct code_sighting cause = *sighting;
    if (sighting->piece->lines && is_interrupted)
        cause.address = jit_cause_of(process, sighting->piece, sighting->address);
    if (sighting->piece->lines)
        location = process->runtime->locate(&cause, callee);
    location.function = function_of_piece(process, sighting->piece);
    return location;
}

static function_id stub_function(const struct jit_process *process)
{
    struct profile *profile = process->table->profile;
    const struct runtime *runtime = process->runtime;
    struct function stub = {.kind = runtime->kind,
                            .module = profile_add_module(profile, GENERATED_MODULE_NAME, NULL),
                            .name = runtime->stub_name};
    return profile_add_function(profile, &stub);
}

static void check_code(struct jit_process *process, struct waiting_frame *waiting)
{
    struct cursor code = cursor_over(waiting->code, waiting->is_watched ? WATCHED_SIZE : 0);
    code.origin = process->table->profile->frames.items[waiting->frame].address;
    waiting->is_replaced =
        waiting->is_replaced || live_code_has_replaced(&process->live_code, code);
}

static void check_some_code(struct jit_process *process)
{
    size_t count = process->naming.waiting.count;
    for (size_t i = 0; i < min_u64(count, WATCHED_PER_SWEEP); i++)
        check_code(process, &process->naming.waiting.items[process->naming.next_watched++ % count]);
}

/* False if it goes on waiting. */
static bool name_waiting_frame(struct jit_process *process, struct waiting_frame *waiting,
                               uint64_t deadline)
{
    struct profile *profile = process->table->profile;
    const struct frame *frame = &profile->frames.items[waiting->frame];
    struct jit_piece *piece =
        waiting->piece ?: jit_process_find(process, frame->address, waiting->time);
    if (piece)
        check_code(process, waiting);
    struct code_sighting sighting = {.piece = piece,
                                     .address = frame->address,
                                     .time = waiting->time,
                                     .is_return = frame->flags & FRAME_RETURN,
                                     .path = waiting->module != process->naming.module
                                                 ? profile->modules.items[waiting->module].path
                                                 : NULL,
                                     .bias = frame->address - waiting->offset};
    if (waiting->is_replaced)
        piece = NULL;
    else if (!(piece && (is_described(process, &sighting) || waiting->is_hurried)) &&
             waiting->time >= deadline)
        return false;
    struct location location = {0};
    if (piece) {
        location = locate(process, &sighting, frame->flags & FRAME_INTERRUPTED,
                          piece->lines && waiting->callee
                              ? jit_process_find(process, waiting->callee, waiting->time)
                              : NULL);
    } else if (waiting->may_be_stub && waiting->time <= process->relayed_until) {
        location.function = stub_function(process);
    } else {
        process->naming.unnamed_uses += waiting->uses;
        map_insert(&process->naming.unnamed, waiting->frame);
        location.function = profile_add_unnamed_function(profile, kind_of(process), waiting->module,
                                                         waiting->offset, ROLE_ORDINARY);
    }
    profile_name_frame(profile, waiting->frame, &location, 1);
    return true;
}

/* Those from before `deadline` get their address if they are still not listed. */
static void name_waiting_frames(struct jit_process *process, uint64_t deadline)
{
    map_free(&process->naming.waiting_rows);
    size_t kept = 0;
    vector_for_each (waiting, &process->naming.waiting) {
        if (name_waiting_frame(process, waiting, deadline))
            continue;
        process->naming.waiting.items[kept++] = *waiting;
        map_insert(&process->naming.waiting_rows, waiting->frame)->number = kept;
    }
    process->naming.waiting.count = kept;
}

static void note_unread_rest(struct profile *profile, const struct jit_file *file)
{
    if (file && file->list.fault)
        profile_add_note(profile, "%s was not read to its end, as %s. Names may be missing.",
                         file->path, file->list.fault);
}

static void note_missing_names(const struct jit_process *process)
{
    struct profile *profile = process->table->profile;
    const struct runtime *runtime = process->runtime;
    note_unread_rest(profile, process->dump);
    note_unread_rest(profile, process->map);
    note_unread_rest(profile, process->relayed);
    if (process->parent ||
        process->naming.unnamed_uses * UNNAMED_SHARE_INVERSE <= process->naming.uses ||
        (!runtime && process->naming.unnamed_uses < UNNAMED_WITHOUT_RUNTIME_MIN))
        return;
    const char *remedy =
        runtime && runtime->remedy
            ? runtime->remedy
            : "Have its runtime write /tmp/perf-PID.map or a jitdump, as for perf.";
    if (process->fault)
        profile_add_note(profile, "%s", process->fault);
    else if (runtime)
        profile_add_note(profile, "Code that %s has compiled lacks names. %s", runtime->name,
                         remedy);
    else
        profile_add_note(profile, "Generated code lacks names. %s", remedy);
}

static void note_doubtful_names(const struct jit_process *process)
{
    if (!process->naming.doubtful_uses)
        return;
    profile_add_note(
        process->table->profile,
        "%.3g%% of the generated frames of process %d are at addresses that its perf map gives to "
        "several functions. A map has no times, so they have the last of those names. Have the "
        "runtime write a jitdump, or use `stackwell record`.",
        100.0 * (double)process->naming.doubtful_uses / (double)process->naming.uses, process->pid);
}

static void note_missing_tiers(const struct jit_process *process)
{
    for (size_t i = 0; runtimes[i] && process->naming.lacks_tiers; i++)
        if (runtimes[i]->tier_remedy)
            profile_add_note(process->table->profile,
                             "In process %d, one compilation of a function seems to call another. "
                             "It may have replaced it on the stack, and then hides a caller. %s",
                             process->pid, runtimes[i]->tier_remedy);
}

static uint64_t naming_deadline(const struct jit_process *process, uint64_t time)
{
    bool may_come_at_exit =
        process->runtime ? process->runtime->lists_late : !process->dump && !process->map;
    uint64_t deadline = process->table->names_promptly ? UINT64_MAX
                        : may_come_at_exit             ? 0
                                                       : time - min_u64(time, NAMING_PATIENCE);
    if (!process->relays_more)
        return deadline;
    return min_u64(deadline,
                   max_u64(process->relayed_until, time - min_u64(time, RELAYING_PATIENCE)));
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

static bool is_in_file(const struct native_frame *native)
{
    return native->image && native->image->kind != CODE_JIT;
}

static void await_name(struct jit_process *process, frame_id frame,
                       const struct native_frame *native, const struct native_frame *callee,
                       uint64_t time)
{
    union map_value *row = map_insert(&process->naming.waiting_rows, frame);
    if (!row->number) {
        bool may_be_stub = native->way == STEP_BY_SIZE && !native->is_return &&
                           native->stack_high - native->stack_low <= STUB_FRAME_SIZE_MAX &&
                           jit_process_lists_all_of(process, native->image, native->bias);
        vector_push(&process->naming.waiting,
                    (struct waiting_frame){.frame = frame,
                                           .time = time,
                                           .piece = native->piece,
                                           .module = is_in_file(native) ? native->image->module
                                                                        : process->naming.module,
                                           .offset = native->address,
                                           .may_be_stub = may_be_stub});
        watch_code(process, vector_last(&process->naming.waiting), native->address + native->bias);
        row->number = process->naming.waiting.count;
    }
    struct waiting_frame *waiting = &process->naming.waiting.items[row->number - 1];
    waiting->uses++;
    /* A first call goes through stubs and the compiler. */
    if (callee && callee->is_generated && !waiting->calls_method) {
        waiting->callee = callee->address + callee->bias;
        waiting->calls_method = callee->piece && callee->piece->name.signature.size;
    }
    /* A recording's frames are named before they are used, and its lists will not grow. */
    if (process->table->archive)
        name_waiting_frames(process, UINT64_MAX);
}

/* Without a function if the frame has to wait. */
static struct location known_location(struct jit_process *process,
                                      const struct native_frame *native,
                                      const struct native_frame *callee, uint64_t time)
{
    const struct profile *profile = process->table->profile;
    struct code_sighting sighting = {
        .piece = native->piece,
        .address = native->address + native->bias,
        .time = time,
        .is_return = native->is_return,
        .path = is_in_file(native) ? profile->modules.items[native->image->module].path : NULL,
        .bias = native->bias};
    if (native->piece)
        return is_described(process, &sighting) ? locate(process, &sighting, native->is_interrupted,
                                                         callee ? callee->piece : NULL)
                                                : (struct location){0};
    bool is_stub = process->runtime && process->runtime->stub_name && process->all_code_is_listed &&
                   native->way == STEP_BY_SIZE;
    if (is_stub)
        return (struct location){.function = stub_function(process)};
    struct location location = registered_code_locate(process, sighting.address);
    return location.line && native->is_interrupted
               ? registered_code_locate(process, jit_cause_of(process, NULL, sighting.address))
               : location;
}

static void note_awaited_piece(struct jit_process *process, uint64_t address,
                               struct jit_piece *piece)
{
    union map_value *last = map_insert(&process->naming.awaited_pieces, address);
    process->replacements += last->pointer && last->pointer != piece;
    last->pointer = piece;
}

static module_id add_module(struct jit_table *table)
{
    return profile_add_module_variant(table->profile, GENERATED_MODULE_NAME, NULL,
                                      VARIANT_UNREADABLE + ++table->module_count);
}

frame_id jit_add_frame(struct jit_process *process, const struct native_frame *native,
                       const struct native_frame *callee, uint64_t time)
{
    struct profile *profile = process->table->profile;
    if (!process->naming.module)
        process->naming.module = process->naming.unlisted_module = add_module(process->table);
    process->naming.uses++;
    process->naming.doubtful_uses += native->piece && native->piece->is_in_doubt;
    process->naming.lacks_tiers |= callee && jit_piece_may_replace(callee->piece, native->piece);
    struct location location = known_location(process, native, callee, time);
    struct frame frame = {.kind = location.function
                                      ? profile->functions.items[location.function].kind
                                      : kind_of(process),
                          .module = process->naming.module,
                          .address = native->address + native->bias,
                          .flags = flags_of_native_frame(native),
                          .locations = &location,
                          .location_count = location.function != 0};
    if (location.function)
        return profile_add_named_frame(profile, &frame);
    if (native->piece)
        note_awaited_piece(process, frame.address, native->piece);
    else
        process->has_missed |=
            native->image && !jit_process_lists_all_of(process, native->image, native->bias);
    if (process->naming.replacements != process->replacements)
        process->naming.unlisted_module = add_module(process->table);
    process->naming.replacements = process->replacements;
    frame.module = process->naming.unlisted_module;
    frame_id id = profile_add_frame(profile, &frame);
    if (profile->frames.items[id].location_count)
        process->naming.unnamed_uses += map_find(&process->naming.unnamed, id) != NULL;
    else
        await_name(process, id, native, callee, time);
    return id;
}

void jit_naming_sweep(struct jit_process *process, uint64_t time)
{
    jit_keep_named_code(process);
    if (!process->naming.waiting.count)
        return;
    jit_process_catch_up(process, time);
    check_some_code(process);
    name_waiting_frames(process, naming_deadline(process, time));
    jit_keep_named_code(process);
    if (process->table->names_promptly && !process->dump && !process->relays_more)
        note_missing_names(process);
}

void jit_naming_hurry(struct jit_process *process)
{
    vector_for_each (waiting, &process->naming.waiting)
        waiting->is_hurried = true;
    name_waiting_frames(process, 0);
}

void jit_naming_forget_ids(struct jit_process *process)
{
    struct jit_naming *naming = &process->naming;
    naming->module = naming->unlisted_module = 0;
    naming->waiting.count = 0;
    map_free(&naming->waiting_rows);
    map_free(&naming->awaited_pieces);
    map_free(&naming->unnamed);
    registered_code_forget_ids(&process->registered);
    jit_instructions_forget_ids(&process->instructions);
    for (struct jit_process *owner = process; owner; owner = owner->parent)
        vector_for_each (piece, &owner->pieces)
            (*piece)->function = 0;
}

void jit_naming_finish(struct jit_process *process)
{
    if (process->naming.waiting.count || process->removes_lists || process->relays_more)
        jit_process_finish(process);
    name_waiting_frames(process, UINT64_MAX);
    jit_keep_named_code(process);
    note_missing_names(process);
    note_doubtful_names(process);
    note_missing_tiers(process);
    map_free(&process->naming.awaited_pieces);
    vector_free(&process->naming.waiting);
    map_free(&process->naming.unnamed);
}
