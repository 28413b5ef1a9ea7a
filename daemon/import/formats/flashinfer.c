/* The CSV of FlashInfer's benchmark script. Times are milliseconds. Its columns come and go, and
 * people add their own, so what becomes of one that is not known here is always said. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/reader.h"
#include "import/units.h"
#include "util/strv.h"

static bool is_header(const table_row *row)
{
    return table_column(row, "routine") >= 0 && table_column(row, "median_time") >= 0;
}

// clang-format off
/* The params of its versions from July 2025 to August 2026. */
static const char *const PARAMS[] = {
    "activation_type", "alignment", "ar_backend", "avg_actual_seq_len", "batch_size", "bias",
    "cache_steps", "causal", "cold_l2_cache", "cute_dsl_impl", "cutlass_variant", "dim", "dit_mode",
    "do_shuffle", "dstate", "dt_softplus", "enable_pdl", "ep_rank", "ep_size", "eps",
    "filter_apply_order", "fp4_mode", "gated_act", "global_scale", "group_size",
    "has_initial_state", "has_z", "head_dim", "head_dim_ckv", "head_dim_kpe", "head_dim_qk",
    "head_dim_vo", "head_size", "hidden_size", "input_dtype", "inter_dp_size", "inter_tp_size",
    "interleave", "intermediate_size", "is_sf_swizzled_layout", "is_var_seq", "k",
    "kda_variant_policy", "kv_dtype", "kv_layout", "layout_code", "local_bs", "local_dp_size",
    "local_expert_offset", "local_num_experts", "local_tp_size", "m", "max_k_tiles", "max_len",
    "max_num_tokens", "max_seq_len", "min_p", "mma_sm", "mode_name", "n", "n_group", "ngroups",
    "nheads", "no_rope_dim", "num_experts", "num_heads", "num_k_heads", "num_kv_heads",
    "num_q_heads", "num_qo_heads", "num_rows", "num_speculate_tokens", "num_tokens", "num_v_heads",
    "op_name", "out_dtype", "packed", "page_size", "pattern", "pool_mode", "ppf", "pph", "ppw",
    "q_dtype", "quant_dtype", "quantized_input", "random_actual_seq_len", "rope_scale",
    "rope_theta", "rotary_dim", "routed_scaling_factor", "routing_method", "s_kv", "s_qo", "scale",
    "scale_major_mode", "seq_len", "sf_layout", "sf_vec_size", "sm_count", "state_dtype",
    "state_layout", "temperature", "tile_size", "tile_tokens_dim", "top_k", "top_p", "topk",
    "topk_group", "total_kv", "total_q", "tp_rank", "tp_size", "update_state",
    "use_128x4_sf_layout", "use_global_scale", "use_nvfp4", "use_qk_l2norm", "use_routing_bias",
    "use_routing_scales_on_input", "use_shuffled_weight", "vocab_size", "weight_dtype",
    "weight_layout", NULL};

/* What is read by name, and options of the run that leave the time as it is. */
static const char *const OTHERS[] = {
    "routine", "median_time", "std_time", "tflops", "tb_per_sec", "backend", "refcheck",
    "allow_output_mismatch", "random_seed", "generate_repro_command", "repro_command", NULL};
// clang-format on

/* `names` is the uploader's list, with commas. */
static bool is_listed(const char *name, const char *names)
{
    char *copy = text_dup(names), *rest = copy;
    const char *listed;
    while ((listed = strsep(&rest, ",")) && !table_same_name(listed, name))
        continue;
    const bool found = listed != NULL;
    free(copy);
    return found;
}

/* One version writes tile_tokens_dim before routing_method and leaves it out of the header. The
 * seed, a number between two truth values, shows whether a row has it. -1 where it has not. */
static int unnamed_column(const table *rows, const table_row *row)
{
    const table_row *header = table_header(rows);
    const int seed = table_column(header, "random_seed");
    const bool shifted = seed >= 0 && row->count > table_width(header) &&
                         table_column(header, "tile_tokens_dim") < 0 &&
                         isnan(table_number_or_nan(rows, table_cell(row, seed))) &&
                         !isnan(table_number_or_nan(rows, table_cell(row, seed + 1)));
    return shifted ? table_column(header, "routing_method") : -1;
}

/* The writer's names are like page_size, so "Page Size" is somebody's edit of that. */
static char *as_written(const char *name)
{
    char *key = text_dup(name);
    for (char *at = key; *at; at++)
        *at = (char)(*at == ' ' ? '_' : tolower((unsigned char)*at));
    return key;
}

/* Only the name decides, since the cells could tell another story in the next file. */
static bool names_a_measurement(const char *key)
{
    char *unit = unit_in_name(key);
    const bool measured =
        unit_marks_figures(unit) || text_ends_with(key, "_time") || text_ends_with(key, "latency");
    free(unit);
    return measured;
}

/* In doubt it is a param, or else the different cases of a newer version would share a series. */
static bool is_new_param(import_job *job, const char *name, const char *key)
{
    const char *names = import_use_default(job, DEFAULT_PARAMS);
    const bool is_param = names ? is_listed(name, names) : !names_a_measurement(key);
    if (!is_param)
        import_warn(job,
                    "the unknown column \"%.60s\" is kept in extra_info; if it is a param, name it "
                    "in `params`",
                    name);
    else if (!names)
        import_warn(job,
                    "the unknown column \"%.60s\" is taken as a param, so each of its values "
                    "makes a series; if it is not one, give `params` with the unknown columns "
                    "that are, or \"none\"",
                    name);
    return is_param;
}

static bool is_param(import_job *job, const char *name, const char *key, const cJSON *result)
{
    /* These say what the library chose, and a slower choice must show in the same series. But
     * nothing else tells the one-shot and two-shot rows of an all-reduce apart. */
    if (table_name_among(name, STRV("resolved_backend", "kda_variant")))
        return text_equal(json_string(result, "operator"), "allreduce_fusion");
    return table_name_among(name, PARAMS) || is_new_param(job, name, key);
}

static void add_cell(import_job *job, const table *rows, const char *name, const char *cell,
                     cJSON *result)
{
    char *key = as_written(name);
    if (table_same_name(name, "case_tag")) {
        import_set_text(result, "label", cell);
    } else if (table_name_among(name, STRV("use_cupti", "no_cuda_graph"))) {
        /* These change how the time is taken, so they split a series where they are on. */
        if (strcasecmp(cell, "true") == 0)
            import_set_param(result, key, cell);
    } else if (!table_name_among(name, OTHERS)) {
        if (is_param(job, name, key, result))
            import_set_cell_param(result, key, rows,
                                  cell + (text_starts_with(cell, "torch.") ? 6 : 0));
        else
            json_set_string(json_object_at(result, "extra_info"), key, cell);
    }
    free(key);
}

static void add_cells(import_job *job, const table *rows, const table_row *row, int unnamed,
                      cJSON *result)
{
    for (int i = 0; i < (int)row->count; i++) {
        const char *name = i == unnamed
                               ? "tile_tokens_dim"
                               : table_cell(table_header(rows), i - (unnamed >= 0 && i > unnamed));
        if (*name && !table_is_missing(row->cells[i]))
            add_cell(job, rows, name, row->cells[i], result);
    }
}

static bool read_row(import_job *job, const table *rows, const table_row *row, kb_error *err)
{
    if (table_width(row) == 1) {
        import_warn(job, "line %zu has no figures and was left out", table_line(rows));
        return true;
    }
    const table_row *header = table_header(rows);
    const int unnamed = unnamed_column(rows, row), command = table_column(header, "repro_command");
    double time = NAN;
    /* The writer never quotes, so the command at the end may have come apart at its commas. */
    const bool may_be_wider = unnamed >= 0 || command + 1 == (int)table_width(header);
    if ((!may_be_wider && !table_check_width(rows, 2, err)) ||
        !table_number(rows, table_column(header, "median_time"), &time, err))
        return false;
    const double tflops = table_number_or_nan(rows, table_field(rows, "tflops"));
    const double bandwidth = table_number_or_nan(rows, table_field(rows, "tb_per_sec"));
    if (unnamed >= 0)
        import_warn(
            job, "the header lacks tile_tokens_dim, so the later columns were moved back by one");
    cJSON *result = import_result(table_field(rows, "routine"), table_field(rows, "backend"));
    add_cells(job, rows, row, unnamed, result);
    import_set_figure(result, NULL, time, "ms");
    if (tflops > 0)
        json_set_number(result, "tflop_per_s", tflops);
    if (bandwidth > 0)
        json_set_number(result, "tb_per_s", bandwidth);
    if (isnan(time))
        import_set_no_figure(result, table_field(rows, "median_time"),
                             "the row has no median_time");
    return import_emit(job, result, err);
}

const import_format flashinfer_format = {
    .id = "flashinfer", .is_header = is_header, .read_row = read_row};
