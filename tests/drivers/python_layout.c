/* Prints the layout that Stackwell takes an interpreter's file to have. */
#include "runtimes/python/interpreter.h"

#include <fcntl.h>
#include <stdio.h>

// clang-format off
#define FOR_EACH_FIELD(ACTION)                                                                     \
    ACTION(runtime_interpreters) ACTION(interpreter_next) ACTION(interpreter_threads)              \
    ACTION(interpreter_thread_serial) ACTION(thread_next) ACTION(thread_id) ACTION(thread_frame)   \
    ACTION(thread_root_cframe) ACTION(cframe_frame) ACTION(cframe_previous) ACTION(frame_previous) \
    ACTION(frame_code) ACTION(frame_owner) ACTION(frame_instruction) ACTION(entry_owner)           \
    ACTION(frame_is_entry) ACTION(frame_copy_index) ACTION(code_copies) ACTION(object_type)        \
    ACTION(object_size) ACTION(type_name) ACTION(code_name) ACTION(code_file)                      \
    ACTION(code_line_table) ACTION(code_first_line) ACTION(code_instructions)                      \
    ACTION(string_length) ACTION(string_state) ACTION(string_width_bit) ACTION(ascii_data)         \
    ACTION(compact_data) ACTION(bytes_data) ACTION(frame_object) ACTION(object_generator)       \
    ACTION(runtime_gil_holder) ACTION(thread_gil_flags) ACTION(thread_gil_mask)
// clang-format on

int main(int count, char **arguments)
{
    struct binary *binary =
        count == 2 ? binary_new(open(arguments[1], O_RDONLY), arguments[1], NULL) : NULL;
    AUTO_FREE struct interpreter *found = binary ? python_interpreter_of(binary) : NULL;
    binary_release(binary);
    if (!found || !found->is_known_version)
        return 1;
    const struct python_interpreter *python = python_of(found);
#define PRINT(field) printf(#field " %u\n", python->layout.field);
    FOR_EACH_FIELD(PRINT)
    for (unsigned opcode = 0; opcode < 256; opcode++)
        if (python->layout.call_opcodes[opcode / 64] >> opcode % 64 & 1)
            printf("opcode_%u 1\n", opcode);
    return 0;
}
