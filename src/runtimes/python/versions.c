#include "runtimes/python/versions.h"

#include "base/memory.h"
#include "runtimes/python/line_table.h"

/* Where _Py_DebugOffsets has the offsets of the structures that change even in a patch release. */
struct debug_offsets {
    uint16_t thread_next, thread_frame, thread_id;
};

enum {
    DEBUG_VERSION = 8,
    DEBUG_FREE_THREADED = 16,
    DEBUG_RUNTIME_INTERPRETERS = 40,
    DEBUG_INTERPRETER_NEXT = 64,
    DEBUG_INTERPRETER_THREADS = 72,
    /* The header of every object is this much larger without the GIL. */
    FREE_THREADED_HEADER = 16,
    NARROW_FREE_THREADED_HEADER = 12,
};

// clang-format off
#define OBJECTS                                                                                    \
    .word_size = 8, .object_type = 8, .object_size = 16, .type_name = 24, .bytes_data = 32,        \
    .string_length = 16, .string_state = 32, .string_width_bit = 2
#define FRAME_OBJECTS                                                                              \
    OBJECTS, .anchoring = PYTHON_UNANCHORED, .ascii_data = 48, .compact_data = 72,                 \
    .runtime_interpreters = 32, .interpreter_threads = 8,                                          \
    .thread_next = 8, .thread_id = 176, .thread_frame = 24, .frame_previous = 24, .frame_code = 32,\
    .code_name = 112, .code_file = 104, .code_line_table = 120, .code_first_line = 40,             \
    .code_instructions = 48
#define INTERPRETER_FRAMES                                                                         \
    OBJECTS, .line_table_format = LINES_BY_LOCATION, .frame_instruction = 56,                      \
    .code_name = 128, .code_file = 112, .code_line_table = 136
#define ENTRY_FRAMES                                                                               \
    INTERPRETER_FRAMES, .entry_owner = 3, .frame_previous = 8, .code_first_line = 68,              \
    .frame_object = 48, .ascii_data = 40, .compact_data = 56

#define NARROW_OBJECTS                                                                             \
    .word_size = 4, .object_type = 4, .object_size = 8, .type_name = 12, .bytes_data = 16,         \
    .string_length = 8, .string_state = 16, .string_width_bit = 2, .runtime_interpreters = 28,     \
    .thread_next = 4
#define NARROW_FRAME_OBJECTS                                                                       \
    NARROW_OBJECTS, .ascii_data = 24, .compact_data = 36, .interpreter_threads = 4,                \
    .thread_id = 96, .thread_frame = 12, .frame_previous = 12, .frame_code = 16,                   \
    .frame_instruction = 52, .code_name = 68, .code_file = 64, .code_line_table = 72,              \
    .code_first_line = 32, .code_instructions = 36, .object_generator = 48
#define NARROW_INTERPRETER_FRAMES                                                                  \
    NARROW_OBJECTS, .frame_instruction = 28, .code_name = 88, .code_file = 80, .code_line_table = 92
#define NARROW_ENTRY_FRAMES                                                                        \
    NARROW_INTERPRETER_FRAMES, .frame_previous = 4, .frame_owner = 38, .code_first_line = 44,      \
    .frame_object = 24, .ascii_data = 20, .compact_data = 28

/* These describe builds with the GIL. */
static const struct version {
    struct python_layout layout;
    struct python_layout narrow; /* only the offsets, for 32-bit ARM */
    unsigned minor;
    struct debug_offsets debug;
    uint8_t call_opcodes[32]; /* up to the first 0 */
} versions[] = {
    {.minor = 8,
     .layout = {FRAME_OBJECTS, .interpreter_thread_serial = 2664, .frame_instruction = 104,
                .object_generator = 96, .instruction_size = 1, .line_table_format = LINES_BY_START,
                .runtime_gil_holder = 1160},
     .narrow = {NARROW_FRAME_OBJECTS, .interpreter_thread_serial = 1392, .runtime_gil_holder = 644},
     .call_opcodes = {131, 141, 142, 161}},
    {.minor = 9,
     .layout = {FRAME_OBJECTS, .interpreter_thread_serial = 3496, .frame_instruction = 104,
                .object_generator = 96, .instruction_size = 1, .line_table_format = LINES_BY_START,
                .runtime_gil_holder = 360},
     .narrow = {NARROW_FRAME_OBJECTS, .interpreter_thread_serial = 1848, .runtime_gil_holder = 204},
     .call_opcodes = {131, 141, 142, 161}},
    {.minor = 10,
     .layout = {FRAME_OBJECTS, .interpreter_thread_serial = 3448, .frame_instruction = 96,
                .object_generator = 88, .instruction_size = 2, .line_table_format = LINES_BY_RANGE,
                .runtime_gil_holder = 360},
     .narrow = {NARROW_FRAME_OBJECTS, .interpreter_thread_serial = 1824, .runtime_gil_holder = 204},
     .call_opcodes = {131, 141, 142, 161}},
    {.minor = 11,
     .layout = {INTERPRETER_FRAMES, .anchoring = PYTHON_CFRAMES, .runtime_interpreters = 40,
                .interpreter_threads = 16, .interpreter_thread_serial = 8,
                .thread_next = 8, .thread_id = 152, .thread_frame = 56, .thread_root_cframe = 336,
                .cframe_frame = 8, .cframe_previous = 16,
                .frame_previous = 48, .frame_code = 32, .frame_owner = 69, .frame_is_entry = 68,
                .frame_object = 40, .object_generator = 56,
                .code_first_line = 72, .code_instructions = 184,
                .ascii_data = 48, .compact_data = 72, .runtime_gil_holder = 368},
     .narrow = {NARROW_INTERPRETER_FRAMES, .interpreter_threads = 16,
                .interpreter_thread_serial = 8, .thread_id = 88, .thread_frame = 40,
                .thread_root_cframe = 192, .cframe_frame = 4, .cframe_previous = 8,
                .frame_previous = 24, .frame_code = 16, .frame_owner = 37, .frame_is_entry = 36,
                .frame_object = 20, .object_generator = 32,
                .code_first_line = 48, .code_instructions = 116,
                .ascii_data = 24, .compact_data = 36, .runtime_gil_holder = 204},
     .call_opcodes = {22, 23, 24, 64, 65, 66, 67, 72, 73, 76, 77, 78, 79, 80, 81, 113, 121, 127,
                      141, 142, 143, 166, 171}},
    {.minor = 12,
     .layout = {ENTRY_FRAMES, .anchoring = PYTHON_CFRAMES, .runtime_interpreters = 40,
                .interpreter_threads = 72, .interpreter_thread_serial = 64,
                .thread_next = 8, .thread_id = 136, .thread_frame = 56, .thread_root_cframe = 272,
                .cframe_previous = 8, .frame_owner = 70, .code_instructions = 192,
                .object_generator = 56, .thread_gil_flags = 24, .thread_gil_mask = 16},
     .narrow = {NARROW_ENTRY_FRAMES, .interpreter_threads = 64, .interpreter_thread_serial = 56,
                .thread_id = 80, .thread_frame = 40, .thread_root_cframe = 156,
                .cframe_previous = 4, .code_instructions = 124, .object_generator = 32,
                .thread_gil_flags = 12},
     .call_opcodes = {23, 24, 28, 29, 34, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 56, 142, 171,
                      241, 244}},
    {.minor = 13,
     .layout = {ENTRY_FRAMES, .anchoring = PYTHON_ENTRY_FRAMES, .frame_owner = 70,
                .code_instructions = 200, .object_generator = 72,
                .thread_gil_flags = 32, .thread_gil_mask = 32},
     .narrow = {NARROW_ENTRY_FRAMES, .code_instructions = 124, .object_generator = 40,
                .thread_gil_flags = 16},
     .debug = {168, 184, 192},
     .call_opcodes = {53, 54, 57, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172, 173, 174,
                      175, 176, 177, 178, 179, 180, 181, 244, 245, 246}},
    {.minor = 14,
     .layout = {ENTRY_FRAMES, .anchoring = PYTHON_ENTRY_FRAMES, .frame_owner = 74,
                .code_instructions = 208, .object_generator = 80,
                .thread_gil_flags = 36, .thread_gil_mask = 1},
     .narrow = {NARROW_ENTRY_FRAMES, .code_instructions = 128, .object_generator = 44,
                .thread_gil_flags = 20},
     .debug = {192, 208, 216},
     .call_opcodes = {4, 52, 55, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153, 154, 155,
                      156, 157, 158, 159, 160, 161, 162, 163, 164, 165, 250, 251, 252}},
    {.minor = 15,
     .layout = {ENTRY_FRAMES, .anchoring = PYTHON_ENTRY_FRAMES, .frame_owner = 74,
                .code_instructions = 208, .object_generator = 80,
                .thread_gil_flags = 36, .thread_gil_mask = 1},
     .narrow = {NARROW_ENTRY_FRAMES, .code_instructions = 128, .object_generator = 44,
                .thread_gil_flags = 20},
     .debug = {192, 208, 240},
     .call_opcodes = {4, 50, 53, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153, 154, 155, 156,
                      157, 158, 159, 160, 161, 162, 163, 164, 165, 166, 167, 168, 249, 250, 251}},
};
// clang-format on

static void make_free_threaded(unsigned minor, struct python_layout *layout)
{
    uint16_t *in_objects[] = {
        &layout->object_type,     &layout->object_size,       &layout->type_name,
        &layout->code_name,       &layout->code_file,         &layout->code_line_table,
        &layout->code_first_line, &layout->code_instructions, &layout->string_length,
        &layout->string_state,    &layout->ascii_data,        &layout->compact_data,
        &layout->bytes_data,      &layout->object_generator,
    };
    bool is_narrow = layout->word_size == 4;
    for (size_t i = 0; i < COUNT_OF(in_objects); i++)
        *in_objects[i] += is_narrow ? NARROW_FREE_THREADED_HEADER : FREE_THREADED_HEADER;
    if (minor < 14)
        return;
    layout->string_width_bit = 8;
    layout->code_copies = layout->code_instructions;
    layout->code_instructions += layout->word_size;
    layout->frame_copy_index = is_narrow ? 36 : 72;
    layout->frame_owner += sizeof(uint32_t);
}

static uint64_t word_at(struct cursor runtime, size_t position)
{
    return cursor_number_at(&runtime, position, sizeof(uint64_t));
}

static bool apply_debug_offsets(const struct version *row, uint32_t version, struct cursor runtime,
                                struct python_layout *layout)
{
    const char *cookie = cursor_bytes(&runtime, 8);
    if (!cookie || memcmp(cookie, "xdebugpy", 8) != 0 || word_at(runtime, DEBUG_VERSION) != version)
        return false;
    const struct {
        uint16_t *field;
        size_t position, limit;
    } fields[] = {
        {&layout->runtime_interpreters, DEBUG_RUNTIME_INTERPRETERS, UINT16_MAX},
        {&layout->interpreter_next, DEBUG_INTERPRETER_NEXT, UINT16_MAX},
        {&layout->interpreter_threads, DEBUG_INTERPRETER_THREADS, UINT16_MAX},
        {&layout->thread_id, row->debug.thread_id, 248},
        {&layout->thread_next, row->debug.thread_next, word_at(runtime, row->debug.thread_id)},
        {&layout->thread_frame, row->debug.thread_frame, word_at(runtime, row->debug.thread_id)},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        uint64_t offset = word_at(runtime, fields[i].position);
        if (!offset || offset > fields[i].limit)
            return false;
        *fields[i].field = (uint16_t)offset;
    }
    layout->interpreter_thread_serial = layout->interpreter_threads - sizeof(uint64_t);
    if (word_at(runtime, DEBUG_FREE_THREADED))
        make_free_threaded(row->minor, layout);
    return true;
}

static struct python_layout layout_in(const struct version *row, unsigned word_size)
{
    struct python_layout layout = word_size == 4 ? row->narrow : row->layout;
    layout.anchoring = row->layout.anchoring;
    layout.instruction_size = row->layout.instruction_size;
    layout.thread_gil_mask = row->layout.thread_gil_mask;
    layout.entry_owner = row->layout.entry_owner;
    layout.line_table_format = row->layout.line_table_format;
    return layout;
}

bool python_layout_of(uint32_t version, unsigned word_size, struct cursor runtime,
                      struct python_layout *layout)
{
    /* The structures still change between one alpha or beta and the next. */
    const unsigned release_candidate = 0xc;
    const struct version *row = versions;
    while (row < versions + COUNT_OF(versions) && version >> 16 != (0x300 | row->minor))
        row++;
    if (row == versions + COUNT_OF(versions) || ((version >> 4) & 0xf) < release_candidate)
        return false;
    *layout = layout_in(row, word_size);
    if (row->debug.thread_id && !apply_debug_offsets(row, version, runtime, layout))
        return false;
    layout->frame_size =
        (uint16_t)max_u64(layout->frame_owner + 1U, layout->frame_instruction + word_size);
    layout->code_size =
        (uint16_t)(max_u64(layout->code_line_table, layout->code_copies) + word_size);
    for (const uint8_t *opcode = row->call_opcodes; *opcode; opcode++)
        layout->call_opcodes[*opcode / 64] |= UINT64_C(1) << *opcode % 64;
    return true;
}
