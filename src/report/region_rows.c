#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "report/calibrated.h"
#include "report/rows.h"
#include "report/tree_rows.h"

#define WORK(member) FIELD(struct work_row, member)

const struct field work_columns[] = {
    TALLY_COLUMNS, WORK(work), WORK(unit), WORK(joules_per_unit), {0}};

static void add_work(struct profile *profile, const struct places *places,
                     const size_t *row_of_node)
{
    VEC_EACH (work, &places->work) {
        if (row_of_node[work->region] == SIZE_MAX)
            continue;
        struct tree_row *region = &profile->regions.items[row_of_node[work->region]];
        struct work_row row = {region->tally, work->amount, profile_text(profile, "%s", work->unit),
                               work->amount > 0 ? region->tally.joules / work->amount : NAN};
        row.tally.name = region->path;
        VEC_PUSH(&profile->work, row);
        if (!isnan(region->work))
            continue;
        region->work = row.work;
        region->unit = row.unit;
        region->joules_per_unit = row.joules_per_unit;
    }
    VEC_SORT(&profile->work, tally_compare);
}

static void note_count(struct profile *profile, int64_t count, const char *what)
{
    if (count)
        profile_note(profile, "%s: %s", what, format_count((uint64_t)count).text);
}

static void note_oddities(struct profile *profile, const struct places *places)
{
    note_count(profile, places->unended,
               "regions that were never ended, and count until their thread or process did");
    note_count(profile, places->stray_ends, "ends that matched no open region, and were ignored");
    note_count(profile, places->too_deep,
               "regions nested more than 200 deep (ranges: 150), which count as part of the one "
               "around them");
    _Static_assert(DEEPEST_REGION == 200 && DEEPEST_RANGE == 150, "the note above");
    if (places->too_many)
        profile_note(profile,
                     "only the first %s paths of regions have rows, and the others count as "
                     "(further regions); keep counters and IDs out of their names",
                     format_count(TREE_MOST_NODES).text);
    note_count(profile, places->stray_work,
               "amounts of work that were outside any region or not finite, and were ignored");
    for (size_t node = TREE_ROOT + 1; node < places->regions.nodes.count; node++) {
        const char *name = places->regions.nodes.items[node].key.name;
        char *valid = text_valid_utf8(name);
        if (!*name)
            profile_note(profile, "regions with an empty name are listed as " UNNAMED);
        if (strlen(name) >= LONGEST_REGION_NAME)
            profile_note(
                profile,
                "names of regions are cut after %d bytes, and those that begin alike share a row",
                LONGEST_REGION_NAME);
        else if (!text_equal(valid, name))
            profile_note(
                profile,
                "some names of regions are not UTF-8; their stray bytes are shown as \\xNN");
        free(valid);
    }
}

static void note_untraced(struct profile *profile, const struct analysis *analysis)
{
    double joules = 0;
    VEC_EACH (account, &analysis->accounts.all)
        joules += account->untraced_j;
    if (joules > 0.01 * profile->run.joules)
        profile_note(profile,
                     "%s that GPUs spent while launches were not traced went to the regions that "
                     "were open then, which is right only if they wait for their work",
                     format_si(joules, "J").text);
}

void rows_add_regions(struct profile *profile, struct analysis *analysis)
{
    struct places *places = &analysis->places;
    note_oddities(profile, places);
    note_untraced(profile, analysis);
    if (!places->regions.nodes.count || places->watched)
        return;
    uint32_t outside =
        tree_node(&places->regions, (struct node_key){"[launches outside regions]", "outside"});
    uint32_t *nodes = new_array(analysis->accounts.all.count, sizeof *nodes);
    for (size_t i = 0; i < analysis->accounts.all.count; i++) {
        const struct account *account = &analysis->accounts.all.items[i];
        nodes[i] = account_is_of_work(account) && account->key.region == TREE_ROOT
                       ? outside
                       : account->key.region;
    }
    size_t *row_of_node =
        tree_rows_add(profile, analysis, &places->regions, nodes, &profile->regions);
    add_work(profile, places, row_of_node);
    calibrated_estimate_regions(profile, analysis, row_of_node);
    free(row_of_node);
    free(nodes);
}
