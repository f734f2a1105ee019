/* What the analysis knows of a program's code. It outlasts windows and snapshots. */
#pragma once

#include "static/ir/library.h"
#include "static/ir/lifter.h"
#include "trace/code/screen.h"
#include "trace/code/watch.h"

typedef enum { OWNER_PROGRAM, OWNER_LIBRARY, OWNER_RUNTIME, OWNER_LOADER } CodeOwner;

typedef struct {
    /* The symbol of the library routine that starts at an address, or that a slot leads to. */
    const char *(*routine_name)(void *context, uint64_t address, uint64_t slot);
    /* Whose code or static data an address is. Other memory is the program's. */
    CodeOwner (*owner)(void *context, uint64_t address);
    size_t (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
} ProgramMap;

typedef enum {
    ROLE_NONE,
    ROLE_UNSEEN, /* nothing that it touches is the program's concern */
    ROLE_ALLOCATES,
    ROLE_RELEASES,
    ROLE_KEEPS_STATE,
    ROLE_DOES_IO,
    ROLE_STARTS_FORTRAN_IO,
    ROLE_ENDS_FORTRAN_IO,
    ROLE_SCANS, /* its vector loads reach past the string */
    ROLE_LOCKS,
    ROLE_UNLOCKS,
    ROLE_STARTS_ONCE,
    ROLE_ENDS_ONCE,
} RoutineRole;

typedef struct {
    const char *name; /* interned */
    RoutineRole role;
    const LibraryRoutine *effects; /* or NULL */
    /* An allocation has `bytes`, times each of these arguments that is not ROUTINE_NO_ARGUMENT. */
    uint16_t bytes;
    int8_t factors[2];
    bool returns_status; /* and stores the block's address */
} RoutineModel;

/* ROLE_NONE for a routine that is traced like any other code. */
RoutineModel routine_model(const char *symbol);

typedef struct {
    GPtrArray *headers, *exits; /* of Watch; outer loops come first among the headers */
} Marks;

typedef struct {
    Instruction instruction;
    uint64_t locations; /* that it reads or writes */
    bool is_free;       /* an induction or a reduction, which takes no time */
} LiftedInstruction;

/* An instruction as the critical path sees it: its Locations and its time. */
typedef struct {
    uint8_t inputs[3], addresses[2], results[3];
    uint8_t cycles;
    bool is_constant;
} TimedStep;

/* A number for each instruction that touches memory or calls. 0 stands for none. */
typedef uint32_t SiteId;
enum { SITE_BITS = 18 };

/* The common accesses each have a way of their own through the shadow. */
typedef enum {
    READS_1,
    READS_4,
    READS_8,
    WRITES_1,
    WRITES_4,
    WRITES_8,
    READS_ANY,
    WRITES_ANY,
    IS_IRREGULAR
} CheckKind;

/* A read or a write that can conflict. */
typedef struct {
    int64_t offset;
    uint16_t size, access; /* its index in the block */
    uint8_t word;
    uint8_t kind; /* CheckKind */
    bool writes;
} AccessCheck;

/* What every run of a block needs comes first, and is copied here to spare a cache miss. */
typedef struct {
    const TraceBlock *block;
    Probe *probes;            /* for all its checks */
    uint64_t touches, writes; /* Locations */
    SiteId first_site;        /* one for each access, and then one for its last instruction */
    uint16_t probe_count, check_count, instruction_count, word_count;
    uint8_t exit;  /* BlockExit */
    uint8_t owner; /* CodeOwner */
    bool is_plain; /* it has no marks, no routine and no irregular access */
    AccessCheck *checks;
    uint64_t steering;           /* a bit for each instruction that steers some loop */
    const Marks *marks;          /* at its first instruction, or NULL */
    const RoutineModel *routine; /* that it enters, or NULL */
    LiftedInstruction *lifted;   /* NULL until trace_code_lift() */
    TimedStep *steps;            /* NULL until it is timed */
} BlockNote;

typedef struct {
    ProgramMap map;
    GArray *notes;        /* of BlockNote by id; `block` is NULL for one that has not run */
    GArray *sites;        /* of uint64_t addresses, by SiteId */
    GHashTable *marks;    /* by address */
    GHashTable *routines; /* RoutineModel, or NULL, by address or slot */
    GHashTable *free_instructions, *steering_loads;
    GHashTable *rewrites;   /* the set of stores that follow a load of their address in its block */
    GHashTable *calls_made; /* the set of call instructions that have run */
    Lifter *lifter;
} TraceCode;

TraceCode *trace_code_new(const ProgramMap *map);
void trace_code_free(TraceCode *code);

/* The watch must outlive the code. Blocks that hold its header must then be translated again. */
void trace_code_watch(TraceCode *code, Watch *watch);
void trace_code_set_free(TraceCode *code, uint64_t instruction);
/* Before its block has run. */
void trace_code_set_steering(TraceCode *code, uint64_t instruction);
/* A ShownRegisters for the translator. */
uint16_t trace_code_shown(void *context, uint64_t address, uint64_t slot, bool is_first);

/* False once there are too many sites. */
bool trace_code_describe(TraceCode *code, const TraceBlock *block, BlockNote *note);
const LiftedInstruction *trace_code_lift(TraceCode *code, BlockNote *note);

static inline uint64_t trace_code_address(const TraceCode *code, SiteId site)
{
    return g_array_index(code->sites, uint64_t, site);
}

/* A string routine reads whole vectors, past the string. */
enum { WIDEST_EXACT_SCAN = 8 };

static inline uint64_t shown_register(const TraceBlock *block, const uint64_t *record, int number)
{
    return record[1 + __builtin_popcount(block->shown & ((1U << number) - 1))];
}

static inline int access_ranges(const TraceAccess *access, const uint64_t *record,
                                ByteRange ranges[MAX_ACCESS_RANGES])
{
    ranges[0] = (ByteRange){record[access->word] + access->offset, access->size};
    return access->flags & TOUCH_IS_IRREGULAR ? trace_access_ranges(access, record, ranges) : 1;
}

/* Saved registers and return addresses never leave their frame. A slot that leads to a routine
 * belongs to the loader, and a library's atomic instructions keep its counts of references. */
static inline bool access_can_conflict(const TraceAccess *access, CodeOwner owner)
{
    return owner != OWNER_LOADER && !(access->flags & (TOUCH_IS_PUSH | TOUCH_IS_LINK)) &&
           (owner == OWNER_PROGRAM || !(access->flags & TOUCH_IS_ATOMIC));
}
