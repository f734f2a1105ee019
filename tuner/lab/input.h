/* Keeps what the first run reads from our standard input, for the runs after it. Reading it all
 * beforehand would hang on a pipe that nobody closes, and that the program never wanted. */
#pragma once

#include "tuner/options.h"

/* Passes our input into a new FIFO and a new file. Returns the process that does so, or 0 where
 * the input is a terminal: the file is then empty. */
GPid input_keep(const char *pipe, const char *saved, GError **error);
void input_stop(GPid keeper);
