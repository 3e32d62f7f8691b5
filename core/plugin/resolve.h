/* SPDX-License-Identifier: MIT */
/* Finds the one driver of each volume and class, and checks them against what it declares. */
#pragma once

#include "model/manifest.h"
#include "plugin/registry.h"

/*
 * `absent` is the severity of a type that no driver serves. If the manifest is the configuration
 * and has no class `default`, the built-in one is added.
 */
void resolve_manifest(Manifest *manifest, Registry *registry, Severity absent, Problems *problems);

/* The same for a part of a manifest, whose drafts resolve_manifest then passes over. */
void resolve_part(Manifest *part, Registry *registry, Severity absent, Problems *problems);

/* The volume params that the driver can modify, for g_strfreev; NULL if there are none. */
char **resolve_modifiable(const Driver *driver);

/* Fills in a volume's sources and identity from its params. */
bool resolve_storage(Driver *driver, Spec *volume, GError **error);

/* As resolve_manifest, for one class or volume. `served_by` stays NULL if it has no driver. */
void resolve_draft(Draft *draft, Registry *registry, Problems *problems);
