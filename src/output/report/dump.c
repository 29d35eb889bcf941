#include "output/report/dump.h"

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "output/report/json.h"

static void put_stack(struct selection *selection, uint32_t stack, struct table *table)
{
    SCOPED(drop_vec) VEC(struct frame_label) labels = {0};
    if (stack)
        vec_each (frame, selection_frames(selection, stack))
            vec_push(&labels, frame_label(selection->result, frame, 1U << KEY_LINE));
    table_put_frames(table, labels.at, labels.count);
}

// Puts two cells: the name and the id of what the thread waits on, such as a lock.
static void put_object(struct result *result, const struct dump_entry *dump_entry, struct table *table)
{
    if (!dump_entry->object || dump_entry->object >= result->objects.count ||
        dump_entry->kind == WAIT_SLEEP) {
        table_put_absent(table);
        table_put_absent(table);
        return;
    }
    const struct result_object *object = &result->objects.at[dump_entry->object];
    table_put_text(table, object->name && *object->name ? object->name : object->type);
    table_put_number(table, dump_entry->object);
}

// `seen` is the raw state that was read from the process, and `kind` is the kind of wait.
static const char *state_of_thread(const struct dump_entry *dump_entry)
{
    if (dump_entry->seen.activity == WIRE_WAITING)
        return wait_kind_names[dump_entry->kind];
    return dump_entry->seen.activity == WIRE_STOPPED ? "stopped" : "running";
}

static void add_thread(struct selection *selection, const struct dump_entry *dump_entry, struct table *table)
{
    struct result *result = selection->result;
    const struct result_thread *thread = &result->threads.at[dump_entry->thread];
    const struct result_process *process = &result->processes.at[thread->process];
    table_add_row(table, 0, 0);
    table_put_number(table, process->pid);
    table_put_number(table, thread->tid);
    table_put_text(table, thread->name);
    table_put_text(table, state_of_thread(dump_entry));
    table_put_json(table, dump_entry->seen.holds_gil ? "true" : "false");
    put_object(result, dump_entry, table);
    put_stack(selection, dump_entry->stack, table);
    table_put_number(table, thread->process);
    table_put_number(table, thread->tid == process->pid ? 0 : thread->tid); // the main thread comes first
}

static const char *name_of_task(struct result *result, const struct dump_entry *task)
{
    SCOPED(drop_memory) char *name = alloc_copy(task->seen.task_name, sizeof task->seen.task_name);
    return intern_text(&result->texts, name);
}

static const char *kind_of_task(const struct dump_entry *task)
{
    if (task->seen.task_kind == WIRE_GREENLET)
        return "greenlet";
    return task->seen.task_kind == WIRE_TRIO_TASK ? "trio" : "asyncio";
}

static void add_task(struct selection *selection, const struct dump_entry *task,
                     const struct dump_entry *awaited, struct table *table)
{
    struct result *result = selection->result;
    uint32_t process = result->threads.at[task->thread].process;
    table_add_row(table, 0, 0);
    table_put_number(table, result->processes.at[process].pid);
    table_put_text(table, name_of_task(result, task));
    table_put_text(table, kind_of_task(task));
    table_put_text(table, task->seen.activity == WIRE_RUNNING ? "running" : "suspended");
    if (task->seen.awaited)
        table_put_text(table, awaited ? name_of_task(result, awaited) : "Future");
    else
        table_put_absent(table);
    put_stack(selection, task->stack, table);
    table_put_number(table, process);
}

static int compare_tasks(const void *first, const void *second)
{
    const struct dump_entry *a = first, *b = second;
    return strverscmp(a->seen.task_name, b->seen.task_name);
}

// Two processes can have tasks at the same address, so the key includes the process.
static uint64_t key_of_task(const struct result *result, const struct dump_entry *dump_entry,
                            uint64_t address)
{
    return address ^ (uint64_t)result->threads.at[dump_entry->thread].process << 48;
}

static void add_tasks(struct selection *selection, dump_entry_vec *tasks, struct table *table)
{
    table_add_column(table, "pid", COLUMN_NUMBER);
    table_add_column(table, "task", COLUMN_TEXT);
    table_add_column(table, "kind", COLUMN_TEXT);
    table_add_column(table, "state", COLUMN_TEXT);
    table_add_column(table, "waits_on", COLUMN_TEXT);
    table_add_column(table, "frames", COLUMN_FRAMES);
    table_add_internal_column(table, "process", COLUMN_NUMBER);
    vec_sort(tasks, compare_tasks);
    SCOPED(idmap_fini) struct idmap by_address = {0};
    vec_each (task, tasks)
        idmap_put(&by_address, key_of_task(selection->result, task, task->seen.task),
                  (uint32_t)(task - tasks->at) + 1);
    vec_each (task, tasks) {
        uint32_t place = idmap_get(&by_address, key_of_task(selection->result, task, task->seen.awaited));
        add_task(selection, task, place ? &tasks->at[place - 1] : NULL, table);
    }
    table_rank(table, "process");
}

void dump_build(struct selection *selection, const dump_entry_vec *dump_entries, struct table *out)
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
    SCOPED(drop_vec) dump_entry_vec tasks = {0};
    vec_each (dump_entry, dump_entries) {
        if (dump_entry->thread >= selection->result->threads.count)
            continue;
        if (dump_entry->seen.task)
            vec_push(&tasks, *dump_entry);
        else
            add_thread(selection, dump_entry, out);
    }
    table_rank(out, "order");
    table_rank(out, "process");
    out->appendix = NEW(struct table);
    out->appendix_name = "tasks";
    add_tasks(selection, &tasks, out->appendix);
}

void dump_write_json(const struct report *report, buffer *out)
{
    struct json json = {.out = out};
    json_begin_report(&json, "dump");
    json_end_report(&json, report->table, &report->selection->result->warnings, false);
}
