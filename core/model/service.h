/* SPDX-License-Identifier: MIT */
/*
 * The groups of the configuration that switch a part of the daemon on. Each is a Spec of
 * KIND_SERVICE, named after its group, with its keys in `params`: durations in milliseconds, paths
 * normalised, defaults filled in.
 */
#pragma once

#define SERVICE_CLUSTER "cluster"
#define SERVICE_CONTROL "control"
#define SERVICE_DOCKER "docker"
#define SERVICE_METRICS "metrics"
