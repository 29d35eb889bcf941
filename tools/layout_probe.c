// Prints the offsets of src/common/cpython/layout.h for the CPython whose headers it is compiled against:
// one line for each, with its name, its value and its place in _Py_DebugOffsets (or 0).
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <opcode.h>
#include <stddef.h>

#define MINOR (PY_MAJOR_VERSION == 3 ? PY_MINOR_VERSION : 0)
#if MINOR >= 8
#include <internal/pycore_pystate.h>
#elif MINOR == 7
#include <internal/pystate.h>
#endif
#if MINOR >= 11
#include <internal/pycore_dict.h>
#endif
#if MINOR >= 13
#include <internal/pycore_object.h>
#endif
#if MINOR >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe_structs.h>
#include <internal/pycore_moduleobject.h>
#endif
#if MINOR >= 11
#include <internal/pycore_frame.h>
#endif
#if MINOR >= 13 && !defined(Py_GIL_DISABLED)
#define MAY_HAVE_JIT
#include <internal/pycore_optimizer.h>
#endif

#define VALUE(name, value) printf("%s %zu 0\n", #name, (size_t)(value))
#define UNSTATED(name, type, member) VALUE(name, offsetof(type, member))
#if MINOR >= 13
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
#if MINOR >= 7
    VALUE(runtime_size, sizeof(_PyRuntimeState));
#endif
#if MINOR == 7 || MINOR == 8
    UNSTATED(runtime_finalizing, _PyRuntimeState, finalizing);
    UNSTATED(runtime_collecting, _PyRuntimeState, gc.collecting);
#elif MINOR >= 9
    STATED(runtime_finalizing, _PyRuntimeState, _finalizing, runtime_state.finalizing);
    STATED(interpreter_gc, PyInterpreterState, gc, interpreter_state.gc);
    STATED(gc_collecting, struct _gc_runtime_state, collecting, gc.collecting);
#endif
#if MINOR >= 7
    STATED(runtime_interpreters, _PyRuntimeState, interpreters.head, runtime_state.interpreters_head);
#endif
    STATED(interpreter_next, PyInterpreterState, next, interpreter_state.next);
#if MINOR >= 11
    STATED(interpreter_threads, PyInterpreterState, threads.head, interpreter_state.threads_head);
#else
    UNSTATED(interpreter_threads, PyInterpreterState, tstate_head);
#endif
#if MINOR >= 7 && MINOR <= 11
    UNSTATED(runtime_gil_holder, _PyRuntimeState, gilstate.tstate_current);
#endif
#if MINOR >= 12
    STATED(interpreter_modules, PyInterpreterState, imports.modules, interpreter_state.imports_modules);
    STATED(interpreter_gil, PyInterpreterState, _gil, interpreter_state.gil_runtime_state);
    VALUE(gil_size, sizeof(struct _gil_runtime_state));
#else
    UNSTATED(interpreter_modules, PyInterpreterState, modules);
#endif
}

static void print_thread(void)
{
    STATED(thread_next, PyThreadState, next, thread_state.next);
    STATED(thread_interpreter, PyThreadState, interp, thread_state.interp);
    STATED(thread_pthread, PyThreadState, thread_id, thread_state.thread_id);
#if MINOR >= 7
    UNSTATED(thread_serial, PyThreadState, id);
    UNSTATED(thread_context, PyThreadState, context);
#endif
#if MINOR >= 13
    UNSTATED(thread_loop, _PyThreadStateImpl, asyncio_running_loop);
#elif MINOR >= 7
    UNSTATED(thread_dict, PyThreadState, dict);
#endif
#if MINOR >= 13
    STATED(thread_frame, PyThreadState, current_frame, thread_state.current_frame);
#elif MINOR >= 11
    UNSTATED(thread_frame, PyThreadState, cframe);
    UNSTATED(cframe_frame, _PyCFrame, current_frame);
    UNSTATED(cframe_previous, _PyCFrame, previous);
#else
    UNSTATED(thread_frame, PyThreadState, frame);
#endif
#if MINOR >= 12
    STATED(thread_status, PyThreadState, _status, thread_state.status);
    MASK(thread_active_mask, PyThreadState, _status, active);
#endif
#if MINOR >= 11
    STATED(thread_chunk, PyThreadState, datastack_chunk, thread_state.datastack_chunk);
    UNSTATED(thread_chunk_top, PyThreadState, datastack_top);
    UNSTATED(chunk_previous, _PyStackChunk, previous);
    UNSTATED(chunk_size, _PyStackChunk, size);
    UNSTATED(chunk_data, _PyStackChunk, data);
#endif
}

static void print_frame(void)
{
#if MINOR >= 13
    STATED(frame_code, _PyInterpreterFrame, f_executable, interpreter_frame.executable);
    STATED(frame_instruction, _PyInterpreterFrame, instr_ptr, interpreter_frame.instr_ptr);
#elif MINOR >= 11
    UNSTATED(frame_code, _PyInterpreterFrame, f_code);
    UNSTATED(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    UNSTATED(frame_code, PyFrameObject, f_code);
    UNSTATED(frame_instruction, PyFrameObject, f_lasti);
    UNSTATED(frame_previous, PyFrameObject, f_back);
    UNSTATED(frame_locals, PyFrameObject, f_localsplus);
#endif
#if MINOR >= 11
    STATED(frame_previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
    STATED(frame_owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
    STATED(frame_locals, _PyInterpreterFrame, localsplus, interpreter_frame.localsplus);
#endif
#if MINOR >= 11
    UNSTATED(frame_object, _PyInterpreterFrame, frame_obj);
#endif
#if MINOR == 11
    UNSTATED(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
    STATED(frame_bytecode_copy, _PyInterpreterFrame, tlbc_index, interpreter_frame.tlbc_index);
    STATED(code_bytecode_copies, PyCodeObject, co_tlbc, code_object.co_tlbc);
#endif
}

static void print_code(void)
{
    STATED(code_file, PyCodeObject, co_filename, code_object.filename);
    STATED(code_first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
#if MINOR >= 10
    STATED(code_line_table, PyCodeObject, co_linetable, code_object.linetable);
#else
    UNSTATED(code_line_table, PyCodeObject, co_lnotab);
#endif
#if MINOR >= 11
    STATED(code_name, PyCodeObject, co_qualname, code_object.qualname);
    STATED(code_bytecode, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
    UNSTATED(code_first_traceable, PyCodeObject, _co_firsttraceable);
    UNSTATED(code_local_count, PyCodeObject, co_nlocalsplus);
    UNSTATED(code_stack_size, PyCodeObject, co_stacksize);
#else
    UNSTATED(code_name, PyCodeObject, co_name);
#endif
#if MINOR >= 12
    UNSTATED(code_version, PyCodeObject, co_version);
#endif
}

static void print_objects(void)
{
    STATED(object_type, PyObject, ob_type, pyobject.ob_type);
    STATED(object_size, PyVarObject, ob_size, bytes_object.ob_size);
    STATED(bytes_data, PyBytesObject, ob_sval, bytes_object.ob_sval);
#if PY_MAJOR_VERSION == 3
    STATED(text_length, PyASCIIObject, length, unicode_object.length);
    STATED(text_state, PyASCIIObject, state, unicode_object.state);
    VALUE(text_ascii_data, sizeof(PyASCIIObject));
    VALUE(text_compact_data, sizeof(PyCompactUnicodeObject));
    MASK(text_width_mask, PyASCIIObject, state, kind);
    MASK(text_compact_mask, PyASCIIObject, state, compact);
    MASK(text_ascii_mask, PyASCIIObject, state, ascii);
#endif
}

static void print_types(void)
{
    UNSTATED(type_name, PyTypeObject, tp_name);
    UNSTATED(type_size, PyTypeObject, tp_basicsize);
    UNSTATED(type_flags, PyTypeObject, tp_flags);
    UNSTATED(type_base, PyTypeObject, tp_base);
    UNSTATED(type_dict_offset, PyTypeObject, tp_dictoffset);
#if MINOR >= 7
    UNSTATED(type_members, PyTypeObject, tp_members);
#endif
#if MINOR >= 11
    UNSTATED(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
    VALUE(type_managed_mask, Py_TPFLAGS_MANAGED_DICT);
#endif
#if MINOR >= 13
    VALUE(type_inline_mask, Py_TPFLAGS_INLINE_VALUES);
    VALUE(managed_dict_before, -MANAGED_DICT_OFFSET);
    UNSTATED(values_valid, PyDictValues, valid);
    UNSTATED(values_data, PyDictValues, values);
#elif MINOR >= 11
    VALUE(managed_dict_before, 3 * sizeof(PyObject *));
#endif
}

// Up to 3.10 the keys of a dict are in no installed header.
static void print_containers(void)
{
#if PY_MAJOR_VERSION == 2
    UNSTATED(dict_keys, PyDictObject, ma_table);
    UNSTATED(dict_mask, PyDictObject, ma_mask);
#else
    UNSTATED(dict_keys, PyDictObject, ma_keys);
    UNSTATED(dict_values, PyDictObject, ma_values);
#endif
#if MINOR >= 11
    UNSTATED(keys_log_size, PyDictKeysObject, dk_log2_size);
    UNSTATED(keys_kind, PyDictKeysObject, dk_kind);
    UNSTATED(keys_count, PyDictKeysObject, dk_nentries);
    UNSTATED(keys_indices, PyDictKeysObject, dk_indices);
#endif
#if MINOR >= 7
    UNSTATED(set_mask, PySetObject, mask);
    UNSTATED(set_table, PySetObject, table);
#endif
#if MINOR >= 14
    UNSTATED(module_state, PyModuleObject, md_state);
#endif
}

static void print_generators(void)
{
#if MINOR >= 11
    UNSTATED(generator_frame, PyGenObject, gi_iframe);
    UNSTATED(generator_state, PyGenObject, gi_frame_state);
    VALUE(state_running, (uint8_t)FRAME_EXECUTING);
#elif MINOR >= 7
    UNSTATED(generator_frame, PyGenObject, gi_frame);
    UNSTATED(frame_generator, PyFrameObject, f_gen);
#endif
#if MINOR >= 6 && MINOR <= 10
    UNSTATED(code_bytes, PyCodeObject, co_code);
#endif
#if MINOR >= 13
    VALUE(state_awaiting, (uint8_t)FRAME_SUSPENDED_YIELD_FROM);
#elif MINOR >= 11
    VALUE(state_awaiting, (uint8_t)FRAME_SUSPENDED);
#endif
#if MINOR >= 14
    UNSTATED(frame_stack_top, _PyInterpreterFrame, stackpointer);
#elif MINOR >= 11
    UNSTATED(frame_stack_depth, _PyInterpreterFrame, stacktop);
#elif MINOR == 10
    UNSTATED(frame_state, PyFrameObject, f_state);
    VALUE(state_running, (uint8_t)FRAME_EXECUTING);
    UNSTATED(frame_stack, PyFrameObject, f_valuestack);
    UNSTATED(frame_stack_depth, PyFrameObject, f_stackdepth);
#elif MINOR >= 7
    UNSTATED(generator_state, PyGenObject, gi_running);
    VALUE(state_running, 1);
    UNSTATED(frame_stack_top, PyFrameObject, f_stacktop);
#endif
#if MINOR >= 7
    VALUE(for_iter_opcode, FOR_ITER);
#endif
}

// What tells of code that was compiled from a string.
static void print_dynamic_code(void)
{
#if MINOR >= 6
    UNSTATED(code_names, PyCodeObject, co_names);
    UNSTATED(code_constants, PyCodeObject, co_consts);
    UNSTATED(function_code, PyFunctionObject, func_code);
    UNSTATED(function_dict, PyFunctionObject, func_dict);
    UNSTATED(type_dict, PyTypeObject, tp_dict);
    UNSTATED(type_mro, PyTypeObject, tp_mro);
    UNSTATED(type_qualified_name, PyHeapTypeObject, ht_qualname);
    UNSTATED(tuple_items, PyTupleObject, ob_item);
    UNSTATED(list_items, PyListObject, ob_item);
#endif
#if MINOR >= 11
    UNSTATED(code_variables, PyCodeObject, co_localsplusnames);
    UNSTATED(frame_globals, _PyInterpreterFrame, f_globals);
#elif MINOR >= 6
    UNSTATED(code_variables, PyCodeObject, co_varnames);
    UNSTATED(frame_globals, PyFrameObject, f_globals);
#endif
#if MINOR >= 12
    VALUE(int_size_shift, _PyLong_NON_SIZE_BITS);
#endif
#ifdef LOAD_SMALL_INT
    VALUE(small_int_opcode, LOAD_SMALL_INT);
#endif
}

static void print_jit(void)
{
#ifdef MAY_HAVE_JIT
#if MINOR >= 15
    UNSTATED(interpreter_executors, PyInterpreterState, executor_ptrs);
#else
    UNSTATED(interpreter_executors, PyInterpreterState, executor_list_head);
    UNSTATED(executor_next, _PyExecutorObject, vm_data.links.next);
    UNSTATED(executor_side_entry, _PyExecutorObject, jit_side_entry);
#endif
    UNSTATED(executor_trace, _PyExecutorObject, trace);
    UNSTATED(executor_length, _PyExecutorObject, code_size);
    UNSTATED(executor_code, _PyExecutorObject, jit_code);
    UNSTATED(executor_code_size, _PyExecutorObject, jit_size);
    typedef struct {
        _PyUOpInstruction uop;
    } one_uop;
    MASK(uop_opcode_mask, one_uop, uop, opcode);
    MASK(uop_format_mask, one_uop, uop, format);
    VALUE(uop_size, sizeof(_PyUOpInstruction));
    UNSTATED(uop_target, _PyUOpInstruction, target);
#if MINOR >= 14
    UNSTATED(uop_operand, _PyUOpInstruction, operand0);
#else
    UNSTATED(uop_operand, _PyUOpInstruction, operand);
#endif
#endif
}

int main(void)
{
    print_runtime();
    print_thread();
    print_frame();
    print_code();
    print_objects();
    print_types();
    print_containers();
    print_generators();
    print_dynamic_code();
    print_jit();
    return 0;
}
