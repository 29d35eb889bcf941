#include "output/report/dump.h"

#include "common/base/alloc.h"
#include "common/base/numbers.h"

static void put_stack(struct selection *selection, uint32_t stack, struct table *table)
{
    SCOPED(drop_vec) VEC(struct frame_label) labels = {0};
    if (stack)
        vec_each (frame, selection_frames(selection, stack))
            vec_push(&labels, frame_label(selection->profile, frame, FRAME_KEYS));
    table_put_frames(table, labels.at, labels.count);
}

static void put_object(struct profile *profile, const struct glimpse *glimpse, struct table *table)
{
    if (!glimpse->object || glimpse->object >= profile->objects.count || glimpse->kind == WAIT_SLEEP) {
        table_put_absent(table);
        table_put_absent(table);
        return;
    }
    const struct profile_object *object = &profile->objects.at[glimpse->object];
    table_put_text(table, object->name && *object->name ? object->name : object->type);
    table_put_number(table, glimpse->object);
}

static void add_thread(struct selection *selection, const struct glimpse *glimpse, struct table *table)
{
    struct profile *profile = selection->profile;
    const struct profile_thread *thread = &profile->threads.at[glimpse->thread];
    const struct profile_process *process = &profile->processes.at[thread->process];
    table_add_row(table, 0, 0);
    table_put_number(table, process->pid);
    table_put_number(table, thread->tid);
    table_put_text(table, thread->name);
    table_put_text(table, glimpse->seen.activity == WIRE_WAITING   ? wait_kind_names[glimpse->kind]
                          : glimpse->seen.activity == WIRE_STOPPED ? "stopped"
                                                                   : "running");
    table_put_json(table, glimpse->seen.holds_gil ? "true" : "false");
    put_object(profile, glimpse, table);
    put_stack(selection, glimpse->stack, table);
    table_put_number(table, thread->process);
    table_put_number(table, thread->tid == process->pid ? 0 : thread->tid);
}

static const char *name_of_task(struct profile *profile, const struct glimpse *task)
{
    SCOPED(drop_memory) char *name = alloc_copy(task->seen.task_name, sizeof task->seen.task_name);
    return intern_text(&profile->texts, name);
}

static void add_task(struct selection *selection, const struct glimpse *task, const struct glimpse *awaited,
                     struct table *table)
{
    struct profile *profile = selection->profile;
    uint32_t process = profile->threads.at[task->thread].process;
    table_add_row(table, 0, 0);
    table_put_number(table, profile->processes.at[process].pid);
    table_put_text(table, name_of_task(profile, task));
    table_put_text(table, task->seen.activity == WIRE_RUNNING ? "running" : "suspended");
    if (task->seen.awaited)
        table_put_text(table, awaited ? name_of_task(profile, awaited) : "Future");
    else
        table_put_absent(table);
    put_stack(selection, task->stack, table);
    table_put_number(table, process);
}

static int compare_tasks(const void *first, const void *second)
{
    const struct glimpse *a = first, *b = second;
    return strverscmp(a->seen.task_name, b->seen.task_name);
}

static uint64_t key_of_task(const struct profile *profile, const struct glimpse *glimpse, uint64_t address)
{
    return address ^ (uint64_t)profile->threads.at[glimpse->thread].process << 48;
}

static void add_tasks(struct selection *selection, glimpse_vec *tasks, struct table *table)
{
    table_add_column(table, "pid", COLUMN_NUMBER);
    table_add_column(table, "task", COLUMN_TEXT);
    table_add_column(table, "state", COLUMN_TEXT);
    table_add_column(table, "waits_on", COLUMN_TEXT);
    table_add_column(table, "frames", COLUMN_FRAMES);
    table_add_internal_column(table, "process", COLUMN_NUMBER);
    vec_sort(tasks, compare_tasks);
    SCOPED(idmap_fini) struct idmap by_address = {0};
    vec_each (task, tasks)
        idmap_put(&by_address, key_of_task(selection->profile, task, task->seen.task),
                  (uint32_t)(task - tasks->at) + 1);
    vec_each (task, tasks) {
        uint32_t place = idmap_get(&by_address, key_of_task(selection->profile, task, task->seen.awaited));
        add_task(selection, task, place ? &tasks->at[place - 1] : NULL, table);
    }
    table_rank(table, "process");
}

void dump_build(struct selection *selection, const glimpse_vec *glimpses, struct table *out)
{
    table_add_column(out, "pid", COLUMN_NUMBER);
    table_add_column(out, "tid", COLUMN_NUMBER);
    table_add_column(out, "thread", COLUMN_TEXT);
    table_add_column(out, "state", COLUMN_TEXT);
    table_add_column(out, "holds_gil", COLUMN_TEXT);
    table_add_column(out, "waits_on", COLUMN_TEXT);
    table_add_column(out, "object_id", COLUMN_NUMBER);
    table_add_column(out, "frames", COLUMN_FRAMES);
    table_add_internal_column(out, "process", COLUMN_NUMBER);
    table_add_internal_column(out, "order", COLUMN_NUMBER);
    SCOPED(drop_vec) glimpse_vec tasks = {0};
    vec_each (glimpse, glimpses) {
        if (glimpse->thread >= selection->profile->threads.count)
            continue;
        if (glimpse->seen.task)
            vec_push(&tasks, *glimpse);
        else
            add_thread(selection, glimpse, out);
    }
    table_rank(out, "order");
    table_rank(out, "process");
    out->appendix = NEW(struct table);
    out->appendix_name = "tasks";
    add_tasks(selection, &tasks, out->appendix);
}

void dump_write_json(const struct report *report, buffer *out)
{
    buffer_add_text(out, "{\"schema\": 1, \"view\": \"dump\"");
    json_write_rows(report->table, &report->selection->profile->warnings, false, out);
}
