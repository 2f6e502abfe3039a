#include "runtimes/jit/instructions.h"

#include "disassembly/instructions.h"
#include "runtimes/jit/process.h"

#include <inttypes.h>

enum {
    /* Java lists its code only as it exits, so the memory around a hot place is copied before. */
    SURROUNDINGS_REACH = 16 << 10,
    SURROUNDINGS_REACH_MIN = 1 << 10,
    WAITING_MAX = 1024,
};

struct hot_place {
    frame_id frame;
    uint64_t time;
    struct jit_piece *piece;    /* NULL if it was not listed yet */
    struct cursor surroundings; /* only then */
};

struct kept_piece {
    const struct jit_piece *piece;
    module_id module;
    function_id function;
};

void jit_instructions_forget_ids(struct jit_instructions *instructions)
{
    vector_for_each (place, &instructions->waiting)
        free((void *)place->surroundings.bytes);
    vector_free(&instructions->waiting);
    vector_free(&instructions->kept);
}

void jit_instructions_free(struct jit_instructions *instructions)
{
    jit_instructions_forget_ids(instructions);
    causes_free_all(&instructions->causes);
}

/* The caller frees the bytes. */
static struct cursor read_registered(struct jit_process *process, uint64_t address)
{
    const struct debug_function *function =
        vector_find_range(&process->registered.functions, address);
    return function && function->end - function->start <= DECODED_SIZE_MAX
               ? live_code_read(&process->live_code, function->start,
                                function->end - function->start)
               : (struct cursor){0};
}

uint64_t jit_cause_of(struct jit_process *process, const struct jit_piece *piece, uint64_t address)
{
    const struct debug_function *function =
        piece ? NULL : vector_find_range(&process->registered.functions, address);
    if (!piece && !function)
        return address;
    uint64_t key = piece ? (uintptr_t)piece : ~function->start;
    struct causes *causes = map_pointer(&process->instructions.causes, key);
    if (!causes) {
        struct cursor code = piece ? piece->code : read_registered(process, address);
        AUTO_FREE instruction_list list = instructions_of(ENCODING_X86_64, code, NULL);
        causes = map_find_or_add(&process->instructions.causes, key, sizeof *causes);
        *causes = causes_of(&list);
        if (!piece)
            free((void *)code.bytes);
    }
    return causes_find(causes, address);
}

/* No list says whether code for 32-bit ARM is Thumb. */
static enum code_encoding encoding_of(const struct jit_process *process)
{
    enum code_encoding encoding = encoding_of_machine(process->table->machine);
    return encoding == ENCODING_A32 ? ENCODING_COUNT : encoding;
}

static struct location locate(struct jit_process *process, struct jit_piece *piece,
                              const struct machine_instruction *instruction)
{
    if (!piece)
        return registered_code_locate(process, instruction->address);
    struct code_sighting sighting = {piece, .address = instruction->address};
    return piece->lines ? process->runtime->locate(&sighting, NULL) : (struct location){0};
}

static void describe(struct jit_process *process, const struct hot_place *place, struct cursor code,
                     struct code_draft *draft)
{
    AUTO_FREE instruction_list list = instructions_of(draft->code.encoding, code, NULL);
    CLEANUP(map_free) struct map seen = {0};
    vector_for_each (instruction, &list) {
        struct location location = locate(process, place->piece, instruction);
        code_draft_add_line(draft, instruction->address, location.file, location.line, NULL, 0);
        uint64_t target = instruction->target;
        if (!target || instruction_around(&list, target) || map_insert(&seen, target)->number++)
            continue;
        const struct jit_piece *callee = jit_process_find(process, target, place->time);
        if (!callee)
            continue;
        AUTO_FREE char *name = format_string(target == callee->start ? "%s" : "%s+0x%" PRIx64,
                                             callee->name.name.bytes, target - callee->start);
        code_draft_add_target(draft, target, name);
    }
}

static void add_code(const struct jit_process *process, struct code_draft *draft,
                     const struct kept_piece *kept)
{
    draft->code.module = kept->module;
    draft->code.function = kept->function;
    profile_add_kept_code(process->table->profile, code_draft_finish(draft));
}

/*
 * Frames do not tell two versions of a function at one address apart. With both in the profile,
 * neither is shown beside the other's samples.
 */
static void keep_other_versions(struct jit_process *process, const struct kept_piece *kept,
                                size_t first)
{
    const struct jit_piece *piece = kept->piece;
    for (size_t i = first; i < process->pieces.count; i++) {
        const struct jit_piece *other = process->pieces.items[i];
        if (other == piece || !other->function || other->start >= piece->start + piece->size ||
            piece->start >= other->start + other->size || !other->code.size ||
            strcmp(other->name.name.bytes, piece->name.name.bytes) != 0 ||
            !profile_has_room_for_code(process->table->profile, other->code.size))
            continue;
        CLEANUP(code_draft_free) struct code_draft draft = {0};
        code_draft_begin(&draft, encoding_of(process), other->code);
        add_code(process, &draft, kept);
    }
}

static struct cursor code_of_piece(const struct hot_place *place)
{
    const struct jit_piece *piece = place->piece;
    struct cursor copied = cursor_from(&place->surroundings, piece->start, piece->size);
    return piece->code.size                           ? piece->code
           : cursor_remaining(&copied) == piece->size ? copied
                                                      : (struct cursor){0};
}

static void keep_bytes(struct jit_process *process, const struct hot_place *place,
                       struct cursor code)
{
    struct profile *profile = process->table->profile;
    const struct frame *frame = &profile->frames.items[place->frame];
    struct kept_piece kept = {place->piece, frame->module ?: process->naming.module,
                              frame->locations[0].function};
    if (!code.size || encoding_of(process) == ENCODING_COUNT ||
        !profile_has_room_for_code(profile, code.size) ||
        role_is_machinery(profile->functions.items[kept.function].role))
        return;
    CLEANUP(code_draft_free) struct code_draft draft = {0};
    code_draft_begin(&draft, encoding_of(process), code);
    describe(process, place, code, &draft);
    add_code(process, &draft, &kept);
    if (!kept.piece)
        return;
    keep_other_versions(process, &kept, 0);
    vector_push(&process->instructions.kept, kept);
}

static void keep(struct jit_process *process, struct hot_place *place)
{
    struct frame frame = process->table->profile->frames.items[place->frame];
    place->piece = place->piece ?: jit_process_find(process, frame.address, place->time);
    if (!place->piece) {
        struct cursor code = read_registered(process, frame.address);
        keep_bytes(process, place, code);
        free((void *)code.bytes);
    } else if (place->piece->function == frame.locations[0].function &&
               !place->piece->is_in_doubt) {
        keep_bytes(process, place, code_of_piece(place));
    }
}

/* As much as lies in its mapping. */
static struct cursor read_surroundings(struct jit_process *process, uint64_t address)
{
    for (uint64_t reach = SURROUNDINGS_REACH; reach >= SURROUNDINGS_REACH_MIN; reach /= 4) {
        struct cursor code = live_code_read(&process->live_code, address - reach, 2 * reach);
        if (code.size)
            return code;
    }
    return (struct cursor){0};
}

void jit_keep_code(struct jit_process *process, frame_id frame, struct jit_piece *piece,
                   uint64_t time)
{
    const struct frame *row = &process->table->profile->frames.items[frame];
    struct hot_place place = {frame, time, .piece = piece};
    if (row->location_count) {
        keep(process, &place);
    } else if (process->instructions.waiting.count < WAITING_MAX) {
        if (!piece && process->has_facts && process->runtime && process->runtime->lists_late)
            place.surroundings = read_surroundings(process, row->address);
        vector_push(&process->instructions.waiting, place);
    }
}

void jit_keep_named_code(struct jit_process *process)
{
    struct jit_instructions *instructions = &process->instructions;
    size_t left = 0;
    vector_for_each (place, &instructions->waiting) {
        if (!process->table->profile->frames.items[place->frame].location_count) {
            instructions->waiting.items[left++] = *place;
            continue;
        }
        keep(process, place);
        free((void *)place->surroundings.bytes);
    }
    instructions->waiting.count = left;
    vector_for_each (kept, &instructions->kept)
        keep_other_versions(process, kept, instructions->compared);
    instructions->compared = process->pieces.count;
}
