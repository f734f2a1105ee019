/* Questions about the accesses and dependences that a draft has left, and ways to remove them. */
#pragma once

#include "planner/edits/rewrite/draft.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare
#define FOR_EACH_VARIABLE(variable, trace)                                                 \
    for (TracedVariable **each_ = (TracedVariable **)(trace)->variables->pdata, *variable; \
         each_ < (TracedVariable **)(trace)->variables->pdata + (trace)->variables->len && \
         (variable = *each_);                                                              \
         each_++)
#define FOR_EACH_USE(use, variable)                            \
    for (const Use *use = (const Use *)(variable)->uses->data; \
         use && use < (const Use *)(variable)->uses->data + (variable)->uses->len; use++)
// NOLINTEND(bugprone-macro-parentheses)

typedef bool UseTest(const TracedVariable *variable, const Use *use, const void *context);

/* Whether it may change the memory. */
bool use_changes(const Use *use);
/* Whether one of a variable's uses changes memory that another reaches. */
bool uses_conflict(const Use *one, const Use *other);
bool dependence_names(const Dependence *dependence, const TracedVariable *variable);
/* Whether it is named after the variable, or one of its ends changes it. */
bool dependence_concerns(const Dependence *dependence, const TracedVariable *variable);
/* Whether a dependence that no clause removes concerns it. */
bool remainder_is_blocked_by(const Draft *draft, const TracedVariable *variable);

/* Whether the compiler could have kept in a register what one iteration stores and another loads.
 */
bool remainder_may_forward(const Draft *draft);
/* Takes out the values in registers that have no name, where the text shows all that they could be.
 * `refused` holds the TracedVariables that an edit will deal with in any case. */
void remainder_leave_registers_to_text(Draft *draft, GPtrArray *refused);

/* Takes out the uses that pass the test, or all where that is NULL. The variable then takes no
 * clause, which would hide it from the edit. False, and nothing goes, where they only read. */
bool remainder_remove_uses(Draft *draft, TracedVariable *variable, UseTest *test,
                           const void *context);
/* The same, and with them the variable's dependences whose kinds have their bit in `kinds`, unless
 * an access that is left could be one of their ends. */
void remainder_settle(Draft *draft, TracedVariable *variable, UseTest *test, const void *context,
                      unsigned kinds);
void remainder_remove_dependence(Draft *draft, guint index);
