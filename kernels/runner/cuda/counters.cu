/* CUPTI's range profiler, whose headers need C++. */
#include <cuda.h>
#include <cupti_result.h>
#include <dlfcn.h>

#include <vector>

#include "kbench.h"
#include <cjson/cJSON.h>
extern "C" {
#include "runner/cuda/counters.h"
#include "runner/cuda/tracing.h"
}

#if __has_include(<cupti_range_profiler.h>)
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

/* Elapsed cycles are of no use here, since a range includes the CPU's gaps. */
static const struct {
    const char *key, *metric;
} COUNTERS[] = {
    {"instructions", "smsp__inst_executed.sum"},
    {"threads_per_instruction", "smsp__thread_inst_executed_per_inst_executed.ratio"},
    {"fp64_instructions", "sm__inst_executed_pipe_fp64.sum"},
    {"special_instructions", "sm__inst_executed_pipe_xu.sum"},
    {"dram_read_bytes", "dram__bytes_read.sum"},
    {"dram_write_bytes", "dram__bytes_write.sum"},
    {"l2_bytes", "lts__t_bytes.sum"},
    {"system_sectors", "lts__t_sectors_aperture_sysmem.sum"},
    {"load_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"},
    {"load_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"},
    {"store_requests", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"},
    {"store_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"},
    {"atomic_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum"},
    {"reduction_sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum"},
    {"local_load_sectors", "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"},
    {"local_store_sectors", "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"},
    {"shared_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"},
    {"bank_conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"},
    {"shared_atomic_wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum"},
    {"occupancy_percent", "sm__warps_active.avg.pct_of_peak_sustained_active"},
    {"tensor_percent", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"},
    {"barrier_percent", "smsp__warp_issue_stalled_barrier_per_warp_active.pct"},
    {"fence_percent", "smsp__warp_issue_stalled_membar_per_warp_active.pct"},
    {"sm_cycles", "sm__cycles_active.sum"},
    {"max_sm_cycles", "sm__cycles_active.max"},
};

enum { MAX_PASSES = 64 };

template <typename Params> static bool call_cupti(const char *name, Params *params, kb_error *err)
{
    const auto function = (CUptiResult(*)(Params *))tracing_symbol(name);
    if (!function)
        return error_set(err, ERROR_UNAVAILABLE, "counters need the CUPTI of CUDA 12.6 or later");
    const CUptiResult status = function(params);
    if (status == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        return error_set(
            err, ERROR_FORBIDDEN,
            "the driver allows only administrators to read counters: put \"options nvidia "
            "NVreg_RestrictProfilingToAdminUsers=0\" in /etc/modprobe.d/nvidia.conf "
            "and reboot");
    return status == CUPTI_SUCCESS ||
           error_set(err, ERROR_UNAVAILABLE,
                     "%s gave %s; a sandbox, a virtual GPU or another profiler such as DCGM "
                     "(dcgmi profile --pause) can block the counters",
                     name, tracing_status_text(status));
}

#define PARAMS(type, name, ...)                                                                    \
    type##_Params name = {.structSize = type##_Params_STRUCT_SIZE, __VA_ARGS__}
#define CALL(function, params) call_cupti<decltype(params)>(#function, &(params), err)

/* The same for every case, and slow to work out. */
static struct {
    CUpti_Profiler_Host_Object *host;
    std::vector<const char *> keys, metrics;
    std::vector<uint8_t> image;
} config;

/* Metrics that the chip lacks are dropped first, since one would fail the whole set. The rest are
 * added in one call, since added separately each would take its own replay pass. */
static bool add_metrics(kb_error *err)
{
    config.keys.clear();
    config.metrics.clear();
    for (auto counter : COUNTERS) {
        PARAMS(CUpti_Profiler_Host_GetMetricProperties, known, .pHostObject = config.host,
               .pMetricName = counter.metric);
        if (!CALL(cuptiProfilerHostGetMetricProperties, known))
            continue;
        config.keys.push_back(counter.key);
        config.metrics.push_back(counter.metric);
    }
    PARAMS(CUpti_Profiler_Host_ConfigAddMetrics, add, .pHostObject = config.host,
           .ppMetricNames = config.metrics.data(), .numMetrics = config.metrics.size());
    return !config.keys.empty() && CALL(cuptiProfilerHostConfigAddMetrics, add);
}

static bool configure(kb_error *err)
{
    PARAMS(CUpti_Profiler_Initialize, start);
    PARAMS(CUpti_Device_GetChipName, chip, .deviceIndex = 0);
    if (!CALL(cuptiProfilerInitialize, start) || !CALL(cuptiDeviceGetChipName, chip))
        return false;
    PARAMS(CUpti_Profiler_Host_Initialize, made, .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER,
           .pChipName = chip.pChipName);
    if (!CALL(cuptiProfilerHostInitialize, made))
        return false;
    config.host = made.pHostObject;
    PARAMS(CUpti_Profiler_Host_GetConfigImageSize, size, .pHostObject = config.host);
    if (!add_metrics(err) || !CALL(cuptiProfilerHostGetConfigImageSize, size))
        return false;
    std::vector<uint8_t> image(size.configImageSize);
    PARAMS(CUpti_Profiler_Host_GetConfigImage, fill, .pHostObject = config.host,
           .configImageSize = image.size(), .pConfigImage = image.data());
    if (!CALL(cuptiProfilerHostGetConfigImage, fill))
        return false;
    config.image = image;
    return true;
}

static bool set_up(CUpti_RangeProfiler_Object *profiler, std::vector<uint8_t> &data, kb_error *err)
{
    PARAMS(CUpti_RangeProfiler_GetCounterDataSize, size, .pRangeProfilerObject = profiler,
           .pMetricNames = config.metrics.data(), .numMetrics = config.metrics.size(),
           .maxNumOfRanges = 1, .maxNumRangeTreeNodes = 1);
    if (!CALL(cuptiRangeProfilerGetCounterDataSize, size))
        return false;
    data.resize(size.counterDataSize);
    PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize, empty, .pRangeProfilerObject = profiler,
           .counterDataSize = data.size(), .pCounterData = data.data());
    PARAMS(CUpti_RangeProfiler_SetConfig, set, .pRangeProfilerObject = profiler,
           .configSize = config.image.size(), .pConfig = config.image.data(),
           .counterDataImageSize = data.size(), .pCounterDataImage = data.data(),
           .range = CUPTI_UserRange, .replayMode = CUPTI_UserReplay, .maxRangesPerPass = 1,
           .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
    return CALL(cuptiRangeProfilerCounterDataImageInitialize, empty) &&
           CALL(cuptiRangeProfilerSetConfig, set);
}

static bool run_passes(CUpti_RangeProfiler_Object *profiler, const counted_call *call,
                       kb_error *err)
{
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        PARAMS(CUpti_RangeProfiler_Start, start, .pRangeProfilerObject = profiler);
        PARAMS(CUpti_RangeProfiler_PushRange, push, .pRangeProfilerObject = profiler,
               .pRangeName = "case");
        PARAMS(CUpti_RangeProfiler_PopRange, pop, .pRangeProfilerObject = profiler);
        PARAMS(CUpti_RangeProfiler_Stop, stop, .pRangeProfilerObject = profiler);
        call->before(call->context);
        if (!CALL(cuptiRangeProfilerStart, start) || !CALL(cuptiRangeProfilerPushRange, push) ||
            !call->launch(call->context, err) || !CALL(cuptiRangeProfilerPopRange, pop) ||
            !CALL(cuptiRangeProfilerStop, stop))
            return false;
        if (stop.isAllPassSubmitted)
            return true;
    }
    return error_set(err, ERROR_UNAVAILABLE, "CUPTI needs more than %d passes", MAX_PASSES);
}

static bool evaluate(CUpti_RangeProfiler_Object *profiler, const std::vector<uint8_t> &data,
                     cJSON *counters, kb_error *err)
{
    std::vector<double> values(config.metrics.size());
    PARAMS(CUpti_RangeProfiler_DecodeData, decode, .pRangeProfilerObject = profiler);
    PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues, read, .pHostObject = config.host,
           .pCounterDataImage = data.data(), .counterDataImageSize = data.size(),
           .ppMetricNames = config.metrics.data(), .numMetrics = values.size(),
           .pMetricValues = values.data());
    if (!CALL(cuptiRangeProfilerDecodeData, decode) ||
        !CALL(cuptiProfilerHostEvaluateToGpuValues, read))
        return false;
    for (size_t i = 0; i < values.size(); i++)
        if (isfinite(values[i]))
            json_set_number(counters, config.keys[i], round(100 * values[i]) / 100);
    return true;
}

/* The first pass of a newly enabled profiler takes 0.2 s, so it stays enabled for the next case. */
bool counters_collect(const counted_call *call, cJSON *counters, kb_error *err)
{
    static CUpti_RangeProfiler_Object *profiler;
    if (config.image.empty() && !configure(err))
        return false;
    if (!profiler) {
        /* The runner is not linked to the driver, so that it starts on machines without one. */
        const auto current_context = (decltype(&cuCtxGetCurrent))dlsym(
            dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "cuCtxGetCurrent");
        PARAMS(CUpti_RangeProfiler_Enable, on);
        current_context(&on.ctx);
        if (!CALL(cuptiRangeProfilerEnable, on))
            return false;
        profiler = on.pRangeProfilerObject;
    }
    std::vector<uint8_t> data;
    if (set_up(profiler, data, err) && run_passes(profiler, call, err) &&
        evaluate(profiler, data, counters, err))
        return true;
    kb_error ignored;
    PARAMS(CUpti_RangeProfiler_Disable, off, .pRangeProfilerObject = profiler);
    call_cupti("cuptiRangeProfilerDisable", &off, &ignored);
    profiler = nullptr;
    return false;
}
#else
bool counters_collect(const counted_call *, cJSON *, kb_error *err)
{
    return error_set(err, ERROR_UNAVAILABLE, "counters need a build with CUDA 12.6 or later");
}
#endif
