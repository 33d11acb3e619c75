#include "source/mysql/log_settings.h"

namespace tablesync::source {

// Each kind of server skips the other's comment.
LogSettings ReadLogSettings(RemoteConnection& connection) {
  const pg::Values row = connection
                             .Ask(R"(
      SELECT VERSION(), @@log_bin, @@global.binlog_format, @@server_id, @@global.log_slave_updates,
        /*M!100000 @@gtid_slave_pos, @@global.wsrep_on, */ /*!50708 @@global.gtid_mode, @@server_uuid, */ 1)")
                             .at(0);
  LogSettings settings{.is_mariadb = row[0]->find("MariaDB") != std::string::npos};
  const auto need = [&](bool is_missing, const char* what) {
    if (is_missing) settings.missing.emplace_back(what);
  };
  need(row[1] != "1", "log_bin and server_id in its configuration, and a restart");
  need(row[2] != "ROW", "SET GLOBAL binlog_format = ROW;  -- and the same in its configuration");
  if (settings.is_mariadb) {
    // What a replica applies is otherwise not logged. Its position shows whether there was any.
    const bool is_replica =
        row[4] != "1" &&
        (row[6] == "1" ||
         (!row[5]->empty() &&
          !connection.Ask("SHOW GLOBAL STATUS WHERE Variable_name = 'Slaves_running' AND Value > 0")
               .empty()));
    need(is_replica, "log_slave_updates in its configuration, and a restart");
    settings.server = *row[3] + (row[4] == "1" ? "" : " " + row[5].value_or(""));
  } else {
    need(row[4] != "1", "log_replica_updates in its configuration, and a restart");
    need(row[5] != "ON",
         "gtid_mode = ON and enforce_gtid_consistency = ON in its configuration, and a restart");
    settings.server = row[6].value_or("");
  }
  const bool has_new_words =
      !settings.is_mariadb &&
      (std::stoi(*row[0]) > 8 || (row[0]->starts_with("8.") && row[0]->at(2) >= '2'));
  settings.status_sql = has_new_words ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS";
  return settings;
}

}  // namespace tablesync::source
