#include "runtimes/python/versions.h"

#include "base/memory.h"

#define COMMON_64_BIT                                                                              \
    .runtime_interpreters = 40, .thread_next = 8, .object_type = 8, .object_size = 16,             \
    .type_name = 24, .string_length = 16, .string_state = 32, .bytes_data = 32

static const struct version {
    unsigned minor;
    struct python_layout layout;
    uint8_t call_opcodes[32]; /* up to the first 0 */
} versions[] = {
    {
        .minor = 11,
        .layout = {COMMON_64_BIT, .interpreter_threads = 16, .interpreter_thread_serial = 8,
                   .thread_id = 152, .thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
                   .frame_previous = 48, .frame_code = 32, .frame_instruction = 56,
                   .frame_owner = 69, .code_name = 128, .code_file = 112, .code_line_table = 136,
                   .code_first_line = 72, .code_instructions = 184, .ascii_data = 48,
                   .compact_data = 72},
        .call_opcodes = {22, 23, 24, 64,  65,  66,  67,  72,  73,  76,  77, 78,
                         79, 80, 81, 113, 121, 127, 141, 142, 143, 166, 171},
    },
    {
        .minor = 12,
        .layout = {COMMON_64_BIT, .interpreter_threads = 72, .interpreter_thread_serial = 64,
                   .thread_id = 136, .thread_cframe = 56, .cframe_previous = 8, .frame_previous = 8,
                   .frame_instruction = 56, .frame_owner = 70, .entry_owner = 3, .code_name = 128,
                   .code_file = 112, .code_line_table = 136, .code_first_line = 68,
                   .code_instructions = 192, .ascii_data = 40, .compact_data = 56},
        .call_opcodes = {23, 24, 28, 29, 34, 38, 39,  40,  41,  42, 43,
                         44, 45, 46, 47, 48, 56, 142, 171, 241, 244},
    },
};

bool python_layout_of(uint32_t version, struct python_layout *layout)
{
    /* The structures still change between one alpha or beta and the next. */
    const unsigned release_candidate = 0xc;
    if (version >> 24 != 3 || ((version >> 4) & 0xf) < release_candidate)
        return false;
    for (const struct version *row = versions; row < versions + COUNT_OF(versions); row++) {
        if (row->minor != ((version >> 16) & 0xff))
            continue;
        *layout = row->layout;
        for (const uint8_t *opcode = row->call_opcodes; *opcode; opcode++)
            layout->call_opcodes[*opcode / 64] |= UINT64_C(1) << *opcode % 64;
        return true;
    }
    return false;
}
