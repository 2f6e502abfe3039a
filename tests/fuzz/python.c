/*
 * Walks a made-up CPython, which starts out sound and is then scribbled on, and makes frames of the
 * result. The parts are its version with its _PyRuntime, its table of lines, and the scribbles.
 */
#include "fuzz.h"

#include "abi/python_walk.h"
#include "runtimes/python/codes.h"
#include "runtimes/python/interleave.h"
#include "runtimes/python/versions.h"

enum object {
    RUNTIME = 1,
    INTERPRETER,
    STATE,
    CODE_TYPE,
    TYPE_NAME,
    NAME,
    LINE_TABLE,
    CODE,
    OTHER_CODE,
    /* From the outermost to the innermost. */
    OUTER_SHIM,
    OUTER_FRAME,
    INNER_SHIM,
    MIDDLE_FRAME,
    INNER_FRAME,
    OUTER_CFRAME,
    INNER_CFRAME,
    OBJECT_COUNT = 24 /* they fill whole pages */
};

enum {
    OBJECT_SIZE = 512,
    THREAD_ID = 77,
    WALKS = 2,
    STEPS_MAX = 512, /* a cycle takes as many as it is given, and shows nothing new */
};

struct made_up {
    uint8_t memory[OBJECT_COUNT * OBJECT_SIZE];
    struct python_codes codes;
    VECTOR(uint64_t) keys;
};

/* Too large to clear for each input. */
static uint64_t sent_keys[PYTHON_SENT_KEYS];

ABI_INLINE bool host_read(void *host, void *copy, uint32_t size, uint64_t address)
{
    const struct made_up *process = host;
    if (address > sizeof process->memory || size > sizeof process->memory - address)
        return false;
    memcpy(copy, process->memory + address, size);
    return true;
}

ABI_INLINE bool python_host_send_code(void *host, struct python_code_record *record, uint64_t size)
{
    struct made_up *process = host;
    python_codes_add(&process->codes, cursor_over(record, size), NULL);
    vector_push(&process->keys, record->key);
    return true;
}

ABI_INLINE uint64_t *python_host_sent_keys(void *host __attribute__((unused)))
{
    return sent_keys;
}

static uint64_t address_of(uint64_t object)
{
    return object * OBJECT_SIZE;
}

static void put_bytes(struct made_up *process, uint64_t address, const void *bytes, size_t size)
{
    if (address + size <= sizeof process->memory)
        memcpy(process->memory + address, bytes, size);
}

static void put(struct made_up *process, enum object object, unsigned offset, uint64_t value)
{
    put_bytes(process, address_of(object) + offset, &value, sizeof value);
}

static void lay_out_code(struct made_up *process, const struct python_layout *layout,
                         struct cursor lines)
{
    put(process, CODE_TYPE, layout->type_name, address_of(TYPE_NAME));
    put_bytes(process, address_of(TYPE_NAME), "code", sizeof "code");
    const unsigned compact_ascii = 0x19;
    put(process, NAME, layout->string_length, strlen("name"));
    put(process, NAME, layout->string_state, compact_ascii << layout->string_width_bit);
    put_bytes(process, address_of(NAME) + layout->ascii_data, "name", sizeof "name");
    size_t size = min_u64(lines.size, OBJECT_SIZE / 2);
    put(process, LINE_TABLE, layout->object_size, size);
    put_bytes(process, address_of(LINE_TABLE) + layout->bytes_data, lines.bytes, size);
    for (enum object code = CODE; code <= OTHER_CODE; code++) {
        put(process, code, layout->object_type, address_of(CODE_TYPE));
        put(process, code, layout->code_first_line, code);
        put(process, code, layout->code_name, address_of(NAME));
        put(process, code, layout->code_file, address_of(NAME));
        put(process, code, layout->code_line_table, address_of(LINE_TABLE));
    }
}

static void lay_out_frames(struct made_up *process, const struct python_layout *layout)
{
    uint64_t caller = 0;
    for (enum object frame = OUTER_SHIM; frame <= INNER_FRAME; frame++) {
        bool is_shim = frame == OUTER_SHIM || frame == INNER_SHIM;
        if (is_shim && !layout->entry_owner)
            continue;
        uint64_t code = address_of(CODE + frame % 2);
        put(process, frame, layout->frame_code, code);
        put(process, frame, layout->frame_instruction,
            (layout->instruction_size ? 0 : code + layout->code_instructions) + frame);
        put(process, frame, layout->frame_previous, caller);
        if (is_shim)
            put(process, frame, layout->frame_owner, layout->entry_owner);
        else if (layout->frame_is_entry)
            put(process, frame, layout->frame_is_entry, frame != INNER_FRAME);
        caller = address_of(frame);
    }
    put(process, INNER_CFRAME, layout->cframe_previous, address_of(OUTER_CFRAME));
    put(process, INNER_CFRAME, layout->cframe_frame, address_of(INNER_FRAME));
    put(process, OUTER_CFRAME, layout->cframe_previous,
        address_of(STATE) + layout->thread_root_cframe);
    put(process, OUTER_CFRAME, layout->cframe_frame, address_of(OUTER_FRAME));
}

static void lay_out_thread(struct made_up *process, const struct python_layout *layout)
{
    put(process, RUNTIME, layout->runtime_interpreters, address_of(INTERPRETER));
    put(process, INTERPRETER, layout->interpreter_threads, address_of(STATE));
    put(process, STATE, layout->thread_id, THREAD_ID);
    put(process, STATE, layout->thread_frame,
        address_of(layout->anchoring == PYTHON_CFRAMES ? INNER_CFRAME : INNER_FRAME));
}

/* Each is an object, a word of it, and the object to point to or else a value. Object 0 is hints.
 */
static void scribble(struct made_up *process, struct python_walk *walk, struct cursor scribbles)
{
    while (cursor_remaining(&scribbles)) {
        enum object object = cursor_u8(&scribbles) % OBJECT_COUNT;
        unsigned word = cursor_u8(&scribbles) % (PYTHON_FIELDS_SIZE / PYTHON_WORD);
        uint8_t target = cursor_u8(&scribbles);
        uint64_t value = target < 0x80 ? address_of(target % OBJECT_COUNT)
                                       : cursor_unsigned(&scribbles, 1 + target % 8);
        if (object)
            put(process, object, word * PYTHON_WORD, value);
        else
            walk->hints[word % PYTHON_HINTS] = value;
    }
}

static void make_frames(struct made_up *process, const struct python_walk *walk, bool reaches_root)
{
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    for (uint32_t i = 0; i < walk->entry_count; i++)
        python_codes_frame(&process->codes, profile, &walk->entries[i]);
    struct python_interpreter python = {.base.loop_size = 1, .layout = walk->process.layout};
    struct image image = {.interpreter = &python.base};
    const struct native_frame loops[] = {
        {.image = &image,
         .stack_low = address_of(INNER_SHIM),
         .stack_high = address_of(OBJECT_COUNT)},
        {.image = &image, .is_return = true, .stack_high = address_of(INNER_SHIM)},
    };
    CLEANUP(python_interleaving_free) struct python_interleaving interleaving = {0};
    const struct stack_memory memory = {.word_size = PYTHON_WORD};
    const struct registers registers = {.known = 0};
    python_interleave(&interleaving, &(struct interpreted_stack){
                                         &image, 0, true, walk->entries, walk->entry_count, loops,
                                         COUNT_OF(loops), reaches_root, &registers, &memory});
}

void fuzz_python(struct cursor bytes)
{
    static struct python_walk walk;
    memset(&walk, 0, offsetof(struct python_walk, entries));
    const struct python_layout *layout = &walk.process.layout;
    uint32_t version = cursor_u32(&bytes);
    if (!python_layout_of(version, PYTHON_WORD, next_part(&bytes), &walk.process.layout))
        return;
    walk.process.runtime = address_of(RUNTIME);
    struct made_up process = {0};
    lay_out_code(&process, layout, next_part(&bytes));
    lay_out_frames(&process, layout);
    lay_out_thread(&process, layout);
    for (int i = 0; i < WALKS; i++) {
        scribble(&process, &walk, next_part(&bytes));
        python_walk_begin(&walk, &process, THREAD_ID);
        for (int step = 0; step < STEPS_MAX && python_walk_step(&walk, &process); step++)
            ;
        make_frames(&process, &walk, i);
    }
    vector_for_each (key, &process.keys)
        memset(&sent_keys[*key & (PYTHON_SENT_KEYS - 2)], 0, 2 * sizeof *sent_keys);
    vector_free(&process.keys);
    python_codes_free(&process.codes);
}
