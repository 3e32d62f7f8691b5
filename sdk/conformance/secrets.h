/* SPDX-License-Identifier: MIT */
/* Looks for the configuration's secrets in all that a driver has Berth keep or show. */
#pragma once

#include "subject.h"

/* Whether the configuration gives the subject, or its driver, any secret. */
bool secrets_are_given(const Subject *subject);

/* Reads the subject's secrets, which are looked for from then on. */
void secrets_learn(const Subject *subject);

/* Searches the subject's last answer and the driver's records, and notes a leak in the bench. */
void secrets_inspect(const Subject *subject, DriverOperation operation);
