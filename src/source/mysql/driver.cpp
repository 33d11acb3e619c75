#include "source/mysql/driver.h"

#include "source/mysql/connection.h"
#include "source/uri.h"

namespace tablesync::source {
namespace {

Address MakeAddress(const core::Options& options) {
  const core::Options server_names{{"host", "host"},
                                   {"port", "port"},
                                   {"sslrootcert", "ssl_ca"},
                                   {"sslcert", "ssl_cert"},
                                   {"sslkey", "ssl_key"}};
  Address address{.server_options = {{"character_set", "utf8mb4"}}};
  for (const auto& [name, value] : options) {
    if (name == "user" || name == "password") {
      address.mapping_options[name == "user" ? "username" : name] = value;
    } else if (name == "dbname") {
      address.notes.remote_schema = value;
    } else if (name == "sslmode") {
      ParseTlsMode(value);
      address.notes.sslmode = value;
    } else if (server_names.contains(name)) {
      address.server_options[server_names.at(name)] = value;
    } else {
      RefuseUri("A MySQL source takes sslmode, sslrootcert, sslcert and sslkey, but not " + name +
                ".");
    }
  }
  return address;
}

std::unique_ptr<RemoteConnection> Connect(const Server& server, const ServerNotes& notes) {
  return std::make_unique<MySqlConnection>(server, notes);
}

}  // namespace

const Driver& MySqlDriver() {
  static const Driver driver{
      .product = "MySQL",
      .schemes = {"mysql", "mariadb"},
      .wrapper = "mysql_fdw",
      .install_hint = "Install it; on Debian or Ubuntu the package is postgresql-" PG_MAJORVERSION
                      "-mysql-fdw.",
      .schema_option = "dbname",
      .uri_names_schema = true,
      .make_address = MakeAddress,
      .connect = Connect};
  return driver;
}

}  // namespace tablesync::source
