/* The tracer's cells, and the loads and stores on them. */
#include "planner/accesses/path.h"
#include "planner/accesses/walker.h"

void walker_obstacle(Walker *walker, const char *format, ...)
{
    if (walker->trace->obstacle)
        return;
    va_list arguments;
    va_start(arguments, format);
    walker->trace->obstacle = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void walker_check_text(Walker *walker, const Routine *routine)
{
    const char *fault = routine_fault(routine);
    if (!fault)
        return;
    walker->trace->fault = fault;
    walker_obstacle(walker, "%s", fault);
}

bool walker_enter(Walker *walker)
{
    enum { MAX_STEPS = 1000 * 1000, MAX_DEPTH = 600 };
    if (++walker->steps > MAX_STEPS || walker->depth == MAX_DEPTH) {
        walker_obstacle(walker, "it runs too much code to check");
        return false;
    }
    walker->depth++;
    return true;
}

const Statement *walker_site(const Walker *walker)
{
    const Statement *site = walker->statement;
    for (const Frame *frame = walker->frame; frame->caller; frame = frame->caller) {
        /* A destructor is walked as a callee of its constructor, with the same call. */
        if (!frame->call || frame->call == frame->caller->call)
            return walker->loop;
        site = frame->site;
    }
    return site;
}

const Expression *walker_via(const Walker *walker)
{
    const Expression *via = NULL;
    for (const Frame *frame = walker->frame; frame->caller; frame = frame->caller)
        via = frame->call;
    return via;
}

bool walker_in_fortran(const Walker *walker)
{
    return dialect_is_fortran(walker->frame->routine->unit->dialect);
}

static void loop_memory_free(gpointer memory)
{
    g_hash_table_unref(((LoopMemory *)memory)->assigned);
    g_free(memory);
}

Frame *walker_frame(Walker *walker, const Routine *routine, const Expression *call)
{
    Frame *caller = walker->frame;
    for (guint index = 0; caller && index < caller->callees->len; index++) {
        Frame *known = g_ptr_array_index(caller->callees, index);
        if (known->routine == routine && known->call == call)
            return known;
    }
    Frame *frame = g_new0(Frame, 1);
    *frame = (Frame){
        .caller = caller,
        .routine = routine,
        .call = call,
        .site = walker->statement,
        .callees = g_ptr_array_new(),
        .cells = g_hash_table_new(NULL, NULL),
        .loops = g_hash_table_new_full(NULL, NULL, NULL, loop_memory_free),
        .routines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
        .labels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    g_ptr_array_add(walker->frames, frame);
    if (caller)
        g_ptr_array_add(caller->callees, frame);
    return frame;
}

static Cell *cell_in(Walker *walker, GHashTable *cells, const void *key, const Symbol *symbol)
{
    Cell *cell = g_hash_table_lookup(cells, key);
    if (cell)
        return cell;
    cell = g_new0(Cell, 1);
    cell->traced = (TracedVariable){
        .symbol = symbol,
        .spelling = symbol->name,
        .uses = g_array_new(FALSE, FALSE, sizeof(Use)),
        .is_shared = cells == walker->shared,
        .holders = g_ptr_array_new(),
    };
    cell->paths = g_ptr_array_new();
    g_hash_table_insert(cells, (gpointer)key, cell);
    g_ptr_array_add(walker->trace->variables, cell);
    return cell;
}

Cell *walker_own_cell(Walker *walker, const void *key, const Symbol *symbol)
{
    bool is_shared = walker->watched && !walker->frame->caller;
    return cell_in(walker, is_shared ? walker->shared : walker->frame->cells, key, symbol);
}

Cell *walker_cell(Walker *walker, const Symbol *symbol)
{
    bool is_automatic = symbol_is_automatic(symbol);
    for (Frame *frame = walker->frame; frame && is_automatic; frame = frame->caller)
        if (g_hash_table_contains(frame->cells, symbol) ||
            (frame->caller && frame->routine == symbol->owner))
            return cell_in(walker, frame->cells, symbol, symbol);
    return cell_in(walker, walker->shared, symbol_identity(symbol), symbol);
}

Term term_of_cell(Cell *cell)
{
    return (Term){.is_place = true, .target_count = 1, .targets = {{cell, path_empty()}}};
}

/* Two ways into one variable merge into a wider one, so that a pointer's targets stay few. */
static bool add_target(Walker *walker, Term *term, Target added)
{
    for (int index = 0; index < term->target_count; index++) {
        Target *known = &term->targets[index];
        bool is_indirect = path_indirections(added.path) > 0;
        if (known->cell != added.cell || (path_indirections(known->path) > 0) != is_indirect)
            continue;
        const char *before = known->path;
        if (known->path != added.path && path_widened(known->path) == path_widened(added.path))
            known->path = path_widened(added.path);
        else if (known->path != added.path)
            known->path = path_widened(is_indirect ? path_step("", '>', "") : "");
        return known->path != before;
    }
    if (term->target_count < MAX_TARGETS) {
        term->targets[term->target_count++] = added;
        return true;
    }
    walker_obstacle(walker, "a pointer at line %d may lead to too many variables to follow",
                    walker->statement->position.line);
    return false;
}

Term term_merged(Walker *walker, Term left, const Term *right)
{
    for (int index = 0; index < right->target_count; index++)
        add_target(walker, &left, right->targets[index]);
    if (left.variation != right->variation)
        left.variation = VARIATION_UNKNOWN;
    left.callable = left.callable == right->callable ? left.callable : NULL;
    left.is_named = false;
    return left;
}

Term term_stepped(Term term, char kind, const char *text)
{
    for (int index = 0; index < term.target_count; index++)
        term.targets[index].path = path_step(term.targets[index].path, kind, text);
    return term;
}

Term term_element(Term array, const char *subscript)
{
    array.print = print_first_element(array.print);
    return term_stepped(array, '[', subscript);
}

Term term_widened(Term term)
{
    for (int index = 0; index < term.target_count; index++)
        term.targets[index].path = path_widened(term.targets[index].path);
    return term;
}

static bool is_recorded(const Walker *walker, const Cell *cell)
{
    return !walker->watched ||
           symbol_identity(cell->traced.symbol) == symbol_identity(walker->watched);
}

void walker_use(Walker *walker, const Term *place, Use use)
{
    const Statement *statement = walker->statement;
    use.variation = place->variation;
    use.address = place->print;
    use.position = statement->position;
    use.statement = statement;
    use.site = walker_site(walker);
    use.via = walker_via(walker);
    use.end_line = statement->body ? statement->body->position.line : statement->end_line;
    use.is_uniform =
        !walker->varying_conditions && !walker->has_diverged && place->target_count == 1;
    use.is_unconditional = use.is_uniform && !walker->conditions;
    use.is_aliased = !place->is_named;
    for (int index = 0; index < place->target_count; index++) {
        Cell *cell = place->targets[index].cell;
        if (!is_recorded(walker, cell))
            continue;
        use.path = place->targets[index].path;
        use.cover = flow_cover(walker->flow, &cell->traced, use.path);
        g_array_append_val(cell->traced.uses, use);
        if (use_writes(&use) && !g_ptr_array_find(cell->paths, use.path, NULL)) {
            g_ptr_array_add(cell->paths, (gpointer)use.path);
            walker->has_learnt = true;
        }
    }
}

static bool may_change(const Target *target)
{
    const GPtrArray *paths = target->cell->paths;
    for (guint index = 0; index < paths->len; index++)
        if (paths_overlap(g_ptr_array_index(paths, index), target->path))
            return true;
    return false;
}

static Term load_target(Walker *walker, const Term *place, const Target *target)
{
    const Cell *cell = target->cell;
    if (!*target->path && (!cell->traced.is_shared ||
                           flow_cover(walker->flow, &cell->traced, target->path) == COVER_WHOLE))
        return cell->value;
    Term loaded = cell->ever;
    loaded.print = print_opaque(cell, print_opaque(target->path, place->print));
    if (cell->traced.is_shared)
        add_target(walker, &loaded, (Target){target->cell, path_step(target->path, '>', "")});
    bool is_fixed =
        place->variation == VARIATION_NONE && cell->traced.is_shared && !may_change(target);
    loaded.variation = is_fixed ? VARIATION_NONE : VARIATION_UNKNOWN;
    return loaded;
}

Term walker_load(Walker *walker, Term place, const Type *type)
{
    if (!place.is_place)
        return place;
    if (type->kind == TYPE_ARRAY && !walker_in_fortran(walker)) {
        place.is_place = place.is_named = false;
        return term_element(place, "0");
    }
    walker_use(walker, &place, (Use){.kind = USE_READ});
    Term value = {.variation = VARIATION_UNKNOWN};
    for (int index = 0; index < place.target_count; index++) {
        Term loaded = load_target(walker, &place, &place.targets[index]);
        value = index ? term_merged(walker, value, &loaded) : loaded;
    }
    if (type_is_number(type))
        value.target_count = 0;
    return value;
}

static void note_holder(Walker *walker, const Target *holder, const Term *value)
{
    const TracedVariable *variable = &holder->cell->traced;
    bool is_plain = !path_indirections(holder->path) && variable->symbol->scope == SCOPE_LOCAL;
    for (int index = 0; walker->watched && variable->is_shared && index < value->target_count;
         index++) {
        const Target *held = &value->targets[index];
        if (path_indirections(held->path) || !is_recorded(walker, held->cell))
            continue;
        g_ptr_array_add(held->cell->traced.holders, is_plain ? (gpointer)variable->symbol : NULL);
        walker->watched_is_held = true;
    }
}

void walker_escape(Walker *walker, const Term *value)
{
    for (int index = 0; walker->watched && index < value->target_count; index++) {
        const Target *held = &value->targets[index];
        if (!path_indirections(held->path) && is_recorded(walker, held->cell))
            g_ptr_array_add(held->cell->traced.holders, NULL);
    }
}

static void give(Walker *walker, const Target *target, Term value, bool replaces)
{
    Cell *cell = target->cell;
    note_holder(walker, target, &value);
    value.is_named = false;
    for (int index = 0; index < value.target_count; index++)
        walker->has_learnt |= add_target(walker, &cell->ever, value.targets[index]);
    cell->ever.variation = VARIATION_UNKNOWN;
    cell->value = replaces ? value : cell->ever;
    g_ptr_array_add(walker->assigned, cell);
}

void walker_store(Walker *walker, const Term *place, Term value, Use use)
{
    walker_use(walker, place, use);
    for (int index = 0; index < place->target_count; index++) {
        const Target *target = &place->targets[index];
        const TracedVariable *variable = &target->cell->traced;
        bool is_whole = !*target->path && place->target_count == 1;
        give(walker, target, value, is_whole);
        if (use.kind == USE_WRITE && variable->is_shared && place->target_count == 1 &&
            !path_indirections(target->path) && is_recorded(walker, target->cell))
            walker->flow = flow_write(walker->pool, walker->flow, variable, target->path,
                                      is_whole ? COVER_WHOLE : COVER_PARTIAL);
    }
}

void walker_bind(Walker *walker, const Symbol *symbol, Term initial, const Type *type)
{
    Term own = term_of_cell(walker_own_cell(walker, symbol, symbol));
    if (!symbol->type->is_reference)
        walk_lifetime(walker, symbol->type);
    if (!symbol->type->is_reference || !initial.is_place) {
        walker_store(walker, &own, walker_load(walker, initial, type),
                     (Use){.kind = USE_WRITE, .is_declaration = true});
        own.targets[0].cell->bound.is_place = false;
        return;
    }
    note_holder(walker, &own.targets[0], &initial);
    initial.is_named = false;
    own.targets[0].cell->bound = initial;
}

void walker_blur(Walker *walker, guint since)
{
    for (guint index = since; index < walker->assigned->len; index++) {
        Cell *cell = g_ptr_array_index(walker->assigned, index);
        cell->value = cell->ever;
    }
}
