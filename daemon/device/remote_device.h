/* remote_device.h: the devices that one `slurm` or `remote` entry of the configuration stands for.
 */
#pragma once

#include "device/device.h"

/* Gives an array of at least one, which the caller frees; each owns its `remote`. `entry` is the
 * entry as a device of its own. Where they are several of one model, `*group` is set to what asks
 * for any of them, and owns a `remote` too; else its `remote` stays NULL. */
device_info *remote_device_expand(const config_device *wanted, const device_info *entry,
                                  device_info *group, size_t *count);
