/* SPDX-License-Identifier: MIT */
/*
 * Adoption: a mount that another has made at a volume's `at` becomes the volume's, and is never
 * unmounted meanwhile. The volume is set up as usual, beside that mount. Then the adopt step takes
 * the place of the publish step, and accepts the mount if it shows what is staged.
 */
#pragma once

#include "plan/state.h"

/* The mount that the `at` of the volume, or of its claim, asks for; or NULL. */
const Mount *adoption_mount(const Volume *volume);

/* Why the volume cannot adopt a mount now, for g_free; or NULL. */
char *adoption_obstacle(const World *world, const Volume *volume);

/* Whether the adopt step is the mount's next. */
bool adoption_is_due(const Mount *mount);

/* The path of the mount that a step of that kind helps to adopt; NULL if it does not. */
const char *adoption_path(const Volume *volume, StepKind kind);

/* Ends the volume's adoption if nothing is left to adopt. */
void adoption_review(Volume *volume);
