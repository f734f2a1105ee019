/* The state of a TraceWalk, for the files of this folder. */
#pragma once

#include "trace/analysis/walk_options.h"
#include "trace/races/races.h"

typedef struct TraceWalk TraceWalk;

enum { NO_LEVEL = -1, MAX_TAGS = 64, MAX_SPILLS = 32 };

/* The carried values that a register or some memory was computed from. */
typedef struct {
    uint64_t tags;
    uint64_t folded;  /* those of them that were only copied, or had other values folded in */
    uint64_t stepped; /* those of these to which only constants were added */
    uint64_t bytes;   /* a bit for each byte that holds them */
    uint16_t unread;  /* the levels whose present iteration has yet to read or write the register */
} Taint;

/* One call that has not returned. */
typedef struct {
    uint64_t return_slot; /* the address of its return address */
    const TraceBlock *previous;
    uint64_t written, written_before; /* Locations: since the last header in it, and until then */
    SiteId site;                      /* of its call */
    SiteId program_site;              /* of the nearest call from outside the run-time libraries */
    int level_count;                  /* when it began */
    guint saved_taints;               /* where its caller's are kept */
    const RoutineModel *routine;      /* that it is, or NULL */
    const RoutineModel *io;           /* the outermost that it is in, or NULL */
    uint64_t arguments[4], inner_result;
    bool is_unseen, scans;
} Activation;

typedef struct {
    Time start, end;
    uint64_t site;
} FinishedCall;

/* A function's level: its "iterations" are its calls and the code between them. */
typedef struct {
    GArray *group; /* of FinishedCall: the latest that could run together */
    Time call_time;
    uint64_t call_instructions;
    bool has_recursed; /* in the present call */
    /* The instructions that running calls together takes off the critical path. */
    uint64_t saved, saved_in_call;
    uint64_t group_span;
    Conflict flow, overwrite, reuse; /* since the last of `group`; each `count` may be 0 */
} CallState;

/* One entry of a watched loop or function. */
typedef struct {
    WatchResult *result;
    int depth; /* of its activation */
    FrameBase frame;
    bool is_from_start, is_resumed, frees_inputs;
    uint64_t iterations;
    uint64_t serial; /* of its iteration, among all in the window */
    uint64_t entry_instructions, iteration_instructions;
    GArray *starts; /* the Time of each iteration */
    /* For its registers. */
    uint64_t written, irregular;
    uint64_t values[LOCATION_GENERAL_COUNT], steps[LOCATION_GENERAL_COUNT];
    CallState calls;
} Level;

/* One value that an iteration took from an earlier one. */
typedef struct {
    Conflict *conflict;
    int level;
    uint64_t home; /* the address that it was loaded from */
    bool is_stale; /* it has outlived its iteration in some register */
} Tag;

typedef struct {
    Tag tags[MAX_TAGS];
    uint64_t live_tags;
    Taint registers[LOCATION_LIMIT];
    uint64_t watched; /* the Locations that are tainted, or unread at some level */
    struct {
        uint64_t address, size;
        Taint taint;
    } spills[MAX_SPILLS];
    int spill_count;
    GArray *saved;
    uint64_t compared;      /* the folded values in the latest comparison */
    bool is_first_compared; /* they were its first operand */
    Condition condition;    /* that it was tested for */
    GHashTable *guards;     /* what is known of each branch's sides */
} Follower;

enum { ALWAYS_READY = LOCATION_COUNT, NEVER_READ };

typedef struct {
    int level; /* NO_LEVEL when nothing is timed */
    Ready registers[NEVER_READ + 1];
    Ready floor, latest, branch;
    uint32_t loop_start, loop_end, longest;
    uint64_t iterations, start_instructions;
    double critical;
    uint32_t cycles[LATENCY_CLASS_COUNT];
} Timer;

typedef struct {
    const WatchResult *result;
    SiteId source;
    Conflict *conflict;
} RecentConflict;

struct TraceWalk {
    /* Read at each access. */
    Shadow *shadow;
    Time clock;
    Time quiet_time; /* what was written or read since then is in no conflict */
    Time first_time; /* and what was before then */
    int level_count;
    Time entry_time[MAX_LEVELS], iteration_time[MAX_LEVELS];
    bool is_function[MAX_LEVELS];
    uint64_t unshared_stack_bytes; /* above `stack_bottom`, and below every level's frame */
    bool is_muted;
    bool is_screened;  /* the screen holds for the time since `quiet_time` */
    bool has_met_flow; /* in the present access, which must then stay out of the screen */
    uint64_t instructions;
    uint64_t screened_from; /* the instruction from which it is worth using */
    int64_t screen_credit;
    Activation *activation;
    BlockNote *note;

    TraceCode *code;
    WalkOptions options;
    uint64_t stack_bottom, serial, idle_since;
    GArray *activations; /* by depth, with room for more */
    int depth;
    uint64_t deepest_call; /* the lowest stack pointer since the levels last changed */
    Level levels[MAX_LEVELS];
    bool is_in_internal_io;
    int locks; /* held on a library's own state, or while a static local is initialised */
    struct {
        WatchResult *result; /* the last loop to end that overwrote anything, or NULL */
        Time entry, last_iteration, end;
        uint64_t instructions;
    } ended;
    GHashTable *results;   /* by Watch */
    GHashTable *conflicts; /* by result, kind and sites */
    GArray *recent;        /* of RecentConflict, two for each site */
    GHashTable *steering;  /* PageBits by page number; NULL unless they are being gathered */
    Races *races;          /* NULL until a TaskHost is entered */
    Follower follower;
    Timer timer;
};

static inline Activation *walk_activation_at(const TraceWalk *walk, int depth)
{
    return &g_array_index(walk->activations, Activation, depth);
}

/* For one of the present block's accesses, or at `access_count` for its last instruction. */
static inline SiteId walk_site(const TraceWalk *walk, int access)
{
    return walk->note->owner >= OWNER_RUNTIME || walk->activation->io
               ? walk->activation->program_site
               : walk->note->first_site + access;
}

static inline RaceScene walk_race_scene(const TraceWalk *walk)
{
    bool is_in_library = walk->note->owner >= OWNER_RUNTIME || walk->activation->io;
    return (RaceScene){
        walk->depth,
        walk->instructions,
        walk->stack_bottom,
        is_in_library ? trace_code_address(walk->code, walk->activation->program_site) : 0,
        walk->is_muted,
        walk->activation->scans};
}

// NOLINTBEGIN(bugprone-macro-parentheses): `bit` is declared here
#define FOR_EACH_BIT(bit, set)                                                                   \
    for (uint64_t rest_##bit = (set), bit; rest_##bit && (bit = __builtin_ctzll(rest_##bit), 1); \
         rest_##bit &= rest_##bit - 1)
// NOLINTEND(bugprone-macro-parentheses)

/* activations.c: calls, returns and library routines. */
void activations_start(TraceWalk *walk);
void activation_leave_block(TraceWalk *walk, const uint64_t *record);
void activation_enter_routine(TraceWalk *walk, const uint64_t *record);
/* An access that a library or the kernel makes unseen. */
void activation_touch(TraceWalk *walk, ByteRange range, bool writes, SiteId site);

/* levels.c: entries and iterations. */
void levels_at_marks(TraceWalk *walk, const uint64_t *record);
void levels_next_iteration(TraceWalk *walk, int index);
void levels_end(TraceWalk *walk, int kept_count, bool is_seen);
void levels_abandon(TraceWalk *walk, int kept_count);

/* calls.c: the calls of a function's level. */
void calls_begin(TraceWalk *walk, int index);
void calls_end(TraceWalk *walk, int index, SiteId site, uint64_t written);
void calls_finish(TraceWalk *walk, int index);
bool calls_hold(const CallState *calls, Time time);
/* Returns the Conflict to fill for a flow, or NULL where it need not be followed. */
Conflict *calls_note_conflict(TraceWalk *walk, int index, const Conflict *conflict);

/* conflicts.c: accesses against the shadow. Without `taint`, a read that has to be followed is left
 * undone and gives false. */
bool conflicts_read(TraceWalk *walk, ByteRange range, SiteId site, Taint *taint);
void conflicts_write(TraceWalk *walk, ByteRange range, SiteId site, uint32_t mark);
/* Does the present block's accesses. Returns the first instruction that has to be followed, or -1.
 */
int conflicts_check_block(TraceWalk *walk, const uint64_t *record);
void conflicts_doubt_release(TraceWalk *walk, ByteRange block);
/* State outside memory, such as a file's position, that is known by a number. */
void conflicts_order(TraceWalk *walk, int number, const char *routine, bool is_new);

/* follow.c: carried values through the micro-operations. */
/* Gives what the instruction stores. */
Taint follow_instruction(TraceWalk *walk, const Instruction *instruction, Taint loaded);
/* Gives the bits for the cells' write marks. */
uint32_t follow_store(TraceWalk *walk, ByteRange range, bool is_slot, SiteId site, Taint taint);
void follow_call(TraceWalk *walk);
void follow_return(TraceWalk *walk, const Activation *callee);
void follow_next_iteration(TraceWalk *walk, int index, const uint64_t *record);

/* steering.c */
void steering_add_block(TraceWalk *walk, const uint64_t *record);

/* guard.c: whether a branch does nothing but skip one store. */
typedef struct {
    uint64_t store; /* its address, or 0 */
    bool is_skipped_if_taken;
} Guard;

Guard guard_of_branch(TraceCode *code, const Instruction *branch);

/* timing.c: the critical path of one loop at a time. */
void timer_init(Timer *timer, const Latencies *latencies);
void timer_next_iteration(TraceWalk *walk, int index);
void timer_stop(TraceWalk *walk, bool ends_iteration);
void timer_check_budget(TraceWalk *walk);
void timer_block(TraceWalk *walk, const uint64_t *record);
void timer_order(TraceWalk *walk, uint64_t address);
