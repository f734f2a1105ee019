/* The translated blocks, and the jumps that link them. A place in it is an offset in
 * SharedMemory.code. */
#pragma once

#include "trace/translator/block.h"
#include "trace/translator/x86/shared_memory.h"

typedef struct {
    ByteRange original;
    uint32_t entry, body; /* as in Rewritten */
    uint8_t cursor;
    bool is_forgotten;
} Translation;

typedef struct CodeCache CodeCache;

CodeCache *code_cache_new(SharedMemory *shared, ShownRegisters shown, void *context);
void code_cache_free(CodeCache *cache);

/* The place of an address's translation, which is made if need be. 0, with a reason, on failure. */
uint32_t code_cache_entry(CodeCache *cache, Snapshot *snapshot, uint64_t address,
                          const char **reason);
/* Lets computed jumps reach an address from now on without the host. */
void code_cache_add_pad(CodeCache *cache, uint64_t address);
/* The address that a stub stands for. */
bool code_cache_stub_address(const CodeCache *cache, uint64_t place, uint64_t *address);
/* The block at a place, or NULL. It lasts until the next translation. */
const Translation *code_cache_translation_at(const CodeCache *cache, uint64_t place);
/* Whether the program's code is still what was translated. */
bool code_cache_is_current(CodeCache *cache, Snapshot *snapshot, const Translation *translation);
/* The TraceBlocks, by id. */
const GPtrArray *code_cache_blocks(const CodeCache *cache);

void code_cache_forget(CodeCache *cache, ByteRange code);
/* Forgets the pages in `range` whose bytes or rights have changed. Returns whether it has any. */
bool code_cache_refresh(CodeCache *cache, Snapshot *snapshot, ByteRange range);
