/* SPDX-License-Identifier: MIT */
/*
 * The table of steps. A row is STEP(kind, type, worker): the StepType is defined in plan/steps/ and
 * says when the step is due and how it changes the state; the worker is a function in exec/. Two
 * steps of one priority must never be due at once, so that the order of the rows means nothing.
 * Define STEP, and then include this file.
 */
STEP(STEP_VERIFY, verify_step, step_verify)
STEP(STEP_PROVISION, provision_step, step_provision)
STEP(STEP_ATTACH, attach_step, step_attach)
STEP(STEP_OPEN, open_step, step_open)
STEP(STEP_PROBE_HEADER, probe_header_step, step_probe_header)
STEP(STEP_ENCRYPT, encrypt_step, step_encrypt)
STEP(STEP_UNLOCK, unlock_step, step_unlock)
STEP(STEP_PROBE, probe_step, step_probe)
STEP(STEP_FORMAT, format_step, step_format)
STEP(STEP_STAGE, stage_step, step_stage)
STEP(STEP_PUBLISH, publish_step, step_publish)
STEP(STEP_ADOPT, adopt_step, step_adopt)
STEP(STEP_REGROUP, regroup_step, step_regroup)
STEP(STEP_EXPAND, expand_step, step_expand)
STEP(STEP_GROW, grow_step, step_grow)
STEP(STEP_MODIFY, modify_step, step_modify)
STEP(STEP_MEASURE, measure_step, step_measure)
STEP(STEP_CHECK_IDLE, check_idle_step, step_check_idle)
STEP(STEP_CLEAR, clear_step, step_nothing)
STEP(STEP_UNPUBLISH, unpublish_step, step_unpublish)
STEP(STEP_UNSTAGE, unstage_step, step_unstage)
STEP(STEP_LOCK, lock_step, step_lock)
STEP(STEP_CLOSE, close_step, step_close)
STEP(STEP_DETACH, detach_step, step_detach)
STEP(STEP_RECYCLE, recycle_step, step_reclaim)
STEP(STEP_DELETE, delete_step, step_reclaim)
STEP(STEP_SNAPSHOT, snapshot_step, step_snapshot)
STEP(STEP_DELETE_SNAPSHOT, delete_snapshot_step, step_delete_snapshot)
STEP(STEP_ROLL_BACK, roll_back_step, step_roll_back)
STEP(STEP_IDENTIFY, identify_step, step_identify)
STEP(STEP_CHECK_KEY, check_key_step, step_check_key)
STEP(STEP_REKEY, rekey_step, step_rekey)
STEP(STEP_ALIAS, alias_step, step_alias)
STEP(STEP_CHECK_EMPTY, check_empty_step, step_check_empty)
STEP(STEP_EMPTY, empty_step, step_empty)
STEP(STEP_COPY, copy_step, step_copy)
STEP(STEP_IMPORT, import_step, step_import)
STEP(STEP_EXPORT, export_step, step_export)
STEP(STEP_TRIM, trim_step, step_trim)
STEP(STEP_ESTIMATE, estimate_step, step_estimate) STEP(STEP_FSCK, fsck_step, step_fsck)

#undef STEP
