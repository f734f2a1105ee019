/* The forms that rows of the semantics table name. Each lifts a family of instructions. */
#pragma once

#include "static/x86/emit.h"

/* The row for a mnemonic. Its form is NULL where the table lacks the instruction. */
const Semantics *semantics_of(ZydisMnemonic mnemonic);
/* Lifts a record that either decoder filled. */
void lift_decoded(const Decoded *decoded, uint64_t address, Instruction *instruction,
                  MicroOp ops[LIFTER_MAX_OPS]);

/* lift_integer.c */
void lift_move(Emitter *emitter);
void lift_sign_extend(Emitter *emitter);
void lift_widen_accumulator(Emitter *emitter);
void lift_spread_sign(Emitter *emitter);
void lift_load_address(Emitter *emitter);
void lift_arithmetic(Emitter *emitter);
void lift_compare(Emitter *emitter);
void lift_step(Emitter *emitter);
void lift_negate(Emitter *emitter);
void lift_with_carry(Emitter *emitter);
void lift_add_chain(Emitter *emitter);
void lift_multiply(Emitter *emitter);
void lift_multiply_flagless(Emitter *emitter);
void lift_divide(Emitter *emitter);
void lift_conditional_move(Emitter *emitter);
void lift_set(Emitter *emitter);
void lift_exchange(Emitter *emitter);
void lift_exchange_add(Emitter *emitter);
void lift_compare_exchange(Emitter *emitter);
void lift_compare_exchange_pair(Emitter *emitter);

/* lift_bits.c */
void lift_logic(Emitter *emitter);
void lift_test(Emitter *emitter);
void lift_not(Emitter *emitter);
void lift_flagless(Emitter *emitter);
void lift_shift(Emitter *emitter);
void lift_rotate(Emitter *emitter);
void lift_rotate_carry(Emitter *emitter);
void lift_double_shift(Emitter *emitter);
void lift_bit_test(Emitter *emitter);
void lift_count_bits(Emitter *emitter);
void lift_scan_bits(Emitter *emitter);
void lift_lowest_bit(Emitter *emitter);
void lift_bit_field(Emitter *emitter);
void lift_swap_bytes(Emitter *emitter);
void lift_set_carry(Emitter *emitter);
enum { ROTATE_LEFT = 0, ROTATE_RIGHT = 1, ROTATE_KEEPS_FLAGS = 2 };
enum { LOWEST_BIT_DECREMENT, LOWEST_BIT_NEGATE };
enum { FIELD_LOW_BITS, FIELD_ANYWHERE };

/* lift_control.c */
void lift_unknown(Emitter *emitter);
void lift_nothing(Emitter *emitter);
void lift_transfer(Emitter *emitter); /* the variant is the ControlFlow */
void lift_branch(Emitter *emitter);
void lift_branch_on_count(Emitter *emitter); /* the variant is taken from the count first */
void lift_unknown_branch(Emitter *emitter);
void lift_push(Emitter *emitter);
void lift_pop(Emitter *emitter);
void lift_leave(Emitter *emitter);
void lift_string(Emitter *emitter);
void lift_string_of(Emitter *emitter, Opcode opcode, int size);
void lift_system(Emitter *emitter); /* the variant has a bit for each Location written */
void lift_system_call(Emitter *emitter);
void lift_system_value(Emitter *emitter);
void lift_read_control(Emitter *emitter);
void lift_write_control(Emitter *emitter);
void lift_x87(Emitter *emitter);
void lift_x87_store(Emitter *emitter);
void lift_x87_compare(Emitter *emitter);
void lift_x87_select(Emitter *emitter);

/* lift_vector.c */
void lift_unary(Emitter *emitter);
void lift_binary(Emitter *emitter);
void lift_ternary(Emitter *emitter);
void lift_accumulate(Emitter *emitter);
void lift_vector_shift(Emitter *emitter);
void lift_fused(Emitter *emitter);
void lift_convert(Emitter *emitter);
void lift_order(Emitter *emitter);
void lift_compare_floats(Emitter *emitter);
void lift_compare_lanes(Emitter *emitter);
void lift_test_lanes(Emitter *emitter);
void lift_vector_flags(Emitter *emitter);
void lift_compare_strings(Emitter *emitter); /* the variant is the Location written */
void lift_blend(Emitter *emitter);
void lift_blend_by_mask(Emitter *emitter);
void lift_ternary_logic(Emitter *emitter);
void lift_mask_not(Emitter *emitter);
void lift_zero_all(Emitter *emitter);
enum { FUSED_132, FUSED_213, FUSED_231, FUSED_FOUR_OPERANDS, FUSED_ORDER = 3, FUSED_NEGATED = 4 };
enum { LANES_SIGNED, LANES_UNSIGNED };
enum { COUNT_UNIFORM, COUNT_PER_LANE };

/* lift_lanes.c */
void lift_vector_move(Emitter *emitter);
void lift_scalar_move(Emitter *emitter);
void lift_masked_move(Emitter *emitter);
void lift_half_move(Emitter *emitter); /* the variant is the half's offset */
void lift_high_to_low(Emitter *emitter);
void lift_broadcast(Emitter *emitter);
void lift_duplicate(Emitter *emitter);
void lift_extract(Emitter *emitter);
void lift_insert(Emitter *emitter);
void lift_insert_single(Emitter *emitter);
void lift_unpack(Emitter *emitter); /* the variant is the half's offset */
void lift_permute(Emitter *emitter);
void lift_select_lanes(Emitter *emitter);
void lift_shift_bytes(Emitter *emitter);
void lift_horizontal(Emitter *emitter);
void lift_pack_lanes(Emitter *emitter);
void lift_join_masks(Emitter *emitter);
void lift_gather(Emitter *emitter); /* the source lane is the index's */
void lift_scatter(Emitter *emitter);
