#include "trace/races/races.h"

#include "binary/cfi/cfi.h"
#include "trace/races/block_routes.h"
#include "trace/races/stamps.h"

/* A stamp is a time, and below it these. */
enum { IS_ATOMIC = 1, IS_CROWDED = 2 /* it stands for later reads too */, TIME_SHIFT = 2 };
/* On a write to an array that tasks copy, whose time is the start of the task that made it. */
enum { IS_COPIED = IS_CROWDED };
enum { CELL_SLACK = (1 << COARSE_SHIFT) - 1 };
enum { LATEST_TIME = (1 << (32 - TIME_SHIFT)) - (1 << 24) };

typedef struct {
    uint64_t instruction;
    const char *routine;
    bool is_atomic, is_copied, is_slot, is_program;
} Access;

struct Races {
    Strands strands;
    ByteRange thread_locals, own_thread_locals;
    uint64_t stack_bottom;
    TaskTally *copier;
    GArray *blocks;          /* of BlockRoutes, by id */
    GHashTable *block_sizes; /* by address */
    Stamps stamps;
    /* The bytes that can be read again without changing their stamps, while the first strand lasts.
     */
    Screen inputs;
    uint32_t inputs_strand_end;
};

Races *races_new(ByteRange thread_locals, ByteRange own_thread_locals)
{
    Races *races = g_new0(Races, 1);
    races->thread_locals = thread_locals;
    races->own_thread_locals = own_thread_locals;
    races->strands.clock = 1;
    races->blocks = g_array_new(false, true, sizeof(BlockRoutes));
    g_array_set_clear_func(races->blocks, block_routes_clear);
    races->block_sizes = g_hash_table_new(NULL, NULL);
    stamps_init(&races->stamps);
    return races;
}

void races_free(Races *races)
{
    if (!races)
        return;
    strands_clear(&races->strands);
    stamps_clear(&races->stamps);
    g_array_unref(races->blocks);
    g_hash_table_unref(races->block_sizes);
    g_free(races);
}

void races_enter(Races *races, const Watch *watch, const RaceScene *scene, const TraceBlock *block,
                 const uint64_t *record)
{
    HostFrame frame = {
        .host = watch->host,
        .watch = watch,
        .bias = watch->header - watch->host->entry,
        .extent.top = shown_register(block, record, CFI_STACK_POINTER) + abi.return_address_bytes,
        .depth = scene->depth,
    };
    for (int i = 0; i < ABI_INTEGER_ARGUMENTS; i++)
        frame.sample.arguments[i] = shown_register(block, record, abi.integer_arguments[i]);
    races->copier = frame.host->copier ? frame.host->copier : races->copier;
    races->strands.instructions = scene->instructions;
    strands_enter(&races->strands, &frame);
}

void races_leave(Races *races, int depth, uint64_t instructions, bool is_abandoned)
{
    Strands *strands = &races->strands;
    strands->instructions = instructions;
    while (strands->frame_count && strands_frame(strands)->depth >= depth)
        strands_leave(strands, is_abandoned);
}

/* Whether the source, and not the trace, answers for an address in a host's frame or below it. */
static bool is_own_stack(const Races *races, const TaskHost *host, FrameExtent frame,
                         uint64_t address, bool is_slot)
{
    if (address >= frame.top || address < races->stack_bottom)
        return false;
    for (guint i = 0; i < host->outer_variables->len; i++) {
        const FrameRange *range = &g_array_index(host->outer_variables, FrameRange, i);
        if (address - frame.top - range->offset < range->size)
            return false;
    }
    return is_slot || !host->checks_pointers || address < frame.bottom;
}

/* The strand in which an earlier access was made, if the present one could race with it. */
static Strand *rival_of(const Races *races, uint32_t stamp, uint64_t address, const Access *access)
{
    Strand *strand = strands_find(&races->strands, stamp >> TIME_SHIFT);
    if (!strand || is_own_stack(races, strand->host, strand->frame, address, access->is_slot))
        return NULL;
    bool is_librarys =
        byte_range_holds(races->thread_locals, address) &&
        (!access->is_program || !byte_range_holds(races->own_thread_locals, address));
    return is_librarys ? NULL : strand;
}

static void keep_race(const Races *races, TaskTally *tally, const Access *access, Race race)
{
    const HostFrame *frame = strands_frame(&races->strands);
    race.instruction = access->instruction;
    race.entry = frame->host->entry + frame->bias;
    race.frame_top = frame->extent.top;
    race.routine = access->routine;
    tally->race = tally->has_race ? tally->race : race;
    tally->has_race = true;
}

/* Returns whether the two are atomic updates, which is no race. */
static bool judge(Races *races, Strand *rival, uint32_t stamp, const Access *access, Race race)
{
    Strands *strands = &races->strands;
    TaskTally *tally = rival->tally;
    if (stamp & IS_ATOMIC && tally_has_atomic(tally, access->instruction - rival->bias)) {
        tally->contended += race.is_flow;
        return true;
    }
    Strand *end = stamp & IS_CROWDED ? strands->strands + strands->strand_count : rival + 1;
    for (Strand *strand = rival; strand < end; strand++) {
        race.spawn = strand->spawn;
        if (strand->end > strand->start && strands_wait_for(strands, strand))
            keep_race(races, strand->tally, access, race);
    }
    return false;
}

/* A copy holds what the tasks around it stored, and nothing of what a finished one did. The copies
 * are one function's own: to any other's tasks, the array is shared. */
static void touch_copied(Races *races, StampCell *cell, uint64_t address, bool writes,
                         const Access *access)
{
    const Strands *strands = &races->strands;
    TaskTally *tally = races->copier;
    if (writes) {
        screen_expel(&races->inputs, (ByteRange){address - CELL_SLACK, 2 * CELL_SLACK + 1});
        *cell = (StampCell){strands_task(strands, tally) << TIME_SHIFT | IS_COPIED, 0};
    } else if (!strands_are_in(strands, cell->write >> TIME_SHIFT)) {
        for (int i = 0; i < tally->spawn_count; i++)
            tally->spawns[i].waits = true;
        keep_race(races, tally, access, (Race){.is_flow = true, .address = address});
    }
    for (guint i = 0; writes && i < strands->strand_count; i++) {
        Strand *strand = &strands->strands[i];
        if (strand->tally != tally && strand->end > strand->start &&
            !is_own_stack(races, strand->host, strand->frame, address, false))
            judge(races, strand, 0, access, (Race){.address = address});
    }
}

static inline bool may_be_rival(const Strands *strands, uint32_t stamp)
{
    return (stamp >> TIME_SHIFT) - strands->earliest < strands->quiet - strands->earliest;
}

/* An earlier access that could still race is kept, since it is the last to be waited for. */
static __attribute__((noinline)) void
touch_rivalled(Races *races, StampCell *cell, uint64_t address, bool writes, const Access *access)
{
    uint32_t now = races->strands.clock << TIME_SHIFT | access->is_atomic;
    Strand *writer = rival_of(races, cell->write, address, access);
    bool keeps_write = writer && judge(races, writer, cell->write, access,
                                       (Race){.is_flow = !writes, .address = address});
    Strand *reader = rival_of(races, cell->read, address, access);
    if (!writes) {
        cell->read = reader ? (cell->read | IS_CROWDED) & (now | ~IS_ATOMIC) : now;
        return;
    }
    if (cell->read & IS_CROWDED)
        screen_clear(&races->inputs);
    if (reader)
        judge(races, reader, cell->read, access, (Race){.is_anti = true, .address = address});
    *cell = (StampCell){keeps_write ? cell->write : now, 0};
}

static __attribute__((noinline)) void admit_input(Races *races, ByteRange range)
{
    if (races->inputs_strand_end != races->strands.strands[0].end)
        screen_clear(&races->inputs);
    races->inputs_strand_end = races->strands.strands[0].end;
    screen_admit(&races->inputs, range, PLANE_READ);
}

static inline __attribute__((always_inline)) void
touch_in_page(Races *races, uint64_t address, unsigned size, bool writes, const Access *access)
{
    const Strands *strands = &races->strands;
    const StampPage *page = stamps_page(&races->stamps, address);
    if (writes && (address | size) % (1U << page->shift))
        page = stamps_refine(&races->stamps, page->number);
    unsigned offset = address % STAMP_PAGE_BYTES, shift = page->shift;
    uint32_t now = strands->clock << TIME_SHIFT | access->is_atomic;
    StampCell *first = &page->cells[offset >> shift];
    StampCell *last = &page->cells[(offset + size - 1) >> shift];
    long unchanged = 0;
    for (StampCell *cell = first; cell <= last; cell++) {
        /* What many tasks read is the common case of a rival. */
        bool is_shared_input =
            !writes && (cell->read & (IS_CROWDED | IS_ATOMIC)) == IS_CROWDED &&
            may_be_rival(strands, cell->read) &&
            (cell->read >> TIME_SHIFT) < strands->strands[0].end &&
            address - races->stack_bottom >= strands->strands[0].frame.top - races->stack_bottom;
        if (G_UNLIKELY(writes ? access->is_copied : cell->write & IS_COPIED))
            touch_copied(races, cell, address + ((cell - first) << shift), writes, access);
        else if (may_be_rival(strands, cell->write) ||
                 (!is_shared_input && may_be_rival(strands, cell->read)))
            touch_rivalled(races, cell, address + ((cell - first) << shift), writes, access);
        else if (writes)
            *cell = (StampCell){now, 0};
        else if (!is_shared_input)
            cell->read = now;
        else
            unchanged++;
    }
    if (unchanged > last - first)
        admit_input(races, (ByteRange){address, size});
}

static void touch(Races *races, ByteRange range, bool writes, const Access *access)
{
    for (uint64_t at = range.address, end = at + range.size; at < end;) {
        uint64_t stop = MIN(end, (at | (STAMP_PAGE_BYTES - 1)) + 1);
        touch_in_page(races, at, stop - at, writes, access);
        at = stop;
    }
}

static bool is_checking(const Races *races)
{
    return races && (races->strands.open_groups || races->strands.strand_count);
}

static const BlockRoutes *routes_of(Races *races, const BlockNote *note, uint32_t id)
{
    const HostFrame *frame = strands_frame(&races->strands);
    if (id >= races->blocks->len)
        g_array_set_size(races->blocks, id + 1);
    BlockRoutes *known = &g_array_index(races->blocks, BlockRoutes, id);
    if (G_UNLIKELY(known->host != frame->host))
        block_routes_find(known, frame, note);
    return known;
}

/* A compiler moves loads and stores among its statements, so one cannot end a scope that the
 * block's own branch or call is still in. Nor does it start the next trip of an unrolled loop by
 * storing the result of the last. */
static void follow_access(Strands *strands, const Route *route, const Route *anchor, bool writes)
{
    if (!route || route->is_anchor)
        return;
    guint shared = strands_shared(strands, route);
    guint lasting = anchor ? strands_shared(strands, anchor) : 0;
    bool repeats = anchor && anchor->call_place && shared == (guint)anchor->length &&
                   lasting < shared && !writes && route->length == anchor->length &&
                   route->scopes[shared - 1].first == anchor->scopes[shared - 1].first;
    if (repeats || shared >= lasting)
        strands_move(strands, route, shared - repeats);
}

static void note_call(Strands *strands, int depth, uint64_t stack_pointer)
{
    HostFrame *frame = strands_frame(strands);
    strands->deepest = MIN(strands->deepest, stack_pointer);
    if (frame->depth == depth)
        frame->extent.bottom = stack_pointer;
}

/* Addresses from `stack_bottom` up to `own_top` are those that is_own_stack() would accept. */
static inline bool probes_pass(const Races *races, const GArray *probes, const uint64_t *record,
                               uint64_t own_top)
{
    const Strands *strands = &races->strands;
    for (guint i = 0; i < probes->len; i++) {
        const Probe *probe = &g_array_index(probes, Probe, i);
        uint64_t address = record[probe->word] + probe->offset;
        if (address >= races->stack_bottom && address + g_bit_storage(probe->bytes) <= own_top)
            continue;
        if (!strands->strand_count || strands->strands[0].end != races->inputs_strand_end ||
            !screen_holds(&races->inputs, address, probe->bytes, probe->plane))
            return false;
    }
    return true;
}

bool races_skip(Races *races, const BlockNote *note, const uint64_t *record, int depth,
                bool is_muted)
{
    Strands *strands = &races->strands;
    if (!strands->frame_count || (uint32_t)record[0] >= races->blocks->len)
        return false;
    const HostFrame *frame = strands_frame(strands);
    const TaskHost *host = frame->host;
    const BlockRoutes *known = &g_array_index(races->blocks, BlockRoutes, (uint32_t)record[0]);
    if (known->host != host ||
        (frame->depth == depth && known->routes &&
         !(known->only_route && frame->route && routes_are_alike(frame->route, known->only_route))))
        return false;
    if (!is_muted && note->check_count && is_checking(races)) {
        uint64_t slot_top = host->outer_variables->len ? frame->extent.bottom : frame->extent.top;
        uint64_t other_top = host->copier            ? 0
                             : host->checks_pointers ? frame->extent.bottom
                                                     : slot_top;
        if (!probes_pass(races, known->probes[0], record, other_top) ||
            !probes_pass(races, known->probes[1], record, slot_top))
            return false;
    }
    if (note->exit == LEAVES_BY_CALL)
        note_call(strands, depth, record[note->block->stack_word]);
    return true;
}

void races_block(Races *races, const RaceScene *scene, const BlockNote *note,
                 const uint64_t *record)
{
    Strands *strands = &races->strands;
    if (!strands->frame_count)
        return;
    const TraceBlock *block = note->block;
    HostFrame *frame = strands_frame(strands);
    const BlockRoutes *known = routes_of(races, note, (uint32_t)record[0]);
    const Route **routes = frame->depth == scene->depth ? known->routes : NULL;
    const Route *anchor = routes ? routes[block->access_count] : NULL;
    strands->instructions = scene->instructions;
    races->stack_bottom = scene->stack_bottom;
    int count = !scene->is_muted && (routes || is_checking(races)) ? note->check_count : 0;
    for (const AccessCheck *check = note->checks; check < note->checks + count; check++) {
        const TraceAccess *traced = &block->accesses[check->access];
        uint64_t address = record[check->word] + check->offset;
        const unsigned is_slot = traced->flags & TOUCH_IS_SLOT,
                       is_regular = check->kind != IS_IRREGULAR;
        if ((is_regular && (is_slot || !frame->host->copier) &&
             is_own_stack(races, frame->host, frame->extent, address, is_slot)) ||
            (scene->scans && !check->writes && check->size > WIDEST_EXACT_SCAN))
            continue;
        if (routes && (!is_slot || address < frame->extent.top))
            follow_access(strands, routes[check->access], anchor, check->writes);
        if (!is_checking(races))
            continue;
        uint64_t instruction = block->address + traced->position;
        Access access = {.instruction = scene->program_site ? scene->program_site : instruction,
                         .is_atomic = known->has_special && host_has_atomic(frame, instruction),
                         .is_copied =
                             known->has_special && !is_slot && host_copies(frame, instruction),
                         .is_slot = is_slot,
                         .is_program = note->owner == OWNER_PROGRAM};
        if (is_regular && address % STAMP_PAGE_BYTES + check->size <= STAMP_PAGE_BYTES) {
            if (check->writes)
                touch_in_page(races, address, check->size, true, &access);
            else
                touch_in_page(races, address, check->size, false, &access);
            continue;
        }
        ByteRange ranges[MAX_ACCESS_RANGES];
        for (int i = access_ranges(traced, record, ranges); i-- > 0;)
            touch(races, ranges[i], check->writes, &access);
    }
    if (anchor && (anchor != frame->route || anchor->call_place))
        strands_move(strands, anchor, strands_shared(strands, anchor));
    if (note->exit == LEAVES_BY_CALL)
        note_call(strands, scene->depth, record[block->stack_word]);
}

void races_touch(Races *races, ByteRange range, bool writes, uint64_t site)
{
    if (is_checking(races))
        touch(races, range, writes, &(Access){.instruction = site});
}

void races_order(Races *races, uint64_t cell, const char *routine, uint64_t site)
{
    if (is_checking(races))
        touch(races, (ByteRange){cell, 1 << COARSE_SHIFT}, true,
              &(Access){.instruction = site, .routine = routine});
}

void races_renew(Races *races, ByteRange range, bool is_allocation)
{
    if (!races)
        return;
    stamps_forget(&races->stamps, range.address, range.size);
    screen_expel(&races->inputs,
                 (ByteRange){range.address - CELL_SLACK, range.size + 2 * CELL_SLACK});
    if (is_allocation)
        g_hash_table_insert(races->block_sizes, GSIZE_TO_POINTER(range.address),
                            GSIZE_TO_POINTER(range.size));
}

/* Only what has been touched can race, and a page without stamps is not given any. */
bool races_release(Races *races, uint64_t block, uint64_t site)
{
    const uint64_t cell_bytes = 1 << COARSE_SHIFT;
    void *size;
    if (!g_hash_table_steal_extended(races->block_sizes, GSIZE_TO_POINTER(block), NULL, &size))
        return !is_checking(races);
    uint64_t end = (block + GPOINTER_TO_SIZE(size) + cell_bytes - 1) & -cell_bytes;
    for (uint64_t at = block, stop; is_checking(races) && at < end; at = stop) {
        stop = MIN(end, (at | (STAMP_PAGE_BYTES - 1)) + 1);
        if (g_hash_table_contains(races->stamps.pages, GSIZE_TO_POINTER(at >> STAMP_PAGE_BITS)))
            touch(races, (ByteRange){at, stop - at}, true, &(Access){.instruction = site});
    }
    return true;
}

const Watch *races_outermost(const Races *races)
{
    for (guint i = 0; races && i < races->strands.frame_count; i++)
        if (((const Watch *)races->strands.frames[i].watch)->is_wanted)
            return races->strands.frames[i].watch;
    return NULL;
}

bool races_hold(const Races *races, const Watch *watch)
{
    for (guint i = 0; races && i < races->strands.frame_count; i++)
        if (races->strands.frames[i].watch == watch)
            return true;
    return false;
}

bool races_are_full(const Races *races, size_t capacity)
{
    return races && (races->stamps.bytes >= capacity || races->strands.clock >= LATEST_TIME);
}
