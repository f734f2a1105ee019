/* Follows calls and returns by the stack pointer, so that exceptions and longjmp end them too, and
 * stands in for the library routines that have a model. */
#include "trace/analysis/taint.h"

#include <string.h>

enum { STACK_SLACK_BYTES = 4096, HIDDEN_STATE = 0 };

static void set_activation(TraceWalk *walk)
{
    walk->activation = walk_activation_at(walk, walk->depth);
    walk->is_muted = walk->activation->is_unseen || walk->locks > 0;
}

void activations_start(TraceWalk *walk)
{
    walk->activations = g_array_new(false, true, sizeof(Activation));
    g_array_set_size(walk->activations, 1);
    set_activation(walk);
}

/* The level of the present function itself, or NO_LEVEL. */
static int function_level(const TraceWalk *walk)
{
    int index = walk->activation->level_count;
    return index < walk->level_count && walk->levels[index].result->watch->is_function ? index
                                                                                       : NO_LEVEL;
}

static void call(TraceWalk *walk, uint64_t stack_pointer)
{
    int level = function_level(walk), last = walk->note->block->access_count;
    if (level != NO_LEVEL) {
        walk->levels[level].frame.stack_pointer = stack_pointer;
        calls_begin(walk, level);
    }
    walk->stack_bottom = MIN(walk->stack_bottom, stack_pointer - STACK_SLACK_BYTES);
    walk->deepest_call = MIN(walk->deepest_call, stack_pointer);
    SiteId program_site = walk_site(walk, last);
    if (++walk->depth == (int)walk->activations->len)
        g_array_set_size(walk->activations, 2 * walk->depth);
    Activation *callee = walk_activation_at(walk, walk->depth), *caller = callee - 1;
    /* Field by field, which is several times as fast as clearing the whole. */
    callee->return_slot = stack_pointer - abi.return_address_bytes;
    callee->previous = NULL;
    callee->written = callee->written_before = callee->inner_result = 0;
    callee->site = walk->note->first_site + last;
    callee->program_site = program_site;
    callee->level_count = walk->level_count;
    callee->routine = NULL;
    callee->io = caller->io;
    callee->is_unseen = caller->is_unseen || walk->note->owner == OWNER_LOADER;
    callee->scans = false;
    callee->saved_taints = walk->follower.saved->len;
    if (walk->follower.watched)
        follow_call(walk);
    set_activation(walk);
}

static uint64_t allocated_bytes(const Activation *activation)
{
    const RoutineModel *routine = activation->routine;
    uint64_t bytes = routine->bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(routine->factors); i++)
        if (routine->factors[i] != ROUTINE_NO_ARGUMENT)
            bytes *= activation->arguments[routine->factors[i]];
    return bytes;
}

void activation_touch(TraceWalk *walk, ByteRange range, bool writes, SiteId site)
{
    Taint taint = {0};
    races_touch(walk->races, range, writes, trace_code_address(walk->code, site));
    if (writes)
        conflicts_write(walk, range, site, 0);
    else
        conflicts_read(walk, range, site, &taint);
    follow_use(walk, taint.tags);
}

/* The table gives no length for a string, so its first byte stands for the rest. */
static void apply_effects(TraceWalk *walk, const Activation *routine, bool with_writes)
{
    const LibraryRoutine *table = routine->routine->effects;
    for (int i = 0; table && i < ROUTINE_MAX_EFFECTS; i++) {
        const RoutineEffect *effect = &table->effects[i];
        if (effect->pointer >= (int)G_N_ELEMENTS(routine->arguments) ||
            !routine->arguments[effect->pointer])
            continue;
        ByteRange range = {routine->arguments[effect->pointer], MAX(effect->bytes, 1)};
        if (effect->reads &&
            !(effect->count >= 0 && effect->count < 4 && routine->arguments[effect->count] == 0))
            activation_touch(walk, range, false, routine->program_site);
        if (effect->writes && with_writes)
            activation_touch(walk, range, true, routine->program_site);
    }
}

/* A block's size from glibc's chunk header, which may have changed since the call. It serves only
 * to leave an obligation open, never for a witness. */
static uint64_t likely_size(const TraceWalk *walk, uint64_t block)
{
    const uint64_t flag_bits = 15, unmapped_bytes = 128 << 10; /* the least that it unmaps */
    const ProgramMap *map = &walk->code->map;
    uint64_t header;
    if (map->read(map->context, block - sizeof header, &header, sizeof header) < sizeof header)
        return unmapped_bytes;
    return MIN((header & ~flag_bits) - sizeof header, unmapped_bytes);
}

static void release(TraceWalk *walk, const Activation *routine)
{
    uint64_t block = routine->arguments[0];
    uint64_t site = trace_code_address(walk->code, routine->program_site);
    if (!block)
        return;
    if (walk->races && !races_release(walk->races, block, site))
        races_touch(walk->races, (ByteRange){block, likely_size(walk, block)}, true, site);
    Time written = shadow_cell(walk->shadow, block)->write_time;
    for (int i = 0; i < walk->level_count; i++)
        walk->levels[i].frees_inputs |= written < walk->entry_time[i];
    if (walk->options.is_exhaustive && walk->level_count &&
        written < walk->entry_time[walk->level_count - 1])
        conflicts_doubt_release(walk, (ByteRange){block, likely_size(walk, block)});
    /* Its size is not known, so its first byte stands for the rest. */
    conflicts_write(walk, (ByteRange){block, CELL_BYTES}, routine->program_site, 0);
}

/* Only a statement on a character variable fills in that field of libgfortran's st_parameter_dt. */
static bool names_internal_unit(TraceWalk *walk, uint64_t parameters)
{
    const uint64_t address = parameters + 112;
    ShadowCell *cell = shadow_cell(walk->shadow, address);
    const ShadowCell *flags = shadow_cell(walk->shadow, parameters);
    bool is_filled = cell->write_time >= MAX(flags->write_time, WINDOW_START) && !cell->read_time;
    cell->read_time = walk->clock;
    return is_filled;
}

void activation_enter_routine(TraceWalk *walk, const uint64_t *record)
{
    const RoutineModel *routine = walk->note->routine;
    Activation *activation = walk->activation;
    if (activation->is_unseen ||
        (activation->routine && activation->routine->name == routine->name))
        return;
    activation->routine = routine;
    for (size_t i = 0; i < G_N_ELEMENTS(activation->arguments); i++)
        activation->arguments[i] =
            shown_register(walk->note->block, record, abi.integer_arguments[i]);
    if (routine->role == ROLE_STARTS_FORTRAN_IO && !activation->io)
        walk->is_in_internal_io = names_internal_unit(walk, activation->arguments[0]);
    if (routine->role >= ROLE_DOES_IO && routine->role <= ROLE_ENDS_FORTRAN_IO) {
        activation->io = activation->io ? activation->io : routine;
        return;
    }
    if (!walk->is_muted && (routine->role == ROLE_SCANS || routine->role == ROLE_KEEPS_STATE))
        apply_effects(walk, activation, routine->role == ROLE_KEEPS_STATE);
    activation->scans = routine->role == ROLE_SCANS;
    if (activation->scans)
        return;
    if (!walk->is_muted && routine->role == ROLE_KEEPS_STATE)
        conflicts_order(walk, HIDDEN_STATE, routine->name, false);
    if (!walk->is_muted && routine->role == ROLE_RELEASES)
        release(walk, activation);
    for (int i = 0; routine->effects && i < MIN(routine->effects->integer_arguments, 3); i++)
        follow_use(walk, walk->follower.registers[abi.integer_arguments[i]].tags);
    activation->is_unseen = true;
    set_activation(walk);
}

static bool is_library_lock(const TraceWalk *walk, const Activation *routine)
{
    const ProgramMap *map = &walk->code->map;
    return map->owner(map->context, routine->arguments[0]) != OWNER_PROGRAM;
}

static void leave_routine(TraceWalk *walk, const Activation *routine, uint64_t result)
{
    switch (routine->routine->role) {
    case ROLE_ALLOCATES:
        result = routine->routine->returns_status ? routine->inner_result : result;
        if (!result)
            break;
        shadow_renew(walk->shadow, (ByteRange){result, allocated_bytes(routine)}, walk->clock);
        races_renew(walk->races, (ByteRange){result, allocated_bytes(routine)}, true);
        break;
    case ROLE_SCANS:
        if (!walk->is_muted && strcmp(routine->routine->name, "strlen") == 0)
            activation_touch(walk, (ByteRange){routine->arguments[0], (uint32_t)result + 1}, false,
                             routine->program_site);
        break;
    case ROLE_ENDS_FORTRAN_IO:
        walk->is_in_internal_io = false;
        break;
    case ROLE_LOCKS:
        walk->locks += (int)result == 0 && is_library_lock(walk, routine);
        break;
    case ROLE_UNLOCKS:
        walk->locks -= walk->locks > 0 && is_library_lock(walk, routine);
        break;
    case ROLE_STARTS_ONCE:
        walk->locks += (int)result != 0;
        break;
    case ROLE_ENDS_ONCE:
        walk->locks -= walk->locks > 0;
        break;
    default:
        break;
    }
}

/* `result` is NULL where the call was left by a jump. */
static void leave(TraceWalk *walk, const uint64_t *result)
{
    const Activation *callee = walk->activation;
    SiteId site = callee->site;
    if (walk->level_count > callee->level_count && result)
        levels_end(walk, callee->level_count, true);
    else if (walk->level_count > callee->level_count)
        levels_abandon(walk, callee->level_count);
    if (walk->races)
        races_leave(walk->races, walk->depth, walk->instructions, !result);
    if (result && callee->routine)
        leave_routine(walk, callee, *result);
    if (walk->follower.watched || walk->follower.saved->len || walk->follower.spill_count)
        follow_return(walk, callee);
    if (walk->depth == 0) {
        *walk->activation = (Activation){0};
        set_activation(walk);
        return;
    }
    Activation *caller = walk_activation_at(walk, walk->depth - 1);
    uint64_t written = (callee->written | callee->written_before) & ~abi.preserved;
    caller->written |= written;
    caller->inner_result = result ? *result : 0;
    walk->depth--;
    set_activation(walk);
    int level = function_level(walk);
    if (level != NO_LEVEL)
        calls_end(walk, level, site, written);
}

void activation_leave_block(TraceWalk *walk, const uint64_t *record)
{
    const TraceBlock *block = walk->note->block;
    const uint64_t *stack_pointer = &record[block->stack_word];
    while (walk->depth > 0 && walk->activation->return_slot < *stack_pointer)
        leave(walk, NULL);
    if (block->exit == LEAVES_BY_CALL) {
        call(walk, *stack_pointer);
        if (walk->note->routine)
            activation_enter_routine(walk, record);
    } else if (block->exit == LEAVES_BY_RETURN) {
        leave(walk, stack_pointer + 1);
    }
}
