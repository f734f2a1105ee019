/* Runs a snapshot under a translation of its own code that also writes a trace. */
#pragma once

#include "trace/translator/block.h"

/* The translations of one program's code. It serves any number of its snapshots, one at a time. */
typedef struct Translator Translator;

Translator *translator_new(ShownRegisters shown, void *context, GError **error);
void translator_free(Translator *translator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Translator, translator_free)

/* Once for each snapshot, before it is run here. */
bool translator_attach(Translator *translator, Snapshot *snapshot);
/* Has the blocks that hold any of these bytes translated again, under new ids. It must be told of
 * what a system call `remapped` in a native run. */
void translator_forget(Translator *translator, ByteRange code);

/* Runs until the trace buffer is full (STOP_TIME), a system call is done, or the copy cannot go on
 * (STOP_END). Unless it has ended, the copy then stands in its own code with its own registers,
 * just after the chunk's last block, and may be run natively. The chunk lasts until the next call.
 */
Stop translator_run(Translator *translator, Snapshot *snapshot, TraceChunk *chunk);
/* The same, but it also stops, with STOP_TIME, before a block that starts at one of an array of
 * addresses, other than the one where it stands. */
Stop translator_run_until(Translator *translator, Snapshot *snapshot, const GArray *addresses,
                          TraceChunk *chunk);
