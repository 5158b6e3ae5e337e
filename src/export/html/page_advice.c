/* The page's top findings. */
#include "advise/print.h"
#include "export/html/page_data.h"

#define PAGE_FINDINGS 5

void page_add_advice(struct page_data *page, const struct export_job *job,
                     const struct profile *profile)
{
    struct advice advice;
    advice_find(&advice, job->recording, profile, job->options, DEFAULT_SLOWDOWN_PERCENT);
    json_t *findings = json_array();
    for (size_t i = 0; i < MIN(advice.rows.count, PAGE_FINDINGS); i++) {
        const struct advice_row *row = &advice.rows.items[i];
        char *saving = advice_saving_text(row);
        json_array_append_new(findings, json_pack("{ss ss so so}", "title", row->title, "saving",
                                                  saving, "evidence", json_text(row->evidence),
                                                  "remedy", json_text(row->remedy)));
        free(saving);
    }
    json_object_set_new(page->json, "findings", findings);
    advice_free(&advice);
}
