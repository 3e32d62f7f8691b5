/* SPDX-License-Identifier: MIT */
/*
 * A call as a message, and its results as another. Both ends are always the same program, so this
 * form is private and may change at any time: the driver header is the contract.
 */
#pragma once

#include "plugin/call.h"

/* In the parent: the first makes a new request, and the second copies the reply into the call. */
json_t *exchange_request(const Call *call);
void exchange_take_reply(Call *call, const json_t *reply);

/* In the parent: passes on the requests to reconcile a volume that a reply lists. */
void exchange_take_reconciles(const json_t *reply);

/* In the child: makes the call with `run`, and gives the reply. */
json_t *exchange_serve(Driver *driver, const json_t *request, Watch *watch,
                       bool (*run)(Call *call));
