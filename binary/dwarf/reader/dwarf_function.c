/* Reads the scopes of one function, and names the functions among them. */
#include "binary/dwarf/reader/dwarf_function.h"

#include "binary/binary.h"

Scope *debug_function_scope(const DebugFunction *function, int index)
{
    return &g_array_index(function->scopes, Scope, index);
}

Die debug_function_entry(const DebugFunction *function, const Scope *scope)
{
    return die_at(function->unit->contents.file, scope->offset);
}

static bool is_block(unsigned tag)
{
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static void read_scope(DebugFunction *function, Die die, int parent, int nesting)
{
    int index = (int)function->scopes->len;
    Scope scope = {.offset = die_offset(die),
                   .parent = parent,
                   .is_block = is_block(die_tag(die)),
                   .has_code = die_has_code(die)};
    if (parent >= 0)
        scope.depth = debug_function_scope(function, parent)->depth + !scope.is_block;
    unsigned first = function->ranges->len;
    die_append_ranges(function->unit->root, die, (uint64_t)index, function->ranges);
    uint64_t longest = 0;
    for (unsigned i = first; i < function->ranges->len; i++) {
        const AddressRange *range = &g_array_index(function->ranges, AddressRange, i);
        if (range->end - range->start > longest)
            longest = range->end - range->start, scope.address = range->start;
    }
    g_array_append_val(function->scopes, scope);
    for (g_auto(Die) child = die_first_child(die); child.handle; die_advance(&child)) {
        unsigned tag = die_tag(child);
        if (nesting < DIE_DEPTH_LIMIT && (tag == DW_TAG_inlined_subroutine || is_block(tag)))
            read_scope(function, child, index, nesting + 1);
    }
}

DebugFunction *debug_function_read(DwarfUnit *unit, uint64_t offset)
{
    DebugFunction *function = g_new0(DebugFunction, 1);
    function->unit = unit;
    function->scopes = g_array_new(FALSE, FALSE, sizeof(Scope));
    function->ranges = g_array_new(FALSE, FALSE, sizeof(AddressRange));
    g_auto(Die) die = die_at(unit->contents.file, offset);
    read_scope(function, die, -1, 0);

    /* Link-time optimisation mixes languages in one unit, but leaves names where they were. */
    g_auto(Die) declaration = die_holder_of(die, DW_AT_name);
    function->language = die_language(declaration);
    if (function->language == LANGUAGE_UNKNOWN)
        function->language = die_language(die);
    return function;
}

void debug_function_free(DebugFunction *function)
{
    g_array_unref(function->scopes);
    g_array_unref(function->ranges);
    if (function->variables)
        g_array_unref(function->variables);
    g_free(function);
}

int debug_function_scope_at(const DebugFunction *function, uint64_t address)
{
    /* gcc lets a call's ranges stray outside its block's, so every range is tried. */
    int best = 0;
    for (unsigned index = 0; index < function->ranges->len; index++) {
        const AddressRange *range = &g_array_index(function->ranges, AddressRange, index);
        if (address >= range->start && address < range->end &&
            debug_function_scope(function, (int)range->owner)->depth >=
                debug_function_scope(function, best)->depth)
            best = (int)range->owner;
    }
    return best;
}

static const char *read_function_name(Die die, GStringChunk *strings)
{
    const char *name = die_string(die, DW_AT_name);
    const char *symbol = die_string(die, DW_AT_linkage_name);
    if (!symbol)
        symbol = die_string(die, DW_AT_MIPS_linkage_name);
    /* Only C++ and Rust symbols say more than the name does. */
    bool is_qualified =
        symbol && (g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R"));
    g_autofree char *demangled = is_qualified || !name ? symbol_demangle(symbol) : NULL;
    if (demangled && (!name || !g_str_equal(demangled, symbol)))
        return g_string_chunk_insert_const(strings, demangled);
    g_autofree char *brief = symbol_abbreviate(name ? name : "(unnamed)");
    return g_string_chunk_insert_const(strings, brief);
}

/* A function that is inlined in many places is named once. */
static SourceFrame describe_callee(const DwarfUnit *unit, Die die)
{
    g_auto(Die) origin = die_reference(die, DW_AT_abstract_origin);
    Die callee = origin.handle ? origin : die;
    SourceFrame *frame = g_hash_table_lookup(unit->callees, unit_entry_key(unit, callee));
    if (!frame) {
        frame = g_new0(SourceFrame, 1);
        frame->function = read_function_name(callee, unit->debug->strings);
        frame->function_line = die_number(callee, DW_AT_decl_line);
        g_hash_table_insert(unit->callees, unit_entry_key(unit, callee), frame);
    }
    return *frame;
}

const SourceFrame *debug_function_call(const DebugFunction *function, Scope *scope)
{
    SourceFrame *call = &scope->call;
    if (call->function)
        return call;
    const DwarfUnit *unit = function->unit;
    g_auto(Die) die = debug_function_entry(function, scope);
    *call = describe_callee(unit, die);
    /* Each split file counts its offsets from zero. */
    call->instance = scope->offset + (unit->split_path ? die_offset(unit->root) << 32 : 0);
    if (scope->parent >= 0) {
        call->file = line_table_file(unit->lines, (uint64_t)die_number(die, DW_AT_call_file));
        call->line = die_number(die, DW_AT_call_line);
        call->column = die_number(die, DW_AT_call_column);
    }
    return call;
}
