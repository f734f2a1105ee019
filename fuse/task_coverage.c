/* Coverage is by source line, since a compiler makes many copies of one, and few of them run. */
#include "fuse/task_coverage.h"

#include "binary/debug_info.h"
#include "fuse/runtime_library.h"
#include "static/abi.h"

typedef struct {
    const RecursionFacts *facts;
    GHashTable *tried;   /* the set of lines */
    GHashTable *untried; /* from a line to its CodeAddress */
} Coverage;

static uint64_t location_bit(Argument argument)
{
    return argument.kind == ARGUMENT_LOCATION && argument.location < LOCATION_GENERAL_COUNT
               ? UINT64_C(1) << argument.location
               : 0;
}

/* The stack pointer, and the register that the prologue copies it to if it saved that first. */
static uint64_t frame_registers(const Cfg *cfg)
{
    enum { PROLOGUE_LENGTH = 3 };
    uint64_t stack = UINT64_C(1) << abi.stack_pointer, registers = stack;
    for (int i = 0; i < MIN(cfg->blocks[0].instruction_count, PROLOGUE_LENGTH); i++) {
        const Instruction *instruction = &cfg->blocks[0].instructions[i];
        if (instruction->op_count == 1 && instruction->ops->opcode == OP_COPY &&
            location_bit(instruction->ops->arguments[0]) == stack &&
            instruction->ops->result < LOCATION_GENERAL_COUNT)
            registers |= UINT64_C(1) << instruction->ops->result;
    }
    return registers;
}

/* Loads matter only where something is written. Spills and constants never do. */
static bool touches_shared_memory(const Coverage *coverage, const Cfg *cfg,
                                  const Instruction *instruction)
{
    bool has_access = false;
    uint64_t frame = frame_registers(cfg);
    for (int i = 0; i < instruction->op_count; i++) {
        const MicroOp *op = &instruction->ops[i];
        Argument base = op->arguments[0];
        if (op->opcode == OP_ORDERED || op->opcode == OP_UNKNOWN)
            return true;
        if (!has_access && op->opcode != OP_FLAGS_SUB &&
            (location_bit(base) & frame ||
             (base.kind == ARGUMENT_IMAGE_ADDRESS && binary_is_read_only(cfg->binary, base.value))))
            return false;
        bool is_load = op->opcode == OP_LOAD || op->opcode == OP_GATHER;
        has_access |= is_load ? coverage->facts->writes_shared
                              : op->opcode >= OP_STORE && op->opcode <= OP_FILL_MEMORY;
    }
    return has_access;
}

static bool makes_risky_call(const Coverage *coverage, const CfgBlock *block)
{
    const Routine *routine = block->callee.routine;
    if (block->end != BLOCK_CALLS && block->end != BLOCK_TAIL_CALLS)
        return false;
    if (routine)
        return routine->kind > ROUTINE_RELEASE || routine->effects[0].reads ||
               routine->effects[0].writes;
    return block->callee.address != coverage->facts->function->symbol->address;
}

/* The standard library's wrappers count as the line that uses them. */
static gpointer line_key(CodeAddress code)
{
    size_t count;
    const SourceFrame *frames = debug_frames(code.binary, code.address, &count);
    while (count > 1 && runtime_is_library_source(frames[count - 1].file))
        count--;
    if (count == 0)
        return GSIZE_TO_POINTER(code.address ^ GPOINTER_TO_SIZE(code.binary));
    const SourceFrame *frame = &frames[count - 1];
    gsize file = frame->file ? g_str_hash(frame->file) : 0;
    return frame->line ? GSIZE_TO_POINTER(file << 32 | (gsize)frame->line) : NULL;
}

static void note_instruction(Coverage *coverage, CodeAddress code, bool is_exercised)
{
    gpointer line = line_key(code);
    if (line && is_exercised)
        g_hash_table_add(coverage->tried, line);
    else if (line)
        g_hash_table_insert(coverage->untried, line, g_memdup2(&code, sizeof code));
}

/* Paths that end the program order nothing. */
static bool *find_returning_blocks(const Cfg *cfg)
{
    bool *returns = g_new0(bool, cfg->block_count);
    for (int i = cfg->forest->order_count - 1; i >= 0; i--) {
        int block = cfg->forest->order[i];
        returns[block] = cfg->blocks[block].end == BLOCK_RETURNS ||
                         cfg->blocks[block].end == BLOCK_TAIL_CALLS ||
                         cfg->forest->loop_of[block] != NO_LOOP;
        for (int edge = cfg->flow.first[block]; edge < cfg->flow.first[block + 1]; edge++)
            returns[block] |= returns[cfg->flow.targets[edge]];
    }
    return returns;
}

static void note_function(gpointer key, gpointer value, gpointer data)
{
    const Cfg *cfg = key;
    const bool *is_exercised = value;
    g_autofree bool *returns = find_returning_blocks(cfg);
    for (int index = 0; index < cfg->block_count; index++) {
        const CfgBlock *block = &cfg->blocks[index];
        for (int i = 0; returns[index] && i < block->instruction_count; i++)
            if (touches_shared_memory(data, cfg, &block->instructions[i]) ||
                (i == block->instruction_count - 1 && makes_risky_call(data, block)))
                note_instruction(data, (CodeAddress){cfg->binary, block->instructions[i].address},
                                 is_exercised[index]);
    }
}

CodeAddress recursion_unexercised_code(const RecursionFacts *facts)
{
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) untried = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_foreach(facts->exercised, note_function, &(Coverage){facts, tried, untried});
    CodeAddress first = {NULL, UINT64_MAX};
    GHashTableIter iterator;
    gpointer line, code;
    g_hash_table_iter_init(&iterator, untried);
    while (g_hash_table_iter_next(&iterator, &line, &code))
        if (!g_hash_table_contains(tried, line) && ((CodeAddress *)code)->address < first.address)
            first = *(CodeAddress *)code;
    return first;
}
