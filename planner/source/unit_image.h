/* A C or C++ unit as bytes, to pass between processes of one build of kremperf. */
#pragma once

#include "planner/source/syntax.h"

#define UNIT_IMAGE "(aayauaay)"

/* The reference is floating. */
GVariant *unit_image_pack(const Unit *unit);
/* Returns NULL where it is damaged. */
Unit *unit_image_unpack(GVariant *image);
