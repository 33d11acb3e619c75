// Whether a MySQL or MariaDB server is set up so that its binary log has all changes.
#pragma once

#include "source/connection.h"

namespace tablesync::source {

struct LogSettings {
  bool is_mariadb = false;
  std::string status_sql;  // asks where the log ends
  std::string server;  // differs on another server, and once a replica has applied unlogged changes
  core::Names missing;  // see LogState
};

LogSettings ReadLogSettings(RemoteConnection& connection);

}  // namespace tablesync::source
