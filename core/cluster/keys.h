/* SPDX-License-Identifier: MIT */
/* The cluster's keys in etcd, without the prefix. docs/cluster.md says what each holds. */
#pragma once

/* With the first format every node follows every key. With the second, each has an inbox. */
enum { FORMAT_WITH_INBOXES = 2, CLUSTER_FORMAT = 2 };

/* Every node follows these. They sort next to each other, so that one watch serves for all. */
#define KEY_CONTROLLER "controller"
#define KEY_GRANTS "grants"
#define KEYS_HALTED "halted/"
#define KEYS_HALTING "halting/"
#define KEY_HEALTH "health"
#define KEY_HEARTBEAT "heartbeat"
#define KEY_IDENTITY "identity"
#define KEY_LAYOUT "layout"
#define KEYS_LIVE "live/"
#define KEYS_MEMBERS "members/"
#define COMMON_FIRST KEY_CONTROLLER
#define COMMON_LAST KEYS_MEMBERS

/* Only a node with the whole view follows these. */
#define KEY_VERSION "version"
#define KEYS_RETIRED "retired/"
#define KEYS_OBJECTS "objects/"
#define KEYS_ATTACHMENTS "attachments/"
#define KEYS_STORAGE "storage/" /* beneath those: the records of storage that has an identity */
#define KEYS_REPORTS "reports/"
#define KEYS_STAGED "staged/"

/* A node's inbox is "nodes/NAME/". It has these, and its own KEYS_OBJECTS and KEYS_REPORTS. */
#define KEYS_INBOXES "nodes/"
#define KEY_HEAD "head"
#define KEY_MARK "mark"
#define KEYS_NOTICES "notices/"
#define KEYS_OWN "own/"
#define KEYS_REQUESTS "requests/"
