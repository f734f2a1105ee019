/* Decodes an x86-64 instruction and hands it to the form that the semantics table names. */
#include "static/x86/semantics_rows.h"

#include <glib.h>

struct Lifter {
    Decoder *decoder;
};

Lifter *lifter_new(void)
{
    Lifter *lifter = g_new(Lifter, 1);
    lifter->decoder = decoder_new();
    return lifter;
}

void lifter_free(Lifter *lifter)
{
    if (!lifter)
        return;
    decoder_free(lifter->decoder);
    g_free(lifter);
}

const Semantics *semantics_of(ZydisMnemonic mnemonic)
{
    const Semantics *row = &general_semantics[mnemonic];
    return row->form ? row : &vector_semantics[mnemonic];
}

void lift_decoded(const Decoded *decoded, uint64_t address, Instruction *instruction,
                  MicroOp ops[LIFTER_MAX_OPS])
{
    *instruction = (Instruction){
        .address = address,
        .ops = ops,
        .length = decoded->length,
        .decider = LOCATION_NONE,
        .is_spin_hint = decoded->mnemonic == ZYDIS_MNEMONIC_PAUSE,
    };
    Emitter emitter = {
        .decoded = decoded,
        .operands = decoded->operands,
        .row = semantics_of(decoded->mnemonic),
        .instruction = instruction,
        .ops = ops,
    };
    if (decoded->locked)
        emit_ordered(&emitter);
    if (emitter.row->form && !decoded->exotic) {
        emitter.row->form(&emitter);
        return;
    }
    lift_unknown(&emitter);
    if (emitter.row->form == lift_transfer)
        instruction->flow = FLOW_STOP;
}

bool lifter_lift(Lifter *lifter, CodeSpan code, Instruction *instruction,
                 MicroOp ops[LIFTER_MAX_OPS])
{
    Decoded decoded;
    bool valid = decoder_decode(lifter->decoder, code, &decoded);
    if (!valid)
        decoded = (Decoded){.mnemonic = ZYDIS_MNEMONIC_UD2, .length = 1};
    lift_decoded(&decoded, code.address, instruction, ops);
    return valid;
}

bool lifter_skim(Lifter *lifter, CodeSpan code, Instruction *instruction)
{
    Decoded decoded;
    MicroOp ops[LIFTER_MAX_OPS];
    if (!decoder_decode_with_zydis(lifter->decoder, code, &decoded))
        return false;
    lift_decoded(&decoded, code.address, instruction, ops);
    instruction->ops = NULL;
    return true;
}
