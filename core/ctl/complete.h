/* SPDX-License-Identifier: MIT */
/* Shell completion: `berthctl --complete WORD... PARTIAL`, which the scripts in conf/ call. */
#pragma once

#include "api/protocol.h"

#define COMPLETE_OPTION "--complete"

/*
 * Prints the words that the last of argv may become, one to a line; or ":files" or ":folders", for
 * the shell to list those. As usual, argv[0] is passed over.
 */
ExitStatus complete_words(int argc, char **argv);
