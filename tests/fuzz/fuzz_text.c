/* The small languages. The first byte picks a row of `parsers`, which gets the rest. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/command.h"
#include "config/config.h"
#include "exec/runner/peers.h"
#include "fuzz/fuzz.h"
#include "import/dates.h"
#include "import/numbers.h"
#include "import/units.h"
#include "report/report.h"
#include "suite/case.h"
#include "util/commit_link.h"
#include "util/cron.h"
#include "util/git.h"
#include "util/iso_time.h"
#include "util/markdown.h"
#include "util/names.h"
#include "util/quantity.h"

#define SOME_TIME_MS INT64_C(1772323200000)

static void read_cron(char *text, kb_error *err)
{
    cron_spec spec;
    if (fuzz_accepted(cron_parse(text, &spec, err), err))
        fuzz_require(cron_next_ms(&spec, CRON_UTC, SOME_TIME_MS) > SOME_TIME_MS, "it never comes");
}

static void read_hours(char *text, kb_error *err)
{
    weekly_hours hours = {0};
    if (fuzz_accepted(hours_add(&hours, text, err), err))
        fuzz_require(hours_next_allowed_ms(&hours, SOME_TIME_MS) >= SOME_TIME_MS, "it is past");
}

static void require_round_trip(int64_t time_ms, kb_error *err)
{
    int64_t again_ms;
    fuzz_require(iso_time_parse(iso_time_format(time_ms).text, &again_ms, err), err->message);
    fuzz_require(again_ms == time_ms, "a time reads back as another");
}

static void read_time(char *text, kb_error *err)
{
    int64_t time_ms;
    if (fuzz_accepted(iso_time_parse(text, &time_ms, err), err))
        require_round_trip(time_ms, err);
    if (fuzz_accepted(date_parse(text, &time_ms, err), err))
        require_round_trip(time_ms, err);
    http_date_ms(text);
}

static void read_quantity(char *text, kb_error *err)
{
    int64_t amount;
    double share;
    if (fuzz_accepted(quantity_parse_size(text, &amount, err), err))
        fuzz_require(amount >= 0, "a size is negative");
    if (fuzz_accepted(quantity_parse_duration(text, &amount, err), err))
        fuzz_require(amount >= 0, "a duration is negative");
    if (fuzz_accepted(compare_parse_min_change(text, &share, err), err))
        fuzz_require(share >= 0, "a share is negative");
    number_parse(text, number_mark(text) == MARK_COMMA ? MARK_COMMA : MARK_POINT);
    unit_in_ns(text);
    unit_better(text);
    free(unit_in_name(text));
}

static void read_address(char *text, kb_error *err)
{
    listen_address address;
    if (fuzz_accepted(config_parse_listen(text, &address, err), err))
        fuzz_require(address.port >= 0 && address.port <= UINT16_MAX, "there is no such port");
    free(link_commit_prefix(text));
    git_is_plain_ref(text);
    fuzz_accepted(name_check(text, err), err);
}

static void read_filter(char *text, kb_error *err)
{
    cJSON *definition = json_parse("{\"operator\": \"rope\", \"impl\": \"tuned\", \"params\": "
                                   "{\"t\": 16, \"pass\": \"fwd\", \"on\": true, \"of\": [1, 2]}}");
    case_matches(definition, text);
    cJSON_Delete(definition);
    fuzz_accepted(compare_parse_changes(text, &(unsigned){0}, err), err);
}

static void quote(char *text, kb_error *err)
{
    (void)err;
    char *clean = text_clean_utf8(text, strlen(text));
    text_buffer out = {0};
    markdown_append_code(&out, clean, strlen(text) / 2);
    markdown_append_url(&out, clean);
    char *markdown = text_take(&out);
    fuzz_check_utf8(markdown);
    free(markdown);
    free(strv_quote(STRV(clean)));
    free(clean);
}

static void require_quoted(const char *text, const char *name)
{
    char *quoted = text_format("\"%s\"", name);
    fuzz_require(strstr(text, quoted) != NULL, "the file does not have this name");
    free(quoted);
}

static void read_peers(char *text, kb_error *err)
{
    (void)err;
    peer_list found = {0};
    peers_scan(&found, text, "peers.py");
    for (size_t i = 0; i < found.count; i++) {
        require_quoted(text, found.items[i].operator_name);
        require_quoted(text, found.items[i].impl);
    }
    free(found.items);
}

/* In place of the real table, whose commands would act on their arguments. */
static cli_command only_command;
const cli_command *const cli_commands[] = {&only_command, NULL};

static exit_status look_at_arguments(const cli_args *args)
{
    fuzz_require(cli_operand(args, 0) && !cli_operand(args, 2), "operands are not counted");
    fuzz_require(!cli_value_at(args, "once", 1), "an option was taken twice");
    return EXIT_FINE;
}

static void read_command_line(char *text, kb_error *err)
{
    (void)err;
    static const cli_option options[] = {{"once", "TEXT", .help = ""},
                                         {"many", "TEXT", "", .repeats = true},
                                         {"flag", .help = ""},
                                         {0}};
    only_command = (cli_command){"try", "ONE [TWO]", "", NULL, options, 1, 2, look_at_arguments};
    char **argv = alloc_zeroed(strlen(text) + 2, sizeof *argv);
    int argc = 0;
    while (text)
        argv[argc++] = strsep(&text, " ");
    cli_main(argc, argv);
    free((void *)argv);
}

static void detect(char *text, kb_error *err)
{
    (void)err;
    extern const cli_command detect_command;
    only_command = detect_command;
    const int fd = memfd_create("series", 0);
    fuzz_require(write(fd, text, strlen(text)) >= 0, "the series cannot be written");
    char *path = text_format("/proc/self/fd/%d", fd);
    cli_main(4, (char *[]){"kbenchd", "detect", "--details", path, NULL});
    free(path);
    close(fd);
}

static const struct {
    char key;
    void (*read)(char *text, kb_error *err);
} parsers[] = {
    {'c', read_cron},    {'h', read_hours},  {'t', read_time}, {'q', read_quantity},
    {'a', read_address}, {'f', read_filter}, {'m', quote},     {'-', read_command_line},
    {'d', detect},       {'p', read_peers},
};

void fuzz_one(char *bytes, size_t size)
{
    for (size_t i = 0; size > 0 && i < COUNT_OF(parsers); i++)
        if (bytes[0] == parsers[i].key)
            parsers[i].read(bytes + 1, &(kb_error){0});
}
