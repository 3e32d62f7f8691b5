/* SPDX-License-Identifier: MIT */
/* The layers that a volume is set up in, once on each node, before it can be published. */
#pragma once

#include "plan/state.h"

/* What is true of one layer of every volume. */
typedef struct LayerType {
    const char *name;                          /* its key in the journal */
    bool (*applies)(const Spec *volume);       /* NULL if every volume has it */
    StepKind (*prepare)(const Volume *volume); /* a step that must precede `up`; may be NULL */
    Layer id;
    StepKind up, down;
    bool remote; /* it touches nothing on this node, so it outlasts a reboot and a failed set-up */
    bool above_device; /* it must be down while an operation works on the device */
} LayerType;

/* The layers, from the bottom up. */
extern const LayerType layer_stack[LAYER_COUNT];

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name */
#define FOR_EACH_LAYER(layer)                                                                      \
    for (const LayerType *layer = layer_stack; layer < layer_stack + LAYER_COUNT; layer++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The layer that a step sets up or tears down, which must be one of them. */
Layer layer_of_step(StepKind kind);

/* The volume's highest layer that is, or may be, up; NULL if there is none. */
const LayerType *layer_top(const Volume *volume);
