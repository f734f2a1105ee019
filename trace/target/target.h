/* One program's code, as it is translated and watched. All its snapshots share it. */
#pragma once

#include "trace/analysis/walk.h"
#include "trace/target/request.h"
#include "trace/translator/translator.h"

typedef struct {
    Binary *binary;
    uint64_t address;
} FreeInstruction;

typedef struct {
    TracedProgram *program;
    GArray *images;
    CodeOwner (*owner_of)(const Binary *library);
    Translator *translator;
    TraceCode *code;
    GHashTable *watches; /* by TraceRequest */
    guint free_count;    /* of the tracer's free instructions, those that it has been told */
    bool is_static;
    Snapshot *snapshot; /* the one being traced */
} TraceTarget;

TraceTarget *target_new(TracedProgram *program, CodeOwner (*owner_of)(const Binary *),
                        GError **error);
void target_free(TraceTarget *target);

void target_update(TraceTarget *target, GArray *images, const GArray *free_instructions);
/* NULL where the program does not have the request's code. */
Watch *target_watch(TraceTarget *target, const TraceRequest *request);
uint64_t target_bias(const TraceTarget *target, const TraceRequest *request);
/* Options that say where a stopped thread's stack and thread-local variables lie. */
WalkOptions target_walk_options(const TraceTarget *target, const Snapshot *snapshot,
                                bool is_main_thread);

Watch *watch_new(const TraceQuestion *question, uint64_t bias);
void watch_free(Watch *watch);
void traced_program_unref(TracedProgram *program);
