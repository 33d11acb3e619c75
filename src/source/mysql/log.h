// Reads the binary log of MySQL or MariaDB, as a replica would.
#pragma once

#include "source/change_log.h"

namespace tablesync::source {

std::unique_ptr<ChangeLog> OpenMySqlLog(const Server& server, const ServerNotes& notes,
                                        bool is_kept);

}  // namespace tablesync::source
