/* A profile in memory: what ran, and the tree of regions that its time fell in.
 *
 * To fill one: profile_new(), set `run`, grow the tree with profile_region(), add to each
 * region's `self`, set the findings, then call profile_total(). Every `const char *` here is
 * interned (g_intern_string) or NULL, so names compare by pointer and nobody frees them. */
#pragma once

#include "common/owner.h"
#include "profile/compile_options.h"
#include "profile/finding.h"
#include "profile/machine.h"
#include "profile/tuning.h"

/* What one recording, or one of the agent's time windows, says of itself. */
typedef struct {
    const char *event; /* what was sampled: "cpu-clock", "cycles", ... */
    const char *executable;
    const char *cgroup;
    const char *host;
    double start_time; /* seconds since the Unix epoch */
    double seconds;    /* wall time */
    uint64_t samples;
    uint64_t lost;
    uint64_t incomplete_stacks; /* samples that could not be unwound to the top */
    uint64_t probe_hits;
    int cores;        /* that the program was allowed to use; 0 where not known */
    int threads;      /* that were seen */
    int merged;       /* the further runs or windows that were added to this one */
    bool interrupted; /* recording ended before the program did */
} RunFacts;

typedef struct {
    const char *id; /* as binary_build_id() gives it */
    const char *path;
    double modified_time; /* of its file, in seconds since the Unix epoch; 0 where not known */
    bool has_lines;
    Owner owner; /* with whose rights its source files are read */
} Build;

typedef enum {
    REGION_ROOT, /* the whole run; there is one, with id 0 */
    REGION_FUNCTION,
    REGION_LOOP,
    REGION_KERNEL,  /* a child of the root: processor time in the kernel */
    REGION_WAITING, /* a child of the root: wall time in which no thread ran */
} RegionKind;

typedef enum {
    SOURCE_UNKNOWN,
    SOURCE_C,
    SOURCE_CXX,
    SOURCE_FORTRAN,
    SOURCE_RUST,
} SourceLanguage;

/* A region's code. Under one parent, sites are the same where kind, build, address, function,
 * file and line are. */
typedef struct {
    RegionKind kind;
    const char *build;    /* a Build's id; NULL in code that has no image */
    uint64_t address;     /* an ELF address that is the same in every run of that build */
    const char *function; /* demangled; for a loop, the function whose text holds it */
    const char *file;
    int line, end_line; /* 0 where not known */
    SourceLanguage language;
    bool is_inlined;
} Site;

/* Everything here adds up across samples, windows and runs. Counters are 0 where not counted. */
typedef struct {
    double seconds; /* processor time, summed over threads */
    uint64_t samples;
    double cycles, instructions, cache_misses;
} Cost;

/* A function or a loop in its calling context. */
typedef struct Region Region;
struct Region {
    guint id; /* its index in Profile.regions, which is greater than its parent's */
    Region *parent, *first_child, *next_sibling;
    Site site;
    Cost self;
    Cost total;            /* with its descendants; set by profile_total() */
    double entries;        /* how often it was entered in the whole run; NAN where not known */
    bool already_parallel; /* it ran inside the program's own parallel work */
    bool is_recursive;     /* deeper calls of it were folded into it */
    Finding finding;       /* owned; starts as unknown with no reason */
    Tuning tuning;
};

typedef struct {
    const char *path;
    const char *digest; /* SHA-256 in hex of the whole file as it was read */
    char *text;         /* the file's own bytes, with a NUL after them */
    size_t length;
    bool is_partial; /* a large file: the lines far from hot regions are left empty */
    bool is_stale;   /* it changed after the build, so lines may not match */
    /* Of a file that was compiled, as in profile/compile_options.h; otherwise NULL. */
    const char *options;
    bool has_macros; /* `options` holds every macro that the build defined */
} SourceFile;

typedef struct {
    const char *file;
    int line;
    double seconds;
} LineCost;

/* A problem size or other setting, from `record --param NAME=VALUE`. */
typedef struct {
    const char *name;
    double value;
} Parameter;

typedef struct {
    RunFacts run;
    MachineModel machine;
    Region *root;
    GPtrArray *regions;   /* of Region, parents first */
    GArray *builds;       /* of Build */
    GArray *sources;      /* of SourceFile */
    GArray *lines;        /* of LineCost; a line may be listed more than once */
    GArray *parameters;   /* of Parameter */
    GPtrArray *notes;     /* interned sentences that the reader should see with any plan */
    GArray *compilations; /* of Compilation, for the hot code. It is not stored. */
    GHashTable *region_index;
} Profile;

Profile *profile_new(void);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* The child of `parent` at a site, added if it is new. It interns the site's strings. */
Region *profile_region(Profile *profile, Region *parent, const Site *site);
Region *profile_region_at(const Profile *profile, guint id);
/* Adds time to the REGION_KERNEL or REGION_WAITING row. */
void profile_add_row(Profile *profile, RegionKind kind, double seconds);
/* These four intern their strings. A repeated build, parameter or note is kept once. */
void profile_add_build(Profile *profile, const Build *build);
void profile_add_parameter(Profile *profile, const char *name, double value);
void profile_add_note(Profile *profile, const char *note);
void profile_add_line(Profile *profile, const char *file, int line, double seconds);
/* Sets every region's `total`, and orders children from hottest to coldest. */
void profile_total(Profile *profile);

const Build *profile_build(const Profile *profile, const char *id);
/* The share of the whole run, from 0 to 1, that so much of a region's time is. */
double profile_share(const Profile *profile, double seconds);
void cost_add(Cost *sum, const Cost *cost);
bool site_is_same(const Site *a, const Site *b);
const char *region_kind_name(RegionKind kind);
/* The next region of a depth-first walk of `top`'s subtree, or NULL at its end. */
const Region *region_next(const Region *region, const Region *top, bool enter_children);
bool region_is_inside(const Region *region, const Region *ancestor); /* or is it */
