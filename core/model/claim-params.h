/* SPDX-License-Identifier: MIT */
/*
 * A provisioned volume's params come from its class, and from its claim as far as the class's
 * `claim_params` allow. The model cannot ask a driver, so a class carries a rule for each such
 * param, with its type and its limits.
 */
#pragma once

#include "model/param.h"
#include "model/validate.h"

/* The rule for one entry of `claim_params`, or NULL. The error's text follows the param's name. */
json_t *claim_rule_read(const struct berth_param *param, json_t *limits, GError **error);

/* Why the class does not allow the claim's params, for g_free; or NULL. */
char *why_params_refused(const Spec *claim, const Spec *class);

/* The class's params with the claim's over them, as a new reference; NULL if there are none. */
json_t *claim_params_merge(const Spec *claim, const Spec *class);

/*
 * Brings the changeable params of a volume that is being edited in line with its class and its
 * claim, which may be NULL. One that neither gives goes back to its default if it is modifiable, or
 * among the params of `before`, an earlier version of either; otherwise it is the driver's own
 * choice, and stays.
 */
void params_follow(Spec *volume, const Spec *class, const Spec *claim, const Spec *before);

/* The same for the modifiable params alone, which costs no remount. */
void params_follow_modifiable(Spec *volume, const Spec *class, const Spec *claim);

/* Has a volume of the catalog follow `claim` in place of `before`. Either may be NULL. */
void params_change_claim(Change *change, const Spec *volume, const Spec *before, const Spec *claim);

/* Checks an edited claim's params. Returns whether it found nothing to report. */
bool check_claim_params(const Checker *checker, const Spec *before, const Spec *claim);

/* Checks that an edited class still allows what its claims have. */
void check_claims_of_class(const Checker *checker, const Spec *before, const Spec *class);

/* The class that provisioned the volume, if it is still there and has the same driver; or NULL. */
const Spec *class_followed_by(const Catalog *catalog, const Spec *volume);
