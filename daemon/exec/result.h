/* result.h: results (docs/results.md) as the daemon makes and words them. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "device/device.h"

/* A case's identity on a device, with no outcome yet. The caller frees each result. */
cJSON *result_new(const cJSON *definition, const device_info *dev);

/* For a case that was not measured, such as one that a cancelled job never reached. */
cJSON *result_skipped(const cJSON *definition, const device_info *dev, const char *reason,
                      const char *message);
cJSON *result_error(const cJSON *definition, const device_info *dev, const char *reason,
                    const char *message);

/* For a case that a failure kept from running: a skip for the reason "machine", which says nothing
 * of the commit, and an error for any other. */
cJSON *result_stopped(const cJSON *definition, const device_info *dev, const char *reason,
                      const char *message);

void result_add_flag(cJSON *result, const char *code, const char *message);

/* "15.2 µs pass" or "skipped (memory)", for a line of progress. The caller frees it. */
char *result_summary(const cJSON *result);

/* "15.2 µs" or "812 GB/s"; empty where the result has no figure. */
text_quantity result_figure_text(const cJSON *result);
