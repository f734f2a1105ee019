/* Interprets call frame instructions (DWARF 5 section 6.4.2). */
#include "binary/cfi/cfi_program.h"

#include "binary/cfi/cfi_expression.h"

#include <dwarf.h>

typedef struct {
    CfiRow row;
    /* The CFA is kept as written, since each half of it can change alone. */
    uint64_t cfa_register;
    int64_t cfa_offset;
    Cursor cfa_expression; /* overrides both unless empty */
} State;

enum { REMEMBERED_LIMIT = 16, OPERAND_MASK = 0x3f };

typedef struct {
    const CfiEntry *entry;
    Cursor code;
    uint64_t address;
    State state;
    CfiRow initial;
    State *remembered;
    size_t remembered_count;
} Program;

/* Compilers mention a callee-saved register only once they save it. */
static CfiRow default_row(const CfiEntry *entry)
{
    static const int callee_saved[] = {3, CFI_FRAME_POINTER, 12, 13, 14, 15};
    CfiRow row = {.is_signal_frame = entry->is_signal_frame};
    for (size_t index = 0; index < G_N_ELEMENTS(callee_saved); index++)
        row.registers[callee_saved[index]].kind = CFI_RULE_SAME;
    row.registers[CFI_STACK_POINTER] = cfi_rule_make(CFI_RULE_VALUE, CFI_BASE_CFA, 0);
    return row;
}

static int64_t scaled(const Program *program, uint64_t factored)
{
    return (int64_t)(factored * (uint64_t)program->entry->data_alignment);
}

static int64_t read_offset(Program *program)
{
    return scaled(program, cursor_uleb(&program->code));
}

static int64_t read_signed_offset(Program *program)
{
    return scaled(program, (uint64_t)cursor_sleb(&program->code));
}

static Cursor read_block(Program *program)
{
    return cursor_take(&program->code, cursor_uleb(&program->code));
}

static CfiRule read_expression_rule(Program *program, CfiExpressionRole role)
{
    bool reads_address;
    CfiRule rule = cfi_expression_reduce(read_block(program), role, 0, &reads_address);
    return reads_address ? (CfiRule){.kind = CFI_RULE_UNKNOWN} : rule;
}

static CfiRule register_plus(uint64_t number, int64_t offset)
{
    return cfi_rule_make(CFI_RULE_VALUE, number < CFI_REGISTER_COUNT ? number : UINT64_MAX, offset);
}

static CfiRule read_rule(Program *program, uint64_t operation, uint64_t number)
{
    switch (operation) {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
        return cfi_rule_make(CFI_RULE_LOAD, CFI_BASE_CFA, read_offset(program));
    case DW_CFA_offset_extended_sf:
        return cfi_rule_make(CFI_RULE_LOAD, CFI_BASE_CFA, read_signed_offset(program));
    case DW_CFA_val_offset:
        return cfi_rule_make(CFI_RULE_VALUE, CFI_BASE_CFA, read_offset(program));
    case DW_CFA_val_offset_sf:
        return cfi_rule_make(CFI_RULE_VALUE, CFI_BASE_CFA, read_signed_offset(program));
    case DW_CFA_register:
        return register_plus(cursor_uleb(&program->code), 0);
    case DW_CFA_expression:
        return read_expression_rule(program, CFI_EXPRESSION_LOCATION);
    case DW_CFA_val_expression:
        return read_expression_rule(program, CFI_EXPRESSION_VALUE);
    case DW_CFA_undefined:
        return (CfiRule){.kind = CFI_RULE_UNDEFINED};
    case DW_CFA_same_value:
        return (CfiRule){.kind = CFI_RULE_SAME};
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
        return program->initial.registers[MIN(number, CFI_REGISTER_COUNT - 1)];
    default:
        cursor_fail(&program->code);
        return (CfiRule){.kind = CFI_RULE_UNKNOWN};
    }
}

static void set_register(Program *program, uint64_t operation, uint64_t number)
{
    CfiRule rule = read_rule(program, operation, number);
    if (number < CFI_REGISTER_COUNT)
        program->state.row.registers[number] = rule;
}

static void set_cfa_register(Program *program)
{
    program->state.cfa_register = cursor_uleb(&program->code);
    program->state.cfa_expression = cursor_over(NULL, 0);
}

static void remember_state(Program *program)
{
    if (program->remembered_count == REMEMBERED_LIMIT)
        cursor_fail(&program->code);
    else
        program->remembered[program->remembered_count++] = program->state;
}

static void restore_state(Program *program)
{
    if (program->remembered_count == 0)
        cursor_fail(&program->code);
    else
        program->state = program->remembered[--program->remembered_count];
}

static void change_state(Program *program, uint64_t operation)
{
    Cursor *code = &program->code;
    switch (operation) {
    case DW_CFA_nop:
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(code);
        break;
    case DW_CFA_remember_state:
        remember_state(program);
        break;
    case DW_CFA_restore_state:
        restore_state(program);
        break;
    case DW_CFA_def_cfa:
        set_cfa_register(program);
        program->state.cfa_offset = (int64_t)cursor_uleb(code);
        break;
    case DW_CFA_def_cfa_sf:
        set_cfa_register(program);
        program->state.cfa_offset = read_signed_offset(program);
        break;
    case DW_CFA_def_cfa_register:
        set_cfa_register(program);
        break;
    case DW_CFA_def_cfa_offset:
        program->state.cfa_offset = (int64_t)cursor_uleb(code);
        break;
    case DW_CFA_def_cfa_offset_sf:
        program->state.cfa_offset = read_signed_offset(program);
        break;
    case DW_CFA_def_cfa_expression:
        program->state.cfa_expression = read_block(program);
        break;
    default:
        set_register(program, operation, cursor_uleb(code));
    }
}

/* Executes one instruction and returns the address at which the next one applies. */
static uint64_t execute(Program *program)
{
    const CfiEntry *entry = program->entry;
    uint64_t operation = cursor_unsigned(&program->code, 1);
    uint64_t packed_operation = operation & ~(uint64_t)OPERAND_MASK;
    uint64_t advance = 0;
    if (operation == DW_CFA_set_loc)
        return cfi_read_pointer(entry->section, &program->code, entry->pointer_encoding);
    if (packed_operation == DW_CFA_advance_loc)
        advance = operation & OPERAND_MASK;
    else if (packed_operation != 0)
        set_register(program, packed_operation, operation & OPERAND_MASK);
    else if (operation >= DW_CFA_advance_loc1 && operation <= DW_CFA_advance_loc4)
        advance = cursor_unsigned(&program->code, (size_t)1 << (operation - DW_CFA_advance_loc1));
    else
        change_state(program, operation);
    return program->address + advance * entry->code_alignment;
}

/* A CFA that depends on the program counter makes a row of every address. */
static bool visit_rows(State *state, uint64_t start, uint64_t end, CfiRowVisitor visit,
                       void *context)
{
    while (start < end) {
        bool reads_address = false;
        state->row.cfa = state->cfa_expression.left > 0
                             ? cfi_expression_reduce(state->cfa_expression, CFI_EXPRESSION_CFA,
                                                     start, &reads_address)
                             : register_plus(state->cfa_register, state->cfa_offset);
        uint64_t row_end = reads_address ? start + 1 : end;
        if (!visit(context, start, row_end, &state->row))
            return false;
        start = row_end;
    }
    return true;
}

void cfi_program_run(const CfiEntry *entry, uint64_t from, CfiRowVisitor visit, void *context)
{
    State remembered[REMEMBERED_LIMIT];
    Program program = {
        .entry = entry,
        .code = entry->initial_instructions,
        .address = entry->address,
        .state = {.row = default_row(entry), .cfa_register = UINT64_MAX},
        .remembered = remembered,
    };
    while (program.code.left > 0)
        execute(&program);
    if (program.code.failed)
        return;
    program.initial = program.state.row;
    program.code = entry->instructions;

    uint64_t end = entry->address + entry->size;
    while (program.address < end) {
        uint64_t next = program.code.left > 0 ? execute(&program) : end;
        if (program.code.failed || next < program.address ||
            !visit_rows(&program.state, MAX(program.address, from), MIN(next, end), visit, context))
            return;
        program.address = next;
    }
}
