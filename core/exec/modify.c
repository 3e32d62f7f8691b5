/* SPDX-License-Identifier: MIT */
/* The modify step's work. */
#include "exec/job.h"

bool step_modify(Job *job, GError **error)
{
    /* A provisioned volume's params come from its class and claim, unseen by the driver. */
    if (job_call(job, OP_CAN_SUPPORT, NULL, error) && job_call(job, OP_MODIFY, NULL, error))
        return true;
    return error_prefix(error, "cannot change its params: ");
}
