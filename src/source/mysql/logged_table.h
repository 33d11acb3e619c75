// What must be watched in the binary log to learn all changes of a table.
#pragma once

#include "core/binlog.h"
#include "source/change_log.h"

namespace tablesync::source {

struct LoggedTable {
  // The table, and then its ancestors by cascading foreign keys.
  std::vector<core::BinlogWatch> watches;
  std::string digest;
};

// `is_logged` tells whether the server logs a database. Throws LogUnusable.
LoggedTable DescribeLogged(RemoteConnection& connection, const core::QualifiedName& table,
                           const Columns& key, bool is_mariadb,
                           const std::function<bool(const std::string&)>& is_logged);

}  // namespace tablesync::source
