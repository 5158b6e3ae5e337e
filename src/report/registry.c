#include "report/registry.h"

#define VIEW_ADDRESS(name, help) &name##_view,

const struct view *const views[] = {VIEWS(VIEW_ADDRESS)};
const size_t view_count = COUNT_OF(views);

const struct table_type *stored_table_type(size_t index)
{
    for (size_t i = 0; i < view_count; i++)
        for (size_t j = 0; views[i]->build && j < MAX_VIEW_TABLES && views[i]->tables[j]; j++)
            if (!views[i]->is_unstored && index-- == 0)
                return views[i]->tables[j];
    return NULL;
}
