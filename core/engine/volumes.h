/* SPDX-License-Identifier: MIT */
/* What a command can ask the engine to do with its volumes. Each of these starts a turn. */
#pragma once

#include "engine/engine.h"
#include "plan/procedure.h"

/* Ends the back-offs of the volume. With `acknowledge`, its stale mounts are no longer reported. */
void engine_retry(Engine *engine, const Volume *volume, bool acknowledge);

/* Ends the back-offs of every volume of that driver; with NULL, of every volume. */
void engine_retry_all(Engine *engine, const char *driver);

/* Has the volume's health and usage measured, if it is staged. */
void engine_measure(Engine *engine, const Volume *volume, Measure measure);

/* Has the volume's mounts compared with the kernel's, if it is up. */
void engine_verify(Engine *engine, const Volume *volume);

/* Starts an operation for which operation_refusal has given no refusal. */
void engine_start_operation(Engine *engine, const Volume *volume, Operation operation);

/* Calls off a format that has not begun. */
void engine_cancel_format(Engine *engine, const Volume *volume);

/* As the functions of plan/procedure.h. */
Procedure *engine_start_procedure(Engine *engine, const ProcedureRequest *request, GError **error);
bool engine_cancel_procedure(Engine *engine, Procedure *procedure);
void engine_release_procedure(Engine *engine, Procedure *procedure);

/* Forgets all that is known of these Storages, at once. A failure changes nothing. */
bool engine_forget(Engine *engine, const GPtrArray *storages, GError **error);

/* Takes down the volumes that need the network for the rest of this boot, or ends that. */
void engine_drain(Engine *engine, bool drained);

/* Removes the holder workload of that name, even while the journal cannot be written. */
void engine_end_holder(Engine *engine, const char *name);

/* Records which container engine made the claim, with the next commit. NULL drops the record. */
void engine_set_creator(Engine *engine, const char *claim, const char *creator);
