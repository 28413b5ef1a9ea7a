/* result.h: makes results (docs/reference/results.md), and summarises them in text. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "device/device.h"
#include "model/case.h"
#include "model/result.h"

/* A case's identity on a device, with no outcome yet. The caller frees each result. */
cJSON *result_new(const bench_case *wanted, const device_info *dev);

/* For a case that no runner measured. It is a skip if the reason says nothing about the commit
 * (unsupported, busy, cancelled or machine), and otherwise an error. */
cJSON *result_unmeasured(const bench_case *wanted, const device_info *dev, result_reason reason,
                         const char *message);
cJSON *result_cancelled(const bench_case *wanted, const device_info *dev);

/* The last of a case's results, which is the one that says why the case failed. */
bench_result result_read_last(const cJSON *results);

/* A job has one result per series, so a second benchmark with the same series would hide the first.
 * result_series_in_job() gives a key that is equal for such results, which the caller frees.
 * result_refuse_clash() sets the error and returns false. */
char *result_series_in_job(series_key key);
bool result_refuse_clash(const cJSON *row, const char *other_benchmark, kb_error *err);

/* "15.2 µs pass" or "skipped (memory)", for a line of progress. The caller frees it. */
char *result_summary(const cJSON *result);

/* "15.2 µs" or "812 GB/s"; empty where the result has no value. */
text_quantity result_value_text(const cJSON *result);
