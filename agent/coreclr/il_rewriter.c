#include "coreclr/il_rewriter.h"

#include <stdlib.h>
#include <string.h>

enum {
    HOOK_STACK = 2, /* its argument and its address */
    SECTION_SIZE_MAX = (1 << 24) - 1,
};

/* What has become of one offset of the old code. */
struct moved {
    uint32_t offset; /* 0 if no instruction starts there */
    bool is_tail_call;
};

/* It goes over the body twice: first without `bytes`, to learn the offsets. */
struct writer {
    const struct il_body *body;
    const struct il_plan *plan;
    struct moved *moved; /* by old offset, up to and including the end */
    uint8_t *bytes;
    uint32_t size;
    uint32_t protected_start, exit;
    bool is_protected, has_failed;
};

static void add_bytes(struct writer *writer, const void *bytes, uint32_t size)
{
    if (writer->bytes)
        memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

static void add(struct writer *writer, uint16_t opcode, uint64_t operand, uint32_t operand_size)
{
    const uint8_t bytes[] = {IL_ESCAPE, opcode & 0xff};
    bool is_escaped = opcode >> 8;
    add_bytes(writer, bytes + !is_escaped, 1 + is_escaped);
    add_bytes(writer, &operand, operand_size);
}

static void add_hook(struct writer *writer, il_hook *hook)
{
    add(writer, IL_LOAD_INT64, (uintptr_t)hook, 8);
    add(writer, IL_TO_NATIVE_INT, 0, 0);
    add(writer, IL_CALL_INDIRECT, writer->plan->hook_signature, 4);
}

static void add_leave(struct writer *writer, il_hook *hook)
{
    add(writer, IL_LOAD_LOCAL, writer->plan->frame_local, 2);
    add_hook(writer, hook);
    add(writer, IL_POP, 0, 0);
}

static uint32_t new_offset(struct writer *writer, int64_t old)
{
    uint32_t offset = old >= 0 && old <= writer->body->code_size ? writer->moved[old].offset : 0;
    writer->has_failed |= writer->bytes && !offset;
    return offset;
}

/* Every branch becomes a long one, so that no size depends on an offset. */
static void add_branch(struct writer *writer, const struct il_instruction *branch)
{
    uint16_t opcode = branch->opcode;
    uint32_t count = il_target_count(writer->body, branch);
    if (opcode == IL_LEAVE_SHORT)
        opcode = IL_LEAVE;
    else if (opcode < IL_FIRST_LONG_BRANCH)
        opcode += IL_FIRST_LONG_BRANCH - IL_FIRST_SHORT_BRANCH;
    add(writer, opcode, count, opcode == IL_SWITCH ? 4 : 0);
    uint32_t end = writer->size + 4 * count;
    for (uint32_t i = 0; i < count; i++) {
        int64_t target = il_target(writer->body, branch, i);
        writer->has_failed |= target == writer->body->code_size;
        add_bytes(writer, &(uint32_t){new_offset(writer, target) - end}, 4);
    }
}

static void add_return(struct writer *writer)
{
    if (!writer->is_protected) {
        add_leave(writer, writer->plan->leave);
        add(writer, IL_RETURN, 0, 0);
        return;
    }
    if (writer->plan->has_result)
        add(writer, IL_STORE_LOCAL, writer->plan->frame_local + 1U, 2);
    add(writer, IL_LEAVE, writer->exit - (writer->size + 5), 4);
}

/* A tail call gets a return of its own, since a branch may lead to the one that follows it. */
static void add_instruction(struct writer *writer, const struct il_instruction *instruction)
{
    struct moved *moved = &writer->moved[instruction->start];
    moved->offset = writer->size;
    if (moved->is_tail_call)
        add_leave(writer, writer->plan->leave_for_tail_call);
    if (instruction->opcode == IL_RETURN)
        add_return(writer);
    else if (il_target_count(writer->body, instruction))
        add_branch(writer, instruction);
    else
        add_bytes(writer, writer->body->code + instruction->start,
                  instruction->end - instruction->start);
    if (moved->is_tail_call && instruction->opcode != IL_JUMP)
        add(writer, IL_RETURN, 0, 0);
}

static void add_code(struct writer *writer)
{
    const struct il_plan *plan = writer->plan;
    add(writer, IL_LOAD_INT32, plan->argument, 4);
    add(writer, IL_TO_NATIVE_INT, 0, 0);
    add_hook(writer, plan->enter);
    add(writer, IL_STORE_LOCAL, plan->frame_local, 2);
    /* The body may begin with a loop or a protected block, which ours is to enclose. */
    writer->protected_start = writer->size;
    add(writer, IL_NOP, 0, 0);
    for (struct il_instruction next = {0}; il_next(writer->body, &next);)
        add_instruction(writer, &next);
    writer->moved[writer->body->code_size].offset = writer->size;
    if (!writer->is_protected)
        return;
    add_leave(writer, plan->leave);
    add(writer, IL_END_HANDLER, 0, 0);
    writer->exit = writer->size;
    add_leave(writer, plan->leave);
    if (plan->has_result)
        add(writer, IL_LOAD_LOCAL, plan->frame_local + 1U, 2);
    add(writer, IL_RETURN, 0, 0);
}

static void move_block(struct writer *writer, uint32_t *start, uint32_t *size)
{
    uint32_t end = new_offset(writer, (int64_t)*start + *size);
    *start = new_offset(writer, *start);
    *size = end - *start;
}

/* Inner clauses come before outer ones, so ours is the last. */
static void add_clauses(struct writer *writer, uint32_t section_size)
{
    add_bytes(writer, &(uint32_t){section_size << 8 | IL_FAT_SECTION | IL_SECTION_OF_CLAUSES}, 4);
    for (uint32_t i = 0; i < writer->body->clause_count; i++) {
        struct il_clause clause = il_clause_at(writer->body, i);
        move_block(writer, &clause.start, &clause.size);
        move_block(writer, &clause.handler_start, &clause.handler_size);
        if (clause.flags & IL_CLAUSE_FILTER)
            clause.type_or_filter = new_offset(writer, clause.type_or_filter);
        add_bytes(writer, &clause, sizeof clause);
    }
    uint32_t handler = writer->moved[writer->body->code_size].offset;
    if (writer->is_protected)
        add_bytes(writer,
                  &(struct il_clause){.flags = IL_CLAUSE_FAULT,
                                      .start = writer->protected_start,
                                      .size = handler - writer->protected_start,
                                      .handler_start = handler,
                                      .handler_size = writer->exit - handler},
                  IL_FAT_CLAUSE_SIZE);
}

/* Gives the number of instructions, or 0 unless all are sound. */
static uint32_t find_tail_calls(struct writer *writer)
{
    const struct il_body *body = writer->body;
    const struct il_plan *plan = writer->plan;
    uint32_t count = 0;
    struct il_instruction next = {0};
    for (; il_next(body, &next); count++) {
        bool is_last = il_is_last_call(body, &next);
        if (next.is_tail && !is_last)
            return 0;
        uint32_t callee = is_last ? il_callee(body, &next) : 0;
        if (next.is_tail || next.opcode == IL_JUMP ||
            (callee && plan->needs_tail_call(plan->context, callee))) {
            writer->moved[next.start].is_tail_call = true;
            writer->is_protected = false;
        }
    }
    return next.end == body->code_size ? count : 0;
}

static void list_places(const struct writer *writer, struct il_rewritten *result)
{
    for (uint32_t old = 0; old < writer->body->code_size; old++)
        if (writer->moved[old].offset)
            result->places[result->place_count++] =
                (struct il_place){old, old ? writer->moved[old].offset : 0, true};
}

static bool write_body(struct writer *writer, struct il_rewritten *result)
{
    const struct il_body *body = writer->body;
    uint32_t instruction_count = find_tail_calls(writer);
    if (!instruction_count || body->max_stack > UINT16_MAX - HOOK_STACK)
        return false;
    add_code(writer);
    uint32_t code_size = writer->size;
    uint32_t section = (code_size + 3) & ~3U;
    uint32_t clause_count = body->clause_count + writer->is_protected;
    uint32_t section_size =
        clause_count ? IL_SECTION_HEADER_SIZE + clause_count * IL_FAT_CLAUSE_SIZE : 0;
    result->size = IL_FAT_HEADER_SIZE + section + section_size;
    result->bytes = calloc(1, result->size);
    result->places = calloc(instruction_count, sizeof *result->places);
    if (!result->bytes || !result->places || section_size > SECTION_SIZE_MAX)
        return false;
    uint32_t flags = IL_FAT_HEADER_SIZE / 4 << 12 | IL_FAT_HEADER |
                     (clause_count ? IL_HAS_SECTIONS : 0) |
                     (body->zeroes_locals ? IL_ZEROES_LOCALS : 0);
    const uint32_t header[] = {(uint32_t)(body->max_stack + HOOK_STACK) << 16 | flags, code_size,
                               writer->plan->locals};
    memcpy(result->bytes, header, sizeof header);
    writer->bytes = result->bytes + sizeof header;
    writer->size = 0;
    add_code(writer);
    writer->size = section;
    if (clause_count)
        add_clauses(writer, section_size);
    list_places(writer, result);
    result->has_tail_calls = !writer->is_protected;
    return !writer->has_failed;
}

bool il_rewrite(const struct il_body *body, const struct il_plan *plan, struct il_rewritten *result)
{
    *result = (struct il_rewritten){0};
    struct writer writer = {.body = body,
                            .plan = plan,
                            .moved = calloc(body->code_size + 1, sizeof *writer.moved),
                            .is_protected = true};
    bool is_written = writer.moved && write_body(&writer, result);
    free(writer.moved);
    return is_written;
}

void il_rewritten_free(struct il_rewritten *result)
{
    free(result->bytes);
    free(result->places);
}
