/* Our side of preload/trial/board.h. */
#pragma once

#include "preload/trial/board.h"
#include "profile/tuning.h"
#include "tuner/options.h"

typedef struct {
    char *path, *library;
    Board *board;
} Switchboard;

typedef struct {
    int threads; /* 0 for none */
    Schedule schedule;
} Setting;

typedef struct {
    double seconds, entries;
} Spent;

typedef struct {
    Spent all, by_extent[EXTENT_CLASSES];
} StepTime;

bool switchboard_open(Switchboard *switchboard, const char *path, GError **error);
void switchboard_close(Switchboard *switchboard);
/* Takes an environment, and gives one in which programs obey it. */
char **switchboard_connect(const Switchboard *switchboard, char **environment);

/* The clause that marks a step. `extent` may be NULL. The caller frees it. */
char *switchboard_tag(guint slot, const char *extent, bool is_fortran);
/* Also clears the slot's times. */
void switchboard_set(Switchboard *switchboard, guint slot, Setting setting);
/* The average over so many runs. */
StepTime switchboard_read(const Switchboard *switchboard, guint slot, int runs);
