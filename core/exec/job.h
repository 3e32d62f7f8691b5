/* SPDX-License-Identifier: MIT */
/* Carries out one step on a worker thread, which may touch no engine state but the Job. */
#pragma once

#include "plan/step.h"
#include "plugin/call.h"

/* A fact that the core adds to the driver's: the device's disk sequence number at open. */
#define KEY_DISK_SEQUENCE "berth.sequence"

/* One step, and all that a worker needs to run it. */
typedef struct Job {
    Step *step;                /* NULL in a job that only makes one call, with job_run_call */
    Driver *driver;            /* NULL if it is not loaded */
    Spec *config;              /* the driver's entry in `drivers`; may be NULL */
    GPtrArray *source_drivers; /* the Driver of each of the step's `sources`, likewise; or NULL */
    const char *state_dir, *run_dir;
    const char *const *needed_folders; /* the configuration's and drivers' folders; never emptied */
    Watch watch;
} Job;

/* The timeout of one driver call, in milliseconds. A NULL `config` gives the default. */
uint64_t job_usual_limit(const Spec *config);

/* How long the step may take, in milliseconds. */
uint64_t job_time_limit(const Job *job);

/* Call this first on the worker: it sets the watch's start, and its deadline from then. */
void job_start_clock(Job *job, uint64_t limit_ms);

/*
 * Makes a call of the job's driver, with the job's configuration, folder and watch. The caller
 * fills in the rest, and clears the call. If it returns false, `call->error` is set.
 */
bool job_run_call(Job *job, Call *call);

/* The same for another volume's driver, which may be NULL, and that driver's entry in `drivers`. */
bool job_run_call_of(Job *job, Driver *driver, const Spec *config, Call *call);

/* Lets the step go on past its time limit, for as long as it reports progress. */
void job_be_patient(Job *job);

/* Refuses to empty a declared path that leads through a link or overlaps Berth's own folders. */
bool job_may_empty(const Job *job, const char *source, GError **error);

/* Tells the driver that the step's volume is up, or down. */
void job_notify(Job *job, DriverOperation notification);

/* Runs the step, and fills in its result. */
void job_run(Job *job);

/*
 * The steps' workers. Each returns true on success. One that fails has left nothing behind,
 * unless it sets the result's outcome to OUTCOME_UNCERTAIN.
 */
/* NOLINTBEGIN(readability-redundant-declaration): steps may share a worker */
#define STEP(kind, type, worker) bool worker(Job *job, GError **error);
#include "plan/step-table.h"
/* NOLINTEND(readability-redundant-declaration) */

typedef bool Worker(Job *job, GError **error);

/* Runs the worker of a step that has a `live_path`, if the mount there suits the volume. */
bool adoption_run(Job *job, Worker *worker, GError **error);

/* Seals the mount points in the step's `checks`, and notes whether their mounts hide files. */
void job_secure_points(Job *job);

/*
 * Calls the step's driver, and stores its answer in the step's result. `attributes` receives the
 * mounter's BERTH_MOUNTER_* flags, and may be NULL.
 */
bool job_call(Job *job, DriverOperation operation, uint32_t *attributes, GError **error);

/*
 * Opens the device that has the volume's data, provided that it is still the same: the one that the
 * driver gave, or for an encrypted volume the one that it was unlocked as.
 */
struct Device;
bool job_open_device(const Job *job, struct Device *device, GError **error);

/* The same for the driver's device, also where that is encrypted. */
bool job_open_storage(const Job *job, struct Device *device, GError **error);

/* Fails if the device is claimed; with `always_scan`, also if anything has it open or bound. */
bool job_refuse_if_held(const Job *job, const struct Device *device, bool always_scan,
                        GError **error);

/* Whether the device was opened beside a live mount that is still there, and so was not adopted. */
bool adoption_is_unfinished(const Step *step, const struct Device *device);

/* As job_open_device, for any volume that is open, given the facts that its driver reported. */
bool device_open_known(json_t *facts, const Spec *spec, struct Device *device, GError **error);

/*
 * Opens a staged volume's root folder, or in block mode its device, with O_RDONLY or O_RDWR. It
 * returns -1 if that is no longer what was staged.
 */
int staged_open(const Spec *spec, const Staged *staged, json_t *facts, int access, GError **error);
