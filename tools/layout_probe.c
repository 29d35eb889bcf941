// Prints the offsets of src/cpython/layout.h for the CPython whose headers it is compiled against:
// one line for each, with its name, its value and its place in _Py_DebugOffsets (or 0).
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_pystate.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define UNSTATED(name, type, member) printf("%s %zu 0\n", #name, offsetof(type, member))
#if PY_MINOR_VERSION >= 13
#define STATED(name, type, member, place) \
    printf("%s %zu %zu\n", #name, offsetof(type, member), offsetof(_Py_DebugOffsets, place))
#else
#define STATED(name, type, member, place) UNSTATED(name, type, member)
#endif

// The bits that a bit field takes, found by setting them all.
#define MASK(name, type, word, field) \
    do { \
        static type object; \
        uint32_t mask; \
        object.word.field--; \
        memcpy(&mask, &object.word, sizeof mask); \
        printf("%s %u 0\n", #name, mask); \
    } while (0)

static void print_runtime(void)
{
    printf("runtime_size %zu 0\n", sizeof(_PyRuntimeState));
#if PY_MINOR_VERSION == 8
    UNSTATED(runtime_finalizing, _PyRuntimeState, finalizing);
    UNSTATED(runtime_collecting, _PyRuntimeState, gc.collecting);
#else
    STATED(runtime_finalizing, _PyRuntimeState, _finalizing, runtime_state.finalizing);
    STATED(interpreter_gc, PyInterpreterState, gc, interpreter_state.gc);
    STATED(gc_collecting, struct _gc_runtime_state, collecting, gc.collecting);
#endif
    STATED(runtime_interpreters, _PyRuntimeState, interpreters.head, runtime_state.interpreters_head);
    STATED(interpreter_next, PyInterpreterState, next, interpreter_state.next);
#if PY_MINOR_VERSION >= 11
    STATED(interpreter_threads, PyInterpreterState, threads.head, interpreter_state.threads_head);
#else
    UNSTATED(interpreter_threads, PyInterpreterState, tstate_head);
#endif
#if PY_MINOR_VERSION <= 11
    UNSTATED(runtime_gil_holder, _PyRuntimeState, gilstate.tstate_current);
#endif
}

static void print_thread(void)
{
    STATED(thread_next, PyThreadState, next, thread_state.next);
    STATED(thread_interpreter, PyThreadState, interp, thread_state.interp);
    STATED(thread_pthread, PyThreadState, thread_id, thread_state.thread_id);
    UNSTATED(thread_serial, PyThreadState, id);
    UNSTATED(thread_context, PyThreadState, context);
#if PY_MINOR_VERSION >= 13
    STATED(thread_frame, PyThreadState, current_frame, thread_state.current_frame);
#elif PY_MINOR_VERSION >= 11
    UNSTATED(thread_frame, PyThreadState, cframe);
    UNSTATED(cframe_frame, _PyCFrame, current_frame);
    UNSTATED(cframe_previous, _PyCFrame, previous);
#else
    UNSTATED(thread_frame, PyThreadState, frame);
#endif
#if PY_MINOR_VERSION >= 12
    STATED(thread_status, PyThreadState, _status, thread_state.status);
    MASK(thread_active_mask, PyThreadState, _status, active);
#endif
#if PY_MINOR_VERSION >= 11
    STATED(thread_chunk, PyThreadState, datastack_chunk, thread_state.datastack_chunk);
    UNSTATED(thread_chunk_top, PyThreadState, datastack_top);
    UNSTATED(chunk_previous, _PyStackChunk, previous);
    UNSTATED(chunk_size, _PyStackChunk, size);
    UNSTATED(chunk_data, _PyStackChunk, data);
#endif
}

static void print_frame(void)
{
#if PY_MINOR_VERSION >= 13
    STATED(frame_code, _PyInterpreterFrame, f_executable, interpreter_frame.executable);
    STATED(frame_instruction, _PyInterpreterFrame, instr_ptr, interpreter_frame.instr_ptr);
#elif PY_MINOR_VERSION >= 11
    UNSTATED(frame_code, _PyInterpreterFrame, f_code);
    UNSTATED(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    UNSTATED(frame_code, PyFrameObject, f_code);
    UNSTATED(frame_instruction, PyFrameObject, f_lasti);
    UNSTATED(frame_previous, PyFrameObject, f_back);
    UNSTATED(frame_locals, PyFrameObject, f_localsplus);
#endif
#if PY_MINOR_VERSION >= 11
    STATED(frame_previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
    STATED(frame_owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
    STATED(frame_locals, _PyInterpreterFrame, localsplus, interpreter_frame.localsplus);
#endif
#if PY_MINOR_VERSION == 11
    UNSTATED(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    STATED(frame_bytecode_copy, _PyInterpreterFrame, tlbc_index, interpreter_frame.tlbc_index);
    STATED(code_bytecode_copies, PyCodeObject, co_tlbc, code_object.co_tlbc);
#endif
}

static void print_code(void)
{
    STATED(code_file, PyCodeObject, co_filename, code_object.filename);
    STATED(code_first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
#if PY_MINOR_VERSION >= 10
    STATED(code_line_table, PyCodeObject, co_linetable, code_object.linetable);
#else
    UNSTATED(code_line_table, PyCodeObject, co_lnotab);
#endif
#if PY_MINOR_VERSION >= 11
    STATED(code_name, PyCodeObject, co_qualname, code_object.qualname);
    STATED(code_bytecode, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
    UNSTATED(code_first_traceable, PyCodeObject, _co_firsttraceable);
    UNSTATED(code_local_count, PyCodeObject, co_nlocalsplus);
    UNSTATED(code_stack_size, PyCodeObject, co_stacksize);
#else
    UNSTATED(code_name, PyCodeObject, co_name);
#endif
#if PY_MINOR_VERSION >= 12
    UNSTATED(code_version, PyCodeObject, co_version);
#endif
}

static void print_objects(void)
{
    STATED(object_type, PyObject, ob_type, pyobject.ob_type);
    STATED(object_size, PyVarObject, ob_size, bytes_object.ob_size);
    STATED(bytes_data, PyBytesObject, ob_sval, bytes_object.ob_sval);
    STATED(text_length, PyASCIIObject, length, unicode_object.length);
    STATED(text_state, PyASCIIObject, state, unicode_object.state);
    printf("text_ascii_data %zu 0\n", sizeof(PyASCIIObject));
    printf("text_compact_data %zu 0\n", sizeof(PyCompactUnicodeObject));
    MASK(text_width_mask, PyASCIIObject, state, kind);
    MASK(text_compact_mask, PyASCIIObject, state, compact);
    MASK(text_ascii_mask, PyASCIIObject, state, ascii);
}

int main(void)
{
    print_runtime();
    print_thread();
    print_frame();
    print_code();
    print_objects();
    return 0;
}
