#include "import/headings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "import/units.h"
#include "import/words.h"

/* Earlier rows win. A name also matches as the last words of a heading where it starts with "+". A
 * heading with a unit is a measurement, unless the first row names it. */
static const struct {
    const char *names;
    column_role role;
    measure_kind measure;
} KNOWN_NAMES[] = {
    {"warmup_?s warmup_time* rep_ms timeout_?s diff_?s delta_?s time_diff_?s +saved_?[bs] "
     "+saved_?ib "
     "+savings_?[bs] free_mem* *[bs]_pct *[bs]_percent *[bs]_ratio *[bs]_util*",
     ROLE_SETTING, 0},
    {"operator op op_name operation kernel kernel_name benchmark name", ROLE_OPERATOR, 0},
    {"impl implementation provider backend", ROLE_IMPL, 0},
    {"device gpu +device_name +gpu_name gpu_model gpu_type", ROLE_DEVICE, 0},
    {"metric metric_name measure", ROLE_METRIC, 0},
    {"unit units metric_unit time_unit latency_unit", ROLE_UNIT, 0},
    {"value metric_value", ROLE_VALUE, 0},
    {"error +error_message error_msg message reason skip_reason exception", ROLE_MESSAGE, 0},
    {"skip_* check_corr* check_acc* enable_* use_* correct_bias", ROLE_PARAM, 0},
    {"+correct +correctness +passed +allclose +all_close +verified +verdict +accuracy +match "
     "+matches iscorrect is_close isclose correct_* matches_* check corr*_check corr*_ok "
     "acc*_check acc*_pass pass pass_fail valid is_valid validation verification result outcome "
     "disposition +failed +incorrect +mismatch +mismatches mismatched wrong +has_nan",
     ROLE_VERDICT, 0},
    {"+success +status +ok +oom out_of_memory skipped", ROLE_STATUS, 0},
    {"+timestamp +date datetime created_at", ROLE_TIME, 0},
    {"commit git_commit git_sha git_hash commit_sha commit_id commit_hash", ROLE_COMMIT, 0},
    {"iters iterations n_iter niter niters n_iters n_iterations num_iter num_iters num_iterations "
     "bench*_iters reps n_reps num_reps repeats n_repeats num_repeats repetitions runs n_runs "
     "num_runs",
     ROLE_SAMPLES, 0},
    {"+ratio +pct +percent *warmup* +occupancy +regs registers +mhz power temp +tol snr +db gain",
     ROLE_SETTING, 0},
    {"+err +error +diff +mse +rmse +atol +rtol cos_sim cosine cosine_sim* rel_l2 error_rate sqnr "
     "*err_m[ae]* *error_m[ae]* *diff_m[ae]* max_abs n_spills power_w* +version +build +driver "
     "host hostname run_id job_id pid +uuid sm_clock* slowdown improvement *_over_* +util "
     "+utilization +efficiency +mfu note notes comment comments +detail best_config",
     ROLE_INFO, 0},
    {"+time +latency +runtime +duration +elapsed +ttft +tpot", ROLE_VALUE, MEASURE_TIME},
    {"+mem +memory +vram +mem_usage +memory_usage +mem_peak peak +allocated +reserved "
     "+mem_used +memory_used +footprint",
     ROLE_VALUE, MEASURE_MEMORY},
    {"+throughput +bandwidth +bw", ROLE_VALUE, MEASURE_RATE},
    {"? +dtype data_type batch* seq* +len +seqlen +dim +heads *window* causal shape "
     "*dropout* eps epsilon alpha beta +scale sparsity density top_p temperature",
     ROLE_PARAM, 0},
};

static const char *const STATISTICS[] = {
    [STAT_MEDIAN] = "median med p50 q50",
    [STAT_MEAN] = "mean avg average",
    [STAT_MIN] = "min minimum",
    [STAT_TAIL] = "max maximum p5 [pq][0-9][0-9] p999 q1 q3 lo hi low high lower upper worst",
    [STAT_SPREAD] =
        "std stdev stddev sd var variance sem stderr mad iqr cv ci ci95 noise sigma jitter ±",
};

/* Words that say what kind of column this is, rather than what was measured. */
static const char GENERIC_WORDS[] =
    "time latency runtime duration elapsed speed mem memory peak "
    "throughput bandwidth value per dev s is correct correctness passed "
    "allclose verified verdict accuracy check match success status ok err error";

static const char SECONDS[] = "*time_s *latency_s *duration_s *elapsed_s *ttft_s *median_s *mean_s "
                              "*avg_s *min_s *max_s *std_s +wall_s +fwd_s +bwd_s";

/* Parentheses that hold no unit, as in "Triton (FP16)", are part of the name. */
static heading split_off_label(const char *text)
{
    const char *end = text + strlen(text), *open = end;
    for (int depth = 0; text_ends_with(text, ")") && open > text;) {
        open--;
        depth += (*open == ')') - (*open == '(');
        if (depth == 0)
            break;
    }
    if (open == text || *open != '(')
        return (heading){.name = text_dup(text)};
    char *label = text_format("%.*s", (int)(end - open) - 2, open + 1);
    const bool is_unit = unit_better(label) && (label[1] || *label == 's');
    char *unit = is_unit ? text_dup(label) : unit_in_name(label);
    const size_t length =
        unit || !*label ? (size_t)(open - text) - (open[-1] == ' ') : strlen(text);
    free(label);
    return (heading){
        .name = text_format("%.*s", (int)length, text), .unit = unit, .unit_in_parens = unit};
}

static char *unit_at_end(const char *name)
{
    static const char *const spellings[][2] = {
        {"+kb", "KB"},           {"+kib", "KiB"},          {"+gb_s", "GB/s"},
        {"+mb", "MB"},           {"+mib", "MiB"},          {"+tb_s", "TB/s"},
        {"+gb", "GB"},           {"+gib", "GiB"},          {"+req_s", "req/s"},
        {"+tok_s", "tokens/s"},  {"+toks_s", "tokens/s"},  {"+tokens_s", "tokens/s"},
        {"+tflop_s", "TFLOP/s"}, {"+tflops_s", "TFLOP/s"},
    };
    for (size_t i = 0; !strchr(name, '/') && i < COUNT_OF(spellings); i++) {
        if (words_match(name, spellings[i][0]))
            return text_dup(spellings[i][1]);
    }
    /* An impl may be called persistent_blocks, and img_s is a rate. */
    char *unit = words_match(name, "+blocks") ? NULL : unit_in_name(name);
    const bool is_seconds = text_ends_with(name, "]") || words_match(name, SECONDS);
    if (unit && (strcasecmp(unit, "s") == 0 ? is_seconds : unit_better(unit) || *unit == '%'))
        return unit;
    free(unit);
    return NULL;
}

/* Gives latency_Us for latencyUs, and time_us for time/us, which is no rate. */
static char *with_unit_set_apart(const char *name)
{
    const bool is_time = words_match(name, "t_?s +time_?s +latency_?s +time_s +latency_s");
    for (const char *at = name; *at; at++) {
        const bool is_slash = is_time && *at == '/';
        if (is_slash || (islower((unsigned char)*at) && isupper((unsigned char)at[1]) &&
                         words_match(at + 1, "[nmu]s sec [kmg]b [kmg]ib")))
            return text_format("%.*s_%s", (int)(at - name) + !is_slash, name, at + 1);
    }
    return text_dup(name);
}

heading heading_read(const char *text)
{
    heading read = split_off_label(text);
    char *name = with_unit_set_apart(read.name);
    if (!read.unit)
        read.unit = unit_at_end(name);
    char *words = words_of(name), *rest = words;
    free(name);
    text_buffer subject = {0}, measure = {0};
    for (const char *word; (word = strsep(&rest, "_"));) {
        size_t stat = 0;
        while (stat < COUNT_OF(STATISTICS) && !words_match(word, STATISTICS[stat]))
            stat++;
        /* As its first word, `low` begins a name such as low_latency. */
        if (stat < COUNT_OF(STATISTICS) && !(word == words && words_match(word, "low* high"))) {
            read.stat = stat > read.stat ? (statistic)stat : read.stat;
            continue;
        }
        if (read.stat && text_equal(word, "9")) /* p99.9 */
            continue;
        if (read.unit && words_match(word, "err error"))
            read.stat = STAT_SPREAD;
        /* It may also stand inside a heading: time_sec_avg, mem_gb_peak, tflops_fwd. */
        char *so_far = text_format("%s_%s", measure.data ? measure.data : "", word);
        if (!read.unit && words_match(so_far, "+[nmu]s +µs +μs +[nmu]sec +[gt]flops +gbps +speedup "
                                              "*time_* *latency_* *mem*_* *_per_*"))
            read.unit = unit_at_end(so_far);
        free(so_far);
        if (read.unit && word[0] && word[1] && unit_better(word))
            continue;
        text_appendf(&measure, "_%s", word);
        if (!words_match(word, GENERIC_WORDS))
            text_appendf(&subject, "%s%s", subject.length ? "_" : "", word);
    }
    for (size_t i = 0; !read.role && measure.data && i < COUNT_OF(KNOWN_NAMES); i++) {
        if (words_match(KNOWN_NAMES[i].measure ? measure.data : text, KNOWN_NAMES[i].names) &&
            (!read.unit || KNOWN_NAMES[i].measure || i == 0)) {
            read.is_setting = KNOWN_NAMES[i].role == ROLE_SETTING;
            read.role = read.is_setting ? ROLE_INFO : KNOWN_NAMES[i].role;
            read.measure = KNOWN_NAMES[i].measure;
        }
    }
    read.subject = text_take(&subject);
    free(measure.data);
    free(words);
    return read;
}

void heading_free(heading *read)
{
    free(read->name);
    free(read->unit);
    free(read->subject);
}

bool heading_names_figure(const char *text)
{
    heading read = heading_read(text);
    const measure_kind kind = read.role == ROLE_INFO ? MEASURE_UNKNOWN : measure_of_unit(read.unit);
    const bool is_figure = kind == MEASURE_TIME || kind == MEASURE_RATE || (kind && read.measure);
    heading_free(&read);
    return is_figure;
}

bool heading_fits_unit(const heading *says, const char *unit)
{
    const measure_kind kind = measure_of_unit(unit);
    if (kind == MEASURE_TIME && unit_in_ns(unit) != 1e9 && words_match(says->name, "*_s") &&
        !words_match(says->name, "+split_s +block_s +tile_s"))
        return false;
    return !kind || (says->measure ? says->measure == kind : says->role != ROLE_INFO);
}

bool heading_among_members(const cJSON *object, column_role role)
{
    bool found = false;
    for (const cJSON *member = object->child; !found && member; member = member->next) {
        heading says = heading_read(member->string);
        found = says.role == role;
        heading_free(&says);
    }
    return found;
}

measure_kind measure_of_unit(const char *unit)
{
    if (!unit_better(unit))
        return MEASURE_UNKNOWN;
    if (text_equal(unit_better(unit), "higher"))
        return MEASURE_RATE;
    if (unit_in_ns(unit) > 0)
        return MEASURE_TIME;
    return words_match(unit, "b [kmgt]b [kmgt]ib *byte *bytes") ? MEASURE_MEMORY : MEASURE_UNKNOWN;
}

bool says_out_of_memory(const char *text)
{
    return text &&
           words_match(text, "+oom oom_* *_oom_* *out_of_memory* *outofmemory* *bad_alloc* "
                             "*error*memory*allocation* *alloc_failed* *resource_exhausted* "
                             "oomkilled memoryerror*");
}

#define YES "true yes y 1 1_0 "
#define NO "false no n 0 0_0 "
#define WRONG_ANSWER                                                                               \
    "+incorrect incorrect_* not_correct wrong* +mismatch mismatch* n*_mismatches +has_nan "

bool says_yes_or_no(const char *text)
{
    return *text != '-' && words_match(text, YES NO);
}

cell_outcome cell_outcome_of(const char *cell)
{
    static const struct {
        const char *words;
        cell_outcome outcome;
    } outcomes[] = {
        {YES "pass passed pass_* passed_* ok correct match ✓* ✔* ✅*", CELL_PASSED},
        {NO WRONG_ANSWER "fail +failed fail_* failed_* ✗* ✘* ❌*", CELL_WRONG},
        {"unchecked not_verified success* succeeded completed measured done no_error",
         CELL_UNCHECKED},
        {"skip skip_reason skipped* unsupported *not_supported* not_run invalid_problem",
         CELL_SKIPPED},
        {"err *error *error_* *exception* failure crash crashed timeout *outofresources*",
         CELL_ERROR},
    };
    if (says_out_of_memory(cell))
        return CELL_OUT_OF_MEMORY;
    for (size_t i = 0; *cell != '-' && i < COUNT_OF(outcomes); i++) {
        if (words_match(cell, outcomes[i].words))
            return outcomes[i].outcome;
    }
    return CELL_OTHER;
}

cell_outcome cell_outcome_under(const char *title, column_role role, const char *cell)
{
    /* A status of 0 may be an exit code or a failure, and a result of 1 what was computed. */
    if (isdigit((unsigned char)*cell) && words_match(title, "result +status"))
        return CELL_OTHER;
    const cell_outcome says = cell_outcome_of(cell);
    const bool is_count = role == ROLE_VERDICT && *cell && !cell[strspn(cell, "0123456789")];
    if ((is_count || says_yes_or_no(cell)) && cell_outcome_of(title) >= CELL_SKIPPED &&
        !words_match(title, "no_*"))
        return says == CELL_WRONG ? CELL_UNCHECKED : cell_outcome_of(title);
    if (role != ROLE_VERDICT && says == CELL_PASSED)
        return CELL_UNCHECKED;
    return role != ROLE_VERDICT && says == CELL_WRONG && !words_match(cell, WRONG_ANSWER)
               ? CELL_ERROR
               : says;
}
