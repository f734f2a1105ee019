/* One function's tree of blocks and inlined calls. */
#pragma once

#include "binary/dwarf/reader/dwarf_unit.h"

typedef struct {
    uint64_t offset;  /* of its entry */
    uint64_t address; /* the start of its longest range, or 0 */
    int parent;       /* -1 for the function itself, which comes first */
    int depth;        /* how many inlined calls deep it lies */
    bool is_block;    /* rather than the function or an inlined call */
    bool has_code;    /* a block without addresses is in scope wherever its parent is */
    /* For a function or a call: the callee, at the position of the call. Read on first use. */
    SourceFrame call;
} Scope;

struct DebugFunction {
    DwarfUnit *unit;
    Language language;
    GArray *scopes;    /* of Scope, parents first */
    GArray *ranges;    /* of AddressRange, owned by the index of a scope */
    GArray *variables; /* NULL until debug_variables.c reads them */
};

DebugFunction *debug_function_read(DwarfUnit *unit, uint64_t offset);
void debug_function_free(DebugFunction *function);
Scope *debug_function_scope(const DebugFunction *function, int index);
Die debug_function_entry(const DebugFunction *function, const Scope *scope);
/* The index of the innermost scope at an address. */
int debug_function_scope_at(const DebugFunction *function, uint64_t address);
const SourceFrame *debug_function_call(const DebugFunction *function, Scope *scope);
