#include "record/tasks/task_choice.h"

#include "common/base/hash.h"

// Neighbours in the list mostly lie in the same pages, so they are chosen together, as a block.
enum { BLOCK = 4, MOST_FOLLOWED = 16, MOST_STACKS = 4096 };

// Multiples of the golden ratio are spread evenly around a circle, however many are taken.
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static void begin_cycle(struct task_choice *choice)
{
    choice->covered = 0;
    choice->followed.count = choice->counts.count = 0;
    idmap_fini(&choice->is_followed);
    idmap_fini(&choice->by_stack);
}

// The followed tasks change only between cycles, when every task has been read equally often.
static void follow_rare_tasks(struct task_choice *choice)
{
    size_t stack_count = choice->counts.count;
    begin_cycle(choice);
    for (size_t i = 0; i < stack_count; i++) {
        const struct stack_count *stack = &choice->counts.at[i];
        for (size_t k = 0; stack->count <= COUNT_OF(stack->tasks) && k < stack->count; k++) {
            if (choice->followed.count < MOST_FOLLOWED && !task_choice_follows(choice, stack->tasks[k])) {
                vec_push(&choice->followed, stack->tasks[k]);
                idmap_put(&choice->is_followed, stack->tasks[k], 1);
            }
        }
    }
}

void task_choice_begin(struct task_choice *choice, double share)
{
    if (share >= 1)
        begin_cycle(choice);
    else if (choice->covered >= 1)
        follow_rare_tasks(choice);
    choice->start = choice->width ? choice->start + choice->width : hash_mix((uint64_t)clock_now_ns());
    choice->width = share >= 1 ? UINT64_MAX : (uint64_t)(share * 0x1p64);
    choice->covered += share;
}

size_t task_choice_next(const struct task_choice *choice, size_t index, size_t count)
{
    while (index < count && index / BLOCK * GOLDEN_RATIO - choice->start > choice->width)
        index += BLOCK - index % BLOCK;
    return MIN(index, count);
}

void task_choice_note(struct task_choice *choice, uint64_t task, uint64_t stack)
{
    // A followed task counts once in a cycle too: in its last look.
    if (choice->covered < 1 && task_choice_follows(choice, task))
        return;
    uint32_t position = idmap_get(&choice->by_stack, stack);
    if (!position && choice->counts.count == MOST_STACKS)
        return;
    if (!position) {
        vec_push(&choice->counts, {0});
        position = (uint32_t)choice->counts.count;
        idmap_put(&choice->by_stack, stack, position);
    }
    struct stack_count *known = &choice->counts.at[position - 1];
    if (known->count < COUNT_OF(known->tasks))
        known->tasks[known->count] = task;
    known->count++;
}

void task_choice_fini(struct task_choice *choice)
{
    begin_cycle(choice);
    vec_fini(&choice->followed);
    vec_fini(&choice->counts);
}
