/* The values and times of an interpreter's steps; its control flow is in interpreter.c. */
#pragma once

#include "static/interpreter.h"

void execute_steps(Interpreter *interpreter, IndexRange steps, Reach reach);
/* Sets a header's phis, all at once, from PHI_INITIAL or PHI_NEXT. */
void execute_header(Interpreter *interpreter, const SliceBlock *header, int arm);
/* Sets a block's phis from the edges that were taken to it. */
void execute_merges(Interpreter *interpreter, const SliceBlock *block);
/* Makes values wait for another. */
void execute_wait(Interpreter *interpreter, IndexRange steps, ValueId awaited);
/* Starts the local time of an iteration, which may not begin before the last one's exit test. */
void execute_restart_clock(Interpreter *interpreter, const SliceBlock *header, ValueId exit_test);
