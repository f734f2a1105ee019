/* A function's variables: read once, then selected by scope and by address. */
#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/reader/dwarf_function.h"
#include "binary/dwarf/reader/dwarf_index.h"
#include "binary/dwarf/reader/dwarf_layout.h"
#include "binary/dwarf/reader/dwarf_location.h"
#include "binary/dwarf/reader/dwarf_type.h"

typedef struct {
    Variable description;
    int scope;
    GArray *locations; /* of DwarfLocation */
} Declaration;

typedef struct {
    DebugFunction *function;
    FrameLayout layout;
    int scope;
    GHashTable *names;        /* those that the scope has declared so far */
    GHashTable *descriptions; /* a declaring entry -> Variable */
} VariableReader;

static void declaration_clear(void *declaration)
{
    g_array_unref(((Declaration *)declaration)->locations);
}

/* Every inlined copy of a variable has the same declaration. */
static Variable describe(VariableReader *reader, Die declared)
{
    const DwarfUnit *unit = reader->function->unit;
    void *key = unit_entry_key(unit, declared);
    Variable *description = g_hash_table_lookup(reader->descriptions, key);
    if (!description) {
        description = g_new(Variable, 1);
        *description =
            dwarf_describe_variable(declared, reader->function->language, unit->debug->strings);
        description->type = dwarf_type_of(unit->debug, declared, reader->function->language);
        g_hash_table_insert(reader->descriptions, key, description);
    }
    return *description;
}

static void read_declaration(VariableReader *reader, Die die)
{
    g_auto(Die) declared = die_holder_of(die, DW_AT_name);
    Declaration declaration = {.description = describe(reader, declared), .scope = reader->scope};
    if (!declaration.description.name)
        return;
    g_hash_table_add(reader->names, (char *)declaration.description.name);
    const Scope *scope = debug_function_scope(reader->function, reader->scope);
    declaration.description.depth = scope->depth;
    declaration.description.scope_address = scope->address;
    declaration.description.is_in_block = scope->is_block;
    /* The copy of a static local in an inlined call leaves its address to the origin. */
    declaration.locations =
        die_locations(&reader->layout, die_has(die, DW_AT_location) ? die : declared);
    g_array_append_val(reader->function->variables, declaration);
}

static bool is_variable(Die die)
{
    unsigned tag = die_tag(die);
    return (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
           !die_has(die, DW_AT_declaration);
}

static void read_children(VariableReader *reader, Die parent)
{
    for (g_auto(Die) die = die_first_child(parent); die.handle; die_advance(&die)) {
        unsigned tag = die_tag(die);
        if (is_variable(die))
            read_declaration(reader, die);
        if (tag != DW_TAG_common_block && tag != DW_TAG_GNU_formal_parameter_pack)
            continue;
        for (g_auto(Die) member = die_first_child(die); member.handle; die_advance(&member))
            read_declaration(reader, member);
    }
}

/* A copy of a function omits static locals, and in clang's output those optimised away. */
static void read_omitted(VariableReader *reader, Die scope)
{
    g_auto(Die) origin = die_reference(scope, DW_AT_abstract_origin);
    for (g_auto(Die) die = die_first_child(origin); die.handle; die_advance(&die)) {
        const char *name = is_variable(die) ? die_string(die, DW_AT_name) : NULL;
        if (name && !g_hash_table_contains(reader->names, name))
            read_declaration(reader, die);
    }
}

static void read_variables(DebugFunction *function)
{
    const DwarfUnit *unit = function->unit;
    g_auto(Die) entry = debug_function_entry(function, debug_function_scope(function, 0));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) descriptions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    uint64_t start =
        function->ranges->len > 0 ? g_array_index(function->ranges, AddressRange, 0).start : 0;
    VariableReader reader = {
        .function = function,
        .layout = frame_layout_read(unit->debug->binary, unit->root, entry, start),
        .names = names,
        .descriptions = descriptions,
    };
    function->variables = g_array_new(FALSE, FALSE, sizeof(Declaration));
    g_array_set_clear_func(function->variables, declaration_clear);
    for (; reader.scope < (int)function->scopes->len; reader.scope++) {
        g_auto(Die) die =
            debug_function_entry(function, debug_function_scope(function, reader.scope));
        g_hash_table_remove_all(names);
        read_children(&reader, die);
        read_omitted(&reader, die);
    }
}

/* The result never changes once read, so it can be used without the lock. */
static const DebugFunction *function_with_variables(Binary *binary, uint64_t address)
{
    DebugInfo *debug = debug_info_lock(binary);
    DebugFunction *function = unit_function_at(debug_unit_at(debug, address), address);
    if (function && !function->variables)
        read_variables(function);
    g_mutex_unlock(&debug->lock);
    return function;
}

static Variable variable_at(const Declaration *declaration, const DwarfLocation *location)
{
    Variable variable = declaration->description;
    variable.place = location->place;
    variable.dwarf_register = location->dwarf_register;
    variable.offset = location->offset;
    variable.place_start = location->start;
    variable.is_piece = location->piece_size > 0;
    variable.piece_offset = location->piece_offset;
    if (variable.is_piece)
        variable.size = location->piece_size;
    return variable;
}

static bool *mark_open_scopes(const DebugFunction *function, uint64_t address)
{
    bool *is_open = g_new0(bool, function->scopes->len);
    for (int index = debug_function_scope_at(function, address); index >= 0;
         index = debug_function_scope(function, index)->parent)
        is_open[index] = true;
    for (int index = 1; index < (int)function->scopes->len; index++) {
        const Scope *scope = debug_function_scope(function, index);
        is_open[index] |= scope->is_block && !scope->has_code && is_open[scope->parent];
    }
    return is_open;
}

static void append_places_at(const Declaration *declaration, uint64_t address, GArray *variables)
{
    unsigned length_before = variables->len;
    for (unsigned index = 0; index < declaration->locations->len; index++) {
        const DwarfLocation *location =
            &g_array_index(declaration->locations, DwarfLocation, index);
        Variable variable = variable_at(declaration, location);
        if (address >= location->start && address < location->end)
            g_array_append_val(variables, variable);
    }
    if (variables->len == length_before)
        g_array_append_vals(variables, &declaration->description, 1);
}

GArray *debug_variables(Binary *binary, uint64_t address)
{
    GArray *variables = g_array_new(FALSE, FALSE, sizeof(Variable));
    const DebugFunction *function = function_with_variables(binary, address);
    if (!function)
        return variables;
    g_autofree bool *is_open = mark_open_scopes(function, address);
    for (unsigned index = 0; index < function->variables->len; index++) {
        const Declaration *declaration = &g_array_index(function->variables, Declaration, index);
        if (is_open[declaration->scope])
            append_places_at(declaration, address, variables);
    }
    return variables;
}

static bool has_place_from(const GArray *variables, unsigned first, const Variable *variable)
{
    for (unsigned index = first; index < variables->len; index++) {
        const Variable *other = &g_array_index(variables, Variable, index);
        if (other->place == variable->place && other->offset == variable->offset &&
            other->dwarf_register == variable->dwarf_register && other->size == variable->size)
            return true;
    }
    return false;
}

static void append_frame_places(const Declaration *declaration, bool may_repeat, GArray *variables)
{
    unsigned first = variables->len;
    for (unsigned index = 0; index < declaration->locations->len; index++) {
        const DwarfLocation *location =
            &g_array_index(declaration->locations, DwarfLocation, index);
        Variable variable = variable_at(declaration, location);
        if (location->is_in_frame && (may_repeat || !has_place_from(variables, first, &variable)))
            g_array_append_val(variables, variable);
    }
}

static GArray *list_frame(Binary *binary, uint64_t address, bool may_repeat)
{
    GArray *variables = g_array_new(FALSE, FALSE, sizeof(Variable));
    const DebugFunction *function = function_with_variables(binary, address);
    for (unsigned index = 0; function && index < function->variables->len; index++)
        append_frame_places(&g_array_index(function->variables, Declaration, index), may_repeat,
                            variables);
    return variables;
}

GArray *debug_frame_variables(Binary *binary, uint64_t address)
{
    return list_frame(binary, address, false);
}

GArray *debug_frame_places(Binary *binary, uint64_t address)
{
    return list_frame(binary, address, true);
}
