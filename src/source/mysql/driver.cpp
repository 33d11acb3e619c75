#include "source/mysql/driver.h"

#include "source/mysql/connection.h"
#include "source/mysql/log.h"
#include "source/uri.h"

namespace tablesync::source {
namespace {

Address MakeAddress(const core::Options& options) {
  Address address;
  for (const auto& [name, value] : options) {
    if (core::Contains({"user", "password", "sslcert", "sslkey"}, name)) {
      address.mapping_options[name] = value;
    } else if (name == "dbname") {
      address.notes.remote_schema = value;
    } else if (core::Contains({"host", "port", "sslmode", "sslrootcert", "connect_timeout"},
                              name)) {
      address.server_options[name] = value;
    } else {
      RefuseUri(
          "A MySQL source takes sslmode, sslrootcert, sslcert, sslkey and connect_timeout, "
          "but not " +
          name + ".");
    }
  }
  return address;
}

std::optional<core::QualifiedName> FindTable(const core::QualifiedName& local_name,
                                             const core::Options& options, const Server& server) {
  const std::string otherwise = core::Find(server.options, "dbname").value_or(local_name.schema);
  return {{.schema = core::Find(options, "dbname")
                         .value_or(core::Find(options, "schema_name").value_or(otherwise)),
           .name = core::Find(options, "table_name").value_or(local_name.name)}};
}

std::unique_ptr<RemoteConnection> Connect(const Server& server, const ServerNotes& notes) {
  return std::make_unique<MySqlConnection>(server, notes);
}

}  // namespace

const Driver& MySqlDriver() {
  static const Driver driver{.product = "MySQL",
                             .schemes = {"mysql", "mariadb"},
                             .other_wrapper = "mysql_fdw",
                             .login_aliases = {{"username", "user"},
                                               {"ssl_ca", "sslrootcert"},
                                               {"ssl_cert", "sslcert"},
                                               {"ssl_key", "sslkey"}},
                             .schema_option = "dbname",
                             .uri_names_schema = true,
                             .find_table = FindTable,
                             .make_address = MakeAddress,
                             .connect = Connect,
                             .open_log = OpenMySqlLog};
  return driver;
}

}  // namespace tablesync::source
