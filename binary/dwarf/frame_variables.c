/* Evaluates each variable's place against a frame's registers, and compares its scope with a loop's
 * statement: by inlined instance, then by line, since optimised blocks have no tidy ranges. */
#include "binary/dwarf/frame_variables.h"

static SourceFrame source_frame(Binary *binary, uint64_t address, int depth)
{
    size_t count = 0;
    const SourceFrame *frames = binary ? debug_frames(binary, address, &count) : NULL;
    return (size_t)depth < count ? frames[depth] : (SourceFrame){0};
}

bool frames_share_function(const StackFrame *first, const StackFrame *second)
{
    return first->binary && first->binary == second->binary &&
           source_frame(first->binary, first->address, 0).instance ==
               source_frame(second->binary, second->address, 0).instance;
}

bool frame_is_in_loop(const StackFrame *frame, const LoopScope *loop)
{
    SourceFrame now = source_frame(frame->binary, frame->address, loop->depth);
    SourceFrame header = source_frame(loop->header.binary, loop->header.address, loop->depth);
    return now.instance == header.instance && now.line > 0 && now.line >= loop->line &&
           now.line <= loop->end_line;
}

/* Of the variables on a loop's own line, only a range's element is new in each iteration. The
 * compiler's variables for the range stand next to it. */
static bool is_range_element(const GArray *variables, unsigned index, Language language)
{
    const Variable *variable = &g_array_index(variables, Variable, index);
    if (language == LANGUAGE_RUST)
        return !g_str_equal(variable->name, "iter");
    return !variable->is_artificial &&
           ((index > 0 && g_str_has_prefix(variable[-1].name, "__end")) ||
            (index + 1 < variables->len && g_str_equal(variable[1].name, "__for_range")));
}

/* `address` is one in the variable's scope. */
static Declared relate_to_loop(const LoopScope *loop, const GArray *variables, unsigned index,
                               uint64_t address)
{
    const Variable *variable = &g_array_index(variables, Variable, index);
    int depth = MIN(variable->depth, loop->depth);
    SourceFrame there = source_frame(loop->header.binary, address, depth);
    SourceFrame here = source_frame(loop->header.binary, loop->header.address, depth);
    if (variable->depth > 0 && here.function && there.instance != here.instance)
        return DECLARED_ELSEWHERE;
    bool is_in_callee = variable->depth > loop->depth;
    if (variable->depth < loop->depth || loop->line == 0)
        return is_in_callee ? DECLARED_IN_BODY : DECLARED_AROUND;
    int line = is_in_callee ? there.line : variable->line;
    if (line < loop->line)
        return is_in_callee ? DECLARED_ELSEWHERE : DECLARED_AROUND;
    if (loop->end_line > 0 && line > loop->end_line)
        return DECLARED_ELSEWHERE;
    if (is_in_callee)
        return DECLARED_IN_BODY;
    /* Fortran declares implicitly at the first use, and gcc wraps an inlined body in a block. */
    Language language = debug_language(loop->header.binary, loop->header.address);
    if (!variable->is_in_block || (language == LANGUAGE_FORTRAN && depth > 0))
        return DECLARED_AROUND;
    bool is_in_body =
        line > loop->line ? loop->end_line > 0 : is_range_element(variables, index, language);
    return is_in_body ? DECLARED_IN_BODY : DECLARED_BY_LOOP;
}

static void place(const FrameReader *reader, const StackFrame *frame, PlacedVariable *placed)
{
    const Variable *variable = &placed->variable;
    unsigned number = (unsigned)variable->dwarf_register;
    bool is_known = number < CFI_PROGRAM_COUNTER && frame->registers.known >> number & 1;
    if (variable->place == PLACE_REGISTER && is_known)
        placed->value = frame->registers.values[number];
    if (variable->place == PLACE_RELATIVE && is_known)
        placed->address = frame->registers.values[number] + (uint64_t)variable->offset;
    if (variable->place == PLACE_CFA || variable->place == PLACE_BEHIND_CFA)
        placed->address = frame->cfa + (uint64_t)variable->offset;
    if (variable->place == PLACE_BEHIND_CFA &&
        !reader->read_word(reader->context, placed->address, &placed->address))
        placed->address = 0;
}

static int compare_nearness(const void *left, const void *right)
{
    const PlacedVariable *first = left;
    const PlacedVariable *second = right;
    int deeper = first->variable.depth - second->variable.depth;
    if (first->declared != second->declared)
        return (int)first->declared - (int)second->declared;
    return first->declared == DECLARED_AROUND ? -deeper : deeper;
}

static GArray *place_all(const FrameReader *reader, const StackFrame *frame, const LoopScope *loop,
                         GArray *(*list)(Binary *, uint64_t))
{
    GArray *result = g_array_new(FALSE, FALSE, sizeof(PlacedVariable));
    g_autoptr(GArray) variables = frame->binary ? list(frame->binary, frame->address) : NULL;
    for (unsigned index = 0; variables && index < variables->len; index++) {
        PlacedVariable placed = {.variable = g_array_index(variables, Variable, index)};
        const Variable *variable = &placed.variable;
        bool is_in_scope = list == debug_variables || !variable->scope_address;
        uint64_t address = is_in_scope ? frame->address : variable->scope_address;
        SourceFrame source = source_frame(frame->binary, address, variable->depth);
        if (!reader->is_library_source(source.file) && !g_str_has_prefix(variable->name, "__") &&
            !strchr(variable->name, '.'))
            placed.name = g_intern_string(variable->name);
        if (g_str_equal(variable->name, "__closure"))
            placed.name = g_intern_static_string("this");
        if (loop)
            placed.declared = relate_to_loop(loop, variables, index, address);
        else if (source.line > 0 && variable->line > source.line)
            placed.declared = DECLARED_ELSEWHERE;
        place(reader, frame, &placed);
        g_array_append_val(result, placed);
    }
    g_array_sort(result, compare_nearness);
    return result;
}

GArray *frame_variables(const FrameReader *reader, const StackFrame *frame, const LoopScope *loop)
{
    return place_all(reader, frame, loop, debug_variables);
}

GArray *loop_frame_variables(const FrameReader *reader, const LoopScope *loop)
{
    return place_all(reader, &loop->header, loop, debug_frame_places);
}

/* An inlined callee's name for it gives way to its caller's, which comes later. */
const char *frame_pointer_variable(const FrameReader *reader, const StackFrame *frame,
                                   uint32_t registers)
{
    g_autoptr(GArray) variables = frame_variables(reader, frame, NULL);
    const PlacedVariable *found = NULL;
    for (unsigned index = 0; index < variables->len; index++) {
        const PlacedVariable *placed = &g_array_index(variables, PlacedVariable, index);
        const Variable *variable = &placed->variable;
        unsigned number = (unsigned)variable->dwarf_register;
        if (!placed->name || g_str_equal(placed->name, "this") || number >= CFI_PROGRAM_COUNTER ||
            !(registers >> number & 1) || (found && found->variable.depth == variable->depth))
            continue;
        const DataType *type = data_type_read(variable->type);
        bool is_pointer = type->kind == DATA_POINTER || (type->is_library && type->links);
        if ((variable->place == PLACE_REGISTER && is_pointer) ||
            (variable->place == PLACE_RELATIVE && type->kind == DATA_ARRAY))
            found = placed;
    }
    return found ? found->name : NULL;
}
