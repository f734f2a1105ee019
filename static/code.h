/* The way into static/ for machine code: instructions, control flow and library routines. */
#pragma once

#include "static/cfg/cfg.h"
#include "static/ir/abi.h"
#include "static/ir/fold.h"
#include "static/ir/lifter.h"
#include "static/loops/memory.h"
#include "static/loops/statement.h"
