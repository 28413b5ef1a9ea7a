/* The CSV of FlashInfer's benchmark script. Times are milliseconds. Its columns come and go, and
 * people add their own, so what becomes of one that is not known here is always said. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/columns.h"
#include "import/units.h"
#include "import/words.h"

/* The params of its versions from July 2025 to August 2026. */
static const char PARAMS[] =
    "activation_type alignment ar_backend avg_actual_seq_len batch_size bias cache_steps causal "
    "cold_l2_cache cute_dsl_impl cutlass_variant dim dit_mode do_shuffle dstate dt_softplus "
    "enable_pdl ep_rank ep_size eps filter_apply_order fp4_mode gated_act global_scale group_size "
    "has_initial_state has_z head_dim head_dim_ckv head_dim_kpe head_dim_qk head_dim_vo head_size "
    "hidden_size input_dtype inter_dp_size inter_tp_size interleave intermediate_size "
    "is_sf_swizzled_layout is_var_seq k kda_variant_policy kv_dtype kv_layout layout_code local_bs "
    "local_dp_size local_expert_offset local_num_experts local_tp_size m max_k_tiles max_len "
    "max_num_tokens max_seq_len min_p mma_sm mode_name n n_group ngroups nheads no_rope_dim "
    "num_experts num_heads num_k_heads num_kv_heads num_q_heads num_qo_heads num_rows "
    "num_speculate_tokens num_tokens num_v_heads op_name out_dtype packed page_size pattern "
    "pool_mode ppf pph ppw q_dtype quant_dtype quantized_input random_actual_seq_len rope_scale "
    "rope_theta rotary_dim routed_scaling_factor routing_method s_kv s_qo scale scale_major_mode "
    "seq_len sf_layout sf_vec_size sm_count state_dtype state_layout temperature tile_size "
    "tile_tokens_dim top_k top_p topk topk_group total_kv total_q tp_rank tp_size update_state "
    "use_128x4_sf_layout use_global_scale use_nvfp4 use_qk_l2norm use_routing_bias "
    "use_routing_scales_on_input use_shuffled_weight vocab_size weight_dtype weight_layout";

/* One version writes tile_tokens_dim before routing_method and leaves it out of the header. The
 * seed, a number between two truth values, shows whether a row has it. Returns its cell, or NULL.
 */
static const char *take_unnamed_cell(table_reader *r)
{
    const table *rows = r->rows;
    const int seed = table_column(&rows->header, "random_seed"),
              at = table_column(&rows->header, "routing_method");
    if (seed < 0 || at < 0 || rows->row.count <= (size_t)r->count ||
        table_column(&rows->header, "tile_tokens_dim") >= 0 ||
        !isnan(table_number_or_nan(rows, table_cell(&rows->row, seed))) ||
        isnan(table_number_or_nan(rows, table_cell(&rows->row, seed + 1))))
        return NULL;
    import_warn(r->job,
                "the header lacks tile_tokens_dim, so the later columns were moved back by one");
    for (int i = at; i < r->count; i++)
        r->at[i].cell = rows->row.items[i + 1];
    return rows->row.items[at];
}

/* The writer's names are like page_size, so "Page Size" is somebody's edit of that. */
static char *as_written(const char *name)
{
    char *key = text_dup(name);
    for (char *at = key; *at; at++)
        *at = (char)(*at == ' ' ? '_' : tolower((unsigned char)*at));
    return key;
}

/* In doubt it is a param, or else the different cases of a newer version would share a series. */
static bool is_new_param(import_job *job, const char *name, const char *key)
{
    const char *names = import_use_option(job, "params");
    const cJSON *listed = job->columns->child;
    while (listed && !table_same_name(listed->string, name))
        listed = listed->next;
    /* Only the name decides, since the cells might suggest another role in the next file. */
    char *unit = unit_in_name(key);
    const bool is_param =
        names ? listed != NULL : !unit_marks_figures(unit) && !words_match(key, "*_time *latency");
    free(unit);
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

static bool is_param(table_reader *r, const char *name, const char *key)
{
    /* These say what the library chose, and a slower choice must show in the same series. But
     * nothing else tells the one-shot and two-shot rows of an all-reduce apart. */
    if (words_match(key, "resolved_backend kda_variant"))
        return text_equal(columns_cell(r, ROLE_OPERATOR), "allreduce_fusion");
    return words_include(PARAMS, key) || is_new_param(r->job, name, key);
}

static void add_cell(table_reader *r, const char *name, const char *cell, cJSON *result)
{
    char *key = as_written(name);
    if (text_equal(key, "case_tag")) {
        import_set_text(result, "label", cell);
    } else if (words_match(key, "use_cupti no_cuda_graph")) {
        /* These change how the time is taken, so they split a series where they are on. */
        if (strcasecmp(cell, "true") == 0)
            import_set_param(result, key, cell);
    } else if (is_param(r, name, key)) {
        import_set_cell_param(result, key, r->rows,
                              cell + (text_starts_with(cell, "torch.") ? 6 : 0));
    } else {
        json_set_string(json_object_at(result, "extra_info"), key, cell);
    }
    free(key);
}

static void add_rate(const table *rows, const char *title, cJSON *result, const char *key)
{
    const double rate = table_number_or_nan(rows, table_field(rows, title));
    if (rate > 0)
        json_set_number(result, key, rate);
}

static void read_row(table_reader *r)
{
    if (table_width(&r->rows->row) == 1) {
        import_warn(r->job, "line %zu has no measurements and was left out", r->rows->line);
        return;
    }
    const char *unnamed = take_unnamed_cell(r);
    /* The writer never quotes, so the command at the end may have come apart at its commas. */
    if (!unnamed && !table_same_name(r->at[r->count - 1].title, "repro_command"))
        table_check_width(r->rows, 2);
    cJSON *result = columns_result(r);
    if (unnamed && !table_is_missing(unnamed))
        add_cell(r, "tile_tokens_dim", unnamed, result);
    EACH_COLUMN (c, r) {
        if (!c->role && *c->title && !table_is_missing(c->cell))
            add_cell(r, c->title, c->cell, result);
    }
    add_rate(r->rows, "tflops", result, "tflop_per_s");
    add_rate(r->rows, "tb_per_sec", result, "tb_per_s");
    columns_set_time(r, result);
    import_emit(r->job, result);
}

/* Apart from the rates, what it ignores are options of the run that leave the time as it is. */
const import_format flashinfer_format = {
    .id = "flashinfer",
    .marks = STRV("routine", "median_time"),
    .layout = "routine=operator,backend=impl,median_time=value:ms,std_time=ignore,tflops=ignore,"
              "tb_per_sec=ignore,refcheck=ignore,allow_output_mismatch=ignore,random_seed=ignore,"
              "generate_repro_command=ignore,repro_command=ignore",
    .read_row = read_row};
