/* SPDX-License-Identifier: MIT */
/* Carries out one step, on a worker. It touches nothing but the job. */
#pragma once

#include "plan/step.h"
#include "plugin/call.h"

/* The core's own fact about an open device: which disk had its number then. */
#define KEY_DISK_SEQUENCE "berth.sequence"

typedef struct Job {
    Step *step;
    Driver *driver; /* NULL if it is not loaded */
    Spec *config;   /* the driver's entry in `drivers`; may be NULL */
    const char *state_dir, *run_dir;
    const char *const *needed_folders; /* those of the configuration and the drivers */
    Watch watch;
} Job;

/* How long a call to the driver with that entry may take, in milliseconds. */
uint64_t job_usual_limit(const Spec *config);

/* How long the step may take, in milliseconds. */
uint64_t job_time_limit(const Job *job);

/* Fills in the step's result. */
void job_run(Job *job);

/*
 * The steps. Each returns whether it was done; one that fails has left nothing behind, unless it
 * says otherwise in the result's outcome.
 */
bool step_publish(Job *job, GError **error);
bool step_regroup(Job *job, GError **error);
bool step_unpublish(Job *job, GError **error);
bool step_verify(Job *job, GError **error);
bool step_check_idle(Job *job, GError **error);

bool step_open(Job *job, GError **error);
bool step_probe(Job *job, GError **error);
bool step_format(Job *job, GError **error);
bool step_grow(Job *job, GError **error);
bool step_close(Job *job, GError **error);

bool step_stage(Job *job, GError **error);
bool step_unstage(Job *job, GError **error);

bool step_measure(Job *job, GError **error);

/* Seals those of the step's listed mount points that may not be yet, and looks for hidden files. */
void job_secure_points(Job *job);

/* Calls the step's driver, and puts its results into the step's. `attributes` may be NULL. */
bool job_call(Job *job, DriverOperation operation, uint32_t *attributes, GError **error);

/* Opens the volume's device, provided that it is still the disk that the driver gave. */
struct Device;
bool job_open_device(const Job *job, struct Device *device, GError **error);
