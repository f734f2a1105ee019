/* Remembers a process's recent whole stacks, to supply the callers of one that was cut short. */
#pragma once

#include "sampler/unwind/stack.h"

typedef struct StackHistory StackHistory;

StackHistory *stack_history_new(void);
void stack_history_free(StackHistory *history);

/* `frames` holds UnwoundFrame, innermost first. */
void stack_history_remember(StackHistory *history, const GArray *frames);
/* Appends the callers that the last frame had before, without their registers. */
bool stack_history_complete(const StackHistory *history, GArray *frames);
