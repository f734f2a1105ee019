/* What a finding says of the calls that the text could spawn. */
#pragma once

#include "planner/edits/tasks/tasking.h"
#include "profile/task_layout.h"

/* The task that stands for a member in a finding. */
Task member_task(const Member *member);
/* Whether the finding has it run beside what follows it. Without a word from `verify`, the lines
 * that the recording compared count. */
bool member_overlaps(const Group *group, guint index, const Finding *finding);
bool group_overlaps(const Group *group, const Finding *finding);
