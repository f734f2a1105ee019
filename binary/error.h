/* Why a binary could not be opened. */
#pragma once

#include <glib.h>

#define BINARY_ERROR binary_error_quark()
GQuark binary_error_quark(void);

typedef enum {
    BINARY_ERROR_UNREADABLE,
    BINARY_ERROR_NOT_ELF,
    BINARY_ERROR_UNSUPPORTED, /* 32-bit, another processor's, or not linked yet */
    BINARY_ERROR_DAMAGED,
} BinaryError;
