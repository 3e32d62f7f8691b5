/* SPDX-License-Identifier: MIT */
/* The checks that concern more than one object. They look only at what a change touched. */
#pragma once

#include "model/change.h"

/* What the checks need to know besides the catalog. */
typedef struct Surroundings {
    const char *const *own_folders;    /* no mount may hide these, or lie within them */
    const char *const *needed_folders; /* no mount may hide these */
    const char *node;                  /* this node's name; NULL if it is not known */
    Severity dangling;                 /* of a reference to nothing */
    bool incomplete;                   /* objects may be missing, so references are not checked */
    bool offline;                      /* there is no daemon to say which snapshots exist */
    bool deleting;                     /* removing what is in use is a refusal, not an error */
} Surroundings;

/* Adds what is wrong with the change to `problems`. Its edits must still be in force. */
void validate_change(const Change *change, const Surroundings *surroundings, Problems *problems);

/* What a kind's `check` function works with. The rest of this file is for those functions. */
struct Checker {
    const Catalog *catalog;
    const Surroundings *surroundings;
    Problems *problems;
    GHashTable *edited;  /* the workloads that have been checked, or will be */
    Severity impossible; /* of what can never work: a warning if it was accepted before */
};

/* Names the object, or one of its mounts, for a message. The caller frees the text. */
char *check_subject(const Spec *spec, const MountSpec *mount);

/* Reports a problem with the object; or with `mount`, unless that is NULL. */
void check_report(const Checker *checker, Severity severity, const Spec *spec,
                  const MountSpec *mount, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* Reports that the object refers to a `kind` called `name`, if there is none. */
void check_reference(const Checker *checker, const Spec *spec, const MountSpec *mount, Kind kind,
                     const char *name);

/* Reports the objects that still use one that is going. */
void check_removal(const Checker *checker, const Spec *gone);

/* False if the edit removes or orphans its object, whose users are then reported. */
bool check_stays(const Checker *checker, const Edit *edit);

/* Volumes and claims share one set of names; `sibling` is the other of the two kinds. */
void check_name_is_free(const Checker *checker, const Spec *spec, Kind sibling);

/* Checks that the mounts which the change left alone still suit an edited volume or claim. */
void check_users(const Checker *checker, const Spec *spec);

/* Reports a mount that would hide what it needs. */
void check_nesting(const Checker *checker, const Spec *workload, const MountSpec *mount);

/* Reports, as a fault of `spec`, that the volume's filesystem cannot grow from `from` to `to`. */
void check_growth(const Checker *checker, const Spec *spec, const Spec *volume, uint64_t from,
                  uint64_t to);
