/* Folded stacks, as flamegraph.pl reads them: "outer;inner JOULES" on each line. */
#include "base/text.h"
#include "export/output_file.h"
#include "export/stacks/self_stacks.h"

#define MIN_JOULES 5e-7 /* less would be printed as 0 */

/* The format has no quoting, so a semicolon is escaped like a control character. A trailing number
 * is joined on with '_', or readers would parse it as the first count of a differential profile. */
static void print_frame(FILE *out, const char *name)
{
    char *text = text_printable(*name ? name : "(unnamed)");
    const char *space = strrchr(text, ' ');
    bool ends_in_number = space && !space[1 + strspn(space + 1, "0123456789.")];
    for (const char *at = text; *at; at++) {
        if (*at == ';')
            fputs("\\x3b", out);
        else
            fputc(at == space && ends_in_number ? '_' : *at, out);
    }
    free(text);
}

static void print_stack(void *out, const struct self_stack *stack)
{
    if (!(stack->joules >= MIN_JOULES))
        return;
    for (size_t i = 0; i < stack->depth; i++) {
        fputs(i ? ";" : "", out);
        print_frame(out, stack->frames[i]);
    }
    fprintf(out, " %.6f\n", stack->joules);
}

static bool write_folded(const struct export_job *job, struct error *error)
{
    struct output output;
    if (!output_open(&output, job->destination, error))
        return false;
    struct profile *profile = self_stacks_load(job, error);
    if (profile) {
        self_stacks_walk(job, profile, &(struct self_stack_sink){print_stack, output.file});
        profile_free(profile);
    }
    return output_close(&output, error);
}

const struct exporter folded_exporter = {
    .name = "folded", .suffix = ".folded", .write = write_folded, .writes_stacks = true};
