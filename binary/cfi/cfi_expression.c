/* Evaluates a DWARF expression over symbolic values: a constant, a register plus a constant, or one
 * load plus a constant. That covers PLTs, signal frames and realigned stacks. The program counter
 * counts as a constant: loading keeps its low bits, which are all that a PLT's expression uses. */
#include "binary/cfi/cfi_expression.h"

#include <dwarf.h>

typedef enum { TERM_CONSTANT, TERM_SUM, TERM_LOAD } TermKind;

typedef struct {
    TermKind kind;
    uint64_t base;
    uint64_t load_offset;
    uint64_t constant; /* added last */
} CfiTerm;

enum { STACK_LIMIT = 16 };

typedef struct {
    Cursor code; /* failed once the expression leaves what terms can say */
    CfiTerm stack[STACK_LIMIT];
    size_t depth;
    uint64_t address;
    bool reads_address;
} Machine;

CfiRule cfi_rule_make(CfiRuleKind kind, uint64_t base, int64_t offset)
{
    if (base > CFI_BASE_CFA || offset < INT32_MIN || offset > INT32_MAX)
        return (CfiRule){.kind = CFI_RULE_UNKNOWN};
    return (CfiRule){.kind = kind, .base = (uint8_t)base, .offset = (int32_t)offset};
}

static void push(Machine *machine, CfiTerm term)
{
    if (machine->depth == STACK_LIMIT)
        cursor_fail(&machine->code);
    else
        machine->stack[machine->depth++] = term;
}

static void push_constant(Machine *machine, uint64_t value)
{
    push(machine, (CfiTerm){.kind = TERM_CONSTANT, .constant = value});
}

static CfiTerm pop(Machine *machine)
{
    if (machine->depth > 0)
        return machine->stack[--machine->depth];
    cursor_fail(&machine->code);
    return (CfiTerm){0};
}

static void push_register(Machine *machine, uint64_t number)
{
    uint64_t offset = (uint64_t)cursor_sleb(&machine->code);
    if (number == CFI_PROGRAM_COUNTER) {
        machine->reads_address = true;
        push_constant(machine, machine->address + offset);
    } else if (number < CFI_REGISTER_COUNT) {
        push(machine, (CfiTerm){.kind = TERM_SUM, .base = number, .constant = offset});
    } else {
        cursor_fail(&machine->code);
    }
}

static void dereference(Machine *machine)
{
    CfiTerm term = pop(machine);
    if (term.kind != TERM_SUM)
        cursor_fail(&machine->code);
    push(machine, (CfiTerm){.kind = TERM_LOAD, .base = term.base, .load_offset = term.constant});
}

static bool fold(uint64_t operation, uint64_t left, uint64_t right, uint64_t *result)
{
    switch (operation) {
    case DW_OP_and:
        *result = left & right;
        return true;
    case DW_OP_mul:
        *result = left * right;
        return true;
    case DW_OP_shl:
        *result = right < 64 ? left << right : 0;
        return true;
    case DW_OP_ge:
        *result = (int64_t)left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

static void combine(Machine *machine, uint64_t operation)
{
    CfiTerm right = pop(machine);
    CfiTerm left = pop(machine);
    if (operation == DW_OP_plus && left.kind == TERM_CONSTANT) {
        right.constant += left.constant;
        push(machine, right);
        return;
    }
    bool is_flat = right.kind == TERM_CONSTANT;
    if (operation == DW_OP_plus)
        left.constant += right.constant;
    else if (operation == DW_OP_minus)
        left.constant -= right.constant;
    else if (left.kind != TERM_CONSTANT ||
             !fold(operation, left.constant, right.constant, &left.constant))
        is_flat = false;
    if (!is_flat)
        cursor_fail(&machine->code);
    push(machine, left);
}

static void execute(Machine *machine, uint64_t operation)
{
    Cursor *code = &machine->code;
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
        push_constant(machine, operation - DW_OP_lit0);
    } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
        push_register(machine, operation - DW_OP_breg0);
    } else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
        /* These alternate unsigned and signed, doubling in width. */
        size_t size = (size_t)1 << (operation - DW_OP_const1u) / 2;
        bool is_signed = (operation - DW_OP_const1u) % 2;
        push_constant(machine, is_signed ? (uint64_t)cursor_signed(code, size)
                                         : cursor_unsigned(code, size));
    } else if (operation == DW_OP_constu) {
        push_constant(machine, cursor_uleb(code));
    } else if (operation == DW_OP_consts) {
        push_constant(machine, (uint64_t)cursor_sleb(code));
    } else if (operation == DW_OP_plus_uconst) {
        push_constant(machine, cursor_uleb(code));
        combine(machine, DW_OP_plus);
    } else if (operation == DW_OP_deref) {
        dereference(machine);
    } else if (operation == DW_OP_drop) {
        pop(machine);
    } else {
        combine(machine, operation);
    }
}

static CfiRule rule_of(CfiTerm term)
{
    int64_t constant = (int64_t)term.constant;
    if (term.kind == TERM_SUM)
        return cfi_rule_make(CFI_RULE_VALUE, term.base, constant);
    if (term.kind != TERM_LOAD || constant < INT16_MIN || constant > INT16_MAX)
        return (CfiRule){.kind = CFI_RULE_UNKNOWN};
    CfiRule rule = cfi_rule_make(CFI_RULE_LOAD, term.base, (int64_t)term.load_offset);
    rule.addend = (int16_t)constant;
    return rule;
}

CfiRule cfi_expression_reduce(Cursor code, CfiExpressionRole role, uint64_t address,
                              bool *reads_address)
{
    Machine machine = {.code = code, .address = address};
    if (role != CFI_EXPRESSION_CFA)
        push(&machine, (CfiTerm){.kind = TERM_SUM, .base = CFI_BASE_CFA});
    while (machine.code.left > 0)
        execute(&machine, cursor_unsigned(&machine.code, 1));
    if (role == CFI_EXPRESSION_LOCATION)
        dereference(&machine);
    CfiTerm result = pop(&machine);
    *reads_address = machine.reads_address && !machine.code.failed;
    return machine.code.failed ? (CfiRule){.kind = CFI_RULE_UNKNOWN} : rule_of(result);
}
