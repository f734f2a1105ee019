/* Recognises the branch of `if (x < *least) *least = x`: one side does a single store and then
 * joins the other. */
#include "trace/analysis/state.h"

enum { MAX_GUARDED_INSTRUCTIONS = 8, LONGEST_INSTRUCTION = 15 };

static bool lift_at(TraceCode *code, uint64_t address, Instruction *instruction, MicroOp *ops)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    size_t size = code->map.read(code->map.context, address, bytes, sizeof bytes);
    return size && lifter_lift(code->lifter, (CodeSpan){bytes, size, address}, instruction, ops);
}

/* A constant or a sum could be a flag or a count, which the rest of the iteration may look at. */
static bool only_moves(const Instruction *instruction, int *stores)
{
    for (int i = 0; i < instruction->op_count; i++) {
        const MicroOp *op = &instruction->ops[i];
        bool is_copy = (op->opcode == OP_COPY || op->opcode == OP_LOAD) &&
                       op->arguments[0].kind != ARGUMENT_CONSTANT;
        *stores += op->opcode == OP_STORE;
        if (op->opcode == OP_STORE ? op->arguments[1].kind != ARGUMENT_LOCATION
                                   : !is_copy && op->result < LOCATION_TEMPORARY)
            return false;
    }
    return true;
}

static uint64_t only_store(TraceCode *code, uint64_t address, uint64_t join)
{
    MicroOp ops[LIFTER_MAX_OPS];
    Instruction instruction;
    uint64_t store = 0;
    int stores = 0;
    for (int i = 0; i < MAX_GUARDED_INSTRUCTIONS && address != join; i++) {
        int before = stores;
        if (!lift_at(code, address, &instruction, ops) || !only_moves(&instruction, &stores))
            return 0;
        store = stores > before ? address : store;
        if (instruction.flow == FLOW_RETURN)
            return stores == 1 && lift_at(code, join, &instruction, ops) &&
                           instruction.flow == FLOW_RETURN
                       ? store
                       : 0;
        if (instruction.flow != FLOW_NEXT && (instruction.flow != FLOW_JUMP || !instruction.target))
            return 0;
        address = instruction.flow == FLOW_JUMP ? instruction.target : address + instruction.length;
    }
    return address == join && stores == 1 ? store : 0;
}

Guard guard_of_branch(TraceCode *code, const Instruction *branch)
{
    uint64_t next = branch->address + branch->length;
    uint64_t store = only_store(code, next, branch->target);
    return store ? (Guard){store, true} : (Guard){only_store(code, branch->target, next), false};
}
