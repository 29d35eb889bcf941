// Where CPython keeps what plait reads: one row of offsets for each version and build.
// tools/layouts.py makes the rows from each version's own headers. SIGNAL-SAFE.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Offsets in bytes, except for the masks, sizes and states. Each name is a structure and then its field.
// "thread" is PyThreadState, "text" is a str, "chunk" is a piece of a thread's stack of frames, and
// "executor" and "uop" belong to CPython's JIT. A field that a version lacks is 0.
struct cpython_offsets {
    uint32_t runtime_size; // of the part of _PyRuntime that can hold the GIL
    uint32_t runtime_finalizing, runtime_interpreters, runtime_gil_holder, runtime_collecting;
    uint32_t interpreter_next, interpreter_threads, interpreter_gc, gc_collecting;
    uint32_t interpreter_modules, interpreter_gil, gil_size;
    uint32_t thread_next, thread_interpreter, thread_pthread, thread_serial, thread_context;
    uint32_t thread_frame; // a frame; on 3.11 and 3.12 a _PyCFrame
    uint32_t thread_status, thread_active_mask, thread_chunk, thread_chunk_top;
    uint32_t thread_dict, thread_loop; // one of them leads to asyncio's running loop
    uint32_t chunk_previous, chunk_size, chunk_data;
    uint32_t cframe_frame, cframe_previous;
    uint32_t frame_previous, frame_code, frame_instruction, frame_owner, frame_is_entry;
    uint32_t frame_bytecode_copy, frame_locals, frame_object;
    uint32_t code_name, code_file, code_line_table, code_first_line, code_version;
    uint32_t code_bytecode, code_bytecode_copies, code_first_traceable, code_local_count, code_stack_size;
    uint32_t object_type, object_size, bytes_data;
    uint32_t text_length, text_state, text_ascii_data, text_compact_data;
    uint32_t text_width_mask, text_compact_mask, text_ascii_mask;

    uint32_t type_name, type_size, type_flags, type_base, type_dict_offset, type_shared_keys;
    uint32_t type_members, type_managed_mask, type_inline_mask;
    uint32_t managed_dict_before; // counts back from the object
    uint32_t dict_keys, dict_values, dict_mask, values_valid, values_data;
    uint32_t keys_log_size, keys_kind, keys_count, keys_indices;
    uint32_t set_mask, set_table, module_state;
    uint32_t generator_frame; // a pointer to it; from 3.11 the frame itself
    uint32_t generator_state, frame_state, state_running, state_awaiting;
    uint32_t frame_generator, frame_stack, frame_stack_top, frame_stack_depth, code_bytes;

    uint32_t code_names, code_variables, code_constants, frame_globals, function_code, function_dict;
    uint32_t type_dict, type_mro, type_qualified_name, tuple_items, list_items;
    uint32_t int_size_shift, small_int_opcode, for_iter_opcode;

    uint32_t interpreter_executors, executor_next, executor_trace, executor_length;
    uint32_t executor_code, executor_code_size, executor_side_entry;
    uint32_t uop_size, uop_opcode_mask, uop_format_mask, uop_target, uop_operand;
};

struct cpython_layout {
    uint32_t major, minor;
    bool free_threaded;
    struct cpython_offsets offsets;
    // From 3.13: where in _Py_DebugOffsets the interpreter itself states each offset, if it does.
    struct cpython_offsets stated_at;
};

// `version` is as PY_VERSION_HEX. NULL for one without a row.
const struct cpython_layout *cpython_layout_find(uint32_t version, bool free_threaded);
