/* SPDX-License-Identifier: MIT */
/* The namespace and the scratch folder that the suite works in. */
#pragma once

#include "subject.h"

/* The scratch folder gets "drivers", which holds a link to the file and nothing else. */
bool bench_open(Bench *bench, const char *file, GError **error);

/* With `keep`, the scratch folder stays, for what the driver recorded there. */
bool bench_close(Bench *bench, bool keep, GError **error);
