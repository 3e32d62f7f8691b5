/* SPDX-License-Identifier: MIT */
/* berthctl-full has every command of berthctl, and is the process of the drivers it tries. */
#include "ctl/run.h"
#include "plugin/child.h"

int main(int argc, char **argv)
{
    driver_child_main(argc, argv);
    return berthctl_run(argc, argv);
}
