#include "abi/dotnet_il.h"

#include <string.h>

enum {
    FORMAT_MASK = 0x3,
    TINY_HEADER = 0x2,
    TINY_MAX_STACK = 8,
    SMALL_CLAUSE_SIZE = 12,
};

/* The size of each opcode's operand, or "-" if there is no such opcode. */
static const char operand_sizes[] = "0000000000000011"
                                    "1111000000000001"
                                    "4848-00444011111"
                                    "1111111144444444"
                                    "4444440000000000"
                                    "0000000000000000"
                                    "0000000000000004"
                                    "4444440--4044444"
                                    "4400000000004404"
                                    "0000000000000000"
                                    "000444----------"
                                    "---00000000-----"
                                    "--40--4---------"
                                    "4000000000000410"
                                    "0";
static const char escaped_operand_sizes[] = "00000044-2222220"
                                            "-0100440010-400";
/* The second bytes of "unaligned.", "volatile.", "tail.", "constrained.", "no." and "readonly.". */
static const uint8_t prefixes[] = {0x12, 0x13, 0x14, 0x16, 0x19, 0x1e};

/* Little-endian, as our hosts are. */
static uint32_t number_at(const uint8_t *bytes, size_t size)
{
    uint32_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

/* No compiler writes another section, or a second one. */
static bool read_clauses(const uint8_t *section, size_t room, struct il_body *body)
{
    if (room < IL_SECTION_HEADER_SIZE || (*section & ~IL_FAT_SECTION) != IL_SECTION_OF_CLAUSES)
        return false;
    body->has_fat_clauses = *section & IL_FAT_SECTION;
    size_t clause_size = body->has_fat_clauses ? IL_FAT_CLAUSE_SIZE : SMALL_CLAUSE_SIZE;
    /* Some compilers count the section's header in its size, and some do not. */
    body->clause_count = number_at(section + 1, body->has_fat_clauses ? 3 : 1) / clause_size;
    body->clauses = section + IL_SECTION_HEADER_SIZE;
    return body->clause_count * clause_size <= room - IL_SECTION_HEADER_SIZE;
}

bool il_read_body(const uint8_t *bytes, size_t size, struct il_body *body)
{
    if (size && (*bytes & FORMAT_MASK) == TINY_HEADER) {
        *body = (struct il_body){
            .code = bytes + 1, .code_size = *bytes >> 2, .max_stack = TINY_MAX_STACK};
        return body->code_size && body->code_size < size;
    }
    if (size < IL_FAT_HEADER_SIZE || (*bytes & FORMAT_MASK) != IL_FAT_HEADER ||
        bytes[1] >> 4 != IL_FAT_HEADER_SIZE / 4)
        return false;
    *body = (struct il_body){.code = bytes + IL_FAT_HEADER_SIZE,
                             .max_stack = (uint16_t)number_at(bytes + 2, 2),
                             .code_size = number_at(bytes + 4, 4),
                             .locals = number_at(bytes + 8, 4),
                             .zeroes_locals = *bytes & IL_ZEROES_LOCALS};
    if (!body->code_size || body->code_size > IL_CODE_SIZE_MAX ||
        body->code_size > size - IL_FAT_HEADER_SIZE)
        return false;
    size_t section = (IL_FAT_HEADER_SIZE + body->code_size + 3) & ~3U;
    return !(*bytes & IL_HAS_SECTIONS) ||
           (section <= size && read_clauses(bytes + section, size - section, body));
}

struct il_clause il_clause_at(const struct il_body *body, uint32_t position)
{
    struct il_clause clause;
    _Static_assert(sizeof clause == IL_FAT_CLAUSE_SIZE, "it is laid out as a fat clause");
    if (body->has_fat_clauses) {
        memcpy(&clause, body->clauses + position * sizeof clause, sizeof clause);
        return clause;
    }
    const uint8_t *small = body->clauses + (size_t)position * SMALL_CLAUSE_SIZE;
    return (struct il_clause){.flags = number_at(small, 2),
                              .start = number_at(small + 2, 2),
                              .size = small[4],
                              .handler_start = number_at(small + 5, 2),
                              .handler_size = small[7],
                              .type_or_filter = number_at(small + 8, 4)};
}

/* Moves `end` past one opcode and its operand. */
static bool take_opcode(const struct il_body *body, struct il_instruction *instruction)
{
    uint32_t at = instruction->end;
    bool is_escaped = at + 1 < body->code_size && body->code[at] == IL_ESCAPE;
    if (at >= body->code_size)
        return false;
    uint8_t last = body->code[at + is_escaped];
    const char *sizes = is_escaped ? escaped_operand_sizes : operand_sizes;
    size_t count = (is_escaped ? sizeof escaped_operand_sizes : sizeof operand_sizes) - 1;
    if (last >= count || sizes[last] == '-')
        return false;
    instruction->opcode = is_escaped ? IL_ESCAPE << 8 | last : last;
    instruction->operand = at + 1 + is_escaped;
    uint64_t end = instruction->operand + (uint64_t)(sizes[last] - '0');
    if (instruction->opcode == IL_SWITCH && end <= body->code_size)
        end += 4 * (uint64_t)number_at(body->code + instruction->operand, 4);
    instruction->end = (uint32_t)end;
    return end <= body->code_size;
}

bool il_next(const struct il_body *body, struct il_instruction *instruction)
{
    struct il_instruction next = {.start = instruction->end, .end = instruction->end};
    do {
        if (!take_opcode(body, &next))
            return false;
        next.is_tail |= next.opcode == IL_TAIL;
    } while (next.opcode >> 8 && memchr(prefixes, next.opcode & 0xff, sizeof prefixes));
    *instruction = next;
    return true;
}

uint32_t il_token(const struct il_body *body, const struct il_instruction *instruction)
{
    return number_at(body->code + instruction->operand, 4);
}

uint32_t il_callee(const struct il_body *body, const struct il_instruction *instruction)
{
    uint16_t opcode = instruction->opcode;
    return opcode == IL_CALL || opcode == IL_CALL_VIRTUAL || opcode == IL_NEW_OBJECT
               ? il_token(body, instruction)
               : 0;
}

bool il_is_last_call(const struct il_body *body, const struct il_instruction *instruction)
{
    uint16_t opcode = instruction->opcode;
    return (opcode == IL_CALL || opcode == IL_CALL_VIRTUAL || opcode == IL_CALL_INDIRECT) &&
           instruction->end < body->code_size && body->code[instruction->end] == IL_RETURN;
}

uint32_t il_target_count(const struct il_body *body, const struct il_instruction *instruction)
{
    uint16_t opcode = instruction->opcode;
    if (opcode == IL_SWITCH)
        return number_at(body->code + instruction->operand, 4);
    return (opcode >= IL_FIRST_SHORT_BRANCH && opcode < IL_SWITCH) || opcode == IL_LEAVE ||
           opcode == IL_LEAVE_SHORT;
}

int64_t il_target(const struct il_body *body, const struct il_instruction *instruction,
                  uint32_t position)
{
    const uint8_t *operand = body->code + instruction->operand;
    if (instruction->end - instruction->operand == 1)
        return (int64_t)instruction->end + (int8_t)*operand;
    size_t skipped = instruction->opcode == IL_SWITCH ? 1 + (size_t)position : 0;
    return (int64_t)instruction->end + (int32_t)number_at(operand + 4 * skipped, 4);
}
