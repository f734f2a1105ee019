/* Where the calls of one binary go, and whether they come back. */
#include "static/cfg/callees.h"

#include <string.h>

enum { MAX_TAIL_CALL_DEPTH = 8, MAX_STUB_BYTES = 16 };

typedef enum { RETURN_UNASKED, RETURN_POSSIBLE, RETURN_NEVER } Return;

struct Callees {
    Binary *binary;
    Lifter *lifter;
    bool holds_c_library;
    GHashTable *callee_by_address; /* of code or of a slot */
    GHashTable *return_by_address;
};

CodeSpan code_span_at(const Binary *binary, uint64_t address, uint64_t limit)
{
    CodeSpan code = {.address = address};
    code.bytes = binary_bytes(binary, address, &code.size);
    code.size = code.bytes ? MIN(code.size, limit) : 0;
    return code;
}

bool image_pointer_at(Binary *binary, uint64_t address, uint64_t *pointer)
{
    SlotTarget target;
    if (binary_slot_target(binary, address, &target)) {
        *pointer = target.address;
        return target.address != 0;
    }
    CodeSpan word = code_span_at(binary, address, sizeof *pointer);
    if (word.size < sizeof *pointer)
        return false;
    memcpy(pointer, word.bytes, sizeof *pointer);
    return true;
}

size_t cold_part_prefix(const Symbol *symbol)
{
    const char *suffix = symbol->name ? strstr(symbol->name, ".cold") : NULL;
    return suffix ? (size_t)(suffix - symbol->name) : 0;
}

static bool is_stub(const Symbol *symbol)
{
    return symbol->name && g_str_has_suffix(symbol->name, "@plt");
}

bool holds_c_library(Binary *binary)
{
    size_t count = 0;
    const Symbol *functions = binary_functions(binary, &count);
    for (size_t index = 0; index < count; index++)
        if (functions[index].name && g_str_has_prefix(functions[index].name, "__libc_start_") &&
            !is_stub(&functions[index]))
            return true;
    return false;
}

Callees *callees_new(Binary *binary, Lifter *lifter)
{
    Callees *callees = g_new(Callees, 1);
    *callees = (Callees){
        .binary = binary,
        .lifter = lifter,
        .holds_c_library = holds_c_library(binary),
        .callee_by_address = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .return_by_address = g_hash_table_new(NULL, NULL),
    };
    return callees;
}

void callees_free(Callees *callees)
{
    if (!callees)
        return;
    g_hash_table_unref(callees->callee_by_address);
    g_hash_table_unref(callees->return_by_address);
    g_free(callees);
}

/* A program may have its own `index` or `y1`, so a function that the binary defines is a library
 * routine only under a reserved name, or where the C library is linked in. */
static Callee named_callee(const Callees *callees, const char *name, uint64_t address)
{
    bool from_library = name && (address == 0 || name[0] == '_' || callees->holds_c_library);
    const LibraryRoutine *routine = from_library ? library_routine(name) : NULL;
    /* The source says printf where the binary has __printf_chk. */
    return (Callee){routine && (g_str_has_prefix(name, "__") || g_str_has_prefix(name, "_ZL")) &&
                            strstr(name, routine->name)
                        ? routine->name
                        : name,
                    address, routine};
}

/* A program's own operator new need not be safe for threads. */
static Callee defined_callee(Callees *callees, uint64_t address)
{
    const Symbol *symbol = binary_function_at(callees->binary, address);
    const char *name = symbol && symbol->address == address ? symbol->name : NULL;
    if (name && !callees->holds_c_library &&
        (g_str_has_prefix(name, "_Zn") || g_str_has_prefix(name, "_Zd")))
        return (Callee){name, address, NULL};
    return named_callee(callees, name, address);
}

static Callee read_slot(Callees *callees, uint64_t slot)
{
    SlotTarget target;
    uint64_t address = 0;
    if (binary_slot_target(callees->binary, slot, &target) && target.name)
        return named_callee(callees, target.name, target.address);
    if (image_pointer_at(callees->binary, slot, &address) &&
        binary_function_at(callees->binary, address))
        return defined_callee(callees, address);
    return (Callee){0};
}

static Callee remember(Callees *callees, uint64_t address, Callee callee)
{
    g_hash_table_insert(callees->callee_by_address, GSIZE_TO_POINTER(address),
                        g_memdup2(&callee, sizeof callee));
    return callee;
}

Callee callee_in_slot(Callees *callees, uint64_t slot)
{
    const Callee *known = g_hash_table_lookup(callees->callee_by_address, GSIZE_TO_POINTER(slot));
    if (known)
        return *known;
    bool fixed = binary_is_read_only(callees->binary, slot);
    return remember(callees, slot, fixed ? read_slot(callees, slot) : (Callee){0});
}

/* The slot that a PLT stub jumps through, or 0 for other code. */
static uint64_t slot_of_stub(Callees *callees, uint64_t address)
{
    const Symbol *symbol = binary_function_at(callees->binary, address);
    if (symbol && !is_stub(symbol))
        return 0;
    CodeSpan code = code_span_at(callees->binary, address, MAX_STUB_BYTES);
    Instruction instruction = {0};
    while (instruction.op_count == 0 && instruction.flow == FLOW_NEXT) {
        if (!lifter_skim(callees->lifter, code, &instruction))
            return 0;
        code_span_advance(&code, instruction.length);
    }
    return instruction.flow == FLOW_JUMP ? instruction.slot : 0;
}

Callee callee_at(Callees *callees, uint64_t address)
{
    const Callee *known =
        g_hash_table_lookup(callees->callee_by_address, GSIZE_TO_POINTER(address));
    if (known)
        return *known;
    uint64_t slot = slot_of_stub(callees, address);
    Callee callee = slot ? read_slot(callees, slot) : (Callee){0};
    return remember(callees, address,
                    callee.name || callee.address ? callee : defined_callee(callees, address));
}

static bool may_return(Callees *callees, const Callee *callee, int depth);

static bool jump_may_return(Callees *callees, const Symbol *symbol, const Instruction *jump,
                            int depth)
{
    if (jump->target - symbol->address < symbol->size)
        return false;
    Callee callee = {0};
    if (jump->target)
        callee = callee_at(callees, jump->target);
    else if (jump->slot)
        callee = callee_in_slot(callees, jump->slot);
    return may_return(callees, &callee, depth + 1);
}

/* Compilers leave no dead returns, so any return instruction counts, and no graph is needed. */
static bool code_may_return(Callees *callees, const Symbol *symbol, int depth)
{
    CodeSpan code = code_span_at(callees->binary, symbol->address, symbol->size);
    bool runs_off_end = true;
    while (code.size > 0) {
        Instruction instruction;
        if (!lifter_skim(callees->lifter, code, &instruction) || instruction.flow == FLOW_RETURN)
            return true;
        bool jumps = instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH;
        if (jumps && jump_may_return(callees, symbol, &instruction, depth))
            return true;
        if (instruction.flow != FLOW_NEXT || instruction.op_count > 0)
            runs_off_end = instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH;
        code_span_advance(&code, instruction.length);
    }
    return runs_off_end;
}

static bool may_return(Callees *callees, const Callee *callee, int depth)
{
    if (callee->routine)
        return callee->routine->kind != ROUTINE_NO_RETURN;
    const Symbol *symbol =
        callee->address ? binary_function_at(callees->binary, callee->address) : NULL;
    if (!symbol || depth > MAX_TAIL_CALL_DEPTH)
        return true;
    void *key = GSIZE_TO_POINTER(symbol->address);
    Return known = GPOINTER_TO_INT(g_hash_table_lookup(callees->return_by_address, key));
    if (known == RETURN_UNASKED) {
        /* A cycle of tail calls sees this answer, which is the safe one. */
        g_hash_table_insert(callees->return_by_address, key, GINT_TO_POINTER(RETURN_POSSIBLE));
        known = code_may_return(callees, symbol, depth) ? RETURN_POSSIBLE : RETURN_NEVER;
        g_hash_table_insert(callees->return_by_address, key, GINT_TO_POINTER(known));
    }
    return known == RETURN_POSSIBLE;
}

bool callee_may_return(Callees *callees, const Callee *callee)
{
    return may_return(callees, callee, 0);
}
