#include "import/formats/power_table/column_names.h"

#include <ctype.h>

#include "base/text.h"
#include "import/session.h"

#define MAX_WORDS 12

/* The words of a column's name. Each has a space on both sides, so that strstr() finds it in a list
 * of words. */
struct words {
    char each[MAX_WORDS][32];
    size_t count;
    int64_t number; /* the first among them, or INDEX_UNKNOWN */
};

#define GPU_WORDS                                                                                  \
    " gpu gpus card board device graphics gfx socket nvml nvidia variorum rocm amd xpu "
#define PART_WORDS                                                                                 \
    " cpu pkg package rapl die core uncore dram node system sys wall psys platform module "
#define POWER_WORDS " power pwr watts watt w mw uw kw milliwatts microwatts "
#define OPTIONAL_POWER_WORDS                                                                       \
    " draw usage used consumption consumed current total in" POWER_WORDS GPU_WORDS PART_WORDS
#define OPTIONAL_TIME_WORDS                                                                        \
    " time timestamp stamp ts t date datetime epoch unix system utc local iso wall clock sample "  \
    "in s sec secs "                                                                               \
    "seconds ms milliseconds us microseconds ns nanoseconds days "
#define OPTIONAL_DEVICE_WORDS " gpu device id index idx number no "

/* A name matches a rule if it has a word from `needs`, a word from `also`, and no words outside
 * those and `allows`. The first match wins. */
static const struct rule {
    const char *needs, *also, *allows;
    enum column_role role;
    enum channel channel;
} rules[] = {
    {" buffered ", " sec ", GPU_WORDS, COLUMN_BUFFER_TIME, 0},
    {" date day ", NULL, " utc local ", COLUMN_DATE, 0},
    {" elapsed relative rel mono monotonic ", NULL, OPTIONAL_TIME_WORDS, COLUMN_ELAPSED, 0},
    {" time timestamp ts t datetime epoch unix ", NULL, OPTIONAL_TIME_WORDS, COLUMN_TIME, 0},
    {" uuid serial unique ", NULL, OPTIONAL_DEVICE_WORDS, COLUMN_UUID, 0},
    {" bus bdf ", NULL, " pci" OPTIONAL_DEVICE_WORDS, COLUMN_PCI, 0},
    {" tile tileid ", NULL, OPTIONAL_DEVICE_WORDS, COLUMN_TILE, 0},
    {" name model series ", NULL, " gpu device card product ", COLUMN_MODEL, 0},
    {" gpu device deviceid gpuid card index idx ", NULL, OPTIONAL_DEVICE_WORDS, COLUMN_INDEX, 0},
    {" host hostname node ", NULL, " name ", COLUMN_HOST, 0},
    {" domain ", NULL, "", COLUMN_DOMAIN, 0},
    {" limit cap ", POWER_WORDS, " enforced" OPTIONAL_POWER_WORDS, COLUMN_LIMIT, 0},
    {" max ", " graphics ", OPTIONAL_POWER_WORDS, COLUMN_LIMIT, 0},
    {" memory mem hbm ", POWER_WORDS, " average avg instant" OPTIONAL_POWER_WORDS, COLUMN_READING,
     CHANNEL_MEMORY_AVERAGE_MW},
    {" buffered ", POWER_WORDS, OPTIONAL_POWER_WORDS, COLUMN_READING, CHANNEL_BUFFERED_MW},
    {" average avg mean ", POWER_WORDS, OPTIONAL_POWER_WORDS, COLUMN_READING, CHANNEL_AVERAGE_MW},
    {POWER_WORDS, NULL, " instant instantaneous inst" OPTIONAL_POWER_WORDS, COLUMN_READING,
     CHANNEL_INSTANT_MW},
    {" energy joules ", NULL,
     " total consumed consumption counter cumulative integrated relative j mj uj kj wh "
     "kwh" GPU_WORDS PART_WORDS,
     COLUMN_READING, CHANNEL_ENERGY_MJ},
    {" temperature temp gtemp hotspot edge junction ", NULL,
     " sensor c celsius degree deg" GPU_WORDS PART_WORDS, COLUMN_READING, CHANNEL_TEMP_C},
    {" pclk frequency ", NULL, " gpu mhz ", COLUMN_READING, CHANNEL_SM_MHZ},
    {" sm gr graphics gfx ", " clocks clock clk mhz ", " gpu current ", COLUMN_READING,
     CHANNEL_SM_MHZ},
    {" throttle event ", " active bits ", " gpu clocks reasons ", COLUMN_READING,
     CHANNEL_THROTTLE_BITS},
};

/* Runs of letters and of digits are separate words: "gpu0_power" has three. */
static struct words split(const char *name)
{
    struct words words = {.number = INDEX_UNKNOWN};
    while (*name && words.count < MAX_WORDS) {
        size_t digits = strspn(name, "0123456789"), letters = 0;
        char word[24] = "";
        for (; isalpha((unsigned char)name[letters]); letters++)
            word[MIN(letters, sizeof word - 2)] = (char)tolower((unsigned char)name[letters]);
        if (digits && digits < 5 && words.number == INDEX_UNKNOWN)
            words.number = strtol(name, NULL, 10);
        if (letters)
            snprintf(words.each[words.count++], sizeof *words.each, " %s ", word);
        name += MAX(digits + letters, 1);
    }
    return words;
}

static bool has_any(const struct words *words, const char *list)
{
    for (size_t i = 0; i < words->count; i++)
        if (strstr(list, words->each[i]))
            return true;
    return false;
}

static bool fits(const struct words *words, const struct rule *rule)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->each[i];
        if (!strstr(rule->needs, word) && !strstr(rule->allows, word) &&
            !(rule->also && strstr(rule->also, word)))
            return false;
    }
    return has_any(words, rule->needs) && (!rule->also || has_any(words, rule->also));
}

struct unit {
    const char *words;
    double size;
};

static const struct unit time_units[] = {{" s sec secs seconds ", 1}, {" ms milliseconds ", 1e-3},
                                         {" us microseconds ", 1e-6}, {" ns nanoseconds ", 1e-9},
                                         {" days ", 86400},           {0}};
static const struct unit power_units[] = {{" mw milliwatts ", 1e-3},
                                          {" uw microwatts ", 1e-6},
                                          {" kw ", 1e3},
                                          {" w watt watts ", 1},
                                          {0}};
static const struct unit energy_units[] = {{" mj ", 1e-3},
                                           {" uj ", 1e-6},
                                           {" kj ", 1e3},
                                           {" wh ", 3600},
                                           {" kwh ", 3.6e6},
                                           {" j joules ", 1},
                                           {0}};

static double unit_among(const struct words *words, const struct unit *units)
{
    while (units->words && !has_any(words, units->words))
        units++;
    return units->size;
}

double column_unit(const char *text, enum channel channel)
{
    struct words words = split(text);
    double size = unit_among(&words, channel == CHANNEL_ENERGY_MJ ? energy_units : power_units);
    return words.count == 1 && words.number == INDEX_UNKNOWN ? size : 0;
}

static const char *scope_among(const struct words *words)
{
    static const struct {
        const char *words, *scope;
    } scopes[] = {{" module ", SCOPE_MODULE},
                  {" gpu gpus card board graphics gfx nvml nvidia ", SCOPE_BOARD},
                  {" dram ", SCOPE_DRAM},
                  {" uncore ", SCOPE_UNCORE},
                  {" core ", SCOPE_CORE},
                  {" psys platform ", SCOPE_PLATFORM},
                  {" cpu pkg package rapl ", SCOPE_PACKAGE},
                  {" node system sys wall ", SCOPE_NODE}};
    for (size_t i = 0; i < COUNT_OF(scopes); i++)
        if (has_any(words, scopes[i].words))
            return scopes[i].scope;
    return NULL;
}

const char *column_scope(const char *text)
{
    struct words words = split(text);
    return scope_among(&words);
}

/* Whether the name is the power of an unknown component, such as "fan_power_w", or a sum of other
 * columns. */
static bool is_other_power(const struct words *words)
{
    return has_any(words, POWER_WORDS) &&
           (unit_among(words, power_units) || has_any(words, " draw ")) && words->count <= 6 &&
           !has_any(words, " limit cap max min maximum minimum peak default per std stdev percent "
                           "pct profile smoothing floor ceiling ");
}

/* The name without its words for power: "cpu0_die1" from "cpu0_die1_power_w". */
static void label_from_name(const char *name, struct column *column)
{
    char *label = column->label;
    for (size_t length = 0; *name; name += MAX(length, 1)) {
        for (length = 0; isalnum((unsigned char)name[length]);)
            length++;
        char word[sizeof column->label];
        snprintf(word, sizeof word, " %.*s ", (int)length, name);
        if (length && !strcasestr(POWER_WORDS "energy j ", word))
            snprintf(label + strlen(label), sizeof column->label - strlen(label), "%s%.*s",
                     *label ? "_" : "", (int)length, name);
    }
}

struct column column_named(const char *name)
{
    struct words words = split(name);
    const struct rule *rule = rules;
    while (rule < rules + COUNT_OF(rules) && !fits(&words, rule))
        rule++;
    bool known = rule < rules + COUNT_OF(rules);
    struct column column = {.index = words.number, .scope = scope_among(&words)};
    if (is_other_power(&words) && (!known || (!column.scope && has_any(&words, " total ")))) {
        column = (struct column){COLUMN_READING, CHANNEL_INSTANT_MW, .scope = SCOPE_OTHER,
                                 .index = INDEX_UNKNOWN};
        label_from_name(name, &column);
    } else if (known && (rule->role > COLUMN_ROLE_COUNT || rule->role == COLUMN_BUFFER_TIME ||
                         words.number == INDEX_UNKNOWN)) {
        column.role = rule->role;
        column.channel = rule->channel;
        if (has_any(&words, " die "))
            label_from_name(name, &column);
    }
    column.unqualified =
        column.channel == CHANNEL_INSTANT_MW && !has_any(&words, " instant instantaneous inst ");
    column.unit = unit_among(&words, column.role < COLUMN_ROLE_COUNT       ? time_units
                                     : column.channel == CHANNEL_ENERGY_MJ ? energy_units
                                                                           : power_units);
    return column;
}
