/* What the SSE, AVX and AVX-512 instructions do. One without a row is unknown. */
#include "static/x86/semantics_rows.h"

/* Families of rows. Those that take `rows` take ROW, AVX or BOTH. */
#define PACKED(rows, name, lift, operation, ...) \
    rows(name##PS, lift, operation, 4, __VA_ARGS__), rows(name##PD, lift, operation, 8, __VA_ARGS__)
#define SCALARS(rows, name, lift, operation, ...)                    \
    rows(name##SS, lift, operation, 4, __VA_ARGS__, .scalar = true), \
        rows(name##SD, lift, operation, 8, __VA_ARGS__, .scalar = true)
#define FLOATS(...) PACKED(__VA_ARGS__), SCALARS(__VA_ARGS__)
/* Where only AVX-512 has the form for 8-byte lanes. */
#define INTEGERS_LATE_QUAD(name, lift, operation, ...)  \
    NARROW(BOTH, name, lift, operation, __VA_ARGS__),   \
        BOTH(name##D, lift, operation, 4, __VA_ARGS__), \
        ROW(V##name##Q, lift, operation, 8, __VA_ARGS__)
#define MASKS(name, ...) INTEGERS(ROW, name, __VA_ARGS__, .scalar = true)
#define BITWISE(name, operation)                                \
    PACKED(BOTH, name, binary, operation, VECTOR_INTEGER),      \
        BOTH(P##name, binary, operation, 0, VECTOR_INTEGER),    \
        WIDE(ROW, VP##name, binary, operation, VECTOR_INTEGER), \
        MASKS(K##name, binary, operation, INTEGER)
#define SLOW_FLOATS(name, lift, operation, time)                                                  \
    BOTH(name##PS, lift, operation, 4, time##_32), BOTH(name##PD, lift, operation, 8, time##_64), \
        BOTH(name##SS, lift, operation, 4, time##_32, .scalar = true),                            \
        BOTH(name##SD, lift, operation, 8, time##_64, .scalar = true)
#define FUSED(family, name, operation, negated)                                                    \
    family(ROW, name##132, fused, operation, FLOAT_MUL_ADD, .variant = FUSED_132 | (negated)),     \
        family(ROW, name##213, fused, operation, FLOAT_MUL_ADD, .variant = FUSED_213 | (negated)), \
        family(ROW, name##231, fused, operation, FLOAT_MUL_ADD, .variant = FUSED_231 | (negated)), \
        family(ROW, name, fused, operation, FLOAT_MUL_ADD,                                         \
               .variant = FUSED_FOUR_OPERANDS | (negated))
#define SHIFTS(name, operation)                                                                  \
    BOTH(name##W, vector_shift, operation, 2, VECTOR_INTEGER),                                   \
        BOTH(name##D, vector_shift, operation, 4, VECTOR_INTEGER),                               \
        ROW(V##name##Q, vector_shift, operation, 8, VECTOR_INTEGER),                             \
        ROW(V##name##VW, vector_shift, operation, 2, VECTOR_INTEGER, .variant = COUNT_PER_LANE), \
        WIDE(ROW, V##name##V, vector_shift, operation, VECTOR_INTEGER, .variant = COUNT_PER_LANE)
#define RESIZE(rows, name, operation, from, to) \
    rows(name, unary, operation, to, SHUFFLE, .source_lane = (from))
#define WIDENINGS(name)                                                               \
    RESIZE(BOTH, name##BW, SHUFFLE, 1, 2), RESIZE(BOTH, name##BD, SHUFFLE, 1, 4),     \
        RESIZE(BOTH, name##BQ, SHUFFLE, 1, 8), RESIZE(BOTH, name##WD, SHUFFLE, 2, 4), \
        RESIZE(BOTH, name##WQ, SHUFFLE, 2, 8), RESIZE(BOTH, name##DQ, SHUFFLE, 4, 8)
#define NARROWINGS(name, operation)                                                     \
    RESIZE(ROW, name##WB, operation, 2, 1), RESIZE(ROW, name##DB, operation, 4, 1),     \
        RESIZE(ROW, name##QB, operation, 8, 1), RESIZE(ROW, name##DW, operation, 4, 2), \
        RESIZE(ROW, name##QW, operation, 8, 2), RESIZE(ROW, name##QD, operation, 8, 4)
#define CONVERT_PACKED(rows, name, from, to) \
    rows(name, unary, OTHER, to, CONVERT, .source_lane = (from))
#define CONVERT_SCALAR(rows, name, operation, from, to) \
    rows(name, convert, operation, to, CONVERT, .source_lane = (from), .scalar = true)
/* The rounding and the truncating conversion. */
#define PACKED_TO_INTEGER(rows, name, from, to) \
    CONVERT_PACKED(rows, CVT##name, from, to), CONVERT_PACKED(rows, CVTT##name, from, to)
#define AVX(name, ...) ROW(V##name, __VA_ARGS__)
#define PIECE(rows, name, lift, width, bytes, time) \
    rows(name, lift, SHUFFLE, width, time, .variant = (bytes))
#define BLOCKS(name, lift)                                                                     \
    PIECE(ROW, name##128, lift, 0, 16, SHUFFLE), PIECE(ROW, name##32X4, lift, 4, 16, SHUFFLE), \
        PIECE(ROW, name##64X2, lift, 8, 16, SHUFFLE),                                          \
        PIECE(ROW, name##32X8, lift, 4, 32, SHUFFLE), PIECE(ROW, name##64X4, lift, 8, 32, SHUFFLE)
#define INDEXED(name, lift)                                                  \
    PACKED(ROW, V##name##D, lift, OTHER, VECTOR_LOAD, .source_lane = 4),     \
        PACKED(ROW, V##name##Q, lift, OTHER, VECTOR_LOAD, .source_lane = 8), \
        WIDE(ROW, VP##name##D, lift, OTHER, VECTOR_LOAD, .source_lane = 4),  \
        WIDE(ROW, VP##name##Q, lift, OTHER, VECTOR_LOAD, .source_lane = 8)

const Semantics vector_semantics[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    /* Vector moves. */
    PACKED(BOTH, MOVA, vector_move, COPY, FREE),
    PACKED(BOTH, MOVU, vector_move, COPY, FREE),
    PACKED(BOTH, MOVNT, vector_move, COPY, FREE),
    BOTH(MOVDQA, vector_move, COPY, 0, FREE),
    BOTH(MOVDQU, vector_move, COPY, 0, FREE),
    BOTH(MOVNTDQ, vector_move, COPY, 0, FREE),
    BOTH(MOVNTDQA, vector_move, COPY, 0, FREE),
    BOTH(LDDQU, vector_move, COPY, 0, FREE),
    ROW(VMOVDQA32, vector_move, COPY, 4, FREE),
    ROW(VMOVDQA64, vector_move, COPY, 8, FREE),
    ROW(VMOVDQU8, vector_move, COPY, 1, FREE),
    ROW(VMOVDQU16, vector_move, COPY, 2, FREE),
    ROW(VMOVDQU32, vector_move, COPY, 4, FREE),
    ROW(VMOVDQU64, vector_move, COPY, 8, FREE),
    WIDE(BOTH, MOV, vector_move, COPY, FREE, .scalar = true),
    ROW(VMOVW, vector_move, COPY, 2, FREE, .scalar = true),
    SCALARS(BOTH, MOV, scalar_move, COPY, SHUFFLE),
    PACKED(ROW, VMASKMOV, masked_move, COPY, FREE),
    WIDE(ROW, VPMASKMOV, masked_move, COPY, FREE),
    PACKED(BOTH, MOVL, half_move, COPY, SHUFFLE, .variant = 0),
    PACKED(BOTH, MOVH, half_move, COPY, SHUFFLE, .variant = 8),
    BOTH(MOVLHPS, half_move, COPY, 4, SHUFFLE, .variant = 8),
    BOTH(MOVHLPS, high_to_low, COPY, 4, SHUFFLE),
    INDEXED(GATHER, gather),
    INDEXED(SCATTER, scatter),
    PLAIN(VZEROALL, zero_all),

    /* Pieces of vectors. */
    PIECE(ROW, VBROADCASTSS, broadcast, 4, 4, SHUFFLE),
    PIECE(ROW, VBROADCASTSD, broadcast, 8, 8, SHUFFLE),
    PIECE(ROW, VPBROADCASTB, broadcast, 1, 1, SHUFFLE),
    PIECE(ROW, VPBROADCASTW, broadcast, 2, 2, SHUFFLE),
    PIECE(ROW, VPBROADCASTD, broadcast, 4, 4, SHUFFLE),
    PIECE(ROW, VPBROADCASTQ, broadcast, 8, 8, SHUFFLE),
    PIECE(ROW, VBROADCASTF32X2, broadcast, 4, 8, SHUFFLE),
    PIECE(ROW, VBROADCASTI32X2, broadcast, 4, 8, SHUFFLE),
    BLOCKS(VBROADCASTF, broadcast),
    BLOCKS(VBROADCASTI, broadcast),
    PIECE(BOTH, MOVDDUP, duplicate, 8, 8, SHUFFLE),
    PIECE(BOTH, PEXTRB, extract, 1, 1, TRANSFER),
    PIECE(BOTH, PEXTRW, extract, 2, 2, TRANSFER),
    PIECE(BOTH, PEXTRD, extract, 4, 4, TRANSFER),
    PIECE(BOTH, PEXTRQ, extract, 8, 8, TRANSFER),
    PIECE(BOTH, EXTRACTPS, extract, 4, 4, TRANSFER),
    BLOCKS(VEXTRACTF, extract),
    BLOCKS(VEXTRACTI, extract),
    PIECE(BOTH, PINSRB, insert, 1, 1, SHUFFLE),
    PIECE(BOTH, PINSRW, insert, 2, 2, SHUFFLE),
    PIECE(BOTH, PINSRD, insert, 4, 4, SHUFFLE),
    PIECE(BOTH, PINSRQ, insert, 8, 8, SHUFFLE),
    BOTH(INSERTPS, insert_single, SHUFFLE, 4, SHUFFLE),
    BLOCKS(VINSERTF, insert),
    BLOCKS(VINSERTI, insert),

    /* Shuffles. */
    PACKED(BOTH, UNPCKL, unpack, SHUFFLE, SHUFFLE, .variant = 0),
    PACKED(BOTH, UNPCKH, unpack, SHUFFLE, SHUFFLE, .variant = 8),
    PIECE(BOTH, PUNPCKLBW, unpack, 1, 0, SHUFFLE),
    PIECE(BOTH, PUNPCKLWD, unpack, 2, 0, SHUFFLE),
    PIECE(BOTH, PUNPCKLDQ, unpack, 4, 0, SHUFFLE),
    PIECE(BOTH, PUNPCKLQDQ, unpack, 8, 0, SHUFFLE),
    PIECE(BOTH, PUNPCKHBW, unpack, 1, 8, SHUFFLE),
    PIECE(BOTH, PUNPCKHWD, unpack, 2, 8, SHUFFLE),
    PIECE(BOTH, PUNPCKHDQ, unpack, 4, 8, SHUFFLE),
    PIECE(BOTH, PUNPCKHQDQ, unpack, 8, 8, SHUFFLE),
    PACKED(BOTH, SHUF, select_lanes, SHUFFLE, SHUFFLE),
    BOTH(PSHUFD, permute, SHUFFLE, 4, SHUFFLE),
    PACKED(ROW, VPERMIL, permute, SHUFFLE, SHUFFLE),
    PACKED(ROW, VPERM, permute, SHUFFLE, SHUFFLE),
    INTEGERS(ROW, VPERM, permute, SHUFFLE, SHUFFLE),
    BOTH(PSHUFB, binary, SHUFFLE, 1, SHUFFLE),
    BOTH(PSHUFLW, unary, SHUFFLE, 2, SHUFFLE),
    BOTH(PSHUFHW, unary, SHUFFLE, 2, SHUFFLE),
    BOTH(MOVSLDUP, unary, SHUFFLE, 4, SHUFFLE),
    BOTH(MOVSHDUP, unary, SHUFFLE, 4, SHUFFLE),
    BOTH(PSLLDQ, shift_bytes, SHUFFLE, 1, SHUFFLE, .variant = ROTATE_LEFT),
    BOTH(PSRLDQ, shift_bytes, SHUFFLE, 1, SHUFFLE, .variant = ROTATE_RIGHT),
    BOTH(PALIGNR, binary, SHUFFLE, 1, SHUFFLE),
    WIDE(ROW, VALIGN, binary, SHUFFLE, SHUFFLE),
    PACKED(BOTH, BLEND, binary, SHUFFLE, VECTOR_INTEGER),
    BOTH(PBLENDW, binary, SHUFFLE, 2, VECTOR_INTEGER),
    ROW(VPBLENDD, binary, SHUFFLE, 4, VECTOR_INTEGER),
    ROW(VPERM2F128, binary, SHUFFLE, 0, SHUFFLE),
    ROW(VPERM2I128, binary, SHUFFLE, 0, SHUFFLE),
    ROW(VSHUFF32X4, binary, SHUFFLE, 4, SHUFFLE),
    ROW(VSHUFI32X4, binary, SHUFFLE, 4, SHUFFLE),
    ROW(VSHUFF64X2, binary, SHUFFLE, 8, SHUFFLE),
    ROW(VSHUFI64X2, binary, SHUFFLE, 8, SHUFFLE),
    PACKED(ROW, VPERMI2, ternary, SHUFFLE, SHUFFLE),
    PACKED(ROW, VPERMT2, ternary, SHUFFLE, SHUFFLE),
    INTEGERS(ROW, VPERMI2, ternary, SHUFFLE, SHUFFLE),
    INTEGERS(ROW, VPERMT2, ternary, SHUFFLE, SHUFFLE),
    WIDENINGS(PMOVZX),
    WIDENINGS(PMOVSX),
    NARROWINGS(VPMOV, SHUFFLE),
    NARROWINGS(VPMOVS, OTHER),
    NARROWINGS(VPMOVUS, OTHER),
    BOTH(PACKSSWB, binary, OTHER, 1, SHUFFLE, .source_lane = 2),
    BOTH(PACKUSWB, binary, OTHER, 1, SHUFFLE, .source_lane = 2),
    BOTH(PACKSSDW, binary, OTHER, 2, SHUFFLE, .source_lane = 4),
    BOTH(PACKUSDW, binary, OTHER, 2, SHUFFLE, .source_lane = 4),
    PACKED(ROW, VCOMPRESS, pack_lanes, OTHER, SHUFFLE),
    PACKED(ROW, VEXPAND, pack_lanes, OTHER, SHUFFLE),
    INTEGERS(ROW, VPCOMPRESS, pack_lanes, OTHER, SHUFFLE),
    INTEGERS(ROW, VPEXPAND, pack_lanes, OTHER, SHUFFLE),

    /* Floating point. */
    FLOATS(BOTH, ADD, binary, FLOAT_ADD, FLOAT_ADD),
    FLOATS(BOTH, SUB, binary, FLOAT_SUB, FLOAT_ADD),
    FLOATS(BOTH, MUL, binary, FLOAT_MUL, FLOAT_MULTIPLY),
    FLOATS(BOTH, MIN, binary, FLOAT_MIN, FLOAT_MIN_MAX),
    FLOATS(BOTH, MAX, binary, FLOAT_MAX, FLOAT_MIN_MAX),
    SLOW_FLOATS(DIV, binary, FLOAT_DIV, FLOAT_DIVIDE),
    SLOW_FLOATS(SQRT, unary, FLOAT_SQRT, FLOAT_SQRT),
    FUSED(FLOATS, VFMADD, FLOAT_MUL_ADD, 0),
    FUSED(FLOATS, VFMSUB, FLOAT_MUL_SUB, 0),
    FUSED(FLOATS, VFNMADD, FLOAT_NEG_MUL_ADD, 0),
    FUSED(FLOATS, VFNMSUB, FLOAT_MUL_SUB, FUSED_NEGATED),
    FUSED(PACKED, VFMADDSUB, OTHER, 0),
    FUSED(PACKED, VFMSUBADD, OTHER, 0),
    PACKED(BOTH, HADD, horizontal, FLOAT_ADD, FLOAT_ADD),
    PACKED(BOTH, HSUB, horizontal, FLOAT_SUB, FLOAT_ADD),
    PACKED(BOTH, ADDSUB, binary, OTHER, FLOAT_ADD),
    PACKED(BOTH, DP, binary, OTHER, FLOAT_DIVIDE_32),
    FLOATS(BOTH, ROUND, unary, OTHER, CONVERT),
    FLOATS(ROW, VRNDSCALE, unary, OTHER, CONVERT),
    FLOATS(ROW, VREDUCE, unary, OTHER, CONVERT),
    FLOATS(ROW, VGETEXP, unary, OTHER, CONVERT),
    FLOATS(ROW, VGETMANT, unary, OTHER, CONVERT),
    FLOATS(ROW, VFPCLASS, unary, OTHER, CONVERT),
    FLOATS(ROW, VRCP14, unary, OTHER, FLOAT_MUL_ADD),
    FLOATS(ROW, VRSQRT14, unary, OTHER, FLOAT_MUL_ADD),
    FLOATS(ROW, VRCP28, unary, OTHER, FLOAT_MUL_ADD),
    FLOATS(ROW, VRSQRT28, unary, OTHER, FLOAT_MUL_ADD),
    BOTH(RCPPS, unary, OTHER, 4, FLOAT_MUL_ADD),
    BOTH(RSQRTPS, unary, OTHER, 4, FLOAT_MUL_ADD),
    BOTH(RCPSS, unary, OTHER, 4, FLOAT_MUL_ADD, .scalar = true),
    BOTH(RSQRTSS, unary, OTHER, 4, FLOAT_MUL_ADD, .scalar = true),
    FLOATS(ROW, VSCALEF, binary, OTHER, FLOAT_MULTIPLY),
    FLOATS(ROW, VRANGE, binary, OTHER, FLOAT_MIN_MAX),
    FLOATS(ROW, VFIXUPIMM, ternary, OTHER, FLOAT_MULTIPLY),

    /* Conversions. */
    CONVERT_SCALAR(BOTH, CVTSI2SS, INT_TO_FLOAT, 0, 4),
    CONVERT_SCALAR(BOTH, CVTSI2SD, INT_TO_FLOAT, 0, 8),
    CONVERT_SCALAR(BOTH, CVTTSS2SI, FLOAT_TO_INT, 4, 0),
    CONVERT_SCALAR(BOTH, CVTTSD2SI, FLOAT_TO_INT, 8, 0),
    CONVERT_SCALAR(BOTH, CVTSS2SD, FLOAT_TO_FLOAT, 4, 8),
    CONVERT_SCALAR(BOTH, CVTSD2SS, FLOAT_TO_FLOAT, 8, 4),
    CONVERT_SCALAR(BOTH, CVTSS2SI, OTHER, 4, 0),
    CONVERT_SCALAR(BOTH, CVTSD2SI, OTHER, 8, 0),
    CONVERT_SCALAR(AVX, CVTUSI2SS, OTHER, 0, 4),
    CONVERT_SCALAR(AVX, CVTUSI2SD, OTHER, 0, 8),
    CONVERT_SCALAR(AVX, CVTSS2USI, OTHER, 4, 0),
    CONVERT_SCALAR(AVX, CVTSD2USI, OTHER, 8, 0),
    CONVERT_SCALAR(AVX, CVTTSS2USI, OTHER, 4, 0),
    CONVERT_SCALAR(AVX, CVTTSD2USI, OTHER, 8, 0),
    CONVERT_PACKED(BOTH, CVTPS2PD, 4, 8),
    CONVERT_PACKED(BOTH, CVTPD2PS, 8, 4),
    CONVERT_PACKED(BOTH, CVTDQ2PS, 4, 4),
    CONVERT_PACKED(BOTH, CVTDQ2PD, 4, 8),
    CONVERT_PACKED(AVX, CVTUDQ2PS, 4, 4),
    CONVERT_PACKED(AVX, CVTUDQ2PD, 4, 8),
    CONVERT_PACKED(AVX, CVTQQ2PS, 8, 4),
    CONVERT_PACKED(AVX, CVTQQ2PD, 8, 8),
    CONVERT_PACKED(AVX, CVTUQQ2PS, 8, 4),
    CONVERT_PACKED(AVX, CVTUQQ2PD, 8, 8),
    CONVERT_PACKED(AVX, CVTPH2PS, 2, 4),
    CONVERT_PACKED(AVX, CVTPS2PH, 4, 2),
    CONVERT_PACKED(AVX, CVTNEPS2BF16, 4, 2),
    PACKED_TO_INTEGER(BOTH, PS2DQ, 4, 4),
    PACKED_TO_INTEGER(BOTH, PD2DQ, 8, 4),
    PACKED_TO_INTEGER(AVX, PS2UDQ, 4, 4),
    PACKED_TO_INTEGER(AVX, PD2UDQ, 8, 4),
    PACKED_TO_INTEGER(AVX, PS2QQ, 4, 8),
    PACKED_TO_INTEGER(AVX, PD2QQ, 8, 8),
    PACKED_TO_INTEGER(AVX, PS2UQQ, 4, 8),
    PACKED_TO_INTEGER(AVX, PD2UQQ, 8, 8),

    /* Packed integers. */
    BITWISE(AND, AND),
    BITWISE(ANDN, AND_NOT),
    BITWISE(OR, OR),
    BITWISE(XOR, XOR),
    WIDE(ROW, VPTERNLOG, ternary_logic, XOR, VECTOR_INTEGER),
    INTEGERS(BOTH, PADD, binary, ADD, VECTOR_INTEGER),
    INTEGERS(BOTH, PSUB, binary, SUB, VECTOR_INTEGER),
    BOTH(PMULLW, binary, MUL, 2, VECTOR_MULTIPLY),
    BOTH(PMULLD, binary, MUL, 4, VECTOR_MULTIPLY),
    ROW(VPMULLQ, binary, MUL, 8, VECTOR_MULTIPLY),
    BOTH(PMULHW, binary, MUL_HIGH_SIGNED, 2, VECTOR_MULTIPLY),
    BOTH(PMULHUW, binary, MUL_HIGH_UNSIGNED, 2, VECTOR_MULTIPLY),
    BOTH(PMULHRSW, binary, OTHER, 2, VECTOR_MULTIPLY),
    BOTH(PMULDQ, binary, OTHER, 8, VECTOR_MULTIPLY, .source_lane = 4),
    BOTH(PMULUDQ, binary, OTHER, 8, VECTOR_MULTIPLY, .source_lane = 4),
    BOTH(PMADDWD, binary, OTHER, 4, VECTOR_MULTIPLY, .source_lane = 2),
    BOTH(PMADDUBSW, binary, OTHER, 2, VECTOR_MULTIPLY, .source_lane = 1),
    BOTH(PSADBW, binary, OTHER, 8, VECTOR_MULTIPLY, .source_lane = 1),
    BOTH(MPSADBW, binary, OTHER, 2, VECTOR_MULTIPLY, .source_lane = 1),
    ROW(VDBPSADBW, binary, OTHER, 2, VECTOR_MULTIPLY, .source_lane = 1),
    ROW(VPDPBUSD, accumulate, ADD, 4, VECTOR_MULTIPLY, .source_lane = 1),
    ROW(VPDPWSSD, accumulate, ADD, 4, VECTOR_MULTIPLY, .source_lane = 2),
    ROW(VPMADD52LUQ, accumulate, ADD, 8, VECTOR_MULTIPLY),
    ROW(VPMADD52HUQ, accumulate, ADD, 8, VECTOR_MULTIPLY),
    ROW(VDPBF16PS, accumulate, FLOAT_ADD, 4, FLOAT_MUL_ADD),
    ROW(VPDPBUSDS, ternary, OTHER, 4, VECTOR_MULTIPLY, .source_lane = 1),
    ROW(VPDPWSSDS, ternary, OTHER, 4, VECTOR_MULTIPLY, .source_lane = 2),
    INTEGERS_LATE_QUAD(PMINS, binary, MIN_SIGNED, VECTOR_INTEGER),
    INTEGERS_LATE_QUAD(PMAXS, binary, MAX_SIGNED, VECTOR_INTEGER),
    INTEGERS_LATE_QUAD(PMINU, binary, MIN_UNSIGNED, VECTOR_INTEGER),
    INTEGERS_LATE_QUAD(PMAXU, binary, MAX_UNSIGNED, VECTOR_INTEGER),
    INTEGERS_LATE_QUAD(PABS, unary, OTHER, VECTOR_INTEGER),
    NARROW(BOTH, PADDS, binary, OTHER, VECTOR_INTEGER),
    NARROW(BOTH, PADDUS, binary, OTHER, VECTOR_INTEGER),
    NARROW(BOTH, PSUBS, binary, OTHER, VECTOR_INTEGER),
    NARROW(BOTH, PSUBUS, binary, OTHER, VECTOR_INTEGER),
    NARROW(BOTH, PAVG, binary, OTHER, VECTOR_INTEGER),
    NARROW(BOTH, PSIGN, binary, OTHER, VECTOR_INTEGER),
    BOTH(PSIGND, binary, OTHER, 4, VECTOR_INTEGER),
    BOTH(PHADDW, horizontal, ADD, 2, VECTOR_INTEGER),
    BOTH(PHADDD, horizontal, ADD, 4, VECTOR_INTEGER),
    BOTH(PHSUBW, horizontal, SUB, 2, VECTOR_INTEGER),
    BOTH(PHSUBD, horizontal, SUB, 4, VECTOR_INTEGER),
    BOTH(PHADDSW, horizontal, OTHER, 2, VECTOR_INTEGER),
    BOTH(PHSUBSW, horizontal, OTHER, 2, VECTOR_INTEGER),
    BOTH(PHMINPOSUW, unary, OTHER, 2, VECTOR_MULTIPLY),
    SHIFTS(PSLL, SHIFT_LEFT),
    SHIFTS(PSRL, SHIFT_RIGHT),
    SHIFTS(PSRA, SHIFT_RIGHT_SIGNED),
    ROW(PSLLQ, vector_shift, SHIFT_LEFT, 8, VECTOR_INTEGER),
    ROW(PSRLQ, vector_shift, SHIFT_RIGHT, 8, VECTOR_INTEGER),
    WIDE(ROW, VPROL, vector_shift, ROTATE_LEFT, VECTOR_INTEGER),
    WIDE(ROW, VPROLV, binary, ROTATE_LEFT, VECTOR_INTEGER),
    WIDE(ROW, VPROR, unary, OTHER, VECTOR_INTEGER),
    WIDE(ROW, VPRORV, binary, OTHER, VECTOR_INTEGER),
    WIDE(ROW, VPSHLD, binary, OTHER, VECTOR_INTEGER),
    WIDE(ROW, VPSHRD, binary, OTHER, VECTOR_INTEGER),
    WIDE(ROW, VPSHLDV, ternary, OTHER, VECTOR_INTEGER),
    WIDE(ROW, VPSHRDV, ternary, OTHER, VECTOR_INTEGER),
    ROW(VPSHLDW, binary, OTHER, 2, VECTOR_INTEGER),
    ROW(VPSHRDW, binary, OTHER, 2, VECTOR_INTEGER),
    ROW(VPSHLDVW, ternary, OTHER, 2, VECTOR_INTEGER),
    ROW(VPSHRDVW, ternary, OTHER, 2, VECTOR_INTEGER),
    ROW(VPMULTISHIFTQB, binary, OTHER, 1, SHUFFLE),
    INTEGERS(ROW, VPOPCNT, unary, COUNT_ONES, VECTOR_INTEGER),
    WIDE(ROW, VPLZCNT, unary, LEADING_ZEROS, VECTOR_INTEGER),
    WIDE(ROW, VPCONFLICT, unary, OTHER, VECTOR_MULTIPLY),

    /* Comparisons, selection and masks. */
    SCALARS(BOTH, COMI, order, FLAGS_FLOAT, TRANSFER),
    SCALARS(BOTH, UCOMI, order, FLAGS_FLOAT, TRANSFER),
    FLOATS(BOTH, CMP, compare_floats, LANE_COMPARE, FLOAT_MIN_MAX),
    INTEGERS(BOTH, PCMPEQ, compare_lanes, LANE_COMPARE, VECTOR_INTEGER,
             .condition = CONDITION_EQUAL),
    INTEGERS(BOTH, PCMPGT, compare_lanes, LANE_COMPARE, VECTOR_INTEGER,
             .condition = CONDITION_GREATER),
    INTEGERS(ROW, VPCMP, compare_lanes, LANE_COMPARE, TRANSFER, .condition = CONDITION_OTHER,
             .variant = LANES_SIGNED),
    INTEGERS(ROW, VPCMPU, compare_lanes, LANE_COMPARE, TRANSFER, .condition = CONDITION_OTHER,
             .variant = LANES_UNSIGNED),
    INTEGERS(ROW, VPTESTM, test_lanes, AND, TRANSFER, .condition = CONDITION_NOT_EQUAL),
    INTEGERS(ROW, VPTESTNM, test_lanes, AND, TRANSFER, .condition = CONDITION_EQUAL),
    BOTH(PTEST, vector_flags, OTHER, 0, TRANSFER),
    PACKED(ROW, VTEST, vector_flags, OTHER, TRANSFER),
    BOTH(PCMPISTRI, compare_strings, OTHER, 1, TRANSFER, .variant = RCX),
    BOTH(PCMPESTRI, compare_strings, CONCAT, 1, TRANSFER, .variant = RCX),
    BOTH(PCMPISTRM, compare_strings, OTHER, 1, TRANSFER, .variant = LOCATION_VECTOR),
    BOTH(PCMPESTRM, compare_strings, CONCAT, 1, TRANSFER, .variant = LOCATION_VECTOR),
    PACKED(BOTH, BLENDV, blend, SELECT, VECTOR_INTEGER),
    BOTH(PBLENDVB, blend, SELECT, 1, VECTOR_INTEGER),
    PACKED(ROW, VBLENDM, blend_by_mask, SELECT, VECTOR_INTEGER),
    INTEGERS(ROW, VPBLENDM, blend_by_mask, SELECT, VECTOR_INTEGER),
    PACKED(BOTH, MOVMSK, unary, OTHER, TRANSFER),
    BOTH(PMOVMSKB, unary, OTHER, 1, TRANSFER),
    INTEGERS(ROW, VPMOVM2, unary, OTHER, TRANSFER),
    ROW(VPMOVB2M, unary, OTHER, 1, TRANSFER),
    ROW(VPMOVW2M, unary, OTHER, 2, TRANSFER),
    ROW(VPMOVD2M, unary, OTHER, 4, TRANSFER),
    ROW(VPMOVQ2M, unary, OTHER, 8, TRANSFER),
    ROW(VPBROADCASTMW2D, unary, OTHER, 4, TRANSFER),
    ROW(VPBROADCASTMB2Q, unary, OTHER, 8, TRANSFER),
    ROW(VPSHUFBITQMB, binary, OTHER, 1, TRANSFER),
    MASKS(KMOV, vector_move, COPY, FREE),
    MASKS(KADD, binary, ADD, INTEGER),
    MASKS(KNOT, mask_not, XOR, INTEGER),
    MASKS(KXNOR, mask_not, XOR, INTEGER),
    MASKS(KSHIFTL, vector_shift, SHIFT_LEFT, INTEGER),
    MASKS(KSHIFTR, vector_shift, SHIFT_RIGHT, INTEGER),
    MASKS(KORTEST, vector_flags, OTHER, INTEGER),
    MASKS(KTEST, vector_flags, OTHER, INTEGER),
    ROW(KUNPCKBW, join_masks, CONCAT, 2, INTEGER),
    ROW(KUNPCKWD, join_masks, CONCAT, 4, INTEGER),
    ROW(KUNPCKDQ, join_masks, CONCAT, 8, INTEGER),

    /* Cryptography. */
    BOTH(AESENC, binary, OTHER, 0, VECTOR_MULTIPLY),
    BOTH(AESENCLAST, binary, OTHER, 0, VECTOR_MULTIPLY),
    BOTH(AESDEC, binary, OTHER, 0, VECTOR_MULTIPLY),
    BOTH(AESDECLAST, binary, OTHER, 0, VECTOR_MULTIPLY),
    BOTH(AESIMC, unary, OTHER, 0, VECTOR_MULTIPLY),
    BOTH(AESKEYGENASSIST, unary, OTHER, 0, VECTOR_MULTIPLY),
    BOTH(PCLMULQDQ, binary, OTHER, 8, VECTOR_MULTIPLY),
    BOTH(GF2P8MULB, binary, OTHER, 1, VECTOR_MULTIPLY),
    BOTH(GF2P8AFFINEQB, binary, OTHER, 1, VECTOR_MULTIPLY),
    BOTH(GF2P8AFFINEINVQB, binary, OTHER, 1, VECTOR_MULTIPLY),
    ROW(SHA1MSG1, binary, OTHER, 4, VECTOR_MULTIPLY),
    ROW(SHA1MSG2, binary, OTHER, 4, VECTOR_MULTIPLY),
    ROW(SHA1NEXTE, binary, OTHER, 4, VECTOR_MULTIPLY),
    ROW(SHA1RNDS4, binary, OTHER, 4, VECTOR_MULTIPLY),
    ROW(SHA256MSG1, binary, OTHER, 4, VECTOR_MULTIPLY),
    ROW(SHA256MSG2, binary, OTHER, 4, VECTOR_MULTIPLY),
};
