#include "unwind/dwarf/expression.h"

#include <dwarf.h>

enum {
    DEPTH_MAX = 32,
    STEPS_MAX = 512, /* an expression can loop */
};

struct evaluator {
    struct cursor code;
    const struct registers *registers;
    const struct stack_memory *memory;
    uint64_t values[DEPTH_MAX];
    size_t depth;
    enum evaluation status;
};

static void reject(struct evaluator *evaluator)
{
    if (evaluator->status == EVALUATED)
        evaluator->status = EVALUATION_INVALID;
}

static void push(struct evaluator *evaluator, uint64_t value)
{
    if (evaluator->depth < DEPTH_MAX)
        evaluator->values[evaluator->depth++] = value;
    else
        reject(evaluator);
}

static uint64_t peek(struct evaluator *evaluator, size_t from_top)
{
    if (from_top < evaluator->depth)
        return evaluator->values[evaluator->depth - 1 - from_top];
    reject(evaluator);
    return 0;
}

static uint64_t pop(struct evaluator *evaluator)
{
    uint64_t value = peek(evaluator, 0);
    evaluator->depth -= evaluator->depth > 0;
    return value;
}

static void push_register(struct evaluator *evaluator, uint64_t number)
{
    uint64_t value = 0;
    if (!register_get(evaluator->registers, number, &value))
        reject(evaluator);
    push(evaluator, value + (uint64_t)cursor_sleb(&evaluator->code));
}

static void dereference(struct evaluator *evaluator, size_t size)
{
    uint64_t value;
    if (!stack_read(evaluator->memory, pop(evaluator), size, &value) &&
        evaluator->status == EVALUATED)
        evaluator->status = EVALUATION_OFF_STACK;
    push(evaluator, value);
}

/* Moves the top value down under the next `count`. */
static void sink_top(struct evaluator *evaluator, size_t count)
{
    uint64_t top = peek(evaluator, 0);
    if (count >= evaluator->depth) {
        reject(evaluator);
        return;
    }
    uint64_t *lowest = &evaluator->values[evaluator->depth - 1 - count];
    memmove(lowest + 1, lowest, count * sizeof *lowest);
    *lowest = top;
}

static void branch(struct evaluator *evaluator, bool taken)
{
    int64_t distance = cursor_signed(&evaluator->code, 2);
    if (taken)
        evaluator->code =
            cursor_at(&evaluator->code, evaluator->code.position + (uint64_t)distance);
}

static bool combine(uint8_t operation, uint64_t a, uint64_t b, uint64_t *result)
{
    int64_t signed_a = (int64_t)a;
    int64_t signed_b = (int64_t)b;
    // clang-format off
    switch (operation) {
    case DW_OP_and:   *result = a & b; return true;
    case DW_OP_or:    *result = a | b; return true;
    case DW_OP_xor:   *result = a ^ b; return true;
    case DW_OP_plus:  *result = a + b; return true;
    case DW_OP_minus: *result = a - b; return true;
    case DW_OP_mul:   *result = a * b; return true;
    case DW_OP_mod:   *result = b ? a % b : 0; return b != 0;
    case DW_OP_shl:   *result = b < 64 ? a << b : 0; return true;
    case DW_OP_shr:   *result = b < 64 ? a >> b : 0; return true;
    case DW_OP_shra:  *result = (uint64_t)(signed_a >> (b < 64 ? b : 63)); return true;
    case DW_OP_eq:    *result = a == b; return true;
    case DW_OP_ne:    *result = a != b; return true;
    case DW_OP_lt:    *result = signed_a < signed_b; return true;
    case DW_OP_le:    *result = signed_a <= signed_b; return true;
    case DW_OP_gt:    *result = signed_a > signed_b; return true;
    case DW_OP_ge:    *result = signed_a >= signed_b; return true;
    case DW_OP_div:
        *result = b == 0 || signed_b == -1 ? 0 - a : (uint64_t)(signed_a / signed_b);
        return b != 0;
    default:
        return false;
    }
    // clang-format on
}

static void execute_binary(struct evaluator *evaluator, uint8_t operation)
{
    uint64_t second = pop(evaluator);
    uint64_t result = 0;
    if (!combine(operation, pop(evaluator), second, &result))
        reject(evaluator);
    push(evaluator, result);
}

static void execute(struct evaluator *evaluator, uint8_t operation)
{
    struct cursor *code = &evaluator->code;
    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(evaluator, operation - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_const8s: {
        /* They come in pairs, unsigned and signed, of doubling size. */
        unsigned position = operation - DW_OP_const1u;
        size_t size = (size_t)1 << position / 2;
        push(evaluator,
             position % 2 ? (uint64_t)cursor_signed(code, size) : cursor_unsigned(code, size));
        break;
    }
    case DW_OP_constu:
        push(evaluator, cursor_uleb(code));
        break;
    case DW_OP_consts:
        push(evaluator, (uint64_t)cursor_sleb(code));
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(evaluator, operation - DW_OP_breg0);
        break;
    case DW_OP_bregx:
        push_register(evaluator, cursor_uleb(code));
        break;
    case DW_OP_deref:
        dereference(evaluator, evaluator->memory->word_size);
        break;
    case DW_OP_deref_size:
        dereference(evaluator, cursor_u8(code));
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(evaluator, peek(evaluator, operation == DW_OP_over));
        break;
    case DW_OP_pick:
        push(evaluator, peek(evaluator, cursor_u8(code)));
        break;
    case DW_OP_drop:
        pop(evaluator);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        sink_top(evaluator, operation == DW_OP_swap ? 1 : 2);
        break;
    case DW_OP_abs:
    case DW_OP_neg: {
        uint64_t value = pop(evaluator);
        push(evaluator, operation == DW_OP_neg || (int64_t)value < 0 ? 0 - value : value);
        break;
    }
    case DW_OP_not:
        push(evaluator, ~pop(evaluator));
        break;
    case DW_OP_plus_uconst:
        push(evaluator, pop(evaluator) + cursor_uleb(code));
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        branch(evaluator, operation == DW_OP_skip || pop(evaluator) != 0);
        break;
    case DW_OP_nop:
        break;
    default:
        execute_binary(evaluator, operation);
    }
}

enum evaluation expression_evaluate(struct cursor code, const struct registers *registers,
                                    const struct stack_memory *memory, const uint64_t *initial,
                                    uint64_t *result)
{
    struct evaluator evaluator = {.code = code, .registers = registers, .memory = memory};
    if (initial)
        push(&evaluator, *initial);
    for (int steps = 0; cursor_remaining(&evaluator.code) && evaluator.status == EVALUATED; steps++)
        if (steps < STEPS_MAX)
            execute(&evaluator, cursor_u8(&evaluator.code));
        else
            reject(&evaluator);
    if (evaluator.code.failed)
        reject(&evaluator);
    *result = pop(&evaluator);
    return evaluator.status;
}
