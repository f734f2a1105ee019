/* Runs instructions and library routines on a private copy of a process's state, and tells a
 * History of every access and of every use of a call's result. */
#pragma once

#include "static/cfg.h"
#include "static/fold.h"
#include "static/task_history.h"

enum { WORD_BYTES = 32 };

typedef struct {
    uint64_t bits[WORD_BYTES / 8]; /* flags are held as the two arguments that set them */
    int known;                     /* how many of the low bytes are right */
    CallId source;
    Operation flags;
} Word;

typedef struct {
    History history;
    Word locations[LOCATION_LIMIT];
    uint64_t bias;       /* of the image whose code is running */
    bool is_in_function; /* that code is the recursive function's own */
    uint64_t next_allocation;
    bool needs_bytes; /* a store split one of the history's groups of bytes */
} TaskMachine;

static inline Word word_of(uint64_t bits)
{
    return (Word){.bits = {bits}, .known = WORD_BYTES};
}

/* Each of these gives false where the rehearsal cannot go on. */
bool task_machine_run(TaskMachine *machine, const CfgBlock *block, int first_instruction);
bool task_machine_call_routine(TaskMachine *machine, const Routine *routine);
/* Gets a value that steers the program: an address, a length or a condition. */
bool task_machine_steer(TaskMachine *machine, const Word *word, int size, uint64_t *bits);

Word task_machine_load(TaskMachine *machine, uint64_t address, int size);
void task_machine_store(TaskMachine *machine, uint64_t address, int size, const Word *word);
bool task_machine_copy(TaskMachine *machine, const Word *to, const Word *from, const Word *length);
/* Repeats the low `lane` bytes of a word. */
bool task_machine_fill(TaskMachine *machine, const Word *to, const Word *word, int lane,
                       const Word *length);
/* Takes note that a value is computed with, and returns the source that the result inherits. */
CallId task_machine_use(TaskMachine *machine, const Word *word);
