/* The global, static and thread-local variables of a binary. Every call may come from any thread.
 * DWARF has no index of data, so a large binary has only some of its units read: always the one
 * with the code at `code_address`. The others' variables are known by their symbols, with no type.
 */
#pragma once

#include "binary/dwarf/debug_info.h"

typedef struct {
    /* An ELF address, or for a thread-local one its distance from the executable's thread pointer,
     * which is negative. */
    uint64_t address;
    uint64_t size;
    uint64_t piece_offset; /* in the whole variable, where the compiler split it */
    const char *name;
    const DataType *type;
    bool is_thread_local;
} StaticVariable;

/* From symbols alone. */
bool static_symbol_at(Binary *binary, uint64_t address, StaticVariable *variable);
bool static_variable_at(Binary *binary, uint64_t code_address, uint64_t address,
                        StaticVariable *variable);
/* Those that the program can write. Returns an array of StaticVariable that the caller unrefs. */
GArray *static_variables(Binary *binary, uint64_t code_address);
