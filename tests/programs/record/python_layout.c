/* Prints, from an interpreter's own headers, the offsets that the frame walker relies on. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>

#include <stddef.h>
#include <stdio.h>

#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#else
#include <internal/pycore_pystate.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf(#name " %zu\n", (size_t)(value))
#define FIELD(name, type, member) SHOW(name, offsetof(type, member))

static void show_threads(void)
{
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
    FIELD(interpreter_next, PyInterpreterState, next);
    FIELD(thread_next, PyThreadState, next);
    FIELD(thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 11
    FIELD(interpreter_threads, PyInterpreterState, threads.head);
    FIELD(interpreter_thread_serial, PyInterpreterState, threads.next_unique_id);
#else
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
    FIELD(interpreter_thread_serial, PyInterpreterState, tstate_next_unique_id);
#endif
#if PY_MINOR_VERSION >= 13
    FIELD(thread_frame, PyThreadState, current_frame);
#elif PY_MINOR_VERSION >= 11
    FIELD(thread_frame, PyThreadState, cframe);
    FIELD(thread_root_cframe, PyThreadState, root_cframe);
    FIELD(cframe_frame, _PyCFrame, current_frame);
    FIELD(cframe_previous, _PyCFrame, previous);
#else
    FIELD(thread_frame, PyThreadState, frame);
#endif
}

static void show_gil(void)
{
#if PY_MINOR_VERSION >= 14
    FIELD(thread_gil_flags, PyThreadState, holds_gil);
    SHOW(thread_gil_mask, 1);
#elif PY_MINOR_VERSION >= 12
#if PY_MINOR_VERSION == 13
    PyThreadState state = {._status.holds_gil = 1};
#else
    PyThreadState state = {._status.active = 1};
#endif
    unsigned mask;
    memcpy(&mask, &state._status, sizeof mask);
    FIELD(thread_gil_flags, PyThreadState, _status);
    SHOW(thread_gil_mask, mask);
#else
    /* The walker expects "locked" in the word after the holder. */
    SHOW(runtime_gil_holder, offsetof(_PyRuntimeState, ceval.gil.locked) - sizeof(void *));
#endif
}

static void show_frames(void)
{
#if PY_MINOR_VERSION >= 11
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(frame_owner, _PyInterpreterFrame, owner);
    FIELD(frame_object, _PyInterpreterFrame, frame_obj);
    /* Nuitka's frame object begins with CPython's, and its generator comes next. */
    SHOW(object_generator, sizeof(PyFrameObject));
#else
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
    FIELD(object_generator, PyFrameObject, f_gen);
#endif
#if PY_MINOR_VERSION >= 13
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#elif PY_MINOR_VERSION >= 11
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION >= 14
    SHOW(entry_owner, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
    SHOW(entry_owner, FRAME_OWNED_BY_CSTACK);
#elif PY_MINOR_VERSION == 11
    FIELD(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    FIELD(frame_copy_index, _PyInterpreterFrame, tlbc_index);
    FIELD(code_copies, PyCodeObject, co_tlbc);
#endif
}

static void show_objects(void)
{
    FIELD(object_type, PyObject, ob_type);
    FIELD(object_size, PyVarObject, ob_size);
    FIELD(type_name, PyTypeObject, tp_name);
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 11
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_instructions, PyCodeObject, co_code_adaptive);
#else
    FIELD(code_name, PyCodeObject, co_name);
    FIELD(code_instructions, PyCodeObject, co_code);
#endif
#if PY_MINOR_VERSION >= 10
    FIELD(code_line_table, PyCodeObject, co_linetable);
#else
    FIELD(code_line_table, PyCodeObject, co_lnotab);
#endif
    FIELD(string_length, PyASCIIObject, length);
    FIELD(string_state, PyASCIIObject, state);
    SHOW(ascii_data, sizeof(PyASCIIObject));
    SHOW(compact_data, sizeof(PyCompactUnicodeObject));
    FIELD(bytes_data, PyBytesObject, ob_sval);

    /* The walker expects the width, "compact" and "ascii" in this order, next to each other. */
    PyASCIIObject string = {.state = {.kind = 1, .compact = 1, .ascii = 1}};
    unsigned bits;
    memcpy(&bits, &string.state, sizeof bits);
    SHOW(string_width_bit, bits >> __builtin_ctz(bits) == 0x19 ? __builtin_ctz(bits) : 99);
}

int main(void)
{
    show_threads();
    show_gil();
    show_frames();
    show_objects();
    return 0;
}
