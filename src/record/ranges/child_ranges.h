// Puts a child task into the ranges (spans of time that the program marks) that its parent was in when it
// created the child, for as long as those stay open. A task is known by the address of its
// contextvars.Context. This is a part of open_ranges.h, which explains the words.
#pragma once
#include "record/ranges/open_ranges.h"

// Lets a new task inherit. `of_parent` has the ranges that a sample of its parent would count for now.
void child_ranges_inherit(struct open_ranges *ranges, const struct thread_ranges *thread, uint64_t child,
                          const enclosing_range_vec *of_parent);
// Appends the inherited ranges that a sample of the task counts for.
void child_ranges_list(const struct open_ranges *ranges, const struct thread_ranges *thread, uint64_t child,
                       enclosing_range_vec *out);
// The task of the innermost open range that the task has inherited; or 0.
task_id child_ranges_parent_task(const struct open_ranges *ranges, const struct thread_ranges *thread,
                                 uint64_t child);
