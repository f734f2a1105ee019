/* Reduces the DWARF expressions in call frame information to flat rules. */
#pragma once

#include "binary/cfi/cfi_row.h"
#include "binary/cursor.h"

typedef enum {
    CFI_EXPRESSION_CFA,      /* yields the CFA */
    CFI_EXPRESSION_VALUE,    /* starts from the CFA and yields a register's value */
    CFI_EXPRESSION_LOCATION, /* starts from the CFA and yields where a register is saved */
} CfiExpressionRole;

/* Sets `*reads_address` if the rule holds at this address alone. */
CfiRule cfi_expression_reduce(Cursor code, CfiExpressionRole role, uint64_t address,
                              bool *reads_address);
/* CFI_RULE_UNKNOWN if the base is untracked or the offset too large. */
CfiRule cfi_rule_make(CfiRuleKind kind, uint64_t base, int64_t offset);
