/* The importers. A format is one file here, and one row in detect.c (for a file) or in import.c
 * (for a folder). */
#pragma once

#include "import/session.h"
#include "import/text/decoded_input.h"

/* An importer returns false, with no error and nothing added, if the input is not in its format. */
typedef bool file_importer(struct import_session *session, struct stream *stream,
                           struct error *error);
typedef bool folder_importer(struct import_session *session, const char *folder,
                             struct error *error);

file_importer import_kineto, import_kokkos_events, import_given_columns, import_ptdaemon,
    import_pmt, import_csv_with_header, import_csv_without_header;
folder_importer import_open_csv, import_kokkos_folder;
