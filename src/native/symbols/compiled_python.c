#include "native/symbols/compiled_python.h"

#include "common/base/alloc.h"

void compiled_frame_fini(struct compiled_frame *frame)
{
    free(frame->name);
    free(frame->declared_file);
    free(frame->file);
    free(frame->module);
}

void compiled_frame_move(struct compiled_frame *frame, const char *file, int declared_line, int line)
{
    free(frame->declared_file);
    free(frame->file);
    frame->declared_file = file ? alloc_text(file) : NULL;
    frame->file = file ? alloc_text(file) : NULL;
    frame->declared_line = declared_line;
    frame->line = line;
}

void compiled_frame_rename(struct compiled_frame *frame, char *name)
{
    free(frame->name);
    frame->name = name;
}
