#include "import/units.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "import/words.h"

static const char PER_CALL[] = "iter iteration op call run";
static const char SIZES[] =
    "b byte bytes kb mb gb tb kib mib gib tib kilobytes megabytes gigabytes";
static const char COSTS[] = "instructions cycles blocks allocations allocs accesses misses";
static const char RATES[] = "flops mflops gflops tflops pflops gops tops kbps mbps gbps tbps fps "
                            "qps rps tps iops x × speedup speed-up";

double unit_in_ns(const char *unit)
{
    static const struct {
        const char *words;
        double ns;
    } times[] = {
        {"ps picosecond picoseconds", 1e-3},
        {"ns nsec nsecs nsecond nseconds nanos nanosecond nanoseconds", 1},
        {"us µs μs usec usecs µsec usecond useconds micros microsecond microseconds", 1e3},
        {"ms msec msecs msecond mseconds millis millisecond milliseconds", 1e6},
        {"s sec secs second seconds", 1e9},
        {"minute minutes", 60e9},
    };
    char name[32], *divisor = name;
    text_copy(name, sizeof name, unit ? unit : "");
    strsep(&divisor, "/");
    for (size_t i = 0; (!divisor || words_include(PER_CALL, divisor)) && i < COUNT_OF(times); i++) {
        if (words_include(times[i].words, name))
            return times[i].ns;
    }
    return 0;
}

const char *unit_better(const char *unit)
{
    if (!unit || !*unit)
        return NULL;
    const char *slash = strrchr(unit, '/'), *per = strcasestr(unit, " per ");
    const char *divisor = slash ? slash + 1 + strspn(slash + 1, " ") : per ? per + 5 : NULL;
    const size_t length = slash ? strcspn(unit, "/") : per ? (size_t)(per - unit) : strlen(unit);
    char dividend[32];
    text_copy(dividend, length < sizeof dividend ? length + 1 : sizeof dividend, unit);
    if (unit_in_ns(divisor) > 0 || words_include(RATES, unit))
        return unit_in_ns(dividend) > 0 ? NULL : "higher";
    const bool is_used = (!divisor || words_include(PER_CALL, divisor)) &&
                         (words_include(SIZES, dividend) || words_include(COSTS, dividend));
    return is_used || unit_in_ns(dividend) > 0 ? "lower" : NULL;
}

static char *unit_in_brackets(const char *name)
{
    const bool is_square = text_ends_with(name, "]");
    const char *open = strrchr(name, is_square ? '[' : '(');
    if (!open || !(is_square || text_ends_with(name, ")")))
        return NULL;
    char *unit = text_format("%.*s", (int)strlen(open) - 2, open + 1);
    if (unit_better(unit) || text_equal(unit, "%"))
        return unit;
    free(unit);
    return NULL;
}

static const char *last_word(const char *name, const char *end)
{
    while (end > name && !strchr(" _-.", end[-1]))
        end--;
    return end;
}

static char *rate_in_name(const char *name, const char *divisor)
{
    if (divisor - name < 6 || strncasecmp(divisor - 4, "per", 3) != 0 ||
        last_word(name, divisor - 1) != divisor - 4)
        return NULL;
    const char *dividend = last_word(name, divisor - 5);
    return text_format("%.*s/%s", (int)(divisor - 5 - dividend), dividend, divisor);
}

char *unit_in_name(const char *name)
{
    static const char *const spellings[][2] = {
        {"tflops", "TFLOP/s"}, {"gflops", "GFLOP/s"},    {"gbps", "GB/s"},
        {"speedup", "x"},      {"bytes", "bytes"},       {"blocks", "blocks"},
        {"cycles", "cycles"},  {"accesses", "accesses"}, {"instructions", "instructions"},
    };
    const char *word = last_word(name, name + strlen(name));
    char *unit = unit_in_brackets(name);
    if (unit || (unit = rate_in_name(name, word)))
        return unit;
    if (strcasestr(name, "instruction_count"))
        return text_dup("instructions");
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strcasecmp(word, spellings[i][0]) == 0)
            return text_dup(spellings[i][1]);
    }
    return strlen(word) > (word == name) && !words_include("b x", word) && unit_better(word)
               ? text_dup(word)
               : NULL;
}

const char *unit_after_number(const char *cell)
{
    const char *unit = cell + strspn(cell, "0123456789., ");
    return unit > cell && unit_better(unit) ? unit : NULL;
}

bool unit_marks_figures(const char *unit)
{
    return (unit_in_ns(unit) > 0 && unit[1]) || text_equal(unit_better(unit), "higher");
}
