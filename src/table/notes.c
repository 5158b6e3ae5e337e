#include "table/notes.h"

#include "table/grid.h"

string_vec notes_for(const struct diagnostics *list, unsigned topics)
{
    string_vec notes = {0};
    bool *shown = new_array(list->all.count, sizeof *shown);
    size_t left_out = diagnostics_select(list, topics, shown);
    for (size_t i = 0; i < list->all.count; i++)
        if (shown[i] || topics == EVERY_NOTE)
            VEC_PUSH(&notes, copy_string(list->all.items[i].text));
    if (left_out)
        VEC_PUSH(&notes, new_string("and %zu more; `ergtrace report -v` shows all", left_out));
    free(shown);
    return notes;
}

void notes_print(FILE *out, const struct diagnostics *list, unsigned topics, const char *before)
{
    string_vec notes = notes_for(list, topics);
    fputs(notes.count ? before : "", out);
    VEC_EACH (note, &notes)
        print_wrapped(out, "note: ", *note);
    string_vec_free(&notes);
}

struct table notes_table(const struct diagnostics *list)
{
    return (struct table){"notes", diagnostic_fields, list->all.items, list->all.count,
                          sizeof *list->all.items};
}
