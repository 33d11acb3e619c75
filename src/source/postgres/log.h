// Reads a PostgreSQL source's log through a logical slot, with pgoutput.
#pragma once

#include "source/change_log.h"

namespace tablesync::source {

std::unique_ptr<ChangeLog> OpenPostgresLog(const Server& server, const ServerNotes& notes,
                                           bool is_kept);

}  // namespace tablesync::source
