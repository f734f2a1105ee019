/* Finds where exception handlers rejoin their function, by following control from each landing pad
 * of its exception table. The handlers' own code is in no graph. */
#include "static/cfg/walk.h"

#include "binary/cfi/cfi.h"

static bool may_throw(const CodeWalk *walk, int step)
{
    const LibraryRoutine *routine = walk_step(walk, step)->callee.routine;
    return walk_step(walk, step)->reached && walk_instruction(walk, step)->flow == FLOW_CALL &&
           (!routine || routine->kind > ROUTINE_RELEASE);
}

static int first_thrower(CodeWalk *walk, const CfiCatch *range)
{
    for (int step = walk_step_at(walk, range->begin);
         step != NO_STEP && step < (int)walk->steps->len &&
         walk_instruction(walk, step)->address - range->begin < range->end - range->begin;
         step++)
        if (may_throw(walk, step))
            return step;
    return NO_STEP;
}

static bool goes_on(CodeWalk *walk, const Instruction *instruction)
{
    if (instruction->flow != FLOW_CALL)
        return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH;
    Callee callee = instruction->target ? callee_at(walk->callees, instruction->target)
                    : instruction->slot ? callee_in_slot(walk->callees, instruction->slot)
                                        : (Callee){0};
    return callee_may_return(walk->callees, &callee);
}

/* Code that an earlier handler shares has had its ways back listed already. */
static void follow_handler(CodeWalk *walk, uint64_t pad, uint64_t call, GArray *handlers)
{
    g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(uint64_t));
    g_array_append_val(waiting, pad);
    for (guint next = 0; next < waiting->len; next++) {
        Handler handler = {call, g_array_index(waiting, uint64_t, next)};
        int step = walk_step_at(walk, handler.resumes_at);
        if (step == NO_STEP || walk_step(walk, step)->visit == walk->visit)
            continue;
        walk_step(walk, step)->visit = walk->visit;
        const Instruction *instruction = walk_instruction(walk, step);
        uint64_t after = instruction->address + instruction->length;
        if (walk_step(walk, step)->reached || instruction->flow == FLOW_RETURN) {
            g_array_append_val(handlers, handler);
            continue;
        }
        if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
            g_array_append_val(waiting, instruction->target);
        if (goes_on(walk, instruction))
            g_array_append_val(waiting, after);
    }
}

GArray *walk_list_handlers(CodeWalk *walk)
{
    GArray *handlers = g_array_new(false, false, sizeof(Handler));
    walk->visit++;
    for (guint part = 0; part < walk->parts->len; part++) {
        g_autoptr(GArray) catches = cfi_catches(
            walk->binary, g_array_index(walk->parts, FunctionPart, part).symbol->address);
        for (guint i = 0; i < catches->len; i++) {
            const CfiCatch *range = &g_array_index(catches, CfiCatch, i);
            int call = first_thrower(walk, range);
            if (call != NO_STEP)
                follow_handler(walk, range->landing_pad, walk_instruction(walk, call)->address,
                               handlers);
        }
    }
    return handlers;
}
