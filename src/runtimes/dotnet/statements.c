#include "runtimes/dotnet/statements.h"

#include "abi/dotnet_il.h"
#include "abi/dotnet_name.h"
#include "abi/dotnet_signature.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/system.h"

enum {
    CALL_SIZE = 5,

    SIGNATURE_IS_GENERIC = 0x10,
    SIGNATURE_HAS_THIS = 0x20,
    SIGNATURE_LISTS_THIS = 0x40,
    TYPE_VOID = 1,
    MODIFIERS_MAX = 16,

    ACCESSOR_WORK = 2,
    SLOW_WORK = 20,
    CALL_WORK = 100,
};

enum effect {
    MOVES,    /* a variable or a constant, which mostly takes no instruction */
    COMPUTES, /* in about one */
    DIVIDES,
    ALLOCATES,
    CALLS,
    CALLS_POINTER,
    CONSTRUCTS,
    BRANCHES,
    SWITCHES,
    JUMPS,
    ENDS,
    THROWS,
};

/* Each row holds for the opcodes up to the next row's. */
static const struct opcode {
    uint64_t first;
    int8_t pushes; /* less what it pops */
    enum effect effect;
} opcodes[] = {
    {0x00, 0, MOVES},         /* nop */
    {0x02, 1, MOVES},         /* ldarg.0 */
    {0x0a, -1, MOVES},        /* stloc.0 */
    {0x0e, 1, MOVES},         /* ldarg.s */
    {0x10, -1, MOVES},        /* starg.s */
    {0x11, 1, MOVES},         /* ldloc.s */
    {0x13, -1, MOVES},        /* stloc.s */
    {0x14, 1, MOVES},         /* ldnull */
    {0x26, -1, MOVES},        /* pop */
    {0x27, 0, ENDS},          /* jmp */
    {0x28, 0, CALLS},         /* call */
    {0x29, 0, CALLS_POINTER}, /* calli */
    {0x2a, 0, ENDS},          /* ret */
    {0x2b, 0, JUMPS},         /* br.s */
    {0x2c, -1, BRANCHES},     /* brfalse.s */
    {0x2e, -2, BRANCHES},     /* beq.s */
    {0x38, 0, JUMPS},         /* br */
    {0x39, -1, BRANCHES},     /* brfalse */
    {0x3b, -2, BRANCHES},     /* beq */
    {0x45, -1, SWITCHES},     /* switch */
    {0x46, 0, COMPUTES},      /* ldind.i1 */
    {0x51, -2, COMPUTES},     /* stind.ref */
    {0x58, -1, COMPUTES},     /* add */
    {0x5b, -1, DIVIDES},      /* div */
    {0x5f, -1, COMPUTES},     /* and */
    {0x65, 0, COMPUTES},      /* neg */
    {0x67, 0, MOVES},         /* conv.i1 */
    {0x6f, 0, CALLS},         /* callvirt */
    {0x70, -2, COMPUTES},     /* cpobj */
    {0x71, 0, COMPUTES},      /* ldobj */
    {0x72, 1, MOVES},         /* ldstr */
    {0x73, 0, CONSTRUCTS},    /* newobj */
    {0x74, 0, COMPUTES},      /* castclass */
    {0x7a, 0, THROWS},        /* throw */
    {0x7b, 0, COMPUTES},      /* ldfld */
    {0x7d, -2, COMPUTES},     /* stfld */
    {0x7e, 1, COMPUTES},      /* ldsfld */
    {0x80, -1, COMPUTES},     /* stsfld */
    {0x81, -2, COMPUTES},     /* stobj */
    {0x82, 0, COMPUTES},      /* conv.ovf.i1.un */
    {0x8c, 0, ALLOCATES},     /* box */
    {0x8e, 0, COMPUTES},      /* ldlen */
    {0x8f, -1, COMPUTES},     /* ldelema */
    {0x9b, -3, COMPUTES},     /* stelem.i */
    {0xa3, -1, COMPUTES},     /* ldelem */
    {0xa4, -3, COMPUTES},     /* stelem */
    {0xa5, 0, COMPUTES},      /* unbox.any */
    {0xd0, 1, MOVES},         /* ldtoken */
    {0xd1, 0, MOVES},         /* conv.u2 */
    {0xd6, -1, COMPUTES},     /* add.ovf */
    {0xdc, 0, ENDS},          /* endfinally */
    {0xdd, 0, JUMPS},         /* leave */
    {0xdf, -2, COMPUTES},     /* stind.i */
    {0xe0, 0, MOVES},         /* conv.u */
    {0xfe00, 1, MOVES},       /* arglist */
    {0xfe01, -1, COMPUTES},   /* ceq */
    {0xfe06, 1, MOVES},       /* ldftn */
    {0xfe07, 0, COMPUTES},    /* ldvirtftn */
    {0xfe09, 1, MOVES},       /* ldarg */
    {0xfe0b, -1, MOVES},      /* starg */
    {0xfe0c, 1, MOVES},       /* ldloc */
    {0xfe0e, -1, MOVES},      /* stloc */
    {0xfe0f, 0, COMPUTES},    /* localloc */
    {0xfe11, 0, ENDS},        /* endfilter */
    {0xfe12, 0, MOVES},       /* unaligned. */
    {0xfe15, -1, COMPUTES},   /* initobj */
    {0xfe16, 0, MOVES},       /* constrained. */
    {0xfe17, -3, COMPUTES},   /* cpblk */
    {0xfe19, 0, MOVES},       /* no. */
    {0xfe1a, 0, THROWS},      /* rethrow */
    {0xfe1c, 1, MOVES},       /* sizeof */
    {0xfe1d, 0, MOVES},       /* refanytype */
};

/* One pass is enough: a stack's depth is known from the code before, or else it is 0. */
struct walk {
    struct statements *statements;
    const struct dotnet_metadata *metadata;
    struct il_body body;
    struct il_instruction instruction;
    bool has_failed;
    size_t next; /* the statement after the present one */
    int64_t depth;
    struct map depths; /* at the targets of branches, unless it is 0 */
};

void statements_free(struct statements *statements)
{
    vector_free(&statements->list);
    vector_free(&statements->calls);
}

uint64_t callee_key(const char *name)
{
    const char *dot = strrchr(name, '.');
    name = dot ? dot + 1 : name;
    return hash_bytes(name, strlen(name));
}

/* What a call leaves on the stack, less what it takes. */
static int64_t pushes_of_call(struct cursor *signature, enum effect effect)
{
    uint8_t flags = cursor_u8(signature);
    if (flags & SIGNATURE_IS_GENERIC)
        dotnet_take_compressed(signature);
    int64_t parameters = dotnet_take_compressed(signature);
    if (effect == CONSTRUCTS)
        return 1 - parameters;
    uint8_t result = cursor_u8(signature);
    for (int i = 0; i < MODIFIERS_MAX &&
                    (result == TYPE_REQUIRED_MODIFIER || result == TYPE_OPTIONAL_MODIFIER);
         i++) {
        dotnet_take_compressed(signature);
        result = cursor_u8(signature);
    }
    bool takes_this = (flags & (SIGNATURE_HAS_THIS | SIGNATURE_LISTS_THIS)) == SIGNATURE_HAS_THIS;
    return (result != TYPE_VOID) - parameters - takes_this - (effect == CALLS_POINTER);
}

static void note_call(struct walk *walk, struct statement *statement, uint32_t token,
                      enum effect effect)
{
    static const char *const accessors[] = {"get_", "set_", "op_"};
    struct dotnet_callee callee = dotnet_metadata_callee(walk->metadata, token);
    walk->depth += pushes_of_call(&callee.signature, effect);
    walk->has_failed |= callee.signature.failed;
    bool is_accessor = starts_with_any(callee.name, accessors, COUNT_OF(accessors));
    statement->has_calls |= !is_accessor;
    statement->work += is_accessor ? ACCESSOR_WORK : CALL_WORK;
    char name[DOTNET_NAME_MAX];
    dotnet_name_write(name, sizeof name, "", callee.name);
    if (walk->next)
        vector_push(&walk->statements->calls, (struct il_call){walk->next - 1, callee_key(name)});
}

static void note_target(struct walk *walk, uint64_t target)
{
    size_t after = vector_count_up_to(&walk->statements->list, start, target);
    if (after && walk->statements->list.items[after - 1].start == target)
        walk->statements->list.items[after - 1].starts_block = true;
    if (walk->depth > 0)
        map_insert(&walk->depths, target)->number = (uint64_t)walk->depth;
}

/* False if the next instruction is not reached from it alone. */
static bool take_instruction(struct walk *walk, struct statement *statement)
{
    const struct il_instruction *instruction = &walk->instruction;
    const struct opcode *opcode =
        &opcodes[count_up_to(opcodes, COUNT_OF(opcodes), sizeof *opcodes, 0, instruction->opcode) -
                 1];
    enum effect effect = opcode->effect;
    walk->depth += opcode->pushes;
    uint64_t work = effect == DIVIDES || effect == ALLOCATES                         ? SLOW_WORK
                    : effect == COMPUTES || effect == BRANCHES || effect == SWITCHES ? 1
                                                                                     : 0;
    statement->work += work;
    statement->own_work += work;
    statement->has_calls |= effect == ALLOCATES || effect == THROWS;
    if (effect == CALLS || effect == CALLS_POINTER || effect == CONSTRUCTS)
        note_call(walk, statement, il_token(&walk->body, instruction), effect);
    for (uint32_t i = 0; i < il_target_count(&walk->body, instruction); i++)
        note_target(walk, (uint64_t)il_target(&walk->body, instruction, i));
    if (effect >= JUMPS) {
        const union map_value *depth = map_find(&walk->depths, instruction->end);
        walk->depth = depth ? (int64_t)depth->number : 0;
    }
    /* A handler starts by taking an exception that no instruction has pushed. */
    walk->depth = walk->depth < 0 ? 0 : walk->depth;
    return effect < BRANCHES;
}

static void assume_the_worst(struct statements *statements)
{
    statements->calls.count = 0;
    vector_for_each (statement, &statements->list) {
        bool is_long = statement == vector_last(&statements->list) ||
                       statement[1].start - statement->start >= CALL_SIZE;
        *statement = (struct statement){.start = statement->start,
                                        .place = statement->place,
                                        .work = is_long ? CALL_WORK : 1,
                                        .has_calls = is_long,
                                        .is_joined = true};
    }
}

void statements_examine(struct statements *statements, struct cursor body,
                        const struct dotnet_metadata *metadata)
{
    struct walk walk = {.statements = statements, .metadata = metadata};
    size_t size = cursor_remaining(&body);
    walk.has_failed = !il_read_body(cursor_bytes(&body, size), size, &walk.body);
    struct statement before_the_first = {0};
    struct statement *statement = &before_the_first;
    for (bool goes_on = true; !walk.has_failed && il_next(&walk.body, &walk.instruction);) {
        if (walk.next < statements->list.count &&
            statements->list.items[walk.next].start == walk.instruction.start) {
            statement = &statements->list.items[walk.next++];
            statement->is_joined = walk.depth > 0;
            statement->starts_block |= !goes_on;
        }
        goes_on = take_instruction(&walk, statement);
    }
    map_free(&walk.depths);
    if (walk.has_failed || walk.instruction.end != walk.body.code_size ||
        walk.next < statements->list.count)
        assume_the_worst(statements);
}
