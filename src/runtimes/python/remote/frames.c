#include "runtimes/python/remote/frames.h"

#include "abi/python_keys.h"
#include "base/system.h"
#include "runtimes/python/remote/containers.h"

enum {
    /* Up to 3.10, from a frame's instruction: its state, and the end of its stack of blocks. */
    FRAME_STATE = 12,
    FRAME_BLOCKS_END = 256,
    /* The values of that state in 3.10 while it runs. Others from 0 on are of finished frames. */
    FRAME_EXECUTING = 0,
    FRAME_UNWINDING = 2,
    OPCODE_YIELD_FROM = 72,
    /* The least argument of a RESUME that follows an await or a "yield from". */
    RESUME_AFTER_DELEGATION = 2,
};

/* The bytes from an address to the end of its word. */
static uint64_t witness_part(struct python_objects *objects, witness_list *witnesses,
                             uint64_t address)
{
    return python_witness(objects, witnesses, address - address % WORD) >> address % WORD * 8;
}

uint64_t python_frame_variables(const struct python_objects *objects, uint64_t frame)
{
    const struct python_layout *layout = &objects->layout;
    if (objects->minor <= 10)
        return frame + layout->frame_instruction + FRAME_BLOCKS_END;
    return frame + (layout->frame_owner / WORD + 1) * WORD;
}

uint64_t python_frame_of_object(struct python_objects *objects, uint64_t object,
                                witness_list *witnesses)
{
    if (python_kind_of(objects, object) != KIND_FRAME)
        return 0;
    return objects->minor <= 10
               ? object
               : python_witness(objects, witnesses, object + objects->header + WORD);
}

uint64_t python_thread_top_slot(struct python_objects *objects, uint64_t state)
{
    const struct python_layout *layout = &objects->layout;
    uint64_t slot = state + layout->thread_frame;
    return layout->anchoring == PYTHON_CFRAMES ? python_word(objects, slot) + layout->cframe_frame
                                               : slot;
}

static struct python_frame read_frame(struct python_objects *objects, uint64_t frame,
                                      witness_list *witnesses)
{
    const struct python_layout *layout = &objects->layout;
    uint64_t code = python_untagged(python_witness(objects, witnesses, frame + layout->frame_code));
    uint64_t place = witness_part(objects, witnesses, frame + layout->frame_instruction);
    uint64_t copy =
        layout->code_copies ? python_number(objects, frame + layout->frame_copy_index, 4) : 0;
    uint64_t start = code + layout->code_instructions;
    if (copy)
        start = python_word(objects,
                            python_word(objects, code + layout->code_copies) + (1 + copy) * WORD);
    uint64_t offset = layout->instruction_size ? place * layout->instruction_size : place - start;
    return (struct python_frame){
        frame, code, {.instruction = (int32_t)offset, .kind = PYTHON_FRAME}};
}

bool python_read_callers(struct python_objects *objects, uint64_t frame, uint64_t root,
                         python_frame_list *frames, witness_list *witnesses)
{
    const struct python_layout *layout = &objects->layout;
    frames->count = 0;
    for (int links = 0; frame && links < PYTHON_ENTRIES_MAX; links++) {
        if (!layout->entry_owner ||
            python_number(objects, frame + layout->frame_owner, 1) < layout->entry_owner)
            vector_push(frames, read_frame(objects, frame, witnesses));
        if (frame == root)
            break;
        frame = python_witness(objects, witnesses, frame + layout->frame_previous);
    }
    for (size_t i = 0; i < frames->count / 2; i++) {
        struct python_frame inner = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = inner;
    }
    return frame == root;
}

/* A generator, a coroutine or an asynchronous generator. They begin alike. */
struct generator {
    enum coroutine_state state;
    struct python_frame frame;
    uint64_t awaited_slot; /* on its value stack; 0 if it awaits nothing */
    struct witness code;   /* it lasts as long as the object */
};

/* Up to 3.10. It stands just before the instruction that passes values through. */
static struct generator read_old_generator(struct python_objects *objects, uint64_t object,
                                           witness_list *witnesses)
{
    const struct python_layout *layout = &objects->layout;
    uint64_t frame = python_witness(objects, witnesses, object + objects->header);
    if (!frame)
        return (struct generator){.state = COROUTINE_FINISHED};
    int8_t state =
        (int8_t)witness_part(objects, witnesses, frame + layout->frame_instruction + FRAME_STATE);
    struct generator generator = {.state = COROUTINE_SUSPENDED,
                                  .frame = read_frame(objects, frame, witnesses)};
    /* The code follows the frame, and up to 3.9 a flag. */
    generator.code = (struct witness){.address = object + objects->header +
                                                 (objects->minor == 10 ? 1 : 2) * WORD,
                                      .value = (uintptr_t)generator.frame.code};
    uint64_t stack = frame + layout->frame_code + 4 * WORD;
    uint64_t end = objects->minor == 10 ? python_word(objects, stack) +
                                              python_number(objects, stack + 2 * WORD, 4) * WORD
                                        : python_word(objects, stack + WORD);
    int32_t offset = generator.frame.entry.instruction;
    uint64_t opcodes =
        python_word(objects, generator.frame.code + layout->code_instructions) + layout->bytes_data;
    if (objects->minor == 10 ? state == FRAME_EXECUTING || state == FRAME_UNWINDING : state)
        generator.state = COROUTINE_RUNNING;
    else if (objects->minor == 10 ? state > FRAME_EXECUTING : !end)
        generator.state = COROUTINE_FINISHED;
    else if (offset >= 0 &&
             python_number(objects, opcodes + (uint64_t)offset + 2, 1) == OPCODE_YIELD_FROM)
        generator.awaited_slot = end - WORD;
    return generator;
}

/* The values of gi_frame_state. Those above `running` are of finished frames. */
struct frame_states {
    int8_t delegating, running;
};

static struct generator read_generator(struct python_objects *objects, uint64_t object,
                                       witness_list *witnesses)
{
    if (objects->minor <= 10)
        return read_old_generator(objects, object, witnesses);
    /* Four flags follow the pointers, and then comes the frame. */
    uint64_t flags = object + objects->header + (objects->minor == 11 ? 7 : 6) * WORD;
    uint64_t frame = flags + WORD;
    int8_t state = (int8_t)witness_part(objects, witnesses, flags + 3);
    struct frame_states states =
        objects->minor >= 15 ? (struct frame_states){2, 4} : (struct frame_states){-1, 0};
    if (state > states.running)
        return (struct generator){.state = COROUTINE_FINISHED};
    uint64_t code_slot = frame + objects->layout.frame_code;
    struct generator generator = {
        .state = state == states.running ? COROUTINE_RUNNING : COROUTINE_SUSPENDED,
        .frame = read_frame(objects, frame, witnesses),
        .code = {.address = code_slot, .value = (uintptr_t)python_word(objects, code_slot)}};
    uint64_t instruction = frame + objects->layout.frame_instruction;
    if (state < states.delegating || state == states.running ||
        (objects->minor <= 12 && python_number(objects, python_word(objects, instruction) + 3, 1) <
                                     RESUME_AFTER_DELEGATION))
        return generator;
    uint64_t end = objects->minor >= 14 ? python_word(objects, instruction + WORD)
                                        : python_frame_variables(objects, frame) +
                                              python_number(objects, instruction + WORD, 4) * WORD;
    generator.awaited_slot = end - (objects->minor >= 15 ? 2 : 1) * WORD;
    return generator;
}

/* Each of these begins with a pointer to what it drives. */
static bool is_wrapper(const struct python_type *type)
{
    static const char *const names[] = {"async_generator_asend", "async_generator_athrow",
                                        "coroutine_wrapper", "anext_awaitable"};
    return equals_any(type->name, names, COUNT_OF(names));
}

/* Cython's and Nuitka's name their code. Gives the slot of what it awaits, or 0. */
static uint64_t read_compiled(struct python_objects *objects, uint64_t object,
                              python_frame_list *frames, witness_list *witnesses)
{
    uint64_t code = python_witness_attribute(objects, witnesses, object, "cr_code");
    if (python_kind_of(objects, code) != KIND_CODE)
        return 0;
    vector_push(frames, (struct python_frame){.code = code, .entry.kind = PYTHON_COMPILED_FRAME});
    return python_attribute_slot(objects, object, "cr_await");
}

enum coroutine_state python_read_coroutine(struct python_objects *objects, uint64_t coroutine,
                                           python_frame_list *frames, witness_list *witnesses)
{
    enum coroutine_state state = COROUTINE_OPAQUE;
    for (int links = 0; coroutine && links < CAPTURE_FRAMES_MAX; links++) {
        const struct python_type *type = python_type_of(objects, coroutine);
        uint64_t slot = 0;
        if (type->kind == KIND_COROUTINE || type->kind == KIND_GENERATOR ||
            type->kind == KIND_ASYNC_GENERATOR) {
            size_t outer_witnesses = witnesses->count;
            struct generator generator = read_generator(objects, coroutine, witnesses);
            /* An inner one that runs shows that the outer ones do by now. */
            if (state == COROUTINE_OPAQUE)
                state = generator.state;
            if (state == COROUTINE_RUNNING) {
                witnesses->count = outer_witnesses;
                vector_push(witnesses, generator.code);
            }
            if (generator.state == state && state != COROUTINE_FINISHED)
                vector_push(frames, generator.frame);
            slot = generator.awaited_slot;
        } else if (is_wrapper(type)) {
            slot = coroutine + objects->header;
        } else if (ends_with(type->name, "coroutine")) {
            slot = read_compiled(objects, coroutine, frames, witnesses);
        }
        coroutine = python_untagged(python_witness(objects, witnesses, slot));
    }
    return state;
}

struct frame_namer {
    struct python_objects *objects;
    struct python_codes codes;
    struct map keys; /* by the code's address, since the latest restart */
    struct python_walk walk;
    uint64_t sent_keys[PYTHON_SENT_KEYS];
};

#define KEY_OF_NO_FUNCTION UINT64_MAX

ABI_INLINE bool host_read(void *host, void *copy, uint32_t size, uint64_t address)
{
    return page_cache_read(&((struct frame_namer *)host)->objects->memory, copy, size, address);
}

ABI_INLINE bool python_host_send_code(void *host, struct python_code_record *record, uint64_t size)
{
    struct frame_namer *namer = host;
    record->pid = namer->objects->memory.tid;
    python_codes_add(&namer->codes, cursor_over(record, size), NULL);
    return true;
}

ABI_INLINE uint64_t *python_host_sent_keys(void *host)
{
    return ((struct frame_namer *)host)->sent_keys;
}

struct frame_namer *frame_namer_new(void)
{
    return allocate(1, sizeof(struct frame_namer));
}

void frame_namer_free(struct frame_namer *namer)
{
    if (!namer)
        return;
    python_codes_free(&namer->codes);
    map_free(&namer->keys);
    free(namer);
}

struct python_codes *frame_namer_codes(struct frame_namer *namer)
{
    return &namer->codes;
}

bool frame_namer_restart(struct frame_namer *namer, struct python_objects *objects)
{
    struct python_walk *walk = &namer->walk;
    namer->objects = objects;
    map_free(&namer->keys);
    walk->process.layout = objects->layout;
    walk->cache.code_type = walk->code.address = walk->digested_file = 0;
    python_forget_copies(walk);
    bool has_expired = python_codes_expire(&namer->codes);
    walk->key_salt += has_expired;
    return has_expired;
}

void python_frames_identify(struct frame_namer *namer, python_frame_list *frames)
{
    struct python_walk *walk = &namer->walk;
    size_t kept = 0;
    vector_for_each (frame, frames) {
        union map_value *key = map_insert(&namer->keys, frame->code);
        /* The interpreter has code of its own for checking what __init__ returns. */
        if (!key->number && python_identify_code(walk, namer, frame->code))
            key->number = walk->code.name == walk->code.file && !walk->code.first_line
                              ? KEY_OF_NO_FUNCTION
                              : walk->code_key;
        frame->entry.value = key->number;
        if (key->number != KEY_OF_NO_FUNCTION)
            frames->items[kept++] = *frame;
    }
    frames->count = kept;
}
