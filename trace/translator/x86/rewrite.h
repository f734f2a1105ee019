/* Writes the translation of a block, and moves a stopped copy into and out of such code. */
#pragma once

#include "static/ir/lifter.h"
#include "trace/translator/block.h"
#include "trace/translator/x86/emit.h"
#include "trace/translator/x86/shared_memory.h"

enum { MAX_TRANSLATION_BYTES = 16 << 10 };

/* A jump that is yet to be aimed at the translation of an address. */
typedef struct {
    uint8_t *distance;
    uint64_t address;
} PendingJump;

typedef struct {
    uint8_t *entry;
    uint8_t *body;  /* from which the program's own instructions may fault */
    uint8_t cursor; /* the ZydisRegister that then points at the record */
    uint8_t edge_count;
    PendingJump edges[2]; /* the one that falls through is last */
} Rewritten;

typedef struct Rewriter Rewriter;

Rewriter *rewriter_new(SharedMemory *shared, ShownRegisters shown, void *context);
void rewriter_free(Rewriter *rewriter);

/* Decodes a block, which lasts until the next call. NULL where none can start there. */
const TraceBlock *rewriter_scan(Rewriter *rewriter, CodeSpan code);
/* Translates that block, and completes its description. If its bytes `may_change`, the translation
 * compares them at each entry, and traps where they differ. It may be resumed after the trap. */
Rewritten rewriter_write(Rewriter *rewriter, CodeWriter *out, uint32_t id, bool may_change);
/* Lets returns and indirect jumps reach an address. */
PendingJump rewriter_add_pad(Rewriter *rewriter, CodeWriter *out, uint64_t address);

void registers_enter(struct user_regs_struct *registers, SharedMemory *shared, uint64_t cursor);
/* Between blocks. */
void registers_leave(struct user_regs_struct *registers, const SharedMemory *shared);
uint64_t registers_value(const struct user_regs_struct *registers, ZydisRegister name);
