#include "report/views/line/line_table.h"

#include <math.h>

#include "report/views/kernel.h"
#include "symbol/device_code.h"
#include "symbol/kernel_names.h"

#define MAX_SHARE_WITHOUT_LINE 0.05 /* of a kernel; more gets a note */
#define NAMED_STALLS 3
#define MIN_STALL_SHARE 0.05

#define LINE(member) FIELD(struct line_row, member)

/* clang-format off */
static const struct field columns[] = {
    TALLY_COLUMNS, ENUM_FIELD(struct line_row, basis, basis_labels), LINE(kernel), LINE(function),
    LINE(file), LINE(line), COLUMN(struct line_row, inlined_at, "inlined at", UNIT_NONE),
    LINE(kernel_share), COLUMN(struct line_row, stalls, "stalls", UNIT_NONE), {0}};
/* clang-format on */

const struct table_type line_table = {"lines", columns, sizeof(struct line_row)};

/* It is hashed as bytes, so it has no padding, and its strings belong to the profile. */
struct line_key {
    const char *symbol; /* of the kernel; or of a function that was compiled separately */
    const char *function, *file, *inlined_at;
    uint64_t line, code;
};

struct stall {
    const char *name;
    double samples;
};

struct sampled_line {
    struct line_key key;
    double samples;
    VEC(struct stall) stalls;
};

/* The launches of one symbol under one name. */
struct launched_kernel {
    const char *name, *symbol;
    double seconds, joules;
};

struct lines {
    struct profile *profile;
    struct intern keys, kernel_keys;
    VEC(struct sampled_line) all;
    VEC(struct launched_kernel) kernels;
};

static struct line_key locate(struct profile *profile, const struct device_code *code,
                              const char *function, uint64_t offset)
{
    frame_vec frames = {0};
    if (code)
        device_code_look_up(code, function, offset, &frames);
    /* A function that lies within its kernel is called $KERNEL$FUNCTION. */
    const char *symbol = function + (*function == '$'),
               *inner = *function == '$' ? strrchr(function, '$') + 1 : function;
    if (!frames.count)
        VEC_PUSH(&frames, (struct source_frame){inner, "", 0});
    const struct source_frame *outer = VEC_LAST(&frames);
    struct line_key key = {
        profile_text(profile, "%.*s",
                     (int)(*function == '$' ? strcspn(symbol, "$") : strlen(symbol)), symbol),
        profile_text(profile, "%s", frames.items[0].function),
        profile_text(profile, "%s", frames.items[0].file),
        frames.count > 1 ? profile_text(profile, "%s:%u", basename(outer->file), outer->line)
                         : profile_text(profile, "%s", ""),
        frames.items[0].line};
    VEC_FREE(&frames);
    return key;
}

static void count_samples(struct lines *lines, struct line_key key, struct stall stall)
{
    uint32_t id = intern_bytes(&lines->keys, &key, sizeof key);
    if (id == lines->all.count)
        VEC_PUSH(&lines->all, (struct sampled_line){key});
    struct sampled_line *line = &lines->all.items[id];
    line->samples += stall.samples;
    VEC_EACH (known, &line->stalls)
        if (known->name == stall.name) {
            known->samples += stall.samples;
            return;
        }
    VEC_PUSH(&line->stalls, stall);
}

static void find_lines(struct lines *lines, const struct instruction_samples *instructions)
{
    VEC(struct device_code *) code = {0};
    VEC_EACH (bytes, &instructions->code)
        VEC_PUSH(&code, device_code_open(bytes->items, bytes->count));
    VEC_EACH (count, &instructions->counts) {
        char *stall;
        uint64_t checksum = strtoull(count->name, &stall, 16);
        const char *function = *stall ? strchr(++stall, '\t') : NULL;
        if (!function)
            continue;
        uint32_t id = intern_find(&instructions->checksums, &checksum, sizeof checksum);
        struct line_key key = locate(lines->profile, id < code.count ? code.items[id] : NULL,
                                     function + 1, count->offset);
        key.code = checksum;
        count_samples(
            lines, key,
            (struct stall){profile_text(lines->profile, "%.*s", (int)(function - stall), stall),
                           count->samples});
    }
    VEC_EACH (opened, &code)
        device_code_close(*opened);
    VEC_FREE(&code);
}

static void find_kernels(struct lines *lines, const struct analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->accounts.all.count; i++) {
        const struct account *account = &analysis->accounts.all.items[i];
        if (!account_is_of_work(account) || (account->calls == 0 && account->seconds == 0))
            continue;
        char *name = name_demangle(intern_key(&analysis->symbols, account->key.kernel));
        const char *key[] = {profile_text(lines->profile, "%s", name),
                             profile_text(lines->profile, "%s", account->key.symbol)};
        free(name);
        uint32_t id = intern_bytes(&lines->kernel_keys, key, sizeof key);
        if (id == lines->kernels.count)
            VEC_PUSH(&lines->kernels,
                     (struct launched_kernel){
                         key[0], key[1], 0,
                         ledger_knows(analysis->ledger, account->key.kernel) ? 0 : NAN});
        lines->kernels.items[id].seconds += account->seconds;
        lines->kernels.items[id].joules += ledger_account(analysis->ledger, i).joules;
    }
}

static int compare_stalls(const void *a, const void *b)
{
    return COMPARE(((const struct stall *)b)->samples, ((const struct stall *)a)->samples);
}

static const char *describe_stalls(struct profile *profile, struct sampled_line *line)
{
    VEC_SORT(&line->stalls, compare_stalls);
    const char *text = "";
    for (size_t i = 0; i < MIN(line->stalls.count, NAMED_STALLS); i++) {
        double share = line->stalls.items[i].samples / line->samples;
        if (share >= MIN_STALL_SHARE)
            text = profile_text(profile, "%s%s%s %.0f%%", text, i ? ", " : "",
                                line->stalls.items[i].name, 100 * share);
    }
    return text;
}

static struct line_row whole_row(struct tally tally, const char *kernel)
{
    return (struct line_row){tally, BASIS_NONE, kernel, "", "", NAN, "", NAN, ""};
}

static void add_line(struct profile *profile, const struct launched_kernel *kernel,
                     struct sampled_line *line, double samples, double share)
{
    char *function = name_demangle(line->key.function);
    struct line_row row = {
        .tally = {"[no line]", round(samples), share * kernel->seconds, share * kernel->joules},
        .basis = BASIS_MODEL,
        .kernel = kernel->name,
        .function = profile_text(profile, "%s", function),
        .file = line->key.file,
        .line = line->key.line ? (double)line->key.line : NAN,
        .inlined_at = line->key.inlined_at,
        .kernel_share = share,
        .stalls = describe_stalls(profile, line)};
    free(function);
    if (line->key.line)
        row.tally.name = profile_text(profile, "%s:%.0f", basename(row.file), row.line);
    else if (share > MAX_SHARE_WITHOUT_LINE)
        DIAGNOSE(&profile->notes, line_table_missing);
    VEC_PUSH(line_rows(profile), row);
}

/* A function that was compiled separately does not say which kernel called it. The kernels of its
 * cubin get its samples in proportion to their own. */
static void weigh_lines(const struct lines *lines, const struct intern *launched,
                        const char *symbol, double *samples)
{
    uint64_t code = 0;
    double own = 0, all_kernels = 0;
    VEC_EACH (line, &lines->all)
        if (line->key.symbol == symbol) {
            own += line->samples;
            code = line->key.code;
        }
    for (size_t i = 0; i < lines->all.count; i++) {
        const struct sampled_line *line = &lines->all.items[i];
        bool same_cubin = own > 0 && line->key.code == code;
        bool is_separate =
            same_cubin && intern_find(launched, &line->key.symbol, sizeof symbol) == INTERN_ABSENT;
        all_kernels += same_cubin && !is_separate ? line->samples : 0;
        samples[i] = is_separate ? -line->samples : line->key.symbol == symbol ? line->samples : 0;
    }
    for (size_t i = 0; i < lines->all.count; i++)
        samples[i] *= samples[i] < 0 ? -own / all_kernels : 1;
}

static void add_kernel(struct lines *lines, const struct intern *launched,
                       const struct launched_kernel *kernel)
{
    struct profile *profile = lines->profile;
    double *samples = new_array(lines->all.count, sizeof *samples), total = 0;
    weigh_lines(lines, launched, kernel->symbol, samples);
    for (size_t i = 0; i < lines->all.count; i++)
        total += samples[i];
    size_t first = line_rows(profile)->count;
    for (size_t i = 0; i < lines->all.count; i++)
        if (samples[i] > 0)
            add_line(profile, kernel, &lines->all.items[i], samples[i], samples[i] / total);
    if (total == 0)
        VEC_PUSH(line_rows(profile),
                 whole_row((struct tally){"[not sampled]", 0, kernel->seconds, kernel->joules},
                           kernel->name));
    qsort(line_rows(profile)->items + first, line_rows(profile)->count - first,
          sizeof(struct line_row), tally_compare);
    free(samples);
}

static int compare_kernels(const void *left, const void *right)
{
    const struct launched_kernel *a = left, *b = right;
    return tally_compare(&(struct tally){a->name, 0, a->seconds, a->joules},
                         &(struct tally){b->name, 0, b->seconds, b->joules});
}

void line_table_build(struct profile *profile, const struct analysis *analysis)
{
    if (analysis->options->each || !analysis->instructions.counts.count)
        return;
    if (analysis->options->without_symbols) {
        profile->provisional = true;
        return;
    }
    struct lines lines = {profile};
    find_lines(&lines, &analysis->instructions);
    find_kernels(&lines, analysis);
    VEC_SORT(&lines.kernels, compare_kernels);
    struct intern launched = {0};
    VEC_EACH (account, &analysis->accounts.all)
        if (account_is_of_work(account))
            intern_bytes(&launched,
                         &(const char *){profile_text(profile, "%s", account->key.symbol)},
                         sizeof(char *));
    VEC_EACH (kernel, &lines.kernels)
        add_kernel(&lines, &launched, kernel);
    VEC_EACH (row, kernel_rows(profile))
        if (!kind_is_work(row->kind))
            VEC_PUSH(line_rows(profile),
                     whole_row((struct tally){row->tally.name, NAN, row->tally.seconds,
                                              row->tally.joules},
                               ""));

    VEC_EACH (line, &lines.all)
        VEC_FREE(&line->stalls);
    VEC_FREE(&lines.all);
    VEC_FREE(&lines.kernels);
    intern_free(&lines.keys);
    intern_free(&lines.kernel_keys);
    intern_free(&launched);
}
